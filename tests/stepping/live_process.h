/* What an unwinder needs of a live process, without a recording. */
#pragma once

#include "unwind/unwinder.h"

/* Zeroed but for its first member, it knows no mapping. */
struct live_process {
    struct process_memory memory;
    struct binaries binaries;
    struct address_space space;
};

void live_process_update_mappings(struct live_process *process);
void live_process_free(struct live_process *process);

static inline struct unwinder *live_process_new_unwinder(struct live_process *process)
{
    return unwinder_new(&process->space, &process->memory.memory, NULL);
}
