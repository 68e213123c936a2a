#include "base/clock.h"
#include "record/arch.h"
#include "record/ptrace/tracer.h"

#include <errno.h>
#include <sys/syscall.h>

enum {
    LARGEST_COPY_BYTES = 8 << 20,
    /* A stack up to this size is always copied whole, and a deeper one so often that a sample
     * copies about this much on average. The unwinder completes the others. */
    USUAL_COPY_BYTES = 64 << 10,
    SHORT_COPY_BYTES = 32 << 10,
    FIRST_FRAME_BYTES = 64,
    MAX_MISSES = 256,
    BRIEF_PERIODS = 3,
    MAX_UNPLACED_PERIODS = 16,
};

#define SLEEP_REPORT_NS (20 * NS_PER_MS)
#define SLEEP_REPORT_NS_PER_THREAD (200 * NS_PER_US)

void samples_begin(struct tracee *tracee, bool is_new)
{
    uint64_t time_ns = now_ns();
    if (!is_new)
        tracee_read_usage(tracee);
    /* A head start by chance gives threads that live for less than a period their fair share. */
    uint64_t lead_ns = hash_u64(time_ns) % tracee->tracer->options.period_ns;
    tracee->charged_running_ns = tracee->seen.running_ns - lead_ns;
    tracee->first_running_ns = tracee->seen.running_ns;
    tracee->turns_at_stop = tracee->seen.turns;
    tracee->charged_queued_ns = tracee->seen.queued_ns;
    tracee->charged_wall_ns = time_ns - lead_ns;
    tracee->looked_ns = tracee->ran_ns = time_ns;
    tracee->copy_allowance = LARGEST_COPY_BYTES;
    tracee->stack.snapshot = (struct thread_snapshot){0};
}

static uint64_t periods_due(const struct tracee *tracee, uint64_t total_ns, uint64_t charged_ns)
{
    return (uint64_t)MAX((int64_t)(total_ns - charged_ns), 0) / tracee->tracer->options.period_ns;
}

static uint64_t running_periods_due(const struct tracee *tracee)
{
    return periods_due(tracee, tracee->seen.running_ns, tracee->charged_running_ns);
}

static bool has_stack(const struct tracee *tracee)
{
    return tracee->stack.snapshot.registers.known;
}

static size_t bytes_to_copy(struct tracee *tracee, uint64_t sp)
{
    /* On a stack that the program has made, both are far away or below. */
    uint64_t depth =
        MIN(tracee->thread_pointer - sp, tracee->process->maps.main_stack + FIRST_FRAME_BYTES - sp);
    tracee->copy_allowance = MIN(tracee->copy_allowance + USUAL_COPY_BYTES, LARGEST_COPY_BYTES);
    if (observations_are_whole_stacks_wanted(tracee->tracer->options.queue))
        tracee->copy_allowance = LARGEST_COPY_BYTES;
    size_t size = depth > LARGEST_COPY_BYTES        ? USUAL_COPY_BYTES
                  : depth <= tracee->copy_allowance ? depth
                                                    : SHORT_COPY_BYTES;
    tracee->copy_allowance -= size;
    return size;
}

static void copy_stack(struct tracee *tracee, const struct jbi_registers *registers)
{
    struct kept_stack *stack = &tracee->stack;
    uint64_t sp = registers->value[JBI_SP];
    size_t size = registers->known & JBI_BIT(JBI_SP) ? bytes_to_copy(tracee, sp) : 0;
    VEC_RESERVE(stack->bytes, size);
    stack->snapshot = (struct thread_snapshot){
        .registers = *registers,
        .stack = stack->bytes.items,
        .stack_size = task_read_memory(&tracee->task, sp, stack->bytes.items, size),
        .time_ns = now_ns()};
}

/* Charges the kept stack. */
static void charge(struct tracee *tracee, uint64_t periods, bool is_waiting)
{
    if (!periods)
        return;
    uint64_t time_ns = periods * tracee->tracer->options.period_ns;
    tracee->charged_wall_ns += time_ns;
    tracee->charged_running_ns += is_waiting ? 0 : time_ns;
    struct thread_snapshot *snapshot = &tracee->stack.snapshot;
    snapshot->time_ns = snapshot->time_ns ? snapshot->time_ns : now_ns();
    struct observation seen = {
        OBSERVED_SAMPLE, snapshot->time_ns, tracee->task.pid, tracee->task.tid,
        .sample = {
            .user = *snapshot, .extra_periods = (uint32_t)(periods - 1), .is_waiting = is_waiting}};
    maps_pass_on(&tracee->process->maps, &seen);
}

static bool is_for_waiting(const struct system_call *call)
{
    static const long numbers[] = {SYS_futex,           SYS_nanosleep,      SYS_clock_nanosleep,
                                   SYS_restart_syscall, SYS_epoll_wait,     SYS_epoll_pwait,
                                   SYS_epoll_pwait2,    SYS_poll,           SYS_ppoll,
                                   SYS_select,          SYS_pselect6,       SYS_wait4,
                                   SYS_waitid,          SYS_rt_sigtimedwait};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i] == call->number)
            return true;
    return false;
}

/* It was asleep, or about to be. */
static bool was_interrupted(const struct system_call *call)
{
    long error = call->number == NO_SYSTEM_CALL ? 0 : -call->result;
    return error == EINTR || error == RESTART_IF_ALLOWED || error == RESTART_UNLESS_HANDLED ||
           error == RESTART_WITH_BLOCK;
}

static bool is_worth_taking(struct tracee *tracee, const struct system_call *call, uint64_t turns)
{
    if (tracee->tracer->options.counts_waiting)
        return periods_due(tracee, now_ns(), tracee->charged_wall_ns);
    /* A thread that was runnable but had no processor yet still shows where it slept. Its time is
     * kept for when we catch it running, unless that never happens. */
    bool was_waking = tracee->seen.turns != turns && call->number != NO_SYSTEM_CALL &&
                      (tracee->has_slept || is_for_waiting(call) || was_interrupted(call));
    bool is_needed = running_periods_due(tracee) || !has_stack(tracee);
    return is_needed && (!was_waking || ++tracee->misses >= MAX_MISSES);
}

static void count_streak(struct tracee *tracee, bool is_in_call)
{
    uint64_t used_ns = tracee->seen.running_ns - tracee->running_at_stop_ns;
    bool was_busy = !is_in_call && used_ns >= tracee->tracer->options.period_ns / 2;
    tracee->streak = was_busy ? tracee->streak + 1 : 0;
    tracee->running_at_stop_ns = tracee->seen.running_ns;
}

bool samples_take(struct tracee *tracee, const struct user_regs_struct *user)
{
    struct system_call call = arch_system_call(user);
    uint64_t turns = tracee->seen.turns;
    /* A steady thread's times can be read after it has gone on. */
    tracee->is_unseen &= call.number == NO_SYSTEM_CALL;
    if (!tracee->is_unseen) {
        tracee_read_usage(tracee);
        tracee->turns_at_stop = tracee->seen.turns;
        count_streak(tracee, call.number != NO_SYSTEM_CALL);
        if (!is_worth_taking(tracee, &call, turns))
            return false;
    }
    tracee->has_slept = false;
    tracee->misses = 0;
    struct jbi_registers registers;
    arch_take_user_registers(user, &registers);
    copy_stack(tracee, &registers);
    return true;
}

void samples_skip(struct tracee *tracee)
{
    struct task_usage usage;
    if (task_read_usage(&tracee->task, &usage)) {
        tracee->turns_at_stop = usage.turns;
        tracee->running_at_stop_ns = usage.running_ns;
    }
    tracee->streak = 0;
}

static void check_maps(struct tracee *tracee)
{
    maps_check(&tracee->process->maps, &tracee->task,
               tracee->stack.snapshot.registers.value[JBI_PC]);
}

/* Waiting for a processor is waiting too. */
static void charge_wall_time(struct tracee *tracee, uint64_t until_ns)
{
    uint64_t periods = periods_due(tracee, until_ns, tracee->charged_wall_ns);
    uint64_t queued =
        MIN(periods, periods_due(tracee, tracee->seen.queued_ns, tracee->charged_queued_ns));
    tracee->charged_queued_ns += queued * tracee->tracer->options.period_ns;
    /* What is left can be a sleep that fell between two looks. */
    uint64_t running = MIN(periods - queued, running_periods_due(tracee) + 1);
    charge(tracee, periods - running, true);
    charge(tracee, running, false);
}

static void charge_what_is_due(struct tracee *tracee, uint64_t until_ns)
{
    if (tracee->tracer->options.counts_waiting)
        charge_wall_time(tracee, until_ns);
    else
        charge(tracee, running_periods_due(tracee), false);
}

void samples_report(struct tracee *tracee)
{
    if (tracee->is_unseen) {
        tracee_read_usage(tracee);
        count_streak(tracee, false);
    }
    check_maps(tracee);
    charge_what_is_due(tracee, tracee->stack.snapshot.time_ns);
}

static void charge_sleep(struct tracee *tracee, uint64_t until_ns)
{
    charge(tracee, periods_due(tracee, until_ns, tracee->charged_wall_ns), true);
}

void samples_note_sleep(struct tracee *tracee, uint64_t time_ns)
{
    if (tracee->is_stack_of_sleep) {
        tracee->stack.snapshot.time_ns = time_ns;
        uint64_t interval_ns =
            MAX(SLEEP_REPORT_NS, SLEEP_REPORT_NS_PER_THREAD * tracee->tracer->tracees.count);
        if (time_ns >= tracee->charged_wall_ns + interval_ns)
            charge_sleep(tracee, time_ns);
        return;
    }
    struct jbi_registers registers;
    if (!task_read_sleeping_registers(&tracee->task, &registers))
        return;
    copy_stack(tracee, &registers);
    /* If it woke meanwhile, the copy is of another moment than the registers. */
    struct task_usage usage;
    if (!task_read_usage(&tracee->task, &usage) || usage.turns != tracee->seen.turns) {
        tracee->stack.snapshot.stack_size = 0;
        tracee->stack.snapshot.registers.known = JBI_BIT(JBI_PC);
        return;
    }
    tracee->is_stack_of_sleep = true;
    check_maps(tracee);
    charge_sleep(tracee, time_ns);
}

void samples_end_sleep(struct tracee *tracee, uint64_t time_ns)
{
    if (tracee->is_stack_of_sleep)
        charge_sleep(tracee, tracee->looked_ns + (time_ns - tracee->looked_ns) / 2);
    tracee->is_stack_of_sleep = false;
}

/* Threads that live for less than a period are caught by chance, in proportion to their time. So
 * those that are caught stand in for those that are not, as in any sampling. */
static void finish_brief(struct tracee *tracee)
{
    uint64_t *unplaced = &tracee->tracer->unplaced_periods;
    uint64_t periods = running_periods_due(tracee);
    if (!has_stack(tracee) && *unplaced < MAX_UNPLACED_PERIODS) {
        *unplaced += periods;
        return;
    }
    uint64_t taken = has_stack(tracee) ? MIN(*unplaced, BRIEF_PERIODS) : 0;
    *unplaced -= taken;
    charge(tracee, periods + taken, false);
}

/* The time of any other thread that was never caught running shows as unknown code. */
void samples_finish(struct tracee *tracee)
{
    const struct sampler_options *options = &tracee->tracer->options;
    if (!tracee->process->has_started)
        return;
    tracee_read_usage(tracee);
    if (tracee->is_stack_of_sleep)
        charge_sleep(tracee, now_ns());
    else if (!options->counts_waiting && tracee->seen.running_ns - tracee->first_running_ns <
                                             BRIEF_PERIODS * options->period_ns)
        finish_brief(tracee);
    else
        charge_what_is_due(tracee, now_ns());
}
