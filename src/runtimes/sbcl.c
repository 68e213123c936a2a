/* SBCL. */
#include "runtimes/row.h"

const struct runtime sbcl_runtime = {
    .name = "SBCL",
    .command = "sbcl",
    .binaries = LIST("sbcl"),
};
