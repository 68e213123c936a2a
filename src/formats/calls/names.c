/* A name is emitted when a node first needs it. */
#include "formats/calls/internal.h"
#include "lib/cursor.h"

#define KEY_VALUE_MASK (JBI_KEY(1, 0) - 1)

uint32_t calls_emit_name(struct calls_reader *reader, struct call_name_event name)
{
    name.id = name.id ? name.id : ++reader->owner->numbering->name_count;
    name.process = reader->owner->process;
    name.name = name.name ? name.name : "";
    name.file = name.file ? name.file : "";
    name.library = name.library ? name.library : "";
    EMIT(reader->sink, EVENT_CALL_NAME, 0, .call_name = name);
    return name.id;
}

/* 0 if the file has no good name with this id. */
static uint32_t emit_written_name(struct calls_reader *reader, uint64_t id,
                                  struct call_name_event name)
{
    uint64_t offset = u64map_get(&reader->name_chunks, id);
    struct jbi_name_chunk chunk;
    calls_load(reader, offset, &chunk, sizeof chunk);
    if (!offset || chunk.chunk.size <= sizeof chunk || chunk.chunk.size > reader->size - offset)
        return 0;
    size_t size = chunk.chunk.size - sizeof chunk;
    AUTO(free) char *copy = xmemdup(reader->data + offset + sizeof chunk, size);
    struct cursor strings = cursor_over(copy, size);
    name.name = cursor_string(&strings);
    name.file = cursor_string(&strings);
    name.line = chunk.line;
    return strings.failed ? 0 : calls_emit_name(reader, name);
}

static uint32_t emit_name_of(struct calls_reader *reader, unsigned kind, uint64_t id)
{
    static const enum call_name_kind name_kinds[] = {
        [JBI_KEY_FUNCTION] = CALL_NAME_FUNCTION,
        [JBI_KEY_ALLOCATION] = CALL_NAME_TYPE,
        [JBI_KEY_GC] = CALL_NAME_GC,
        [JBI_KEY_FOLDED] = CALL_NAME_FOLDED,
    };
    struct call_name_event name = {.kind = name_kinds[kind]};
    if (kind == JBI_KEY_FUNCTION || kind == JBI_KEY_ALLOCATION) {
        uint32_t found = emit_written_name(reader, id, name);
        if (found)
            return found;
        reader->damage.missing_names++;
        name.kind = kind == JBI_KEY_FUNCTION ? CALL_NAME_NATIVE : name.kind;
    }
    return calls_emit_name(reader, name);
}

static uint32_t name_of_id(struct calls_reader *reader, unsigned kind, uint64_t id)
{
    uint64_t *name = u64map_slot(&reader->names, JBI_KEY(kind, id & KEY_VALUE_MASK));
    if (!*name)
        *name = emit_name_of(reader, kind, id);
    return (uint32_t)*name;
}

static uint32_t name_of_address(struct calls_reader *reader, uint64_t address)
{
    uint64_t function = u64map_get(&reader->aliases, address);
    if (function)
        return name_of_id(reader, JBI_KEY_FUNCTION, function);
    uint32_t name = calls_name_in_binary(reader, address);
    if (name)
        return name;
    uint64_t *gap = u64map_slot(&reader->homeless, address);
    if (!*gap)
        *gap = calls_emit_name(reader, (struct call_name_event){.kind = CALL_NAME_NATIVE});
    return (uint32_t)*gap;
}

uint32_t calls_name_of(struct calls_reader *reader, uint64_t key)
{
    unsigned kind = key >> JBI_KEY_KIND_SHIFT;
    if (kind == JBI_KEY_ADDRESS)
        return name_of_address(reader, key & KEY_VALUE_MASK);
    return name_of_id(reader, kind == JBI_KEY_FREED ? JBI_KEY_ALLOCATION : kind,
                      key & KEY_VALUE_MASK);
}

void calls_set_alias(struct calls_reader *reader, uint64_t address, uint64_t function)
{
    if (!function) {
        u64map_remove(&reader->aliases, address);
        return;
    }
    *u64map_slot(&reader->aliases, address) = function;
    /* A JIT may announce code after it first ran, and so after we gave it a path. */
    uint32_t gap = (uint32_t)u64map_get(&reader->homeless, address);
    if (gap && emit_written_name(reader, function,
                                 (struct call_name_event){gap, .kind = CALL_NAME_FUNCTION}))
        u64map_remove(&reader->homeless, address);
}
