#include "record/announced/library_code.h"

#include "base/clock.h"
#include "formats/description.h"

struct known_entry {
    uint64_t start, time_ns;
    uint32_t size, generation;
    bool is_live, is_in_journal;
};

static void end_code(struct library_code *code, struct known_entry *known, uint64_t time_ns)
{
    if (known->is_live)
        EMIT(code->sink, EVENT_CODE_UNLOAD, time_ns,
             .unload = {code->process, known->start, known->size});
    known->is_live = false;
}

static bool is_new(const void *context, uint32_t index, const struct jbi_entry *entry)
{
    const struct library_code *code = context;
    const struct known_entry *known = index < code->known.count ? &code->known.items[index] : NULL;
    return !known || !known->is_live || known->generation != entry->generation ||
           known->start != entry->start;
}

static void emit_loads(struct library_code *code, const struct registry_copy *copy)
{
    CLEANUP(description_reader_free) struct description_reader reader = {0};
    for (uint32_t index = 0; index < copy->entries.count; index++) {
        const struct jbi_entry *entry = &copy->entries.items[index];
        const uint32_t *words = copy->descriptions[index];
        if (!words)
            continue;
        /* Whatever its time says, it came since the last look and is there now. */
        uint64_t time_ns = MIN(MAX(entry->time_ns - code->lead_ns, code->true_ns), code->read_ns);
        struct event event = {EVENT_CODE_LOAD, time_ns,
                              .load = {code->process, entry->start, entry->size},
                              .library_id = jbi_code_id(index, entry->generation)};
        description_read(&reader,
                         (struct jbi_description){words, words[JBI_AT_SIZE / sizeof *words]},
                         &event.load);
        code->sink->emit(code->sink, &event);
    }
}

size_t library_code_look(struct library_code *code, struct target_memory *memory,
                         const struct jbi_registry *header, uint64_t time_ns)
{
    CLEANUP(registry_copy_free) struct registry_copy copy;
    registry_copy(memory, header, is_new, code, &copy);
    code->read_ns = MAX(now_ns(), time_ns);
    VEC_GROW_TO(code->known, copy.entries.count);
    for (uint32_t index = 0; index < copy.entries.count; index++) {
        const struct jbi_entry *entry = &copy.entries.items[index];
        struct known_entry *known = &code->known.items[index];
        /* It ends when it was last seen: other code may have come and gone there since. */
        if (is_new(code, index, entry))
            end_code(code, known, code->true_ns);
        *known = (struct known_entry){entry->start, entry->time_ns - code->lead_ns, entry->size,
                                      entry->generation, .is_live = registry_entry_is_live(entry)};
    }
    emit_loads(code, &copy);
    code->true_ns = time_ns;
    code->awaits_replay = true;
    return copy.damaged_count;
}

/* What the journal has not told of again went before it began. */
static void end_replay(struct library_code *code)
{
    VEC_FOR (known, code->known)
        if (!known->is_in_journal)
            end_code(code, known, code->true_ns);
    code->awaits_replay = false;
}

/* Returns whether the event is news. */
static bool update(struct library_code *code, struct known_entry *known, const struct event *event)
{
    uint32_t generation = (uint32_t)(event->library_id >> 32) * 2 + 1;
    bool is_known = known->is_live && generation == known->generation;
    if (generation < known->generation)
        return false;
    if (event->kind == EVENT_CODE_UNLOAD) {
        known->is_live = false;
        return true;
    }
    if (event->kind == EVENT_CODE_MOVE)
        return !is_known || event->time_ns > known->time_ns;
    known->is_in_journal = true;
    if (is_known && event->time_ns <= known->time_ns)
        return false;
    end_code(code, known, code->true_ns);
    return true;
}

void library_code_take(struct library_code *code, struct event event)
{
    event.time_ns -= code->lead_ns;
    if (code->awaits_replay && event.time_ns > code->read_ns)
        end_replay(code);
    uint32_t index = (uint32_t)event.library_id - 1;
    if (event.kind != EVENT_CODE_PATCH && event.kind != EVENT_JIT && index < code->known.count &&
        !update(code, &code->known.items[index], &event))
        return;
    if (code->awaits_replay && event.kind == EVENT_CODE_LOAD)
        event.time_ns = MAX(event.time_ns, code->true_ns);
    if (!code->awaits_replay)
        code->true_ns = MAX(code->true_ns, event.time_ns);
    code->sink->emit(code->sink, &event);
}

void library_code_end_unwatched(struct library_code *code)
{
    bool has_freed = false;
    VEC_FOR (known, code->known)
        has_freed |= known->generation > 1;
    if (has_freed)
        VEC_FOR (known, code->known)
            end_code(code, known, code->read_ns + 1);
}

void library_code_forget(struct library_code *code)
{
    EMIT(code->sink, EVENT_CODE_UNLOAD, ++code->true_ns, .unload = {code->process, 0, UINT64_MAX});
    VEC_FREE(code->known);
}

void library_code_free(struct library_code *code)
{
    VEC_FREE(code->known);
}
