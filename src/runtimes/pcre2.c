/* PCRE2, which announces nothing. */
#include "runtimes/row.h"

const struct runtime pcre2_runtime = {
    .name = "PCRE2",
    .is_library = true,
    .owns_what_it_calls = true,
    .how_to_get_names =
        "PCRE2 has no way to tell which pattern its code matches; the callers show who uses it.",
    .binaries = LIST("libpcre2-*.so*"),
};
