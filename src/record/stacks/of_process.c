/* A thread that sleeps is unwound where it lies, if that gives a sure stack. The others are stopped
 * together, and each goes on as soon as it has been unwound. Files are read before that, and
 * symbols after. */
#include "base/clock.h"
#include "record/adapter_loading.h"
#include "record/announced/announcements.h"
#include "record/stacks.h"
#include "record/stacks/stack_taker.h"
#include "record/stacks/thread_hold.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

/* So long the threads that have stopped wait for the rest. */
#define TOGETHER_NS (20 * NS_PER_MS)
/* On a busy machine a thread can wait long for the processor on which to stop. */
#define PATIENCE_NS (2 * NS_PER_S)
#define CHECK_INTERVAL_NS (50 * NS_PER_US)

struct found_thread {
    struct dumped_thread *dumped;
    struct thread_hold hold;
    char state;
    bool needs_stop;
    uint64_t stopped_ns;
};

struct inspection {
    struct stack_taker taker;
    struct stack_dump *dump;
    VEC(struct found_thread) threads;
    int refusal; /* Why a thread could not be stopped, or 0. */
};

static const char *words_for(char state)
{
    switch (state) {
    case 'R':
        return "running";
    case 'D':
        return "in uninterruptible sleep";
    case 'T':
        return "stopped";
    case 't':
        return "stopped by a debugger";
    default:
        return proc_state_is_dead(state) ? "ended" : "sleeping";
    }
}

static void find_threads(struct inspection *inspection, int pid)
{
    struct stack_dump *dump = inspection->dump;
    AUTO(vec) thread_ids ids = proc_list_threads(pid);
    VEC_RESERVE(dump->threads, ids.count); /* So that they stay where they are. */
    VEC_FOR (tid, ids) {
        struct proc_stat stat;
        if (!proc_read_stat(*tid, &stat))
            continue;
        struct dumped_thread *dumped = &dump->threads.items[dump->threads.count++];
        *dumped = (struct dumped_thread){
            .tid = (uint32_t)*tid, .state = words_for(stat.state), .problem = "it has ended"};
        memcpy(dumped->name, stat.name, sizeof dumped->name);
        if (proc_state_is_dead(stat.state))
            continue;
        struct found_thread found = {
            dumped, {.task = {.pid = pid, .tid = *tid}}, .state = stat.state};
        VEC_PUSH(inspection->threads, found);
    }
}

/* Returns whether the stack is sure. */
static bool take(struct inspection *inspection, struct found_thread *thread,
                 const struct jbi_registers *registers)
{
    struct recorded_process *process = inspection->taker.process;
    process_reach_through(process, thread->hold.task.tid);
    if (!address_space_mapping_at(&process->space, registers->value[JBI_PC]))
        process_scan_mappings(process);
    return stack_taker_take(&inspection->taker, thread->dumped, registers, now_ns());
}

/* /proc gives two registers of a thread that sleeps. Its stack holds still unless it gets a turn.
 */
static bool take_asleep(struct inspection *inspection, struct found_thread *thread)
{
    enum { ATTEMPTS = 3 };
    struct task *task = &thread->hold.task;
    bool is_taken = false, is_sure = false;
    struct task_usage before = {0}, after = {0};
    struct jbi_registers registers;
    for (int i = 0; i < ATTEMPTS && !is_taken; i++) {
        if (!task_read_usage(task, &before) || !task_read_sleeping_registers(task, &registers))
            break;
        is_sure = take(inspection, thread, &registers);
        is_taken = task_read_usage(task, &after) && before.turns == after.turns;
    }
    task_close(task);
    thread->dumped->problem = is_taken ? NULL : "it has ended";
    thread->needs_stop =
        !is_taken || (!is_sure && thread->state != 'D' && !hold_would_disturb(task));
    return is_taken;
}

static void ask_to_stop(struct inspection *inspection, struct found_thread *thread)
{
    int os_errno = hold_ask(&thread->hold);
    if (os_errno && os_errno != ESRCH && !take_asleep(inspection, thread)) {
        inspection->refusal = os_errno;
        thread->dumped->problem = "it could not be stopped";
    }
}

/* Returns how many have yet to stop. */
static size_t check_threads(struct inspection *inspection)
{
    size_t awaited = 0;
    VEC_FOR (thread, inspection->threads) {
        if (thread->hold.state == HOLD_ASKED)
            hold_check(&thread->hold);
        awaited += thread->hold.state == HOLD_ASKED;
    }
    return awaited;
}

static void take_stopped(struct inspection *inspection)
{
    bool has_looked = false;
    VEC_FOR (thread, inspection->threads) {
        if (thread->hold.state != HOLD_STOPPED)
            continue;
        /* Whatever a stopped thread is running is in the registry now. */
        if (!has_looked) {
            library_look(inspection->taker.process, now_ns());
            gdb_watch_look(inspection->taker.process);
        }
        has_looked = true;
        take(inspection, thread, &thread->hold.registers);
        hold_release(&thread->hold);
        struct stack_dump *dump = inspection->dump;
        dump->stopped_ns = MAX(dump->stopped_ns, now_ns() - thread->stopped_ns);
    }
}

static void *stop_and_take(void *context)
{
    struct inspection *inspection = context;
    VEC_FOR (thread, inspection->threads) {
        thread->stopped_ns = now_ns();
        if (thread->needs_stop)
            ask_to_stop(inspection, thread);
    }
    uint64_t asked_ns = now_ns();
    for (size_t awaited = 1; awaited && now_ns() - asked_ns < PATIENCE_NS;) {
        awaited = check_threads(inspection);
        if (!awaited || now_ns() - asked_ns > TOGETHER_NS)
            take_stopped(inspection);
        if (awaited)
            usleep(CHECK_INTERVAL_NS / NS_PER_US);
    }
    return NULL;
}

static void take_threads(struct inspection *inspection)
{
    VEC_FOR (thread, inspection->threads)
        take_asleep(inspection, thread);

    /* Ctrl-Z must not keep them stopped along with us. */
    sigset_t held, before;
    sigfillset(&held);
    sigdelset(&held, SIGBUS); /* See base/file_view.h. */
    pthread_sigmask(SIG_BLOCK, &held, &before);
    pthread_t tracer;
    int os_errno = pthread_create(&tracer, NULL, stop_and_take, inspection);
    if (os_errno)
        inspection->refusal = os_errno;
    else
        pthread_join(tracer, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    VEC_FOR (thread, inspection->threads)
        if (thread->hold.state == HOLD_ASKED && !take_asleep(inspection, thread))
            thread->dumped->problem = "it did not stop in time";
}

static char *explain_refusal(const struct running_process *target, int os_errno)
{
    uint64_t tracer = task_read_field(target->live_tid, "status", "\nTracerPid:", 10);
    if (tracer)
        return xformat("process %d is tracing it; detach that first", (int)tracer);
    return xstrdup(os_errno == EPERM ? proc_advice_on_refusal() : strerror(os_errno));
}

/* Even a thread that can be stopped has no stack without it. */
static struct error *check_memory(const struct running_process *target)
{
    struct process_memory probe = process_memory_of(target->live_tid);
    probe.memory.read(&probe.memory, 0, &(char){0}, 1);
    if (!probe.was_refused)
        return NULL;
    return error_suggest(
        error_os(EPERM, "cannot read the memory of process %d (%s)", target->pid, target->name),
        "%s", proc_advice_on_refusal());
}

struct error *code_of_process(int pid, struct profile **profile)
{
    CLEANUP(running_process_close) struct running_process target = {.pid_fd = -1};
    TRY(running_process_open(pid, &target));
    AUTO(free) char *command = running_process_command(&target);
    adapter_load_into(&target);
    struct stack_taker taker = stack_taker_open();
    tracker_list_only(taker.tracker);
    taker.process = running_process_observe(&target, taker.tracker);
    process_report_mappings(taker.process);
    bool is_refused = taker.process->live_memory.was_refused;
    *profile = stack_taker_finish(&taker, command);
    return is_refused && !(*profile)->codes.count ? check_memory(&target) : NULL;
}

struct error *stacks_of_process(int pid, enum debug_info_choice debug_info, struct stack_dump *dump)
{
    CLEANUP(running_process_close) struct running_process target = {.pid_fd = -1};
    TRY(running_process_open(pid, &target));
    TRY(check_memory(&target));
    AUTO(free) char *command = running_process_command(&target);
    adapter_load_into(&target);
    struct inspection inspection = {.taker = stack_taker_open(), .dump = dump};
    tracker_read_debug_info(inspection.taker.tracker, debug_info, 0);
    struct recorded_process *process = running_process_observe(&target, inspection.taker.tracker);
    inspection.taker.process = process;
    process->memory->is_frozen = true;
    find_threads(&inspection, pid);
    take_threads(&inspection);
    VEC_FREE(inspection.threads);

    AUTO(free) char *why = inspection.refusal ? explain_refusal(&target, inspection.refusal) : NULL;
    if (why)
        session_note(process->session, NOTE_WARNING, "running threads cannot be stopped: %s", why);
    announcements_catch_up(process);
    dump->profile = stack_taker_finish(&inspection.taker, command);
    VEC_FOR (thread, dump->threads)
        if (!thread->problem)
            return NULL;
    if (!why)
        return error_new("process %d (%s) ended, or did not stop in time", pid, target.name);
    return error_suggest(error_new("cannot stop process %d (%s)", pid, target.name), "%s", why);
}
