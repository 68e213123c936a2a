#include "lib/calls/tree.h"

#include "lib/calls/addresses.h"
#include "lib/clock.h"
#include "lib/lock.h"
#include "lib/registry/pool.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    /* In eighths of the budget. */
    FOLD_RECURSION_AT = 4,
    FOLD_PATHS_AT = 7,
    FULL_AT = 8,
    /* Of the calls that are refused a path, one in so many gets it after all, and so hot paths do.
     * It is prime, so as not to keep step with a loop. */
    PROMOTION_PERIOD = 1021,
    MAX_SEARCH_STEPS = 256,

    FIRST_SLOTS = 512,
    SPARSE_SLOTS = 1 << 16, /* Up to here a table is a quarter full at most, and then half. */
    FIRST_CHUNK_NODES = 16,
    LARGEST_CHUNK_NODES = 1024,
    TIMELINE_ENTRIES = 64 << 10,
    SMALL_TIMELINE_ENTRIES = 256,
    SLOT_BYTES = sizeof(void *),
    NODE_BYTES = sizeof(struct jb_call_node),
};

_Static_assert(NODE_BYTES == sizeof(struct jbi_node) &&
                   JB_KEY_ADDRESS == JBI_KEY(JBI_KEY_ADDRESS, 0) &&
                   JB_KEY_ALLOCATION == JBI_KEY(JBI_KEY_ALLOCATION, 0) &&
                   JB_CALLS_TIMED == JBI_SWITCH_TIMED,
               "the public header and the file agree");

static size_t table_size(const struct jbi_tree *tree)
{
    return tree->table ? (size_t)tree->mask + SLOT_BYTES : 0;
}

static void insert(char *table, uint32_t mask, struct jb_call_node *node)
{
    struct jb_call_node **slot;
    jb_calls_find(table, mask, node->parent, JBI_LOAD(node->key), &slot);
    *slot = node;
}

static bool grow_table(struct jbi_tree *tree)
{
    size_t old_size = table_size(tree), size = MAX(2 * old_size, (size_t)FIRST_SLOTS * SLOT_BYTES);
    char *table = size <= UINT32_MAX ? jbi_map_memory(size) : NULL;
    if (!table)
        return false;
    uint32_t mask = (uint32_t)(size - SLOT_BYTES);
    for (size_t at = 0; at < old_size; at += SLOT_BYTES) {
        struct jb_call_node *node = *(struct jb_call_node **)(void *)(tree->table + at);
        if (node)
            insert(table, mask, node);
    }
    if (old_size)
        munmap(tree->table, old_size);
    jbi_store_spend(tree->store, (int64_t)(size - old_size));
    tree->table = table;
    tree->mask = mask;
    return true;
}

static bool add_node_chunk(struct jbi_tree *tree)
{
    size_t count = MIN(MAX(tree->node_count, FIRST_CHUNK_NODES), LARGEST_CHUNK_NODES);
    uint64_t start = tree->store->end;
    size_t skipped = jbi_first_node_offset(start) - start;
    struct jbi_nodes_chunk *chunk =
        jbi_store_add(tree->store, JBI_CHUNK_NODES, skipped + count * NODE_BYTES);
    if (!chunk)
        return false;
    chunk->tree = (uintptr_t)tree->chunk;
    jbi_store_publish(tree->store);
    tree->next_node = (void *)((char *)chunk + skipped);
    tree->end_node = tree->next_node + count;
    return true;
}

static bool describe_key(struct jbi_tree *tree, uint64_t key, struct jb_call_node *node)
{
    uint64_t kind = key >> JBI_KEY_KIND_SHIFT, value = key - JBI_KEY(kind, 0);
    if (kind == JBI_KEY_ADDRESS)
        return jbi_addresses_describe(tree->store, value, node);
    return !value || jbi_store_add_name(tree->store, (uint32_t)value);
}

static struct jb_call_node *put_node(struct jbi_tree *tree, struct jb_call_node *parent,
                                     uint64_t key, struct jb_call_node *anchor)
{
    struct jb_call_node *node = tree->next_node++;
    node->parent = parent;
    node->anchor = anchor;
    JBI_STORE(node->key, key);
    tree->node_count++;
    return node;
}

/* One node always stays free for the folded frame. */
static struct jb_call_node *add_node(struct jbi_tree *tree, struct jb_call_node *parent,
                                     uint64_t key, struct jb_call_node *anchor)
{
    if (jbi_lock() < 0)
        return NULL;
    size_t slots = table_size(tree) / SLOT_BYTES;
    struct jb_call_node *node = NULL;
    if ((tree->node_count < slots / (slots < SPARSE_SLOTS ? 4 : 2) || grow_table(tree)) &&
        (tree->end_node - tree->next_node > !tree->folded || add_node_chunk(tree)) &&
        describe_key(tree, key, tree->next_node)) {
        node = put_node(tree, parent, key, anchor);
        insert(tree->table, tree->mask, node);
    }
    jbi_unlock();
    return node;
}

static struct jb_call_node *find(const struct jbi_tree *tree, const struct jb_call_node *parent,
                                 uint64_t key)
{
    struct jb_call_node **slot;
    return jb_calls_find(tree->table, tree->mask, parent, key, &slot);
}

struct jb_call_node *jbi_tree_child(struct jbi_tree *tree, struct jb_call_node *parent,
                                    uint64_t key)
{
    struct jb_call_node *node = find(tree, parent, key);
    return node ? node : add_node(tree, parent, key, NULL);
}

struct jb_call_node *jbi_tree_flat_node(struct jbi_tree *tree, uint64_t key)
{
    if (!tree->folded)
        tree->folded = put_node(tree, tree->root, JBI_KEY(JBI_KEY_FOLDED, 0), NULL);
    struct jb_call_node *node = jbi_tree_child(tree, tree->folded, key);
    return node ? node : tree->folded;
}

static bool is_on_path(struct jb_call_node *node, uint64_t key)
{
    node = jbi_node_anchor(node);
    for (int steps = 0; node && steps < MAX_SEARCH_STEPS; steps++) {
        if (JBI_LOAD(node->key) == key)
            return true;
        node = jbi_node_anchor(node->parent);
    }
    return false;
}

/* Only repeats lie between it and `node`, so the same functions are open at both, and every
 * function's total time stays as it is. */
static struct jb_call_node *find_outer_call(struct jb_call_node *node, uint64_t key)
{
    for (int steps = 0; JBI_LOAD(node->key) != key; steps++, node = node->parent)
        if (!node->anchor || steps == MAX_SEARCH_STEPS)
            return NULL;
    return node;
}

static bool has_room_for_path(struct jbi_tree *tree)
{
    return !jbi_store_has_spent(tree->store, FOLD_PATHS_AT) ||
           (++tree->refused_count % PROMOTION_PERIOD == 0 &&
            !jbi_store_has_spent(tree->store, FULL_AT));
}

struct jb_call_node *jbi_tree_callee(struct jbi_tree *tree, struct jb_call_node *parent,
                                     uint64_t key)
{
    if (jbi_tree_is_flat(tree, parent))
        return jbi_tree_flat_node(tree, key);
    struct jb_call_node *node = find(tree, parent, key);
    if (!node && jbi_store_has_spent(tree->store, FOLD_RECURSION_AT) &&
        (node = find_outer_call(parent, key)))
        tree->chunk->folded_recursions++;
    if (!node && has_room_for_path(tree))
        node =
            add_node(tree, parent, key, is_on_path(parent, key) ? jbi_node_anchor(parent) : NULL);
    return node ? node : jbi_tree_flat_node(tree, key);
}

struct jb_call_node *jbi_tree_counter(struct jbi_tree *tree, struct jb_call_node *parent,
                                      uint64_t key)
{
    struct jb_call_node *node = find(tree, parent, key);
    if (node)
        return node;
    if (parent != tree->root && !jbi_tree_is_flat(tree, parent) && !has_room_for_path(tree))
        parent =
            JBI_LOAD(parent->key) ? jbi_tree_flat_node(tree, JBI_LOAD(parent->key)) : tree->root;
    return jbi_tree_child(tree, parent, key);
}

static void free_tree(struct jbi_tree *tree)
{
    jbi_store_spend(tree->store, -(int64_t)table_size(tree));
    if (tree->table)
        munmap(tree->table, table_size(tree));
    if (tree->marks)
        munmap(tree->marks, tree->marks_size);
    munmap(tree, sizeof *tree);
}

static void add_timeline(struct jbi_tree *tree)
{
    size_t count = jbi_store_has_spent(tree->store, 2) ? SMALL_TIMELINE_ENTRIES : TIMELINE_ENTRIES;
    tree->timeline =
        jbi_store_add(tree->store, JBI_CHUNK_TIMELINE,
                      sizeof *tree->timeline + count * sizeof(struct jbi_timeline_entry));
    if (tree->timeline)
        tree->timeline->tree = (uintptr_t)tree->chunk;
}

static struct jbi_tree *new_tree(struct jbi_store *store, uint32_t modes)
{
    struct jbi_tree *tree = jbi_map_memory(sizeof *tree);
    if (!tree)
        return NULL;
    tree->store = store;
    if (!grow_table(tree) ||
        !(tree->chunk = jbi_store_add(store, JBI_CHUNK_TREE, sizeof *tree->chunk))) {
        free_tree(tree);
        return NULL;
    }
    tree->chunk->mode = modes;
    return tree;
}

static struct jbi_tree *take_spare(struct jbi_store *store, uint32_t modes)
{
    for (struct jbi_tree **link = &store->spare_trees; *link; link = &(*link)->next_spare) {
        struct jbi_tree *tree = *link;
        if (tree->chunk->mode == modes) {
            *link = tree->next_spare;
            tree->chunk->sharer_count = MAX(tree->chunk->sharer_count, 1) + 1;
            return tree;
        }
    }
    return NULL;
}

struct jbi_tree *jbi_tree_begin(struct jbi_store *store, uint32_t modes,
                                void (*introduce)(struct jbi_tree_chunk *chunk))
{
    static uint64_t serial;
    struct jbi_tree *tree = take_spare(store, modes);
    if (!tree && (tree = new_tree(store, modes))) {
        introduce(tree->chunk);
        if (modes & JBI_SWITCH_TIMELINE)
            add_timeline(tree);
        if (!add_node_chunk(tree)) {
            free_tree(tree);
            return NULL;
        }
        tree->root = put_node(tree, NULL, JBI_KEY(JBI_KEY_ROOT, 0), NULL);
        tree->is_reusable = jbi_store_has_spent(store, FOLD_PATHS_AT);
    }
    if (tree) {
        tree->serial = ++serial;
        JBI_STORE(tree->chunk->end_ns, 0);
    }
    return tree;
}

void jbi_tree_end(struct jbi_tree *tree)
{
    JBI_STORE(tree->chunk->current, 0);
    JBI_STORE(tree->chunk->end_ns, jbi_now_ns());
    if (!tree->is_reusable) {
        free_tree(tree);
        return;
    }
    tree->next_spare = tree->store->spare_trees;
    tree->store->spare_trees = tree;
}

void jbi_tree_free_spares(struct jbi_store *store)
{
    while (store->spare_trees) {
        struct jbi_tree *tree = store->spare_trees;
        store->spare_trees = tree->next_spare;
        free_tree(tree);
    }
}
