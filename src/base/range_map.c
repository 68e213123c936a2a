/* A treap whose nodes are copied when a shared one must change. A node's priority is a hash of its
 * start, so the depth, and with it the recursion here, is logarithmic. Every function below takes
 * over the references that it is given. */
#include "base/range_map.h"

#include "base/u64map.h"

struct range_node {
    struct range range;
    struct range_node *left, *right;
    uint32_t holders, priority;
};

static struct range_node *hold(struct range_node *node)
{
    if (node)
        node->holders++;
    return node;
}

static void release(struct range_node *node)
{
    if (!node || --node->holders)
        return;
    release(node->left);
    release(node->right);
    shared_release(node->range.value);
    free(node);
}

static struct range_node *node_new(struct range range)
{
    struct range_node *node = xmalloc(sizeof *node);
    shared_hold(range.value);
    *node = (struct range_node){range, .holders = 1, .priority = (uint32_t)hash_u64(range.start)};
    return node;
}

static struct range_node *make_private(struct range_node *node)
{
    if (node->holders == 1)
        return node;
    struct range_node *copy = node_new(node->range);
    copy->left = hold(node->left);
    copy->right = hold(node->right);
    node->holders--;
    return copy;
}

static struct range_node *join(struct range_node *low, struct range_node *high)
{
    if (!low || !high)
        return low ? low : high;
    if (low->priority > high->priority) {
        low = make_private(low);
        low->right = join(low->right, high);
        return low;
    }
    high = make_private(high);
    high->left = join(low, high->left);
    return high;
}

struct halves {
    struct range_node *low, *high;
    struct range_node *remainder; /* The upper part of a range that lay across the cut. */
};

static struct halves split(struct range_node *node, uint64_t address)
{
    if (!node)
        return (struct halves){0};
    node = make_private(node);
    struct halves halves;
    if (node->range.start >= address) {
        halves = split(node->left, address);
        node->left = halves.high;
        halves.high = node;
        return halves;
    }
    halves = split(node->right, address);
    node->right = halves.low;
    halves.low = node;
    if (node->range.end > address) {
        halves.remainder = node_new((struct range){address, node->range.end, node->range.value});
        node->range.end = address;
    }
    return halves;
}

static void replace(struct range_map *map, uint64_t start, uint64_t end, struct range_node *node)
{
    struct halves first = split(map->root, start);
    struct halves second = split(join(first.remainder, first.high), end);
    release(second.low);
    map->root = join(join(first.low, node), join(second.remainder, second.high));
}

void range_map_set(struct range_map *map, struct range range)
{
    if (range.start < range.end)
        replace(map, range.start, range.end, node_new(range));
}

void range_map_erase(struct range_map *map, uint64_t start, uint64_t end)
{
    if (start < end)
        replace(map, start, end, NULL);
}

const struct range *range_map_next(const struct range_map *map, uint64_t address)
{
    const struct range *found = NULL;
    for (const struct range_node *node = map->root; node;) {
        bool ends_after = node->range.end > address;
        if (ends_after && node->range.start <= address)
            return &node->range;
        found = ends_after ? &node->range : found;
        node = ends_after ? node->left : node->right;
    }
    return found;
}

struct range_map range_map_copy(const struct range_map *map)
{
    return (struct range_map){hold(map->root)};
}

void range_map_free(struct range_map *map)
{
    release(map->root);
    map->root = NULL;
}
