/* Taking every thread's stack once. The caller frees `dump`, after an error too. */
#pragma once

#include "model/stack_dump.h"

struct error *stacks_of_process(int pid, struct stack_dump *dump);

/* `root` is the directory under which the process's files are to be found, or NULL for "/". */
struct error *stacks_of_core(const char *path, const char *root, struct stack_dump *dump);
