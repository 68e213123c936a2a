#include "lib/unwinders/quarantine.h"

#include <stdlib.h>

enum { WAITING_BLOCKS = 65536, SLAB_BLOCKS = 256 };

struct jbi_waiting_block {
    struct jbi_waiting_block *next;
    void *contents[];
};

/* Side by side, since unwinders walk through them in lists. */
static void *take_new(struct jbi_quarantine *quarantine, size_t size)
{
    if (!quarantine->slab_left) {
        if (!(quarantine->slab = calloc(SLAB_BLOCKS, size)))
            return NULL;
        quarantine->slab_left = SLAB_BLOCKS;
    }
    return quarantine->slab + size * (SLAB_BLOCKS - quarantine->slab_left--);
}

void *jbi_quarantine_take(struct jbi_quarantine *quarantine, size_t size)
{
    struct jbi_waiting_block *block = quarantine->oldest;
    if (quarantine->count > WAITING_BLOCKS) {
        quarantine->oldest = block->next;
        quarantine->count--;
    } else {
        block = take_new(quarantine, sizeof *block + size);
    }
    return block ? block->contents : NULL;
}

void jbi_quarantine_put(struct jbi_quarantine *quarantine, void *block)
{
    struct jbi_waiting_block *waiting = (struct jbi_waiting_block *)block - 1;
    *(quarantine->count++ ? &quarantine->newest->next : &quarantine->oldest) = waiting;
    quarantine->newest = waiting;
}
