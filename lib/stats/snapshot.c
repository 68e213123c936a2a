#include "lib/stats/snapshot.h"

#include "lib/clock.h"
#include "lib/knobs/changes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct copier {
    const char *tables;
    size_t size;
    size_t seen_bytes; /* Records do not overlap, so more than `size` means a cycle. */
    size_t text_bytes;
    bool is_damaged;
    char *text;
};

/* Checks a record of `size` bytes and its strings, and counts the room for those. */
static const void *visit(struct copier *copier, uint32_t offset, size_t size)
{
    if (offset % 8 || offset + size > copier->size) {
        copier->is_damaged = true;
        return NULL;
    }
    const struct jbi_stats_record *record = (const void *)(copier->tables + offset);
    bool is_good = record->size > size && record->size <= copier->size - offset &&
                   !copier->tables[(size_t)offset + record->size - 1];
    for (int i = 0; i < JBI_TEXTS; i++)
        is_good = is_good && record->texts[i] >= size && record->texts[i] < record->size;
    copier->seen_bytes += record->size;
    copier->text_bytes += record->size - size;
    copier->is_damaged |= !is_good || copier->seen_bytes > copier->size;
    return copier->is_damaged ? NULL : record;
}

/* Counts the records that have changed after a stamp. */
static size_t survey(struct copier *copier, const struct jbi_stats_list *list, uint64_t after,
                     size_t size, bool has_reasons)
{
    size_t count = 0;
    const struct jbi_stats_record *record;
    for (uint32_t offset = list->newest; offset; offset = record->older, count++) {
        record = visit(copier, offset, size);
        if (!record || record->stamp <= after)
            break;
        uint32_t reason = has_reasons ? ((const struct jbi_stats_function *)record)->reason : 0;
        if (reason)
            visit(copier, reason, sizeof *record);
    }
    return count;
}

static void copy_texts(struct copier *copier, const struct jbi_stats_record *record, size_t size,
                       const char *texts[JBI_TEXTS])
{
    for (int i = 0; i < JBI_TEXTS; i++)
        texts[i] = copier->text + (record->texts[i] - size);
    copier->text = mempcpy(copier->text, (const char *)record + size, record->size - size);
}

static void copy_units(struct copier *copier, uint32_t offset, struct jbi_snapshot *snapshot)
{
    for (size_t i = snapshot->head.unit_count; i--;) {
        const struct jbi_stats_unit *unit = (const void *)(copier->tables + offset);
        const char *texts[JBI_TEXTS];
        copy_texts(copier, &unit->record, sizeof *unit, texts);
        snapshot->units[i] = (struct jb_unit_stats){.code = unit->code,
                                                    .parent = unit->parent,
                                                    .start = (const void *)(uintptr_t)unit->start,
                                                    .size = unit->size,
                                                    .name = texts[JBI_TEXT_NAME],
                                                    .file = texts[JBI_TEXT_FILE],
                                                    .tier = texts[JBI_TEXT_TIER],
                                                    .line = unit->record.line,
                                                    .unit = unit->unit,
                                                    .number = unit->number,
                                                    .time_ns = unit->time_ns,
                                                    .guards = unit->guards,
                                                    .operations = unit->operations,
                                                    .guard_failures = unit->guard_failures,
                                                    .executions = unit->executions};
        copier->is_damaged |= unit->unit > JB_UNIT_PART;
        offset = unit->record.older;
    }
}

static void copy_functions(struct copier *copier, uint32_t offset, struct jbi_snapshot *snapshot)
{
    for (size_t i = snapshot->head.function_count; i--;) {
        const struct jbi_stats_function *function = (const void *)(copier->tables + offset);
        const char *texts[JBI_TEXTS], *reason[JBI_TEXTS] = {[JBI_TEXT_REASON] = ""};
        copy_texts(copier, &function->record, sizeof *function, texts);
        if (function->reason)
            copy_texts(copier, (const void *)(copier->tables + function->reason),
                       sizeof function->record, reason);
        snapshot->functions[i] = (struct jb_function_stats){.name = texts[JBI_TEXT_NAME],
                                                            .file = texts[JBI_TEXT_FILE],
                                                            .last_reason = reason[JBI_TEXT_REASON],
                                                            .line = function->record.line,
                                                            .live_units = function->live_units,
                                                            .totals = function->totals};
        snapshot->places[i] = (struct jbi_function_place){function->first_stamp, function->slot};
        offset = function->record.older;
    }
}

static void copy_events(struct copier *copier, uint32_t offset, struct jbi_snapshot *snapshot)
{
    for (size_t i = snapshot->head.event_count; i--;) {
        const struct jbi_stats_event *event = (const void *)(copier->tables + offset);
        const char *texts[JBI_TEXTS];
        copy_texts(copier, &event->record, sizeof *event, texts);
        snapshot->events[i] = (struct jb_recent_event){event->time_ns,
                                                       {.size = sizeof(struct jb_jit_event),
                                                        .kind = event->kind,
                                                        .unit = event->unit,
                                                        .code = event->code,
                                                        .parent = event->parent,
                                                        .name = texts[JBI_TEXT_NAME],
                                                        .file = texts[JBI_TEXT_FILE],
                                                        .tier = texts[JBI_TEXT_TIER],
                                                        .line = event->record.line,
                                                        .offset = event->offset,
                                                        .reason = texts[JBI_TEXT_REASON],
                                                        .number = event->number,
                                                        .guard = event->guard,
                                                        .count = event->count,
                                                        .duration_ns = event->duration_ns,
                                                        .guard_count = event->guard_count,
                                                        .operation_count = event->operation_count}};
        copier->is_damaged |= !event->kind ||
                              (event->kind > JB_JIT_EXECUTED && !jbi_is_change(event->kind)) ||
                              event->unit > JB_UNIT_PART;
        offset = event->record.older;
    }
}

static struct jbi_snapshot *allocate(const struct jb_snapshot *head, size_t gone_capacity,
                                     struct copier *copier)
{
    struct jbi_snapshot *snapshot;
    snapshot = malloc(sizeof *snapshot + head->unit_count * sizeof *snapshot->units +
                      head->function_count * sizeof *snapshot->functions +
                      head->function_count * sizeof *snapshot->places +
                      head->event_count * sizeof *snapshot->events +
                      gone_capacity * sizeof *snapshot->gone + copier->text_bytes);
    if (!snapshot)
        return NULL;
    *snapshot = (struct jbi_snapshot){*head, .units = (void *)(snapshot + 1)};
    snapshot->functions = (void *)(snapshot->units + head->unit_count);
    snapshot->places = (void *)(snapshot->functions + head->function_count);
    snapshot->events = (void *)(snapshot->places + head->function_count);
    snapshot->head.gone = snapshot->gone = (void *)(snapshot->events + head->event_count);
    copier->text = (char *)(snapshot->gone + gone_capacity);
    return snapshot;
}

int jbi_snapshot_copy(const struct jbi_snapshot_request *request, struct jbi_snapshot **result)
{
    const struct jbi_stats_tables *tables = request->tables;
    if (request->size < sizeof *tables)
        return -EBADMSG;
    struct copier copier = {.tables = (const char *)tables, .size = request->size};
    struct jb_snapshot head = {.time_ns = jbi_now_ns(),
                               .since_ns = tables->since_ns,
                               .flags = tables->others ? JB_SNAPSHOT_HAS_OTHERS : 0,
                               .totals = tables->totals};
    head.unit_count =
        survey(&copier, &tables->units, request->units_after, sizeof(struct jbi_stats_unit), false);
    head.function_count = survey(&copier, &tables->functions, request->rest_after,
                                 sizeof(struct jbi_stats_function), true);
    head.event_count = survey(&copier, &tables->events, request->rest_after,
                              sizeof(struct jbi_stats_event), false);
    head.missed_events = tables->event_count - head.event_count;
    if (copier.is_damaged)
        return -EBADMSG;
    struct jbi_snapshot *snapshot = allocate(&head, request->gone_capacity, &copier);
    if (!snapshot)
        return -ENOMEM;
    copy_units(&copier, tables->units.newest, snapshot);
    copy_functions(&copier, tables->functions.newest, snapshot);
    copy_events(&copier, tables->events.newest, snapshot);
    if (copier.is_damaged) {
        free(snapshot);
        return -EBADMSG;
    }
    *result = snapshot;
    return 0;
}
