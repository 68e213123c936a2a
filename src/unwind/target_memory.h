/* The memory of whatever is being unwound: a live process or a core file. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

/* Memory that has changed within RESTLESS_NS may change and change back between two looks, unless
 * they come within CLOSE_WATCH_NS of each other. */
#define RESTLESS_NS (250 * NS_PER_MS)
#define CLOSE_WATCH_NS (2500 * NS_PER_US)

/* An implementation embeds this as its first member. */
struct target_memory {
    /* Returns how many bytes from `address` on could be read. */
    size_t (*read)(struct target_memory *memory, uint64_t address, void *to, size_t size);
    /* Nothing in it has changed since the snapshots were taken: a core, or a stopped process. */
    bool is_frozen;
};

static inline bool target_read_exactly(struct target_memory *memory, uint64_t address, void *to,
                                       size_t size)
{
    return memory->read(memory, address, to, size) == size;
}

struct process_memory {
    struct target_memory memory;
    int pid;
    bool was_refused; /* We are not allowed to read it, as under Yama. */
};

struct process_memory process_memory_of(int pid);
