#include "report/export/markers.h"

#include "base/sort.h"
#include "model/moments.h"
#include "report/calls/collections.h"
#include "report/json.h"

const struct marker_field marker_fields[] = {
    {"function", "Function", "string"},
    {"file", "File", "string"},
    {"line", "Line", "integer"},
    {"tier", "Tier", "string"},
    {"address", "Address", "string"},
    {"size", "Size", "bytes"},
    {"reason", "Reason", "string"},
    {"count", "Times", "integer"},
    {"guard", "Guard", "integer"},
    {"kind", "Kind", "string"},
    {"kept", "Kept", "bytes"},
    {"promoted", "Promoted", "bytes"},
    {"freed", "Freed", "bytes"},
    {"subject", "Of", "string"},
    {"value", "Value", "string"},
    {"by", "By", "string"},
    {0},
};

struct collector {
    struct tracks *tracks;
    marker_list markers;
    uint32_t *of_thread, *of_process; /* The first track of each plus 1, or 0. */
};

static uint32_t track_for(struct collector *collector, uint32_t process, uint32_t thread)
{
    uint32_t *place =
        thread == NO_ID ? &collector->of_process[process] : &collector->of_thread[thread];
    if (!*place) {
        VEC_PUSH(collector->tracks->all,
                 (struct track){process, thread, METRIC_SAMPLES, .is_timed = true});
        *place = (uint32_t)collector->tracks->all.count;
    }
    return *place - 1;
}

/* A thread that was asked for by name keeps the events of its process. */
static bool *kept_processes(const struct tracks *tracks)
{
    const struct profile *profile = tracks->profile;
    bool *keeps = xcalloc(profile->processes.count, sizeof *keeps);
    memset(keeps, !tracks->options->filter.thread, profile->processes.count);
    for (size_t i = 0; i < profile->threads.count; i++)
        keeps[profile->threads.items[i].process] |= tracks->selection->keeps_thread[i];
    return keeps;
}

/* Inlined calls are in the stacks, and counts of executions have no moment. */
static bool is_shown(const struct compiles *compiles, const struct moment *moment)
{
    const struct profile *profile = compiles->profile;
    if (moment->kind == MOMENT_LOAD)
        return role_is_compile(compiles->loads.items[moment->index].role) &&
               !profile->codes.items[moment->index].is_undated;
    if (moment->kind == MOMENT_CHANGE)
        return true;
    return moment->kind == MOMENT_EVENT &&
           profile->activities.items[moment->index].kind != JB_JIT_INLINED &&
           profile->activities.items[moment->index].kind != JB_JIT_EXECUTED;
}

static void add_jit_events(struct collector *collector)
{
    struct profile *profile = collector->tracks->options->profile;
    const struct sample_filter *filter = &collector->tracks->options->filter;
    CLEANUP(compiles_free) struct compiles compiles = compiles_of(profile, filter->pid);
    AUTO(vec) moment_list moments = moments_of(&compiles);
    AUTO(free) bool *keeps_process = kept_processes(collector->tracks);
    VEC_FOR (moment, moments) {
        uint64_t end_ns = elapsed_ns(profile, moment->time_ns);
        if (!is_shown(&compiles, moment) || !filter_keeps_time(filter, end_ns))
            continue;
        struct marker marker = {.kind = MARKER_LOAD, .index = moment->index};
        uint32_t process, function;
        if (moment->kind == MOMENT_LOAD) {
            const struct load_events *events = compiles.loads.items[moment->index].events;
            marker.activity = events ? events->compiled : NULL;
            process = profile->codes.items[moment->index].process;
            function = profile->codes.items[moment->index].function;
        } else if (moment->kind == MOMENT_CHANGE) {
            marker.kind = MARKER_CHANGE;
            marker.change = &profile->steerings.items[moment->index];
            process = marker.change->process;
            function = NO_ID;
        } else {
            marker.kind = MARKER_ACTIVITY;
            marker.activity = &profile->activities.items[moment->index];
            process = marker.activity->process;
            function = marker.activity->function;
        }
        if (!keeps_process[process] ||
            (filter->name &&
             (function == NO_ID ||
              !name_matches(filter->name, profile->functions.items[function].name))))
            continue;
        /* A JIT reports its work once that is done. */
        marker.duration_ns = marker.activity ? MIN(marker.activity->duration_ns, end_ns) : 0;
        marker.start_ns = end_ns - marker.duration_ns;
        marker.track = track_for(collector, process, NO_ID);
        VEC_PUSH(collector->markers, marker);
    }
}

static void add_collections(struct collector *collector)
{
    const struct tracks *tracks = collector->tracks;
    const struct profile *profile = tracks->profile;
    for (uint32_t i = 0; i < profile->calls.gc_runs.count; i++) {
        const struct gc_run *run = &profile->calls.gc_runs.items[i];
        uint32_t thread = run->facts.thread;
        uint64_t start_ns = elapsed_ns(profile, run->start_ns);
        if (run->facts.count != 1 || !tracks->selection->keeps_thread[thread] ||
            !filter_keeps_time(&tracks->options->filter, start_ns))
            continue;
        uint32_t track = track_for(collector, profile->threads.items[thread].process, thread);
        VEC_PUSH(collector->markers, (struct marker){start_ns, run->facts.duration_ns, NULL, NULL,
                                                     MARKER_GC, i, track});
    }
}

static void add_waits(struct collector *collector, uint32_t index)
{
    const struct track *track = &collector->tracks->all.items[index];
    uint64_t period_ns = collector->tracks->period_ns;
    struct marker *wait = NULL;
    VEC_FOR (run, track->runs) {
        if (wait && (!run->kind || run->time_ns > wait->start_ns + wait->duration_ns + period_ns)) {
            wait->duration_ns = MIN(wait->duration_ns, run->time_ns - wait->start_ns);
            wait = NULL;
        }
        if (!run->kind)
            continue;
        if (!wait) {
            VEC_PUSH(collector->markers,
                     (struct marker){run->time_ns, .kind = MARKER_WAITING, .track = index});
            wait = &collector->markers.items[collector->markers.count - 1];
        }
        wait->duration_ns = run->time_ns + period_ns - wait->start_ns;
    }
}

marker_list markers_of(struct tracks *tracks)
{
    const struct profile *profile = tracks->profile;
    AUTO(free) uint32_t *of_thread = xcalloc(profile->threads.count, sizeof *of_thread);
    AUTO(free) uint32_t *of_process = xcalloc(profile->processes.count, sizeof *of_process);
    struct collector collector = {tracks, .of_thread = of_thread, .of_process = of_process};
    for (uint32_t i = (uint32_t)tracks->all.count; i--;) {
        const struct track *track = &tracks->all.items[i];
        of_thread[track->thread] = of_process[track->process] = i + 1;
        if (track->metric == METRIC_SAMPLES)
            add_waits(&collector, i);
    }
    add_jit_events(&collector);
    add_collections(&collector);
    VEC_SORT_BY(collector.markers, .start_ns);
    VEC_SORT_BY(collector.markers, .track);
    return collector.markers;
}

const char *marker_name(const struct marker *marker)
{
    return marker->kind == MARKER_WAITING ? "waiting"
           : marker->kind == MARKER_GC    ? "gc"
           : marker->change               ? activity_names[marker->change->kind]
           : marker->kind == MARKER_LOAD  ? activity_names[JB_JIT_COMPILED]
                                          : activity_names[marker->activity->kind];
}

static void put_known_text(json_t *details, const char *key, const char *text)
{
    if (*text)
        json_put(details, key, json_text(text));
}

static void put_known_count(json_t *details, const char *key, uint64_t count)
{
    if (count)
        json_put(details, key, json_count(count));
}

static void describe_code(json_t *details, const struct function *function, const char *tier,
                          const struct code *code)
{
    put_known_text(details, "function", function->name);
    put_known_text(details, "file", function->file);
    put_known_count(details, "line", function->line);
    put_known_text(details, "tier", tier);
    if (code) {
        json_put(details, "address", json_address(code->address));
        put_known_count(details, "size", code->size);
    }
}

json_t *marker_details(const struct tracks *tracks, const struct marker *marker)
{
    const struct profile *profile = tracks->profile;
    const struct activity *activity = marker->activity;
    json_t *details = must_allocate(json_object());
    if (marker->kind == MARKER_LOAD) {
        const struct code *code = &profile->codes.items[marker->index];
        describe_code(details, &profile->functions.items[code->function], code->tier, code);
    } else if (marker->kind == MARKER_ACTIVITY) {
        describe_code(details, &profile->functions.items[activity->function], activity->tier,
                      activity->code == NO_ID ? NULL : &profile->codes.items[activity->code]);
        put_known_text(details, "reason", activity->reason);
        put_known_count(details, "count", activity->count > 1 ? activity->count : 0);
        put_known_count(details, "guard", activity->guard);
    } else if (marker->kind == MARKER_CHANGE) {
        put_known_text(details, "subject", marker->change->subject);
        put_known_text(details, "value", marker->change->value);
        put_known_text(details, "by", changer_names[marker->change->changer]);
    } else if (marker->kind == MARKER_GC) {
        const struct gc_event *run = &profile->calls.gc_runs.items[marker->index].facts;
        put_known_text(details, "kind", run->kind ? gc_kind_name(run->kind) : "");
        put_known_count(details, "kept", run->kept_bytes);
        put_known_count(details, "promoted", run->promoted_bytes);
        put_known_count(details, "freed", run->freed_bytes);
    }
    return details;
}
