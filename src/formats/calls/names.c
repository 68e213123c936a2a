/* A name is emitted when a node first needs it. */
#include "formats/calls/internal.h"
#include "lib/cursor.h"

#define KEY_VALUE_MASK (JBI_KEY(1, 0) - 1)

uint32_t calls_emit_name(struct calls_reader *reader, struct call_name_event name)
{
    name.id = ++reader->owner->numbering->name_count;
    name.process = reader->owner->process;
    name.name = name.name ? name.name : "";
    name.file = name.file ? name.file : "";
    name.library = name.library ? name.library : "";
    EMIT(reader->sink, EVENT_CALL_NAME, 0, .call_name = name);
    return name.id;
}

/* 0 if the file has no good name with this id. */
static uint32_t emit_written_name(struct calls_reader *reader, uint64_t id,
                                  enum call_name_kind kind)
{
    uint64_t offset = u64map_get(&reader->name_chunks, id);
    struct jbi_name_chunk chunk;
    calls_load(reader, offset, &chunk, sizeof chunk);
    if (!offset || chunk.chunk.size <= sizeof chunk || chunk.chunk.size > reader->size - offset)
        return 0;
    size_t size = chunk.chunk.size - sizeof chunk;
    AUTO(free) char *copy = xmemdup(reader->data + offset + sizeof chunk, size);
    struct cursor strings = cursor_over(copy, size);
    const char *name = cursor_string(&strings), *file = cursor_string(&strings);
    if (strings.failed)
        return 0;
    return calls_emit_name(
        reader,
        (struct call_name_event){.kind = kind, .line = chunk.line, .name = name, .file = file});
}

static uint32_t emit_name_of(struct calls_reader *reader, unsigned kind, uint64_t id)
{
    bool is_type = kind == JBI_KEY_ALLOCATION;
    if (is_type || kind == JBI_KEY_FUNCTION) {
        uint32_t name =
            emit_written_name(reader, id, is_type ? CALL_NAME_TYPE : CALL_NAME_FUNCTION);
        if (name)
            return name;
        reader->damage.missing_names++;
    }
    struct call_name_event name = {.kind = CALL_NAME_NATIVE};
    if (is_type)
        name = (struct call_name_event){.kind = CALL_NAME_TYPE, .name = "[unknown]"};
    else if (kind == JBI_KEY_GC)
        name.kind = CALL_NAME_GC;
    else if (kind == JBI_KEY_FOLDED)
        name.kind = CALL_NAME_FOLDED;
    return calls_emit_name(reader, name);
}

uint32_t calls_name_of(struct calls_reader *reader, uint64_t key)
{
    unsigned kind = key >> JBI_KEY_KIND_SHIFT;
    uint64_t value = key & KEY_VALUE_MASK;
    if (kind == JBI_KEY_FREED)
        kind = JBI_KEY_ALLOCATION;
    if (kind == JBI_KEY_ADDRESS) {
        uint64_t function = u64map_get(&reader->aliases, value);
        uint32_t name = function ? 0 : calls_name_in_binary(reader, value);
        if (name)
            return name;
        kind = function ? JBI_KEY_FUNCTION : kind;
        value = function & KEY_VALUE_MASK;
    }
    uint64_t *name = u64map_slot(&reader->names, JBI_KEY(kind, value));
    if (!*name)
        *name = emit_name_of(reader, kind, value);
    return (uint32_t)*name;
}
