#include "report/top/monitor.h"

#include "report/annotate/annotate.h"
#include "report/annotate/search.h"
#include "report/figure.h"

enum { MAX_LISTED_BODIES = 10 };

struct monitor monitor_of(uint64_t window_ns)
{
    return (struct monitor){history_new(task_is_running), .window_ns = window_ns};
}

void monitor_free(struct monitor *monitor)
{
    history_free(monitor->history);
    profile_close(monitor->profile);
    tally_clear(&monitor->window);
    tally_clear(&monitor->past);
    tally_clear(&monitor->threads_past);
}

void monitor_refresh(struct monitor *monitor, uint64_t now_ns)
{
    profile_close(monitor->profile);
    struct profile *profile = monitor->profile = history_profile(monitor->history, now_ns, false);
    CLEANUP(compiles_free) struct compiles compiles = compiles_of(profile, 0);
    uint64_t end_ns = elapsed_ns(profile, now_ns), last_ns = monitor->window.from_ns;
    uint64_t horizon_ns = MAX(last_ns, end_ns - MIN(end_ns, monitor->window_ns));
    if (history_is_full(monitor->history))
        horizon_ns = MAX(horizon_ns, (last_ns + end_ns) / 2);

    /* From 0, since a sample can come after its time has left the window. */
    tally_add_profile(&monitor->past, &compiles, 0, 0, horizon_ns);
    tally_trim(&monitor->past);
    if (monitor->tid) {
        tally_add_profile(&monitor->threads_past, &compiles, monitor->tid,
                          monitor->threads_past.from_ns, horizon_ns);
        tally_trim(&monitor->threads_past);
    }
    tally_clear(&monitor->window);
    monitor->window.from_ns = horizon_ns;
    tally_add_profile(&monitor->window, &compiles, monitor->tid, horizon_ns, end_ns + 1);
    if (horizon_ns)
        history_settle(monitor->history, profile->start_ns + horizon_ns);
}

void monitor_choose_thread(struct monitor *monitor, uint32_t tid)
{
    if (tid == monitor->tid)
        return;
    monitor->tid = tid;
    tally_clear(&monitor->threads_past);
    monitor->threads_past.from_ns = monitor->window.from_ns;
}

struct tally monitor_whole(const struct monitor *monitor)
{
    const struct tally *past = monitor->tid ? &monitor->threads_past : &monitor->past;
    struct tally whole = {.from_ns = past->from_ns};
    tally_add(&whole, past);
    tally_add(&whole, &monitor->window);
    return whole;
}

/* The frame of a function in the latest sample that has it, and that sample's process. */
static const struct frame *find_frame(const struct profile *profile, uint64_t key, uint32_t tid,
                                      uint32_t *process)
{
    AUTO(free) bool *is_it = xcalloc(profile->functions.count, sizeof *is_it);
    for (size_t i = 0; i < profile->functions.count; i++)
        is_it[i] = tally_key(&profile->functions.items[i]) == key;
    AUTO(free) uint32_t *holders = xcalloc(profile->stacks.count, sizeof *holders);
    for (uint32_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++)
        holders[i] =
            is_it[stack_function(profile, i)] ? i : holders[profile->stacks.items[i].parent];
    for (size_t i = profile->samples.count; i--;) {
        const struct sample *sample = &profile->samples.items[i];
        const struct thread *thread = &profile->threads.items[sample->thread];
        if (!holders[sample->stack] || (tid && thread->tid != tid))
            continue;
        *process = thread->process;
        return &profile->frames.items[profile->stacks.items[holders[sample->stack]].frame];
    }
    return NULL;
}

static int hottest_first(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return a->self != b->self ? COMPARE(b->self, a->self) : COMPARE(b->total, a->total);
}

/* Its own bodies, and those that it is inlined in. */
static void choose_bodies(struct annotator *annotator, uint32_t index, struct choice *choice)
{
    const struct function function = annotator->profile->functions.items[index];
    for (uint32_t id = 0; id < annotator->bodies.all.count; id++) {
        const struct body *body = &annotator->bodies.all.items[id];
        if (body->total && tally_key(body_function(&annotator->bodies, id)) == tally_key(&function))
            VEC_PUSH(choice->chosen, (struct match){function.name, function.file, function.line, id,
                                                    body->self, body->total, false});
    }
    AUTO(vec) matches namesakes = {0};
    if (function.is_generated && function.is_named)
        search_bodies(annotator, function.name, &namesakes);
    VEC_FOR (match, namesakes)
        if (match->is_inlined && match->total && match->name == function.name &&
            (!match->line || match->line == function.line))
            VEC_PUSH(choice->chosen, *match);
    VEC_SORT(choice->chosen, hottest_first);
}

struct error *monitor_annotate(struct profile *profile, bool is_fresh, uint64_t key, uint32_t tid,
                               const struct terminal *out)
{
    uint32_t process = 0;
    const struct frame *frame = find_frame(profile, key, tid, &process);
    if (!frame)
        return error_suggest(error_new("it has not run lately"),
                             "only the window's code is kept; pause with p while it runs, or keep "
                             "everything with -o FILE");
    uint32_t function = frame->function, pid = profile->processes.items[process].pid;
    struct figure thread = figure_of("%u", tid);
    struct annotator_options options = {.filter = {.thread = tid ? thread.text : NULL, .pid = pid},
                                        .at_ns = NO_TIME,
                                        .live_pid =
                                            is_fresh && task_is_running(pid) ? (int)pid : 0};
    AUTO(annotator_close) struct annotator *annotator = NULL;
    TRY(annotator_open(profile, &options, &annotator));
    CLEANUP(choice_free) struct choice choice = {0};
    choose_bodies(annotator, function, &choice);
    if (!choice.chosen.count)
        return error_new("there is no machine code to list");
    return annotate_print(annotator, &choice,
                          &(struct annotate_options){.limit = MAX_LISTED_BODIES}, out);
}
