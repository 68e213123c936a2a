/* Sampling by ptrace. A traced thread waits for us at every signal, so the work is done on a thread
 * that does nothing else. It sleeps in waitid, from which a timer's signal wakes it. */
#include "base/clock.h"
#include "base/file.h"
#include "record/ptrace/tracer.h"
#include "record/scheduling.h"

#include <errno.h>
#include <fcntl.h>
#include <libelf.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* A higher rate gives heavier samples, not more stops. */
#define SHORTEST_TICK_NS (100 * NS_PER_US)
/* At a lower rate, timeouts and the command's status still need attention. */
#define LONGEST_TICK_NS (4 * NS_PER_MS)
/* A thread in an uninterruptible sleep may never answer. */
#define LEAVING_LIMIT_NS NS_PER_S
/* Lets the command's children get their stop signal before the recorder stops too. */
#define STOP_DELAY_NS (10 * NS_PER_MS)

enum {
    /* It is the only signal that the recorder does not pass on to the command. */
    WAKE_SIGNAL = SIGCHLD,
    /* The report stays with the kernel until the thread goes on. So if we are killed in between,
     * the signal that it has stopped for is still delivered. */
    WAIT_FLAGS = WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD,
    MANY_THREADS = 64,
    ROOMY_DESCRIPTOR_COUNT = 4096,
};

struct ptrace_sampler {
    struct sampler sampler;
    struct tracer tracer;
    pthread_t thread, owner;
    struct sigaction owners_action;
    sem_t has_news; /* That it has started, and later that there is a status. */
    int start_errno;
    atomic_bool must_leave;
    uint64_t next_round_ns, status_due_ns;

    pthread_mutex_t lock; /* Guards the rest. */
    bool has_status;
    int status;
    VEC(char *) messages;
};

static void wake(int signal)
{
    (void)signal;
}

static void publish(struct ptrace_sampler *self, uint64_t time_ns)
{
    struct tracer *tracer = &self->tracer;
    bool is_stop = tracer->has_status && WIFSTOPPED(tracer->status);
    if (!is_stop || !self->status_due_ns)
        self->status_due_ns = is_stop ? time_ns + STOP_DELAY_NS : 0;
    bool has_status = tracer->has_status && time_ns >= self->status_due_ns;
    if (!has_status && !tracer->messages.count)
        return;
    pthread_mutex_lock(&self->lock);
    VEC_FOR (message, tracer->messages)
        VEC_PUSH(self->messages, *message);
    VEC_FREE(tracer->messages);
    if (has_status) {
        self->has_status = true;
        self->status = tracer->status;
        tracer->has_status = false;
        pthread_kill(self->owner, SIGCHLD);
        sem_post(&self->has_news);
    }
    pthread_mutex_unlock(&self->lock);
}

static uint64_t round_ns(const struct tracer *tracer)
{
    return MAX(tracer->options.period_ns, SHORTEST_TICK_NS);
}

/* A whole number of them makes a round. */
static uint64_t tick_ns(const struct tracer *tracer)
{
    return round_ns(tracer) / howmany(round_ns(tracer), LONGEST_TICK_NS);
}

static void tick(struct ptrace_sampler *self, uint64_t time_ns)
{
    struct tracer *tracer = &self->tracer;
    if (tracer->is_command_released && !tracer->has_status)
        tracer->has_status = waitpid(tracer->options.pid, &tracer->status, WNOHANG | WUNTRACED) > 0;
    struct tracee *tracee;
    TAILQ_FOREACH (tracee, &tracer->active, in_queue) {
        uint64_t deadline_ns = tracee->watch.deadline_ns;
        if (deadline_ns && time_ns >= deadline_ns && !tracee->is_interrupted)
            tracee_interrupt(tracee);
    }
    if (time_ns + tick_ns(tracer) / 2 < self->next_round_ns)
        return;
    uint64_t start_ns = time_ns - (time_ns - self->next_round_ns) % tick_ns(tracer);
    size_t active_count = tracer->tracees.count - tracer->resting_count;
    tracer_look_round(tracer);
    /* Very many busy threads get fewer and heavier samples, so that their stops are still served.
     */
    self->next_round_ns =
        MIN(start_ns, time_ns) + MAX(round_ns(tracer), active_count * 10 * NS_PER_US);
}

static bool handle_report(struct tracer *tracer, idtype_t kind, int tid, int flags)
{
    siginfo_t report = {0};
    if (waitid(kind, (id_t)tid, &report, WAIT_FLAGS | flags) < 0 && errno == ECHILD &&
        kind == P_ALL && !flags)
        pause();
    if (report.si_pid)
        tracer_handle(tracer, &report);
    return report.si_pid != 0;
}

/* waitid prefers the newest threads, and a few that stop all the time could starve the others. */
static void serve_everyone(struct tracer *tracer)
{
    AUTO(vec) VEC(int) tids = {0};
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&tracer->tracees, &at));)
        VEC_PUSH(tids, (int)entry->key);
    VEC_FOR (tid, tids)
        handle_report(tracer, P_PID, *tid, WNOHANG);
}

/* Waiting for any thread takes time for each that there is. So where there are many, and just one
 * is about to stop, we wait for that one, at most until the next tick. */
static void await_only_stop(struct tracer *tracer)
{
    if (tracer->tracees.count < MANY_THREADS)
        return;
    int tid = 0, count = 0;
    const struct tracee *tracee;
    TAILQ_FOREACH (tracee, &tracer->active, in_queue) {
        count += !tracee->asleep_since_ns;
        tid = tracee->is_interrupted ? tracee->task.tid : tid;
    }
    if (count == 1 && tid)
        handle_report(tracer, P_PID, tid, 0);
}

static void trace(struct ptrace_sampler *self, uint64_t next_tick_ns)
{
    struct tracer *tracer = &self->tracer;
    for (size_t unfair_count = 0; !self->must_leave;) {
        uint64_t time_ns = now_ns();
        publish(self, time_ns);
        if (time_ns >= next_tick_ns) {
            next_tick_ns += ((time_ns - next_tick_ns) / tick_ns(tracer) + 1) * tick_ns(tracer);
            tick(self, time_ns);
            await_only_stop(tracer);
        }
        /* If the timer's signal ends the wait, nobody was waiting for us. */
        unfair_count = handle_report(tracer, P_ALL, 0, 0) ? unfair_count + 1 : 0;
        if (unfair_count > 16 + 2 * tracer->tracees.count) {
            serve_everyone(tracer);
            unfair_count = 0;
        }
    }
}

static bool is_unsettled(struct tracer *tracer)
{
    bool is_any = false;
    struct tracee *tracee;
    TAILQ_FOREACH (tracee, &tracer->active, in_queue) {
        if (tracee->watch.transfer.is_active && !tracee->is_interrupted)
            tracee_interrupt(tracee);
        is_any |= tracee->is_interrupted && !tracee->is_ending;
    }
    return is_any;
}

/* The end of this thread detaches all without waking any, which PTRACE_DETACH cannot do. Before
 * that, none may be left with a system call to repair. */
static void leave(struct tracer *tracer)
{
    tracer->is_leaving = true;
    uint64_t limit_ns = now_ns() + LEAVING_LIMIT_NS;
    serve_everyone(tracer);
    while (is_unsettled(tracer) && now_ns() < limit_ns)
        handle_report(tracer, P_ALL, 0, 0);
}

static void *run(void *context)
{
    struct ptrace_sampler *self = context;
    sigset_t wake_signal;
    sigemptyset(&wake_signal);
    sigaddset(&wake_signal, WAKE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &wake_signal, NULL);
    ask_for_short_slices(SHORTEST_TICK_NS);

    timer_t timer;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = WAKE_SIGNAL, ._sigev_un._tid = gettid()};
    bool has_timer = timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
    int os_errno = self->start_errno = has_timer ? tracer_seize(&self->tracer) : errno;
    sem_post(&self->has_news);
    if (!os_errno) {
        uint64_t first_ns = self->next_round_ns = now_ns() + tick_ns(&self->tracer);
        struct itimerspec ticks = {timespec_of_ns(tick_ns(&self->tracer)),
                                   timespec_of_ns(first_ns)};
        timer_settime(timer, TIMER_ABSTIME, &ticks, NULL);
        trace(self, first_ns);
        leave(&self->tracer);
    }
    if (has_timer)
        timer_delete(timer);
    tracer_free(&self->tracer);
    publish(self, now_ns());
    return NULL;
}

/* Messages are written here, because standard error can block. */
static void collect(struct sampler *sampler)
{
    struct ptrace_sampler *self = (struct ptrace_sampler *)sampler;
    pthread_mutex_lock(&self->lock);
    __typeof__(self->messages) messages = self->messages;
    memset(&self->messages, 0, sizeof self->messages);
    pthread_mutex_unlock(&self->lock);
    VEC_FOR (message, messages) {
        self->tracer.options.tell(*message);
        free(*message);
    }
    VEC_FREE(messages);
}

static bool take_wait_status(struct sampler *sampler, int *wait_status)
{
    struct ptrace_sampler *self = (struct ptrace_sampler *)sampler;
    pthread_mutex_lock(&self->lock);
    bool has_status = self->has_status;
    self->has_status = false;
    if (has_status)
        *wait_status = self->status;
    pthread_mutex_unlock(&self->lock);
    return has_status;
}

static void pause_owner(struct sampler *sampler, uint64_t pause_ns)
{
    struct timespec end = timespec_of_ns(now_ns() + pause_ns);
    sem_clockwait(&((struct ptrace_sampler *)sampler)->has_news, CLOCK_MONOTONIC, &end);
}

static void free_sampler(struct ptrace_sampler *self)
{
    sigaction(WAKE_SIGNAL, &self->owners_action, NULL);
    sem_destroy(&self->has_news);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void close_sampler(struct sampler *sampler)
{
    struct ptrace_sampler *self = (struct ptrace_sampler *)sampler;
    self->must_leave = true;
    pthread_kill(self->thread, WAKE_SIGNAL);
    pthread_join(self->thread, NULL);
    collect(sampler);
    free_sampler(self);
}

static struct error *explain(int os_errno, const struct sampler_options *options)
{
    struct error *error = options->is_attach
                              ? error_os(os_errno, "cannot trace process %d", options->pid)
                              : error_os(os_errno, "cannot use ptrace");
    if (os_errno == ESRCH || os_errno == ENOMEM || os_errno == EMFILE)
        return error;
    int tracer = (int)task_read_field(options->pid, "status", "\nTracerPid:", 10);
    if (tracer)
        return error_suggest(error, "process %d traces it already; end that first", tracer);
    long scope = file_read_number(PTRACE_SCOPE_PATH, 0);
    if (scope > (options->is_attach ? 0 : 1))
        return error_suggest(error, "kernel.yama.ptrace_scope is %ld; %s", scope,
                             scope == 1   ? "start the program with 'jitbeacon record', or attach "
                                            "as root"
                             : scope == 2 ? "record as root"
                                          : "nobody may use ptrace until the next boot");
    return error_suggest(error,
                         "%sa seccomp filter or a security policy forbids it; in Docker, add "
                         "'--cap-add SYS_PTRACE'",
                         options->is_attach ? "the process is another user's, or " : "");
}

struct error *ptrace_sampler_open(const struct sampler_options *options, struct sampler **sampler)
{
    if (access("/proc/self/schedstat", R_OK) < 0)
        return error_suggest(error_os(errno, "cannot read the processor time of threads"),
                             "the kernel must be built with CONFIG_SCHED_INFO");
    /* Once there is a second thread, each growth of the table of descriptors takes milliseconds. */
    auto_close(&(int){fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC,
                            (int)MIN(ROOMY_DESCRIPTOR_COUNT, sysconf(_SC_OPEN_MAX)) - 1)});

    struct ptrace_sampler *self = xmalloc(sizeof *self);
    *self = (struct ptrace_sampler){
        .sampler = {.name = "ptrace",
                    .collect = collect,
                    .close = close_sampler,
                    .pause = pause_owner,
                    .take_wait_status = options->is_attach ? NULL : take_wait_status},
        .tracer.options = *options,
        .owner = pthread_self(),
        .lock = PTHREAD_MUTEX_INITIALIZER};
    elf_version(EV_CURRENT);
    sem_init(&self->has_news, 0, 0);
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = wake, .sa_flags = SA_NOCLDSTOP},
              &self->owners_action);
    int os_errno = pthread_create(&self->thread, NULL, run, self);
    if (os_errno) {
        free_sampler(self);
        return error_os(os_errno, "cannot start the thread that traces");
    }
    TEMP_FAILURE_RETRY(sem_wait(&self->has_news));
    os_errno = self->start_errno;
    if (os_errno) {
        close_sampler(&self->sampler);
        return explain(os_errno, options);
    }
    *sampler = &self->sampler;
    return NULL;
}

struct error *ptrace_probe(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_os(errno, "cannot try ptrace");
    int pid = fork();
    if (pid == 0) {
        close(ends[1]);
        _exit((int)read(ends[0], &(char){0}, 1));
    }
    struct sampler *sampler = NULL;
    struct sampler_options options = {.pid = pid, .period_ns = NS_PER_S};
    struct error *error =
        pid < 0 ? error_os(errno, "cannot try ptrace") : ptrace_sampler_open(&options, &sampler);
    if (sampler)
        close_sampler(sampler);
    close(ends[0]);
    close(ends[1]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    return error;
}
