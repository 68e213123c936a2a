/* QEMU. */
#include "runtimes/row.h"

const struct runtime qemu_runtime = {
    .name = "QEMU",
    .how_to_get_names =
        "From version 8.0, QEMU names the functions of its guest if you start it with -perfmap.",
    .binaries = LIST("qemu-*"),
};
