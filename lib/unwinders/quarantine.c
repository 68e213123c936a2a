#include "lib/unwinders/quarantine.h"

#include <stdlib.h>

enum { WAITING_BLOCKS = 65536 };

struct jbi_waiting_block {
    struct jbi_waiting_block *next;
    void *contents[];
};

void *jbi_quarantine_take(struct jbi_quarantine *quarantine, size_t size)
{
    struct jbi_waiting_block *block = quarantine->oldest;
    if (quarantine->count > WAITING_BLOCKS) {
        quarantine->oldest = block->next;
        quarantine->count--;
    } else {
        block = calloc(1, sizeof *block + size);
    }
    return block ? block->contents : NULL;
}

void jbi_quarantine_put(struct jbi_quarantine *quarantine, void *block)
{
    struct jbi_waiting_block *waiting = (struct jbi_waiting_block *)block - 1;
    *(quarantine->count++ ? &quarantine->newest->next : &quarantine->oldest) = waiting;
    quarantine->newest = waiting;
}
