/* Guile. Its own perf map holds only the addresses of bytecode, and prints a line for each. */
#include "runtimes/row.h"

const struct runtime guile_runtime = {
    .name = "Guile",
    .owns_what_it_calls = true,
    .how_to_get_names = "Guile has no way to tell the names of its compiled procedures.",
    .binaries = LIST("guile", "guile-*", "libguile*.so*"),
};
