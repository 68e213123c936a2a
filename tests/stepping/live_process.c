#include "live_process.h"

#include "record/proc.h"

static void take_mapping(void *context, const struct observation *seen)
{
    struct live_process *process = context;
    struct mapping mapping = {
        .binary = binaries_get(&process->binaries, &seen->mapping.file, "", process->memory.pid),
        .address = seen->mapping.address,
        .size = seen->mapping.size,
    };
    if (mapping.binary->elf)
        elf_file_address_of_offset(mapping.binary->elf, seen->mapping.file_offset,
                                   &mapping.module_address);
    address_space_map(&process->space, mapping);
}

void live_process_update_mappings(struct live_process *process)
{
    struct observations *queue = observations_new();
    proc_observe_mappings(process->memory.pid, 0, queue);
    observations_deliver(queue, UINT64_MAX, take_mapping, process);
    observations_free(queue);
}

void live_process_free(struct live_process *process)
{
    address_space_free(&process->space);
    binaries_free(&process->binaries);
}
