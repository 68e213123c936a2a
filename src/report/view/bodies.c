#include "model/roles.h"
#include "report/code/views.h"
#include "report/view/code.h"

static const struct {
    enum measure measure;
    const char *of_load, *of_function;
} measure_columns[] = {
    {MEASURE_LOOPS, NULL, "functions.loops"},
    {MEASURE_BRIDGES, NULL, "functions.bridges"},
    {MEASURE_ABORTS, NULL, "functions.aborts"},
    {MEASURE_GUARDS, "loads.guards", "functions.guards"},
    {MEASURE_GUARD_FAILURES, "loads.guardFailures", "functions.guardFailures"},
    {MEASURE_EXECUTIONS, "loads.executions", "functions.executions"},
    {MEASURE_COMPILE_NS, "loads.compileNs", "functions.compileNs"},
};

/* 0 is unknown, so a known time is at least 1. */
static uint64_t moment(const struct profile *profile, uint64_t time_ns)
{
    return time_ns ? MAX(elapsed_ns(profile, time_ns), 1) : 0;
}

static void write_fates(const struct compiles *compiles, const struct bodies *bodies,
                        struct view_section *section)
{
    const struct profile *profile = compiles->profile;
    struct view_column *fates = view_column(section, "loads.fate");
    struct view_column *ends = view_column(section, "loads.end");
    for (uint32_t id = 0; id < profile->codes.count; id++) {
        const struct load_events *events = compiles->loads.items[id].events;
        const struct code *code = &profile->codes.items[id];
        const struct activity *event = !events               ? NULL
                                       : events->deoptimized ? events->deoptimized
                                                             : events->freed;
        if (event) {
            AUTO(free)
            char *fate = xformat("%s%s%s", event == events->freed ? "freed" : "deoptimized",
                                 *event->reason ? ": " : "", event->reason);
            view_add_text(fates, fate);
            view_add_number(ends, moment(profile, event->time_ns));
            continue;
        }
        /* A later block overwrites the jump with which the first one ends. */
        uint64_t end_ns = body_end_ns(bodies, id);
        bool has_ended =
            end_ns != UINT64_MAX &&
            compiler_of(profile, code->function, code->process)->unit != COMPILES_BLOCKS;
        view_add_text(fates, has_ended ? code_end_word(profile, id) : "");
        view_add_number(ends, has_ended ? moment(profile, end_ns) : 0);
    }
}

static void write_units(const struct compiles *compiles, struct view_section *section)
{
    struct view_column *labels = view_column(section, "loads.label");
    struct view_column *guards = view_column(section, "loads.guard");
    for (uint32_t id = 0; id < compiles->loads.count; id++) {
        const struct load_events *events = compiles->loads.items[id].events;
        const struct activity *attached = events ? events->attached : NULL;
        struct source_line line = compiles_guard_line(compiles, id);
        AUTO(free)
        char *guard = line.line  ? xformat("%s:%u", file_name_of(line.file), line.line)
                      : attached ? xstrdup(guard_label(attached->guard, attached->offset).text)
                                 : NULL;
        view_add_text(labels, unit_label(compiles, id).text);
        view_add_text(guards, guard);
    }
}

static void write_loads(const struct compiles *compiles, struct view_section *section)
{
    const struct profile *profile = compiles->profile;
    VIEW_COLUMN(section, "loads.time", number, code, profile->codes,
                moment(profile, code->time_ns));
    VIEW_COLUMN(section, "loads.process", id, code, profile->codes, code->process);
    VIEW_COLUMN(section, "loads.lastSample", number, load, compiles->loads,
                moment(profile, load->last_sample_ns));
    VIEW_COLUMN(section, "loads.parent", id, load, compiles->loads, load->parent);
    VIEW_COLUMN(section, "loads.isCompile", id, load, compiles->loads, role_is_compile(load->role));
    VIEW_COLUMN(section, "functions.loads", id, row, compiles->functions, row->sum.loads);
    VIEW_COLUMN(section, "functions.samples", number, row, compiles->functions, row->sum.samples);
    for (size_t i = 0; i < COUNT_OF(measure_columns); i++) {
        enum measure measure = measure_columns[i].measure;
        if (!measure_of(compiles->total.measures, measure))
            continue;
        VIEW_COLUMN(section, measure_columns[i].of_function, number, row, compiles->functions,
                    measure_of(row->sum.measures, measure));
        if (measure_columns[i].of_load)
            VIEW_COLUMN(section, measure_columns[i].of_load, number, load, compiles->loads,
                        load->events ? load->events->measures.values[measure] : 0);
    }
}

static void write_tiers(const struct compiles *compiles, struct view_section *section)
{
    VIEW_COLUMN(section, "tiers.name", text, row, compiles->tiers, row->tier);
    VIEW_COLUMN(section, "tiers.samples", number, row, compiles->tiers, row->sum.samples);
    VIEW_COLUMN(section, "tiers.compileNs", number, row, compiles->tiers,
                measure_of(row->sum.measures, MEASURE_COMPILE_NS));
    view_fact(section, "samples", json_count(compiles->samples));
}

static bool is_setback(const struct activity *event)
{
    return event->kind == JB_JIT_DEOPTIMIZED || event->kind == JB_JIT_ABORTED;
}

static void write_setbacks(const struct profile *profile, struct view_section *section)
{
    AUTO(vec) VEC(struct activity) events = {0};
    VEC_FOR (event, profile->activities)
        if (is_setback(event))
            VEC_PUSH(events, *event);
    VIEW_COLUMN(section, "setbacks.func", id, event, events, event->function);
    VIEW_COLUMN(section, "setbacks.isAbort", id, event, events, event->kind == JB_JIT_ABORTED);
    VIEW_COLUMN(section, "setbacks.time", number, event, events, moment(profile, event->time_ns));
    VIEW_COLUMN(section, "setbacks.count", number, event, events, event->count);
    VIEW_COLUMN(section, "setbacks.duration", number, event, events, event->duration_ns);
    VIEW_COLUMN(section, "setbacks.reason", text, event, events, event->reason);
}

/* Those that the JIT told of, and those that samples found in native code. */
static void write_inlinings(const struct compiles *compiles, struct view_section *section)
{
    const struct profile *profile = compiles->profile;
    AUTO(vec) VEC(struct inlining) all = {0};
    CLEANUP(u64map_free) struct u64map index = {0};
    VEC_FOR (inlining, compiles->inlinings)
        VEC_PUSH(all, *inlining);
    VEC_FOR (frame, profile->frames) {
        if (!frame->inlined || frame->code != NO_ID || frame->native == NO_ID)
            continue;
        if (!(*u64map_slot(&index, key_of_pair(frame->function, frame->native)))++)
            VEC_PUSH(all, (struct inlining){frame->function, profile->codes.count + frame->native});
    }
    VIEW_COLUMN(section, "inlinings.func", id, inlining, all, inlining->function);
    VIEW_COLUMN(section, "inlinings.body", id, inlining, all, inlining->code);
}

void view_write_bodies(const struct view_source *source, struct bodies *bodies,
                       const uint32_t *listed_in, struct view_section *section)
{
    struct view_column *functions = view_column(section, "bodies.func");
    struct view_column *tiers = view_column(section, "bodies.tier");
    struct view_column *listings = view_column(section, "bodies.listedIn");
    for (uint32_t id = 0; id < bodies->all.count; id++) {
        const struct body *body = &bodies->all.items[id];
        /* The others are native functions that are only called by sampled ones. */
        bool is_shown = body->kind == BODY_GENERATED || body->total;
        if (is_shown)
            body_function(bodies, id);
        view_add_id(functions, is_shown ? body->function : NO_ID);
        view_add_text(tiers, is_shown ? body_tier(bodies, id) : "");
        view_add_id(listings, listed_in[id]);
    }
    VIEW_COLUMN(section, "bodies.size", number, body, bodies->all, body->size);
    VIEW_COLUMN(section, "bodies.self", number, body, bodies->all, body->self);
    VIEW_COLUMN(section, "bodies.total", number, body, bodies->all, body->total);
    view_fact(section, "hasSource", json_boolean(!source->options->has_no_source));
    write_loads(source->compiles, section);
    write_units(source->compiles, section);
    write_fates(source->compiles, bodies, section);
    write_tiers(source->compiles, section);
    write_setbacks(source->profile, section);
    write_inlinings(source->compiles, section);
}
