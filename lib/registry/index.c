#include "lib/registry/index.h"

#include "lib/registry/registry.h"

enum { DIGIT_BITS = 4, WAYS = 1 << DIGIT_BITS, MAX_DEPTH = 64 / DIGIT_BITS };

/* A link is 0, an entry's index times 2 plus 1, or a node's index plus 1 times 2. */
struct node {
    uint64_t key; /* The bits above its digit, with the digit's place in the lowest four. */
    uint32_t links[WAYS];
};

static struct jbi_pool nodes;
static uint32_t root, free_nodes, disturbances;

static bool is_node(uint32_t link)
{
    return link && link % 2 == 0;
}

static struct node *node_at(uint32_t link)
{
    return jbi_pool_item(&nodes, link / 2 - 1, sizeof(struct node));
}

static unsigned shift_of(uint64_t key)
{
    return key % WAYS * DIGIT_BITS;
}

static uint64_t above_digit(uint64_t address, unsigned shift)
{
    return address >> shift >> DIGIT_BITS;
}

static unsigned digit_of(uint64_t address, unsigned shift)
{
    return (address >> shift) % WAYS;
}

/* The highest link below a digit, or 0. */
static uint32_t link_below(const struct node *node, unsigned digit)
{
    uint32_t link = 0;
    while (digit && !link)
        link = JBI_LOAD(node->links[--digit]);
    return link;
}

uint32_t jbi_index_floor(uint64_t address)
{
    const struct node *path[MAX_DEPTH];
    unsigned digits[MAX_DEPTH], depth = 0;
    uint32_t link = JBI_LOAD(root);
    while (is_node(link) && depth < MAX_DEPTH) {
        const struct node *node = node_at(link);
        uint64_t key = JBI_LOAD(node->key);
        unsigned shift = shift_of(key);
        if (above_digit(key, shift) != above_digit(address, shift)) {
            link = key < address ? link : 0;
            break;
        }
        path[depth] = node;
        digits[depth] = digit_of(address, shift);
        link = JBI_LOAD(node->links[digits[depth++]]);
    }
    if (link % 2 && JBI_LOAD(jbi_entry_at(link / 2)->start) > address)
        link = 0;
    while (!link && depth--)
        link = link_below(path[depth], digits[depth]);
    for (unsigned steps = 0; is_node(link) && steps < MAX_DEPTH; steps++)
        link = link_below(node_at(link), WAYS);
    return link % 2 ? link / 2 : JBI_NO_ENTRY;
}

uint32_t jbi_index_disturbances(void)
{
    return JBI_LOAD(disturbances);
}

bool jbi_index_reserve(void)
{
    if (!free_nodes && jbi_pool_grow(&nodes, nodes.count + 1, sizeof(struct node)))
        free_nodes = nodes.count * 2;
    return free_nodes != 0;
}

void jbi_index_insert(uint32_t entry, uint64_t start)
{
    uint32_t *place = &root;
    uint64_t other = 0; /* Shares its leading digits with all that is at `place`. */
    while (is_node(*place)) {
        struct node *node = node_at(*place);
        unsigned shift = shift_of(other = node->key);
        if (above_digit(other, shift) != above_digit(start, shift))
            break;
        place = &node->links[digit_of(start, shift)];
    }
    uint32_t link = entry * 2 + 1;
    if (*place) {
        if (!is_node(*place))
            other = jbi_entry_at(*place / 2)->start;
        unsigned shift = (63 - (unsigned)__builtin_clzll(other ^ start)) / DIGIT_BITS * DIGIT_BITS;
        uint32_t fork = free_nodes;
        struct node *node = node_at(fork);
        free_nodes = (uint32_t)node->key;
        JBI_STORE(node->key, above_digit(start, shift) << DIGIT_BITS << shift | shift / DIGIT_BITS);
        JBI_STORE(node->links[digit_of(other, shift)], *place);
        JBI_STORE(node->links[digit_of(start, shift)], link);
        link = fork;
    }
    JBI_STORE(*place, link);
}

void jbi_index_remove(uint64_t start)
{
    uint32_t *place = &root, *above = NULL;
    while (is_node(*place)) {
        above = place;
        place = &node_at(*place)->links[digit_of(start, shift_of(node_at(*place)->key))];
    }
    JBI_STORE(*place, 0);
    struct node *node = above ? node_at(*above) : NULL;
    uint32_t *only = NULL, count = 0;
    for (unsigned digit = 0; node && digit < WAYS && count < 2; digit++) {
        count += node->links[digit] != 0;
        only = node->links[digit] ? &node->links[digit] : only;
    }
    uint32_t freed = count == 1 ? *above : 0;
    if (freed)
        JBI_STORE(*above, *only);
    /* After the unlinking and before any reuse, of the node or of the entry. */
    JBI_STORE(disturbances, disturbances + 1);
    if (freed) {
        JBI_STORE(*only, 0);
        JBI_STORE(node->key, free_nodes);
        free_nodes = freed;
    }
}
