/* Walks the chunks once, and notes where everything is. */
#include "formats/calls/internal.h"

enum { CHUNK_ALIGNMENT = 8, MAX_TEXT_CHUNK_BYTES = 256 << 10 };

static const uint32_t least_sizes[] = {
    [JBI_CHUNK_NAME] = sizeof(struct jbi_name_chunk) + CHUNK_ALIGNMENT,
    [JBI_CHUNK_MODULE] = sizeof(struct jbi_module_chunk) + CHUNK_ALIGNMENT,
    [JBI_CHUNK_ALIAS] = sizeof(struct jbi_alias_chunk),
    [JBI_CHUNK_TREE] = sizeof(struct jbi_tree_chunk),
    [JBI_CHUNK_NODES] = sizeof(struct jbi_nodes_chunk),
    [JBI_CHUNK_GC] = sizeof(struct jbi_gc_chunk),
    [JBI_CHUNK_TIMELINE] = sizeof(struct jbi_timeline_chunk),
};

static struct jbi_chunk chunk_at(const struct calls_reader *reader, uint64_t offset)
{
    struct jbi_chunk chunk;
    calls_load(reader, offset, &chunk, sizeof chunk);
    return chunk;
}

static bool is_known(struct jbi_chunk chunk)
{
    return chunk.kind && chunk.kind < COUNT_OF(least_sizes);
}

static bool is_sound(struct jbi_chunk chunk, uint64_t room)
{
    return chunk.kind && chunk.size % CHUNK_ALIGNMENT == 0 && chunk.size <= room &&
           chunk.size >= (is_known(chunk) ? least_sizes[chunk.kind] : sizeof chunk);
}

/* After damage, only several chunks in a row are believed. */
static bool starts_a_run(const struct calls_reader *reader, uint64_t offset, uint64_t end)
{
    enum { RUN_LENGTH = 3 };
    for (int i = 0; i < RUN_LENGTH && offset < end; i++) {
        struct jbi_chunk chunk = chunk_at(reader, offset);
        if (!is_known(chunk) || !is_sound(chunk, end - offset))
            return false;
        offset += chunk.size;
    }
    return true;
}

/* The tree that a chunk names in its first field, or NO_ID. */
static uint32_t tree_of(const struct calls_reader *reader, uint64_t offset)
{
    uint64_t address = calls_word(reader, offset + sizeof(struct jbi_chunk));
    return (uint32_t)u64map_get(&reader->tree_at, address - reader->header.base) - 1;
}

static void add_name(struct calls_reader *reader, uint64_t offset)
{
    struct jbi_name_chunk name;
    calls_load(reader, offset, &name, sizeof name);
    uint64_t *place = u64map_slot(&reader->name_chunks, name.id);
    *place = *place ? UINT64_MAX : offset; /* Of two with one id, either may be the wrong one. */
}

static void add_alias(struct calls_reader *reader, uint64_t offset)
{
    struct jbi_alias_chunk alias;
    calls_load(reader, offset, &alias, sizeof alias);
    calls_set_alias(reader, alias.address, alias.function);
}

static void add_block(struct calls_reader *reader, uint64_t offset, uint64_t end, uint32_t tree)
{
    uint64_t first = jbi_first_node_offset(offset);
    uint32_t capacity = first < end ? (uint32_t)((end - first) / sizeof(struct jbi_node)) : 0;
    if (!capacity)
        return;
    VEC_PUSH(reader->unfilled_blocks, (uint32_t)reader->blocks.count);
    VEC_PUSH(reader->blocks,
             (struct node_block){first, tree, capacity,
                                 .nodes = xcalloc(capacity, sizeof(struct call_node))});
}

static bool add_part_of_tree(struct calls_reader *reader, uint64_t offset, struct jbi_chunk chunk)
{
    uint32_t tree = tree_of(reader, offset);
    if (tree == NO_ID)
        return false;
    if (chunk.kind == JBI_CHUNK_NODES) {
        add_block(reader, offset, offset + chunk.size, tree);
    } else if (chunk.kind == JBI_CHUNK_GC) {
        uint32_t thread = reader->threads.items[reader->trees.items[tree].thread].id;
        VEC_PUSH(reader->gc_records, (struct gc_record){offset, {.thread = thread}});
    } else {
        uint64_t room = chunk.size - sizeof(struct jbi_timeline_chunk);
        VEC_PUSH(reader->timelines,
                 (struct timeline_ring){offset, room / sizeof(struct jbi_timeline_entry), tree});
    }
    return true;
}

static bool add_chunk(struct calls_reader *reader, uint64_t offset, struct jbi_chunk chunk)
{
    switch (chunk.kind) {
    case JBI_CHUNK_NAME:
        if (chunk.size > MAX_TEXT_CHUNK_BYTES)
            return false;
        add_name(reader, offset);
        return true;
    case JBI_CHUNK_MODULE:
        return chunk.size <= MAX_TEXT_CHUNK_BYTES && calls_add_binary(reader, offset, chunk.size);
    case JBI_CHUNK_ALIAS:
        add_alias(reader, offset);
        return true;
    case JBI_CHUNK_TREE:
        calls_add_tree(reader, offset);
        return true;
    case JBI_CHUNK_NODES:
    case JBI_CHUNK_GC:
    case JBI_CHUNK_TIMELINE:
        return add_part_of_tree(reader, offset, chunk);
    default:
        return true;
    }
}

static void skip_damage(struct calls_reader *reader, uint64_t to)
{
    if (!reader->damage.skipped_bytes)
        reader->damage.first_offset = reader->scanned_to;
    reader->damage.skipped_bytes += to - reader->scanned_to;
    reader->scanned_to = to;
}

static bool is_all_zeros(const struct calls_reader *reader, uint64_t from, uint64_t to)
{
    while (from < to && !calls_word(reader, from))
        from += sizeof(uint64_t);
    return from >= to;
}

bool calls_scan_chunks(struct calls_reader *reader)
{
    uint64_t stated_end = calls_word(reader, offsetof(struct jbi_calls_header, end));
    uint64_t size = reader->size - reader->size % CHUNK_ALIGNMENT;
    bool is_stated = stated_end >= sizeof reader->header && stated_end % CHUNK_ALIGNMENT == 0;
    bool is_whole = is_stated && stated_end <= size;
    uint64_t end = is_whole ? stated_end : size;
    reader->header.end = stated_end;
    if (!is_stated && !reader->is_last)
        return false;

    while (reader->scanned_to < end) {
        uint64_t offset = reader->scanned_to;
        struct jbi_chunk chunk = chunk_at(reader, offset);
        if (is_sound(chunk, end - offset)) {
            if (add_chunk(reader, offset, chunk))
                reader->scanned_to += chunk.size;
            else
                skip_damage(reader, offset + chunk.size);
        } else if (!is_whole && !reader->is_last) {
            break;
        } else if (!is_whole && is_stated && is_sound(chunk, stated_end - offset)) {
            /* The file was cut here. Of all chunks, only nodes are good in part. */
            chunk.size = (uint32_t)(end - offset);
            if (chunk.kind == JBI_CHUNK_NODES)
                add_part_of_tree(reader, offset, chunk);
            reader->scanned_to = end;
        } else if (!is_whole && is_all_zeros(reader, offset, end)) {
            reader->scanned_to = end;
        } else {
            do
                offset += CHUNK_ALIGNMENT;
            while (!starts_a_run(reader, offset, end));
            skip_damage(reader, offset);
        }
    }
    return is_whole;
}
