/* CPython's JIT gives every trace, or executor, the same name. This finds the Python function in
 * which one starts, by reading the interpreter's objects. Each step is checked, so that a layout
 * that we do not know gives no name rather than a wrong one. */
#pragma once

#include "base/u64map.h"

#define EXECUTOR_SYMBOL "py::jit:executor"

struct recorded_process;

/* A zeroed one is ready. */
struct executors {
    uint64_t runtime;      /* _PyRuntime, or 0. */
    uint64_t table_offset; /* Of the executors in an interpreter, or 0. */
    uint64_t next_search_ns;
    struct u64map by_code; /* As of the last search. */
    bool is_unknown;       /* Its version or its kind of build. */
};

/* Returns "py::jit:LINE:FUNCTION:FILE", which the caller frees, or NULL. A later call may succeed.
 */
char *executors_name(struct recorded_process *process, uint64_t code_address);
void executors_free(struct executors *executors);
