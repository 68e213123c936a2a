#include "lib/registry/index.h"

#include "lib/registry/registry.h"

enum { DIGIT_BITS = 4, WAYS = 1 << DIGIT_BITS, MAX_DEPTH = 64 / DIGIT_BITS };

/* A link is 0, or has a tag in its lowest bit, four bits that spare a reader a cache miss, and an
 * index. For a node those bits are the place of the digit at which it forks. For an entry they are
 * the digit of its start that follows its parent's. Node 0 is not used. */
enum { ENTRY_TAG = 1, INDEX_SHIFT = 1 + DIGIT_BITS };
_Static_assert(JBI_MAX_ENTRIES <= UINT32_MAX >> INDEX_SHIFT, "an index fits in a link");

struct node {
    uint64_t key; /* Any address below it; while it is free, the next free node. */
    uint32_t links[WAYS];
};

/* Equal slabs, since a step down the tree should cost little more than its load. There are fewer
 * nodes than entries. */
enum { SLAB_NODES = 1 << 13 };
static struct node *slabs[JBI_MAX_ENTRIES / SLAB_NODES + 1];
static uint32_t root, last_node, free_nodes;
uint32_t jbi_index_removal_count;

/* For each 64 KiB of addresses, modulo their number, the highest node within it at the last
 * insertion there. They are never cleared, so one can lead anywhere. */
enum { SHORTCUT_BITS = 16, SHORTCUTS = 1 << 12 };
static uint32_t shortcuts[SHORTCUTS];

static inline uint32_t *shortcut_for(uint64_t address)
{
    return &shortcuts[(address >> SHORTCUT_BITS) % SHORTCUTS];
}

static inline bool is_node(uint32_t link)
{
    return link && !(link & ENTRY_TAG);
}

static inline struct node *node_numbered(uint32_t index)
{
    return JBI_LOAD(slabs[index / SLAB_NODES]) + index % SLAB_NODES;
}

static inline struct node *node_at(uint32_t link)
{
    return node_numbered(link >> INDEX_SHIFT);
}

static inline unsigned shift_of(uint32_t link)
{
    return link / 2 % WAYS * DIGIT_BITS;
}

static inline unsigned digit_after(uint64_t address, uint32_t parent)
{
    return (address << DIGIT_BITS >> shift_of(parent)) % WAYS;
}

static inline uint64_t start_of(uint32_t link)
{
    return JBI_LOAD(jbi_entry_at(link >> INDEX_SHIFT)->start);
}

/* The link as it must read below `parent`, which is 0 at the root. */
static uint32_t link_for(uint32_t link, uint32_t parent)
{
    if (is_node(link))
        return link;
    return link >> INDEX_SHIFT << INDEX_SHIFT | digit_after(start_of(link), parent) * 2 | ENTRY_TAG;
}

static inline bool starts_after(uint32_t link, uint32_t parent, uint64_t address)
{
    unsigned digit = link / 2 % WAYS, wanted = digit_after(address, parent);
    return digit == wanted ? start_of(link) > address : digit > wanted;
}

static inline unsigned digit_of(uint64_t address, uint32_t link)
{
    return (address >> shift_of(link)) % WAYS;
}

static inline bool is_below(uint64_t address, uint32_t link, uint64_t key)
{
    return (address ^ key) >> shift_of(link) < WAYS;
}

/* The highest link below a digit, or 0. */
static inline uint32_t link_below(const struct node *node, unsigned digit)
{
    uint32_t link = 0;
    while (digit && !link)
        link = JBI_LOAD(node->links[--digit]);
    return link;
}

static uint32_t floor_below(uint32_t link, uint64_t address)
{
    uint32_t path[MAX_DEPTH], parent = 0;
    unsigned depth = 0;
    while (is_node(link) && depth < MAX_DEPTH) {
        const struct node *node = node_at(link);
        uint64_t key = JBI_LOAD(node->key);
        if (!is_below(address, link, key)) {
            link = key < address ? link : 0;
            break;
        }
        path[depth++] = parent = link;
        link = JBI_LOAD(node->links[digit_of(address, link)]);
    }
    if (link & ENTRY_TAG && starts_after(link, parent, address))
        link = 0;
    while (!link && depth--)
        link = link_below(node_at(path[depth]), digit_of(address, path[depth]));
    for (unsigned steps = 0; is_node(link) && steps < MAX_DEPTH; steps++)
        link = link_below(node_at(link), WAYS);
    return link & ENTRY_TAG ? link >> INDEX_SHIFT : JBI_NO_ENTRY;
}

uint32_t jbi_index_floor(uint64_t address)
{
    return floor_below(JBI_LOAD(root), address);
}

uint32_t jbi_index_guess(uint64_t address)
{
    return floor_below(JBI_LOAD(*shortcut_for(address)), address);
}

bool jbi_index_reserve(void)
{
    if (free_nodes)
        return true;
    struct node **slab = &slabs[(last_node + 1) / SLAB_NODES];
    if (!*slab)
        JBI_STORE(*slab, jbi_map_memory(SLAB_NODES * sizeof **slab));
    if (*slab)
        free_nodes = ++last_node;
    return *slab != NULL;
}

void jbi_index_insert(uint32_t entry, uint64_t start)
{
    uint32_t *place = &root, parent = 0, shortcut = 0;
    uint64_t other = 0; /* Shares its leading digits with all that is at `place`. */
    while (is_node(*place) && is_below(start, *place, other = node_at(*place)->key)) {
        parent = *place;
        shortcut = shortcut || shift_of(parent) >= SHORTCUT_BITS ? shortcut : parent;
        place = &node_at(parent)->links[digit_of(start, parent)];
    }
    uint32_t link = entry << INDEX_SHIFT | ENTRY_TAG;
    if (*place) {
        if (!is_node(*place))
            other = start_of(*place);
        unsigned digit_place = (63 - (unsigned)__builtin_clzll(other ^ start)) / DIGIT_BITS;
        uint32_t fork = free_nodes << INDEX_SHIFT | digit_place * 2;
        struct node *node = node_at(fork);
        /* A store comes first: a load would make a new page fault twice. */
        JBI_STORE(node->links[digit_of(other, fork)], link_for(*place, fork));
        JBI_STORE(node->links[digit_of(start, fork)], link_for(link, fork));
        free_nodes = (uint32_t)node->key;
        JBI_STORE(node->key, start);
        link = fork;
        shortcut = shortcut || shift_of(fork) >= SHORTCUT_BITS ? shortcut : fork;
    }
    JBI_STORE(*place, link_for(link, parent));
    if (shortcut)
        JBI_STORE(*shortcut_for(start), shortcut);
}

void jbi_index_remove(uint64_t start)
{
    uint32_t *place = &root, *above = NULL, grandparent = 0;
    while (is_node(*place)) {
        grandparent = above ? *above : 0;
        above = place;
        place = &node_at(*place)->links[digit_of(start, *place)];
    }
    JBI_STORE(*place, 0);
    struct node *node = above ? node_at(*above) : NULL;
    uint32_t *only = NULL, count = 0;
    for (unsigned digit = 0; node && digit < WAYS && count < 2; digit++) {
        count += node->links[digit] != 0;
        only = node->links[digit] ? &node->links[digit] : only;
    }
    uint32_t freed = count == 1 ? *above >> INDEX_SHIFT : 0;
    if (freed)
        JBI_STORE(*above, link_for(*only, grandparent));
    /* After the unlinking and before any reuse, of the node or of the entry. */
    JBI_STORE(jbi_index_removal_count, jbi_index_removal_count + 1);
    if (freed) {
        JBI_STORE(*only, 0);
        JBI_STORE(node->key, free_nodes);
        free_nodes = freed;
    }
}
