/* Taking every thread's stack once. The caller frees `dump`, after an error too. */
#pragma once

#include "model/stack_dump.h"
#include "record/debug_info_choice.h"

struct error *stacks_of_process(int pid, enum debug_info_choice debug_info,
                                struct stack_dump *dump);

/* The code that a process has announced so far, with no samples. It is not stopped. The caller
 * closes `profile`, after an error too. */
struct error *code_of_process(int pid, struct profile **profile);

/* `root` is the directory under which the process's files are to be found, or NULL for "/". */
struct error *stacks_of_core(const char *path, const char *root, enum debug_info_choice debug_info,
                             struct stack_dump *dump);
