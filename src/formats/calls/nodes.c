/* Gives each new node its path. A node's parent must already have one, so there are no cycles. */
#include "base/progress.h"
#include "base/sort.h"
#include "formats/calls/internal.h"

static uint64_t key_at(const struct calls_reader *reader, const struct node_block *block,
                       uint32_t index)
{
    return calls_word(reader, block->offset + index * sizeof(struct jbi_node));
}

static struct call_node *node_at(const struct calls_reader *reader, uint64_t address, uint32_t tree)
{
    uint64_t offset = address - reader->header.base;
    size_t before = COUNT_UP_TO(reader->blocks.items, reader->blocks.count, .offset, offset);
    if (!before || offset % sizeof(struct jbi_node))
        return NULL;
    const struct node_block *block = &reader->blocks.items[before - 1];
    uint64_t index = (offset - block->offset) / sizeof(struct jbi_node);
    bool is_there = index < block->known_count && (tree == NO_ID || tree == block->tree);
    return is_there && block->nodes[index].path ? &block->nodes[index] : NULL;
}

struct call_node *calls_frame_at(const struct calls_reader *reader, uint64_t address, uint32_t tree)
{
    struct call_node *node = node_at(reader, address, tree);
    return node && calls_is_frame(node->kind) ? node : NULL;
}

static bool fits_under(unsigned kind, const struct call_node *parent)
{
    if (!parent || !calls_is_frame(parent->kind))
        return false;
    if (kind == JBI_KEY_FOLDED_TOTAL)
        return parent->parent && parent->parent->kind == JBI_KEY_FOLDED;
    return kind < JBI_KEY_FOLDED_TOTAL && kind != JBI_KEY_ROOT;
}

static uint32_t emit_path(struct calls_reader *reader, const struct call_tree *tree,
                          uint32_t parent, uint32_t name)
{
    uint32_t id = ++reader->owner->numbering->path_count;
    EMIT(reader->sink, EVENT_CALL_PATH, 0,
         .call_path = {id, parent, name, reader->threads.items[tree->thread].id});
    return id;
}

static void add_node(struct calls_reader *reader, const struct node_block *block, uint32_t index)
{
    struct call_tree *tree = &reader->trees.items[block->tree];
    struct call_node *node = &block->nodes[index];
    struct jbi_node written;
    calls_load(reader, block->offset + index * sizeof written, &written, sizeof written);
    node->kind = written.key >> JBI_KEY_KIND_SHIFT;
    /* A damaged root would cost the whole tree, so either sign of one is enough. */
    if (!tree->root_path && (node->kind == JBI_KEY_ROOT || !written.parent)) {
        node->kind = JBI_KEY_ROOT;
        node->path = tree->root_path = emit_path(reader, tree, 0, 0);
        return;
    }
    node->parent = node_at(reader, written.parent, block->tree);
    if (!written.key || !fits_under(node->kind, node->parent)) {
        reader->damage.skipped_nodes++;
        return;
    }
    if (node->kind != JBI_KEY_EVENTS && node->kind != JBI_KEY_FOLDED_TOTAL)
        node->name = calls_name_of(reader, written.key);
    node->path = node->parent->path;
    if (calls_is_frame(node->kind))
        node->path = emit_path(reader, tree, node->parent->path, node->name);
}

static void count_used(const struct calls_reader *reader, struct node_block *block)
{
    while (block->used_count < block->capacity && key_at(reader, block, block->used_count))
        block->used_count++;
    /* Damage may have left a hole. */
    for (uint32_t count = block->capacity; reader->is_last && count > block->used_count; count--)
        if (key_at(reader, block, count - 1))
            block->used_count = count;
}

void calls_find_nodes(struct calls_reader *reader)
{
    /* The writer may be running. Counting from the back, and looking for chunks again after that,
     * makes sure that we have the parent and the name of every node that was counted. */
    calls_scan_chunks(reader);
    for (size_t i = reader->unfilled_blocks.count; i-- > 0;)
        count_used(reader, &reader->blocks.items[reader->unfilled_blocks.items[i]]);
    if (!calls_scan_chunks(reader) && !reader->is_last)
        return;

    size_t unfilled_count = 0;
    VEC_FOR (index, reader->unfilled_blocks) {
        struct node_block *block = &reader->blocks.items[*index];
        progress_at(*index, reader->blocks.count);
        for (; block->known_count < block->used_count; block->known_count++)
            add_node(reader, block, block->known_count);
        if (block->known_count < block->capacity)
            reader->unfilled_blocks.items[unfilled_count++] = *index;
    }
    reader->unfilled_blocks.count = unfilled_count;
}
