/* QEMU. */
#include "runtimes/row.h"

const struct runtime qemu_runtime = {
    .name = "QEMU",
    .owns_what_it_calls = true,
    .how_to_get_names =
        "From version 8.0, QEMU names the functions of its guest if you start it with -perfmap.",
    .binaries = LIST("qemu-*"),
};
