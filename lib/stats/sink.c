/* The sink "stats". It counts as src/model/compiles.c does, into tables that jb_snapshot_take and
 * `jitbeacon ctl` read. An event costs constant time, and no system call unless the tables grow. */
#include "lib/sink.h"

#include "lib/registry/pool.h"
#include "lib/sinks.h"
#include "lib/stats/changes.h"
#include "lib/stats/functions.h"
#include "lib/stats/mirror.h"
#include "lib/stats/stats.h"

#include <errno.h>

/* A unit's flags. */
enum { IS_NOT_COMPILED = 1, IS_ATTACHED = 2, IS_FREED = 4 };

static struct jbi_pool unit_offsets; /* By the registry's index. */
static struct jb_totals totals_at_fork;

static uint32_t *offset_of_unit(const struct jbi_event *event)
{
    return jbi_pool_item(&unit_offsets, event->index, sizeof(uint32_t));
}

static void publish(struct jbi_stats_unit *unit)
{
    jbi_record_changed(&jbi_tables->units, &unit->record, sizeof *unit);
}

static struct jbi_stats_texts texts_of_code(struct jbi_description description)
{
    struct jbi_details details = jbi_description_details(description);
    return (struct jbi_stats_texts){{jbi_description_name(description),
                                     jbi_description_string(description, details.file),
                                     jbi_description_string(description, details.tier)},
                                    details.line};
}

static struct jbi_stats_texts texts_of_report(const struct jbi_event *event)
{
    const struct jb_jit_event *jit = event->jit;
    struct jbi_stats_texts texts = {{"", "", ""}, 0};
    if (jit->code)
        texts = texts_of_code(event->description);
    if (!jit->code || (jit->name && *jit->name)) {
        texts.of[JBI_TEXT_NAME] = jit->name;
        texts.of[JBI_TEXT_FILE] = jit->file ? jit->file : "";
        texts.line = jit->line;
    }
    if (jit->tier && *jit->tier)
        texts.of[JBI_TEXT_TIER] = jit->tier;
    texts.of[JBI_TEXT_REASON] = jit->reason;
    return texts;
}

/* What a unit adds to the totals, by all that is known of it so far. */
static struct jb_totals share_of(const struct jbi_stats_unit *unit)
{
    bool is_compile = !(unit->flags & IS_NOT_COMPILED) && unit->unit != JB_UNIT_PART;
    return (struct jb_totals){.compiles = is_compile,
                              .loops = is_compile && unit->unit == JB_UNIT_LOOP,
                              .bridges = is_compile && unit->unit == JB_UNIT_BRIDGE,
                              .guards = unit->guards,
                              .operations = unit->operations,
                              .code_bytes = unit->size,
                              .compile_ns = unit->compile_ns,
                              .frees = is_compile && unit->flags & IS_FREED};
}

static void recount(const struct jbi_stats_unit *unit, const struct jb_totals *old_share)
{
    struct jb_totals share = share_of(unit);
    jbi_function_count(jbi_function_of(unit), old_share, &share);
}

static bool is_compiled_tier(const char *tier)
{
    return strcmp(tier, "stub") != 0 && strcmp(tier, "interpreted") != 0 &&
           strcmp(tier, "precompiled") != 0;
}

static void load(const struct jbi_event *event)
{
    struct jbi_stats_texts texts = texts_of_code(event->description);
    struct jbi_stats_function *function = jbi_function_named(&texts);
    struct jbi_stats_unit *unit = jbi_record_new(&jbi_tables->units, sizeof *unit, &texts);
    unit->code = event->id;
    unit->start = event->start;
    unit->size = event->size;
    unit->time_ns = event->time_ns;
    unit->first_stamp = jbi_tables->stamp;
    unit->function_slot = (uint16_t)function->slot;
    unit->flags = is_compiled_tier(texts.of[JBI_TEXT_TIER]) ? 0 : IS_NOT_COMPILED;
    *offset_of_unit(event) = jbi_record_offset(unit);
    function->live_units++;
    recount(unit, NULL);
    publish(unit);
}

static void unload(struct jbi_stats_unit *unit)
{
    struct jb_totals old_share = share_of(unit);
    unit->flags |= IS_FREED;
    jbi_function_of(unit)->live_units--;
    recount(unit, &old_share);
    jbi_changes_note_gone(unit);
    jbi_record_free(&jbi_tables->units, &unit->record);
}

static void describe_unit(struct jbi_stats_unit *unit, const struct jb_jit_event *jit)
{
    struct jb_totals old_share = share_of(unit);
    if (jit->kind == JB_JIT_COMPILED) {
        unit->unit = (uint8_t)jit->unit;
        unit->number = jit->number;
        unit->guards = jit->guard_count;
        unit->operations = jit->operation_count;
        unit->compile_ns = jit->duration_ns;
        unit->parent = unit->flags & IS_ATTACHED ? unit->parent : jit->parent;
    } else if (jit->kind == JB_JIT_BRIDGE_ATTACHED) {
        unit->flags |= IS_ATTACHED;
        unit->parent = jit->parent;
    } else {
        unit->flags |= IS_FREED;
    }
    if (unit->unit == JB_UNIT_FUNCTION && unit->flags & IS_ATTACHED)
        unit->unit = JB_UNIT_BRIDGE;
    recount(unit, &old_share);
    publish(unit);
}

/* `unit` may be NULL. */
static void count_activity(struct jbi_stats_unit *unit, const struct jb_jit_event *jit,
                           const struct jbi_stats_texts *texts)
{
    uint64_t count = jit->count ? jit->count : 1;
    struct jb_totals more = {
        .aborts = jit->kind == JB_JIT_ABORTED ? count : 0,
        .deoptimizations = jit->kind == JB_JIT_DEOPTIMIZED ? count : 0,
        .guard_failures = jit->kind == JB_JIT_GUARD_FAILED ? count : 0,
        /* With a guard, it counts the turns of a loop inside the unit. */
        .executions = jit->kind == JB_JIT_EXECUTED && !jit->guard ? jit->count : 0,
    };
    bool has_reason = more.aborts || more.deoptimizations;
    if (!has_reason && !more.guard_failures && !more.executions)
        return;
    struct jbi_stats_function *function = jbi_function_named(texts);
    if (has_reason)
        jbi_function_set_reason(function, jit->reason);
    jbi_function_count(function, NULL, &more);
    if (!unit || has_reason)
        return;
    unit->guard_failures = jbi_saturating_sum(unit->guard_failures, more.guard_failures);
    unit->executions = jbi_saturating_sum(unit->executions, more.executions);
    publish(unit);
}

static void remember(const struct jbi_event *event, const struct jbi_stats_texts *texts)
{
    struct jbi_stats_list *events = &jbi_tables->events;
    if (events->count == JBI_STATS_MAX_EVENTS)
        jbi_record_free(events, jbi_record_at(events->oldest));
    const struct jb_jit_event *jit = event->jit;
    struct jbi_stats_event *kept = jbi_record_new(events, sizeof *kept, texts);
    *kept = (struct jbi_stats_event){.record = kept->record,
                                     .time_ns = event->time_ns,
                                     .code = jit->code,
                                     .parent = jit->parent,
                                     .number = jit->number,
                                     .guard = jit->guard,
                                     .count = jit->count,
                                     .duration_ns = jit->duration_ns,
                                     .offset = jit->offset,
                                     .guard_count = jit->guard_count,
                                     .operation_count = jit->operation_count,
                                     .kind = (uint16_t)jit->kind,
                                     .unit = (uint16_t)jit->unit};
    jbi_record_changed(events, &kept->record, sizeof *kept);
    jbi_tables->event_count++;
}

static void report(const struct jbi_event *event)
{
    const struct jb_jit_event *jit = event->jit;
    struct jbi_stats_unit *unit = jit->code ? jbi_record_at(*offset_of_unit(event)) : NULL;
    struct jbi_stats_texts texts = texts_of_report(event);
    if (unit && (jit->kind == JB_JIT_COMPILED || jit->kind == JB_JIT_BRIDGE_ATTACHED ||
                 jit->kind == JB_JIT_FREED))
        describe_unit(unit, jit);
    else
        count_activity(unit, jit, &texts);
    remember(event, &texts);
}

static void move(struct jbi_stats_unit *unit, uint64_t start)
{
    unit->start = start;
    publish(unit);
}

static int take_event(const struct jbi_event *event)
{
    if (event->kind == JB_EVENT_JIT && event->jit->kind == JB_JIT_ENABLED &&
        strcmp(event->jit->name, "stats") == 0)
        return 0; /* `since_ns` says that. */
    if (!jbi_pool_grow(&unit_offsets, event->index + 1, sizeof(uint32_t)) || !jbi_tables_begin())
        return -ENOMEM;
    if (event->kind == JB_EVENT_LOAD)
        load(event);
    else if (event->kind == JB_EVENT_JIT)
        report(event);
    else if (event->kind == JB_EVENT_MOVE)
        move(jbi_record_at(*offset_of_unit(event)), event->start);
    else if (event->kind == JB_EVENT_UNLOAD)
        unload(jbi_record_at(*offset_of_unit(event)));
    jbi_tables_commit();
    return 0;
}

static void close_sink(bool is_inherited)
{
    if (is_inherited) { /* The child carries on from its parent's figures. */
        totals_at_fork = jbi_tables->totals;
        jbi_mirror_close();
        return;
    }
    totals_at_fork = (struct jb_totals){0};
    jbi_tables_close();
    jbi_functions_close();
    jbi_changes_close();
}

static int open_sink(bool is_after_fork)
{
    if (is_after_fork) {
        jbi_tables_mirror_again();
        return JBI_NEEDS_NO_REPLAY;
    }
    close_sink(false); /* A child that switched it off before any event still has the tables. */
    if (jbi_functions_open() && jbi_changes_open() && jbi_tables_open())
        return 0;
    close_sink(false);
    return -ENOMEM;
}

const struct jbi_sink jbi_stats_sink = {
    .name = "stats",
    .wants = JB_WANT_EVENTS,
    .is_per_process = true,
    .open = open_sink,
    .close = close_sink,
    .event = take_event,
};

int jbi_stats_switch_on(void)
{
    return jbi_sinks_switch(jbi_stats_sink.name, true);
}

void jbi_stats_show_again(void)
{
    if (jbi_mirror_is_lost())
        jbi_tables_mirror_again();
}

bool jbi_stats_own_totals(struct jb_totals *totals)
{
    bool is_on = jbi_sinks_status(jbi_stats_sink.name) == 1;
    *totals = is_on ? jbi_tables->totals : (struct jb_totals){0};
    /* A total can fall, as when a unit turns out to be part of another. */
#define LESS_INHERITED(member)                                                                     \
    totals->member -=                                                                              \
        totals->member < totals_at_fork.member ? totals->member : totals_at_fork.member;
    JBI_FOR_EACH_TOTAL(LESS_INHERITED)
#undef LESS_INHERITED
    return is_on;
}

int jbi_stats_take(const struct jb_snapshot *earlier, struct jb_snapshot **snapshot)
{
    if (!snapshot)
        return -EINVAL;
    int rc = jbi_stats_switch_on();
    *snapshot = NULL;
    return rc < 0 ? rc : jbi_changes_since(earlier, snapshot);
}
