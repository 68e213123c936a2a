/* PyPy. */
#include "runtimes/row.h"

const struct runtime pypy_runtime = {
    .name = "PyPy",
    .command = "pypy3",
    .binaries = LIST("pypy", "pypy[0-9]*", "libpypy*.so*"),
};
