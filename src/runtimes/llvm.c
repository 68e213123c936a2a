/* Programs that compile with LLVM. */
#include "runtimes/row.h"

const struct runtime llvm_runtime = {
    .name = "LLVM",
    .is_library = true,
    .binaries = LIST("lli", "lli-*", "libLLVM*.so*"),
};
