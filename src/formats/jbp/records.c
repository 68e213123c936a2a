#include "formats/jbp/records.h"

enum { COLUMN_TAGS, COLUMN_TIMES, COLUMN_NUMBERS, COLUMN_STRINGS, COLUMN_BYTES };
enum { MAX_FIELDS = 17 };
enum field_type { FIELD_NONE, FIELD_NUMBER, FIELD_FLAG, FIELD_STRING, FIELD_BYTES };

struct field {
    uint8_t type, offset, size;
};

#define FIELD(type, member)                                                                        \
    {                                                                                              \
        type, offsetof(struct event, member), sizeof(__typeof__(((struct event *)0)->member))      \
    }
#define NUMBER(member) FIELD(FIELD_NUMBER, member)
#define FLAG(member) FIELD(FIELD_FLAG, member)
#define STRING(member) FIELD(FIELD_STRING, member)
#define BYTES(member) FIELD(FIELD_BYTES, member) /* As many as the number before it says. */

/* A record's tag is its place in this table, so rows are only ever appended. */
static const struct layout {
    enum event_kind kind;
    enum block_kind block;
    struct field fields[MAX_FIELDS];
} layouts[] = {
    {EVENT_RECORDING,
     BLOCK_FACTS,
     {STRING(recording.command), STRING(recording.sampler), NUMBER(recording.period_ns),
      NUMBER(recording.realtime_ns), FLAG(recording.counts_waiting)}},
    {EVENT_PROCESS,
     BLOCK_FACTS,
     {NUMBER(process.id), NUMBER(process.pid), NUMBER(process.forked_from), NUMBER(process.machine),
      STRING(process.name)}},
    {EVENT_THREAD,
     BLOCK_FACTS,
     {NUMBER(thread.id), NUMBER(thread.process), NUMBER(thread.tid), STRING(thread.name)}},
    {EVENT_MODULE,
     BLOCK_FACTS,
     {NUMBER(module.id), NUMBER(module.kind), STRING(module.path), STRING(module.build_id)}},
    {EVENT_MAPPING,
     BLOCK_FACTS,
     {NUMBER(mapping.process), NUMBER(mapping.module), NUMBER(mapping.address),
      NUMBER(mapping.size), NUMBER(mapping.module_address), FLAG(mapping.is_shared)}},
    {EVENT_SAMPLES_LOST, BLOCK_FACTS, {NUMBER(lost_count)}},
    {EVENT_NOTE, BLOCK_FACTS, {NUMBER(note.level), STRING(note.text)}},
    {EVENT_END, BLOCK_FACTS, {{FIELD_NONE, 0, 0}}},
    {EVENT_SYMBOL,
     BLOCK_SYMBOLS,
     {NUMBER(symbol.module), NUMBER(symbol.address), NUMBER(symbol.size), STRING(symbol.name)}},
    {EVENT_CODE_BYTES,
     BLOCK_CODE_BYTES,
     {NUMBER(bytes.process), NUMBER(bytes.address), NUMBER(bytes.size), BYTES(bytes.bytes)}},
    {EVENT_JIT,
     BLOCK_JIT_EVENTS,
     {NUMBER(jit.process), NUMBER(jit.kind), NUMBER(jit.unit), NUMBER(jit.address),
      NUMBER(jit.parent_address), NUMBER(jit.offset), NUMBER(jit.number), NUMBER(jit.guard),
      NUMBER(jit.count), NUMBER(jit.duration_ns), NUMBER(jit.guard_count),
      NUMBER(jit.operation_count), STRING(jit.name), STRING(jit.file), NUMBER(jit.line),
      STRING(jit.tier), STRING(jit.reason)}},
    {EVENT_CODE_READ,
     BLOCK_CODE_BYTES,
     {NUMBER(read.process), NUMBER(read.address), NUMBER(read.age_ns), NUMBER(read.unread_ns),
      NUMBER(read.took_ns), NUMBER(read.offset), NUMBER(read.size), BYTES(read.bytes)}},
    {EVENT_CODE_WINDOW,
     BLOCK_CODE_BYTES,
     {NUMBER(bytes.process), NUMBER(bytes.address), NUMBER(bytes.size), BYTES(bytes.bytes)}},
};

static const struct layout *layout_of(const struct event *event)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].kind == event->kind)
            return &layouts[i];
    return NULL;
}

enum block_kind record_block_of(const struct event *event)
{
    const struct layout *layout = layout_of(event);
    return layout ? layout->block : 0;
}

static uint64_t load_number(const void *member, size_t size)
{
    return size == 8   ? *(const uint64_t *)member
           : size == 4 ? *(const uint32_t *)member
           : size == 2 ? *(const uint16_t *)member
                       : *(const uint8_t *)member;
}

static void store_number(void *member, size_t size, uint64_t number)
{
    if (size == 8)
        *(uint64_t *)member = number;
    else if (size == 4)
        *(uint32_t *)member = (uint32_t)number;
    else if (size == 2)
        *(uint16_t *)member = (uint16_t)number;
    else
        *(uint8_t *)member = (uint8_t)number;
}

void record_put(struct draft *draft, const struct event *event)
{
    const struct layout *layout = layout_of(event);
    put_number(&draft->columns[COLUMN_TAGS], (uint64_t)(layout - layouts));
    put_number(&draft->columns[COLUMN_TIMES], event->time_ns);
    uint64_t number = 0;
    for (size_t i = 0; i < MAX_FIELDS && layout->fields[i].type; i++) {
        struct field field = layout->fields[i];
        const void *member = (const char *)event + field.offset;
        if (field.type == FIELD_STRING) {
            put_string(&draft->columns[COLUMN_STRINGS], *(const char *const *)member);
        } else if (field.type == FIELD_BYTES) {
            put_bytes(&draft->columns[COLUMN_BYTES], *(const uint8_t *const *)member, number);
        } else {
            number = load_number(member, field.size);
            put_number(&draft->columns[COLUMN_NUMBERS], number);
        }
    }
}

bool records_read(struct block *block, struct event_sink *sink)
{
    struct cursor *columns = block->columns;
    while (cursor_left(&columns[COLUMN_TAGS])) {
        uint64_t tag = cursor_uleb(&columns[COLUMN_TAGS]), number = 0;
        if (tag >= COUNT_OF(layouts))
            return false;
        const struct layout *layout = &layouts[tag];
        struct event event = {.kind = layout->kind, .time_ns = cursor_uleb(&columns[COLUMN_TIMES])};
        for (size_t i = 0; i < MAX_FIELDS && layout->fields[i].type; i++) {
            struct field field = layout->fields[i];
            void *member = (char *)&event + field.offset;
            if (field.type == FIELD_STRING) {
                *(const char **)member = cursor_string(&columns[COLUMN_STRINGS]);
            } else if (field.type == FIELD_BYTES) {
                *(const uint8_t **)member = cursor_take(&columns[COLUMN_BYTES], number);
            } else {
                number = cursor_uleb(&columns[COLUMN_NUMBERS]);
                store_number(member, field.size, field.type == FIELD_FLAG ? number != 0 : number);
            }
        }
        if (block_has_failed(block))
            return false;
        sink->emit(sink, &event);
    }
    return true;
}
