#include "report/selection.h"

#include "report/figure.h"

#include <fnmatch.h>

const char *const thread_state_names[] = {
    [STATE_ANY] = "any", [STATE_RUNNING] = "running", [STATE_WAITING] = "waiting", NULL};

bool name_matches(const char *pattern, const char *name)
{
    return strcasestr(name, pattern) ||
           (strpbrk(pattern, "*?") && fnmatch(pattern, name, FNM_CASEFOLD) == 0);
}

struct error *no_function_matches(const char *pattern)
{
    return error_suggest(error_new("no sampled function matches '%s'", pattern), NAME_ADVICE);
}

static bool has_any(const bool *flags, size_t count)
{
    return memchr(flags, true, count);
}

/* A tid or an exact name wins over a pattern, so that worker-1 is not also worker-10. */
static void keep_threads_called(const struct profile *profile, const char *wanted, bool *keeps)
{
    const struct thread *threads = profile->threads.items;
    bool is_tid = !wanted[strspn(wanted, "0123456789")], has_exact = false;
    for (size_t i = 0; i < profile->threads.count; i++)
        has_exact |= keeps[i] && strcmp(threads[i].name, wanted) == 0;
    for (size_t i = 0; i < profile->threads.count; i++) {
        keeps[i] &= is_tid      ? threads[i].tid == strtoull(wanted, NULL, 10)
                    : has_exact ? strcmp(threads[i].name, wanted) == 0
                                : name_matches(wanted, threads[i].name);
    }
}

static struct error *choose_threads(const struct profile *profile,
                                    const struct sample_filter *filter, bool *keeps)
{
    size_t count = profile->threads.count;
    for (size_t i = 0; i < count; i++) {
        const struct process *process =
            &profile->processes.items[profile->threads.items[i].process];
        keeps[i] = !filter->pid || process->pid == filter->pid;
    }
    if (!has_any(keeps, count))
        return error_suggest(error_new("this profile has no process %u", filter->pid),
                             "'jitbeacon report --by process' lists the processes");
    if (filter->thread)
        keep_threads_called(profile, filter->thread, keeps);
    if (!has_any(keeps, count))
        return error_suggest(error_new("no thread matches '%s'", filter->thread),
                             "'jitbeacon report --by thread' lists the threads");
    return NULL;
}

static void choose_stacks(struct selection *selection, const char *pattern)
{
    const struct profile *profile = selection->profile;
    bool *keeps = selection->keeps_stack = xcalloc(profile->stacks.count, sizeof(bool));
    selection->name_matches = xcalloc(profile->functions.count, sizeof(bool));
    for (size_t i = 0; i < profile->functions.count; i++)
        selection->name_matches[i] = name_matches(pattern, profile->functions.items[i].name);
    for (size_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++)
        keeps[i] = keeps[profile->stacks.items[i].parent] ||
                   selection->name_matches[stack_function(profile, i)];
}

static void count_samples(struct selection *selection, const struct sample_filter *restrict filter)
{
    const struct profile *profile = selection->profile;
    const bool *keeps_stack = selection->keeps_stack;
    uint64_t *restrict self = selection->self, *restrict by_thread = selection->by_thread;
    uint64_t base_count = 0, waiting_count = 0;
    VEC_FOR (sample, profile->samples) {
        __builtin_prefetch(&self[upcoming_sample(profile, sample)->stack]);
        if (!selection_base_has_sample(selection, filter, sample))
            continue;
        base_count++;
        bool is_kept = !keeps_stack || keeps_stack[sample->stack];
        self[sample->stack] += is_kept;
        by_thread[sample->thread] += is_kept;
        waiting_count += is_kept && sample->is_waiting;
        size_t index = (size_t)(sample - profile->samples.items);
        if (is_kept && index < profile->inferred_frames.count) {
            selection->inferred_count += profile->inferred_frames.items[index] > 0;
            selection->inferred_frame_count += profile->inferred_frames.items[index];
        }
    }
    selection->base_count = base_count;
    selection->waiting_count = waiting_count;
}

static void add_weight(struct selection *selection, const struct traced_path *path, uint64_t weight)
{
    if (!selection->keeps_thread[path->thread])
        return;
    if (path->stack < STACK_ROOT_COUNT) {
        selection->outside_count += selection->keeps_stack ? 0 : weight;
        return;
    }
    selection->base_count += weight;
    if (selection_keeps(selection, path->thread, path->stack)) {
        selection->self[path->stack] += weight;
        selection->by_thread[path->thread] += weight;
    }
}

static void weigh_paths(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    enum metric metric = selection->metric;
    if (metric == METRIC_TIME || metric == METRIC_CALLS) {
        VEC_FOR (path, profile->calls.paths)
            add_weight(selection, path,
                       metric == METRIC_TIME ? path->self_ns : traced_path_calls(profile, path));
        return;
    }
    VEC_FOR (made, profile->calls.allocations)
        add_weight(selection, &profile->calls.paths.items[made->path],
                   metric == METRIC_BYTES ? made->bytes : made->count);
}

static void add_up(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    for (size_t i = profile->stacks.count; i-- > STACK_ROOT_COUNT;) {
        const struct stack *stack = &profile->stacks.items[i];
        uint64_t self = selection->self[i];
        selection->total[i] += self;
        selection->total[stack->parent] += selection->total[i];
        if (!self)
            continue;
        selection->count += self;
        if (profile->functions.items[stack_function(profile, i)].is_named)
            selection->named_count += self;
        selection->whole_count += stack->root != ROOT_CUT ? self : 0;
        selection->frame_count += self * stack->depth;
    }
}

static struct error *explain_no_paths_kept(const struct selection *selection,
                                           const struct sample_filter *filter)
{
    const struct profile *profile = selection->profile;
    const char *metric = metric_names[selection->metric];
    if (!filter->name)
        return error_suggest(
            error_new("that %s has no traced %s", filter->thread ? "thread" : "process", metric),
            "'jitbeacon report --by thread --metric %s' lists those that have", metric);
    for (size_t i = profile->calls.first_frame; i < profile->frames.count; i++) {
        if (selection->name_matches[profile->frames.items[i].function])
            return error_suggest(
                error_new("the calls that match '%s' have no %s%s", filter->name, metric,
                          filter->thread || filter->pid ? " on those threads" : ""),
                "'jitbeacon report --metric %s' lists the functions that have", metric);
    }
    return error_suggest(error_new("no traced function matches '%s'", filter->name), NAME_ADVICE);
}

static struct error *explain_no_samples_kept(const struct selection *selection,
                                             const struct sample_filter *filter)
{
    const struct profile *profile = selection->profile;
    if (selection->base_count)
        return no_function_matches(filter->name);
    if (filter->state == STATE_WAITING && !profile->counts_waiting)
        return error_suggest(error_new("this profile has no waiting time"),
                             "record with --wall to count it");
    if (filter->state)
        return error_suggest(error_new("no %s samples match", thread_state_names[filter->state]),
                             "leave out --state");
    if (filter->from_ns || filter->to_ns)
        return error_suggest(error_new("no samples match in that span of time"),
                             "the profile lasts %s; --from and --to count from its start",
                             figure_duration(elapsed_ns(profile, profile->end_ns)).text);
    return error_suggest(error_new("no samples match: that %s was never sampled",
                                   filter->thread ? "thread" : "process"),
                         "'jitbeacon report --by thread' lists those that were");
}

/* Traced calls are sums over the whole run. */
static struct error *check_filter_of_paths(const struct profile *profile,
                                           const struct sample_filter *filter)
{
    if (!filter->state && !filter->from_ns && !filter->to_ns)
        return NULL;
    const char *options = filter->state ? "--state" : "--from and --to";
    return error_suggest(
        error_new("%s cannot apply to traced calls, which are added up over the whole run",
                  options),
        "leave out %s%s", options, profile->samples.count ? ", or use --metric samples" : "");
}

static struct error *fill(struct selection *selection, const struct sample_filter *filter)
{
    bool is_traced = selection->metric != METRIC_SAMPLES;
    if (is_traced)
        TRY(check_filter_of_paths(selection->profile, filter));
    TRY(choose_threads(selection->profile, filter, selection->keeps_thread));
    if (filter->name)
        choose_stacks(selection, filter->name);
    if (is_traced)
        weigh_paths(selection);
    else
        count_samples(selection, filter);
    add_up(selection);
    if (selection->count || selection->outside_count)
        return NULL;
    return is_traced ? explain_no_paths_kept(selection, filter)
                     : explain_no_samples_kept(selection, filter);
}

static struct error *select_by(const struct profile *profile, enum metric metric,
                               const struct sample_filter *filter, struct selection **result)
{
    AUTO(selection_free) struct selection *selection = xmalloc(sizeof *selection);
    *selection = (struct selection){
        .profile = profile,
        .metric = metric,
        .self = xcalloc(profile->stacks.count, sizeof(uint64_t)),
        .total = xcalloc(profile->stacks.count, sizeof(uint64_t)),
        .by_thread = xcalloc(profile->threads.count, sizeof(uint64_t)),
        .keeps_thread = xcalloc(profile->threads.count, sizeof(bool)),
    };
    if (profile_has_metric(profile, metric))
        TRY(fill(selection, filter));
    else /* The heading still counts the traced calls of these threads. */
        memset(selection->keeps_thread, true, profile->threads.count);
    if (selection->waiting_count && selection->waiting_count < selection->count) {
        struct sample_filter only_waiting = *filter;
        only_waiting.state = STATE_WAITING;
        TRY(select_by(profile, metric, &only_waiting, &selection->waiting));
    }
    *result = TAKE(selection);
    return NULL;
}

struct error *selection_new(const struct profile *profile, const struct sample_filter *filter,
                            struct selection **result)
{
    enum metric usual = profile_default_metric(profile);
    enum metric metric = filter->metric ? filter->metric : usual;
    if (metric != usual && !profile_has_metric(profile, metric))
        return metric_is_missing(profile, metric);
    return select_by(profile, metric, filter, result);
}

struct error *selection_of_samples(const struct profile *profile,
                                   const struct sample_filter *filter, struct selection **result)
{
    return select_by(profile, METRIC_SAMPLES, filter, result);
}

void selection_free(struct selection *selection)
{
    auto_selection_free(&selection->waiting);
    free(selection->self);
    free(selection->total);
    free(selection->by_thread);
    free(selection->keeps_thread);
    free(selection->name_matches);
    free(selection->keeps_stack);
    free(selection);
}
