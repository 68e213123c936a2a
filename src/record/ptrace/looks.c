#include "base/clock.h"
#include "record/ptrace/tracer.h"

enum {
    TURNS_PER_TICK = 2,
    HURRIED_TURNS_PER_TICK = 96,
    TICKS_PER_AUDIT = 4,
    THREADS_PER_FURTHER_TICK = 64, /* The kernel visits each to read a process's clock. */
    STEADY_STREAK = 4,
    SAMPLES_PER_STEADY_LOOK = 16, /* For its name. */
    FEW_THREADS = 24,             /* So few are all kept active. */
};

#define REST_AFTER_NS (20 * NS_PER_MS)
/* A thread that is owed a sample stays active for longer, so that we can catch it running. */
#define OWED_REST_AFTER_NS (2 * NS_PER_S)

void tracee_leave_queue(struct tracee *tracee)
{
    struct tracer *tracer = tracee->tracer;
    struct tracee_queue *queue = tracee->is_resting ? &tracer->resting : &tracer->active;
    TAILQ_REMOVE(queue, tracee, in_queue);
    tracer->resting_count -= tracee->is_resting;
    tracee->process->resting_count -= tracee->is_resting;
    tracee->is_resting = false;
}

void tracee_make_active(struct tracee *tracee)
{
    if (!tracee->is_resting)
        return;
    tracee_leave_queue(tracee);
    TAILQ_INSERT_TAIL(&tracee->tracer->active, tracee, in_queue);
}

static void put_to_rest(struct tracee *tracee)
{
    tracee_leave_queue(tracee);
    TAILQ_INSERT_TAIL(&tracee->tracer->resting, tracee, in_queue);
    tracee->is_resting = true;
    tracee->tracer->resting_count++;
    tracee->process->resting_count++;
}

bool tracee_read_usage(struct tracee *tracee)
{
    uint64_t before_ns = tracee->seen.running_ns;
    bool is_read = task_read_usage(&tracee->task, &tracee->seen);
    tracee->process->known_running_ns += tracee->seen.running_ns - before_ns;
    return is_read;
}

bool tracee_read_state(struct tracee *tracee, struct task_state *state)
{
    if (!task_read_state(&tracee->task, state))
        return false;
    struct watched_maps *maps = &tracee->process->maps;
    if (strcmp(state->name, tracee->name) != 0 && state->main_stack == maps->main_stack) {
        struct observation seen = {OBSERVED_NAME, now_ns(), tracee->task.pid, tracee->task.tid,
                                   .name = ""};
        memcpy(seen.name, state->name, sizeof seen.name);
        memcpy(tracee->name, state->name, sizeof tracee->name);
        maps_pass_on(maps, &seen);
    }
    return true;
}

uint64_t tracee_asleep_since(struct tracee *tracee)
{
    struct task_usage usage;
    bool has_only_woken = tracee->asleep_since_ns && task_read_usage(&tracee->task, &usage) &&
                          usage.turns == tracee->seen.turns + 1 &&
                          usage.running_ns < tracee->seen.running_ns + NS_PER_MS / 2;
    return has_only_woken ? tracee->asleep_since_ns : now_ns();
}

static void want_sample(struct tracee *tracee)
{
    /* One that has had no processor since its last stop has nothing new to show. But one that has a
     * processor to itself runs on without a new turn. */
    if (tracee->seen.turns == tracee->turns_at_stop &&
        tracee->seen.running_ns < tracee->running_at_stop_ns + tracee->tracer->options.period_ns)
        return;
    tracee->is_wanted = true;
    if (!tracee->watch.is_shielded)
        tracee_interrupt(tracee);
}

/* A look costs about as much as a stop, and would almost surely find it running. If it has gone to
 * sleep after all, it did so less than a period ago, and its call is restarted. */
static bool is_steady(const struct tracee *tracee)
{
    return tracee->streak >= STEADY_STREAK && tracee->streak % SAMPLES_PER_STEADY_LOOK &&
           !tracee->watch.calls_left && tracee->tracer->options.period_ns <= 2 * NS_PER_MS;
}

static void look_at(struct tracee *tracee, uint64_t time_ns)
{
    if (tracee->is_interrupted || tracee->is_ending || !tracee->process->has_started)
        return;
    tracee->is_unseen = is_steady(tracee);
    if (tracee->is_unseen) {
        tracee->is_wanted = true;
        tracee_interrupt(tracee);
        return;
    }
    bool counts_waiting = tracee->tracer->options.counts_waiting;
    struct task_usage before = tracee->seen;
    struct task_state state;
    if (!tracee_read_usage(tracee))
        return;
    if (!tracee->asleep_since_ns || tracee->seen.turns != before.turns ||
        tracee->seen.running_ns != before.running_ns) {
        if (!tracee_read_state(tracee, &state))
            return;
        samples_end_sleep(tracee, time_ns);
        tracee->ran_ns = time_ns;
        tracee->asleep_since_ns = state.is_runnable ? 0 : now_ns();
        tracee->has_slept |= !state.is_runnable;
        tracee->streak *= state.is_runnable;
        tracee->is_wanted = false;
        if (state.is_runnable)
            want_sample(tracee);
        else if (!counts_waiting)
            maps_check(&tracee->process->maps, &tracee->task, 0);
    }
    if (tracee->asleep_since_ns && counts_waiting)
        samples_note_sleep(tracee, time_ns);
    tracee->looked_ns = time_ns;
}

static bool may_rest(const struct tracee *tracee, uint64_t time_ns)
{
    const struct tracer *tracer = tracee->tracer;
    bool is_owed =
        !tracer->options.counts_waiting &&
        tracee->seen.running_ns - tracee->charged_running_ns >= tracer->options.period_ns;
    return tracer->tracees.count > FEW_THREADS && tracee->asleep_since_ns &&
           !tracee->watch.deadline_ns &&
           time_ns > tracee->ran_ns + (is_owed ? OWED_REST_AFTER_NS : REST_AFTER_NS);
}

/* One clock covers all the threads of a process, and so tells when a resting one has woken. */
static void audit(struct tracer *tracer, struct traced_process *process)
{
    clockid_t clock;
    if (clock_getcpuclockid(process->pid, &clock))
        return;
    int64_t unknown_ns = (int64_t)(clock_ns(clock) - process->known_running_ns);
    bool has_woken = unknown_ns > process->unknown_running_ns + (int64_t)NS_PER_MS;
    if (has_woken)
        tracer->turns_owed = tracer->resting_count;
    if (has_woken || unknown_ns < process->unknown_running_ns)
        process->unknown_running_ns = unknown_ns;
}

static void look_at_processes(struct tracer *tracer)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&tracer->processes, &at));) {
        struct traced_process *process = (struct traced_process *)entry->value;
        if (process->resting_count)
            audit(tracer, process);
        if (process->maps.held)
            maps_check(&process->maps, &LIST_FIRST(&process->threads)->task, 0);
    }
}

void tracer_look_round(struct tracer *tracer)
{
    uint64_t time_ns = now_ns();
    for (struct tracee *tracee = TAILQ_FIRST(&tracer->active), *next; tracee; tracee = next) {
        next = TAILQ_NEXT(tracee, in_queue);
        look_at(tracee, time_ns);
        if (may_rest(tracee, time_ns))
            put_to_rest(tracee);
    }
    if (++tracer->ticks_since_audit >=
        TICKS_PER_AUDIT + tracer->tracees.count / THREADS_PER_FURTHER_TICK) {
        tracer->ticks_since_audit = 0;
        look_at_processes(tracer);
    }
    size_t turns = tracer->turns_owed ? HURRIED_TURNS_PER_TICK : TURNS_PER_TICK;
    tracer->turns_owed -= MIN(turns, tracer->turns_owed);
    for (turns = MIN(turns, tracer->resting_count); turns > 0; turns--) {
        struct tracee *tracee = TAILQ_FIRST(&tracer->resting);
        look_at(tracee, time_ns);
        if (may_rest(tracee, time_ns))
            put_to_rest(tracee);
        else
            tracee_make_active(tracee);
    }
}
