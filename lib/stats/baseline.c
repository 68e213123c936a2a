#include "lib/stats/baseline.h"

#include <stdlib.h>
#include <string.h>

enum { LEAF_SLOTS = 4, CHILD_BITS = 4, CHILDREN = 1 << CHILD_BITS, HEIGHT = 3 };
_Static_assert(LEAF_SLOTS << CHILD_BITS * HEIGHT == JBI_STATS_MAX_FUNCTIONS, "a place for each");

struct jbi_baseline {
    size_t holders; /* Snapshots are freed without the lock. */
    bool is_leaf;
    union {
        struct jbi_baseline *children[CHILDREN];
        struct jb_totals totals[LEAF_SLOTS];
    };
};

struct jbi_baseline *jbi_baseline_share(struct jbi_baseline *baseline)
{
    if (baseline)
        __atomic_add_fetch(&baseline->holders, 1, __ATOMIC_RELAXED);
    return baseline;
}

void jbi_baseline_release(struct jbi_baseline *baseline)
{
    struct jbi_baseline *waiting[CHILDREN * HEIGHT] = {baseline};
    for (size_t count = 1; count;) {
        struct jbi_baseline *node = waiting[--count];
        if (!node || __atomic_sub_fetch(&node->holders, 1, __ATOMIC_ACQ_REL))
            continue;
        for (int i = 0; !node->is_leaf && i < CHILDREN; i++)
            waiting[count++] = node->children[i];
        free(node);
    }
}

static struct jbi_baseline *make_own(struct jbi_baseline **place, bool is_leaf)
{
    struct jbi_baseline *old = *place;
    if (old && __atomic_load_n(&old->holders, __ATOMIC_ACQUIRE) == 1)
        return old;
    struct jbi_baseline *node = calloc(1, sizeof *node);
    if (!node)
        return NULL;
    node->holders = 1;
    node->is_leaf = is_leaf;
    *place = node;
    if (!old)
        return node;
    if (is_leaf)
        memcpy(node->totals, old->totals, sizeof node->totals);
    for (int i = 0; !is_leaf && i < CHILDREN; i++)
        node->children[i] = jbi_baseline_share(old->children[i]);
    jbi_baseline_release(old);
    return node;
}

struct jb_totals *jbi_baseline_at(struct jbi_baseline **baseline, uint32_t slot)
{
    struct jbi_baseline *node = make_own(baseline, false);
    for (int level = HEIGHT; node && level--;)
        node = make_own(&node->children[(slot / LEAF_SLOTS >> CHILD_BITS * level) % CHILDREN],
                        level == 0);
    return node ? &node->totals[slot % LEAF_SLOTS] : NULL;
}
