#include "model/numbering.h"

uint32_t numbering_process(struct numbering *numbering, uint32_t id)
{
    struct profile *profile = numbering->profile;
    uint64_t *slot = u64map_slot(&numbering->processes, id);
    if (!*slot) {
        VEC_PUSH(profile->processes, (struct process){.name = "", .forked_from = NO_ID});
        *slot = profile->processes.count;
    }
    return (uint32_t)(*slot - 1);
}

uint32_t numbering_module(struct numbering *numbering, uint32_t id)
{
    struct profile *profile = numbering->profile;
    uint64_t *slot = u64map_slot(&numbering->modules, id);
    if (!*slot) {
        VEC_PUSH(profile->modules, (struct module){"unknown", "", MODULE_NATIVE});
        *slot = profile->modules.count;
    }
    return (uint32_t)(*slot - 1);
}

uint32_t numbering_thread(struct numbering *numbering, uint32_t id, uint32_t process)
{
    struct profile *profile = numbering->profile;
    uint64_t *slot = u64map_slot(&numbering->threads, id);
    if (!*slot) {
        if (process == NO_ID)
            process = profile->processes.count ? 0 : numbering_process(numbering, 0);
        VEC_PUSH(profile->threads, (struct thread){.name = "", .process = process});
        *slot = profile->threads.count;
    }
    return (uint32_t)(*slot - 1);
}

void numbering_free(struct numbering *numbering)
{
    u64map_free(&numbering->processes);
    u64map_free(&numbering->threads);
    u64map_free(&numbering->modules);
}
