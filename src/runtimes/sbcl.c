/* SBCL. The recorder reads its functions from its memory: see record/sbcl/watch.h. */
#include "runtimes/row.h"

const struct runtime sbcl_runtime = {
    .name = "SBCL",
    .command = "sbcl",
    .binaries = LIST("sbcl", "libsbcl.so*"),
    .announcers = LIST("*/sbcl", "*/libsbcl.so"),
    .is_named_without_hints = true,
    .compiler = {.recompiles = RECOMPILES_ROUTINELY},
    .how_to_get_names = "SBCL's functions are read from its memory when they are sampled. That "
                        "needs a version from 2.2.9 to 2.6, or one laid out like them, and a "
                        "process that lives for more than a few milliseconds.",
};
