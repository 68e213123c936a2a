/* Blocks of one size, which an unwinder may still look at after we take them back: it reads without
 * a lock, and never says when it is done. So they are never freed, and each waits behind many
 * others before it is used again. */
#pragma once

#include <stddef.h>

struct jbi_quarantine {
    struct jbi_waiting_block *oldest, *newest;
    char *slab;
    size_t count, slab_left;
};

/* A new block is zeroed, and an old one is as it was left. NULL if there is no memory. */
void *jbi_quarantine_take(struct jbi_quarantine *quarantine, size_t size);

void jbi_quarantine_put(struct jbi_quarantine *quarantine, void *block);
