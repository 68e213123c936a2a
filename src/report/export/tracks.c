#include "report/export/tracks.h"

#include "base/clock.h"
#include "base/sort.h"
#include "report/top_rows.h"

enum { MAX_DEEP_FRAMES = 100000000, SHORTENED_DEPTH = 1000 };

/* Until the tree is built, a run's node is one of the profile's stacks. */
static void add_run(struct track *track, struct run run)
{
    if (!run.weight)
        return;
    VEC_PUSH(track->runs, run);
    track->total += run.weight;
}

/* One track for each thread. Those that stay empty are dropped in the end. */
static struct track *add_tracks(struct tracks *tracks, struct track model)
{
    const struct profile *profile = tracks->profile;
    VEC_RESERVE(tracks->all, profile->threads.count);
    struct track *first = tracks->all.items + tracks->all.count;
    for (model.thread = 0; model.thread < profile->threads.count; model.thread++) {
        model.process = profile->threads.items[model.thread].process;
        VEC_PUSH(tracks->all, model);
    }
    return first;
}

static void add_samples(struct tracks *tracks, enum thread_state state)
{
    const struct sample_filter *filter = &tracks->options->filter;
    struct track *of_thread = add_tracks(tracks, (struct track){
                                                     .metric = METRIC_SAMPLES,
                                                     .is_timed = true,
                                                     .is_waiting = state == STATE_WAITING,
                                                 });
    VEC_FOR (sample, tracks->profile->samples) {
        if (sample_is_in_state(sample, state) &&
            selection_keeps_sample(tracks->selection, filter, sample))
            add_run(&of_thread[sample->thread],
                    (struct run){elapsed_ns(tracks->profile, sample->time_ns), 1, sample->stack,
                                 sample->is_waiting});
    }
}

static void add_sums(struct tracks *tracks, enum metric metric)
{
    const struct calls *calls = &tracks->profile->calls;
    struct track *of_thread = add_tracks(tracks, (struct track){.metric = metric});
    bool is_of_paths = metric == METRIC_TIME || metric == METRIC_CALLS;
    for (size_t i = 0; i < (is_of_paths ? calls->paths.count : calls->allocations.count); i++) {
        const struct allocations_event *made = is_of_paths ? NULL : &calls->allocations.items[i];
        const struct traced_path *path = &calls->paths.items[made ? made->path : i];
        struct run run = {.node = path->stack, .kind = made ? made->type : 0};
        if (made)
            run.weight = metric == METRIC_BYTES ? made->bytes : made->count;
        else if (path->stack >= STACK_ROOT_COUNT) /* Outside any call, a thread mostly waits. */
            run.weight =
                metric == METRIC_TIME ? path->self_ns : traced_path_calls(tracks->profile, path);
        if (selection_keeps(tracks->selection, path->thread, path->stack))
            add_run(&of_thread[path->thread], run);
    }
}

static void add_history(struct tracks *tracks)
{
    const struct profile *profile = tracks->profile;
    const struct sample_filter *filter = &tracks->options->filter;
    const struct calls *calls = &profile->calls;
    struct track *of_thread = add_tracks(
        tracks, (struct track){.metric = METRIC_TIME, .is_timed = true, .is_history = true});
    AUTO(free) uint64_t *ends_ns = xcalloc(profile->threads.count, sizeof *ends_ns);
    VEC_FOR (thread, calls->threads)
        ends_ns[thread->facts.thread] = thread->facts.end_ns ?: profile->end_ns;
    VEC_FOR (moment, calls->moments) {
        bool is_last = moment + 1 == calls->moments.items + calls->moments.count ||
                       moment[1].thread != moment->thread;
        uint64_t from_ns = elapsed_ns(profile, moment->time_ns);
        uint64_t to_ns = elapsed_ns(profile, is_last ? ends_ns[moment->thread] : moment[1].time_ns);
        /* A call too short for the clock is a span all the same. */
        to_ns = MIN(MAX(to_ns, from_ns + 1), filter->to_ns ?: UINT64_MAX);
        from_ns = MAX(from_ns, filter->from_ns);
        uint32_t stack = calls->paths.items[moment->path].stack;
        if (to_ns > from_ns && stack >= STACK_ROOT_COUNT &&
            selection_keeps(tracks->selection, moment->thread, stack))
            add_run(&of_thread[moment->thread], (struct run){from_ns, to_ns - from_ns, stack, 0});
    }
}

static void add_all(struct tracks *tracks, const struct track_wishes *wishes)
{
    const struct sample_filter *filter = &tracks->options->filter;
    unsigned metrics = METRIC_BIT(tracks->selection->metric) | wishes->metrics |
                       (filter->metric ? 0 : wishes->usual_metrics);
    if (metrics & METRIC_BIT(METRIC_SAMPLES)) {
        add_samples(tracks, wishes->has_waiting_apart ? STATE_RUNNING : STATE_ANY);
        if (wishes->has_waiting_apart && tracks->profile->counts_waiting)
            add_samples(tracks, STATE_WAITING);
    }
    bool is_whole_run = !filter->state && !filter->from_ns && !filter->to_ns;
    for (enum metric metric = METRIC_TIME; is_whole_run && metric < METRIC_COUNT; metric++)
        if (metrics & METRIC_BIT(metric) && profile_has_metric(tracks->profile, metric))
            add_sums(tracks, metric);
    if (wishes->has_history && !filter->state && (!filter->metric || filter->metric == METRIC_TIME))
        add_history(tracks);

    size_t count = 0;
    VEC_FOR (track, tracks->all) {
        tracks->totals[track->metric] += track->is_history ? 0 : track->total;
        if (track->runs.count)
            tracks->all.items[count++] = *track;
    }
    tracks->all.count = count;
}

static size_t bearable_depth(const struct tracks *tracks, const uint32_t *is_wanted)
{
    uint64_t deep_frames = 0;
    for (size_t i = 0; i < tracks->profile->stacks.count; i++) {
        uint32_t depth = tracks->profile->stacks.items[i].depth;
        deep_frames += is_wanted[i] && depth > SHORTENED_DEPTH ? depth - SHORTENED_DEPTH : 0;
    }
    if (deep_frames <= MAX_DEEP_FRAMES)
        return NO_LIMIT;
    tracks->options->warn("the deepest stacks have over %s, so each keeps its outermost %s and its "
                          "innermost, with " GAP_NAME " between; --depth all keeps every frame",
                          figure_counted(MAX_DEEP_FRAMES, "frame").text,
                          figure_count(SHORTENED_DEPTH).text);
    return SHORTENED_DEPTH;
}

struct tracks tracks_new(const struct selection *selection, const struct export_options *options,
                         struct track_wishes wishes)
{
    const struct profile *profile = selection->profile;
    /* The samples of a core file have no period, but need a width. */
    struct tracks tracks = {selection, options, profile,
                            .period_ns = profile->period_ns ?: NS_PER_MS};
    add_all(&tracks, &wishes);
    AUTO(free) uint32_t *node_of = xcalloc(profile->stacks.count, sizeof *node_of);
    VEC_FOR (track, tracks.all)
        VEC_FOR (run, track->runs)
            node_of[run->node] = true;
    size_t depth = options->depth;
    if (!depth)
        depth = wishes.lists_every_stack ? bearable_depth(&tracks, node_of) : NO_LIMIT;
    tracks.tree = export_tree_new(profile, wishes.detail, depth, node_of);
    VEC_FOR (track, tracks.all) {
        VEC_FOR (run, track->runs)
            run->node = node_of[run->node];
        if (!track->is_timed)
            track_merge(track);
    }
    return tracks;
}

void tracks_free(struct tracks *tracks)
{
    VEC_FOR (track, tracks->all)
        VEC_FREE(track->runs);
    VEC_FREE(tracks->all);
    export_tree_free(&tracks->tree);
}

struct error *tracks_require_any(const struct tracks *tracks, const char *format)
{
    if (tracks->all.count)
        return NULL;
    return error_suggest(error_new("this profile has nothing that --format %s can hold", format),
                         "it needs samples or traced calls: run 'jitbeacon record -- CMD'");
}

size_t tracks_busiest(const struct tracks *tracks)
{
    size_t busiest = 0;
    uint64_t most = 0;
    for (size_t i = 0; i < tracks->all.count; i++) {
        const struct track *track = &tracks->all.items[i];
        if (track->metric != tracks->selection->metric || track->is_history)
            continue;
        uint64_t weight = 0;
        VEC_FOR (run, track->runs)
            weight += track->metric == METRIC_SAMPLES && run->kind ? 0 : run->weight;
        if (weight > most) {
            most = weight;
            busiest = i;
        }
    }
    return busiest;
}

void track_merge(struct track *track)
{
    VEC_SORT_BY(track->runs, .kind);
    VEC_SORT_BY(track->runs, .node);
    struct run *last = NULL;
    VEC_FOR (run, track->runs) {
        if (last && last->node == run->node && last->kind == run->kind) {
            last->weight += run->weight;
        } else {
            last = last ? last + 1 : run;
            *last = *run;
        }
    }
    track->runs.count = last ? (size_t)(last + 1 - track->runs.items) : 0;
    track->is_timed = false;
}

void tracks_merge_samples(struct tracks *tracks, const char *format)
{
    tracks->options->warn("%s are too many for a %s file to hold in order of time, so equal stacks "
                          "are added up; choose a shorter part with --from and --to to keep it",
                          figure_counted(tracks->totals[METRIC_SAMPLES], "sample").text, format);
    VEC_FOR (track, tracks->all)
        if (track->metric == METRIC_SAMPLES)
            track_merge(track);
}

/* Samples come a little early or late, so one that is within a period of the last joins it. */
static uint64_t start_of(const struct tracks *tracks, const struct track *track,
                         const struct run *run, uint64_t last_end)
{
    uint64_t slack = track->metric == METRIC_SAMPLES && last_end ? tracks->period_ns : 0;
    return track->is_timed && run->time_ns > last_end + slack ? run->time_ns : last_end;
}

uint64_t track_walk(const struct tracks *tracks, const struct track *track, struct tree_walk walk)
{
    walk.tree = &tracks->tree;
    uint64_t end = 0;
    VEC_FOR (run, track->runs) {
        uint64_t start = start_of(tracks, track, run, end);
        if (start != end)
            tree_walk_to(&walk, EXPORT_TOP, end);
        tree_walk_to(&walk, run->node, start);
        end = start + run->weight * track_scale(tracks, track);
    }
    tree_walk_end(&walk, end);
    return end;
}

uint64_t track_span_count(const struct tracks *tracks, const struct track *track, uint64_t limit)
{
    uint64_t count = 0, end = 0;
    uint32_t node = EXPORT_TOP;
    VEC_FOR (run, track->runs) {
        uint64_t start = start_of(tracks, track, run, end);
        count += tree_entries_between(&tracks->tree, start == end ? node : EXPORT_TOP, run->node);
        if (count > limit)
            break;
        node = run->node;
        end = start + run->weight * track_scale(tracks, track);
    }
    return count;
}

char *track_name(const struct tracks *tracks, const struct track *track)
{
    static const char *const sums[METRIC_COUNT] = {
        [METRIC_SAMPLES] = ": samples, added up",
        [METRIC_TIME] = ": traced time",
        [METRIC_CALLS] = ": calls",
        [METRIC_BYTES] = ": bytes allocated",
        [METRIC_ALLOCATIONS] = ": objects allocated",
    };
    if (track->thread == NO_ID)
        return xstrdup("JIT");
    const char *name = tracks->profile->threads.items[track->thread].name;
    const char *holds = track->is_history ? ": calls in order of time"
                        : track->is_timed ? ""
                                          : sums[track->metric];
    return xformat("%s%s%s", *name ? name : "thread", holds, track->is_waiting ? " (waiting)" : "");
}

const char *export_title(const struct profile *profile)
{
    if (*profile->command)
        return profile->command;
    return profile->processes.count && *profile->processes.items[0].name
               ? profile->processes.items[0].name
               : profile->format;
}
