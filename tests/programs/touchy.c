/* A program that fails if it notices a tracer.    usage: touchy SCENARIO */
#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { NS_PER_MS = 1000000, CHUNK_BYTES = 3 << 20, CHUNK_COUNT = 40 };

/* Each waits for so many milliseconds, and must then time out. */
static void wait_in_epoll(int ms)
{
    static int fd;
    fd = fd ? fd : epoll_create1(0);
    REQUIRE(epoll_wait(fd, &(struct epoll_event){0}, 1, ms) == 0);
}

static void wait_for_signal(int ms)
{
    sigset_t none;
    sigemptyset(&none);
    struct timespec timeout = {0, (long)ms * NS_PER_MS};
    REQUIRE(sigtimedwait(&none, NULL, &timeout) < 0 && errno == EAGAIN);
}

static void wait_on_socket(int ms)
{
    static int ends[2];
    REQUIRE(ends[0] || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    struct timeval timeout = {0, ms * 1000L};
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    REQUIRE(recv(ends[0], &(char){0}, 1, 0) < 0 && errno == EAGAIN);
}

static void (*const waits[])(int) = {wait_in_epoll, wait_for_signal, wait_on_socket};

/* Goes to sleep at every phase of the sampler's tick. */
static void run_waits(void)
{
    for (int i = 0; i < 600; i++) {
        for (uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + i * UINT64_C(7919) % 300000;
             clock_ns(CLOCK_MONOTONIC) < end_ns;)
            continue;
        waits[i % 3](1);
    }
}

/* If each signal started the timeout anew, this would never end. */
static void run_ignored(void)
{
    pid_t parent = getpid(), child = fork();
    while (child == 0 && kill(parent, SIGWINCH) == 0)
        usleep(20000);
    if (child == 0)
        _exit(0);
    for (int i = 0; i < 3; i++) {
        uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
        waits[i](200);
        REQUIRE(clock_ns(CLOCK_MONOTONIC) - start_ns >= 195 * (uint64_t)NS_PER_MS);
    }
    kill(child, SIGKILL);
}

static volatile sig_atomic_t received, is_wrong;

static void receive(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    is_wrong |= info->si_code != SI_QUEUE || info->si_value.sival_int != received++;
}

static void run_signals(void)
{
    enum { COUNT = 2000 };
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = receive, .sa_flags = SA_SIGINFO}, NULL);
    pid_t parent = getpid(), child = fork();
    for (int i = 0; child == 0; usleep(20)) {
        i += sigqueue(parent, SIGRTMIN, (union sigval){i}) == 0;
        if (i == COUNT)
            _exit(0);
    }
    while (waitpid(child, NULL, WNOHANG) != child)
        work();
    REQUIRE(received == COUNT && !is_wrong);

    /* A handler still ends a wait. */
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    const struct timespec soon = {0, 20L * NS_PER_MS};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){soon, soon}, NULL);
    REQUIRE(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1) < 0 && errno == EINTR);
}

static uint32_t chunk[CHUNK_BYTES / sizeof(uint32_t)];

static void read_chunks(int fd, int is_socket)
{
    for (int i = 0; i < CHUNK_COUNT; i++) {
        for (ssize_t done = 0, got; done < CHUNK_BYTES; done += got) {
            got = is_socket ? recv(fd, chunk, CHUNK_BYTES, MSG_WAITALL)
                            : read(fd, (char *)chunk + done, CHUNK_BYTES - (size_t)done);
            REQUIRE(is_socket ? got == CHUNK_BYTES : got > 0);
        }
        for (uint32_t at = 0; at < CHUNK_BYTES / sizeof *chunk; at++)
            REQUIRE(chunk[at] == at);
    }
}

static void send_chunks(const int ends[2], int is_socket)
{
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        read_chunks(ends[0], is_socket);
        _exit(0);
    }
    close(ends[0]);
    for (uint32_t at = 0; at < CHUNK_BYTES / sizeof *chunk; at++)
        chunk[at] = at;
    struct iovec parts[] = {{chunk, 1000001}, {(char *)chunk + 1000001, CHUNK_BYTES - 1000001}};
    for (int i = 0; i < CHUNK_COUNT; i++) {
        /* Other calls in between, so that a watch on the thread runs out. */
        for (int j = 0; j < 20; j++)
            getppid();
        ssize_t sent =
            i % 2       ? write(ends[1], chunk, CHUNK_BYTES)
            : is_socket ? sendmsg(ends[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0)
                        : writev(ends[1], parts, 2);
        REQUIRE(sent == CHUNK_BYTES);
    }
    wait_for_child(child);
}

static void run_transfers(void)
{
    int ends[2], zero = open("/dev/zero", O_RDONLY);
    REPEAT_FOR_MS(30, REQUIRE(read(zero, chunk, CHUNK_BYTES) == CHUNK_BYTES));
    REQUIRE(pipe(ends) == 0);
    send_chunks(ends, 0);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    send_chunks(ends, 1);
}

static void run_jobs(void)
{
    int status, gate[2];
    REQUIRE(pipe(gate) == 0);
    pid_t child = fork();
    if (child == 0) {
        raise(SIGSTOP);
        _exit(read(gate[0], &(char){0}, 1) == 1 ? 42 : 1);
    }
    REQUIRE(waitpid(child, &status, WUNTRACED) == child && WSTOPSIG(status) == SIGSTOP);
    usleep(50000);
    kill(child, SIGCONT);
    REQUIRE(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
    kill(child, SIGSTOP);
    REQUIRE(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    REQUIRE(write(gate[1], "", 1) == 1);
    usleep(50000);
    REQUIRE(waitpid(child, &status, WNOHANG) == 0);
    kill(child, SIGCONT);
    REQUIRE(waitpid(child, &status, 0) == child && status == W_EXITCODE(42, 0));
}

static void *signal_itself(void *unused)
{
    static _Thread_local union sigval next;
    while (access("go", F_OK) != 0) {
        REQUIRE(pthread_sigqueue(pthread_self(), SIGRTMIN, next) == 0);
        next.sival_int++;
        REQUIRE(received == next.sival_int);
    }
    return unused;
}

static void *keep_busy(void *unused)
{
    while (access("go", F_OK) != 0)
        work();
    return unused;
}

/* Is nearly always in one stop or another, until there is a file called "go". */
static void run_restless(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = receive, .sa_flags = SA_SIGINFO}, NULL);
    pthread_t threads[2];
    REQUIRE(pthread_create(&threads[0], NULL, signal_itself, NULL) == 0);
    REQUIRE(pthread_create(&threads[1], NULL, keep_busy, NULL) == 0);
    say("ready");
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    say("done");
}

static const struct scenario scenarios[] = {
    {"waits", run_waits},
    {"ignored", run_ignored},
    {"signals", run_signals},
    {"jobs", run_jobs},
    {"restless", run_restless},
    {"transfers", run_transfers},
    {0},
};

int main(int argc, char **argv)
{
    find_scenario(scenarios, argc > 1 ? argv[1] : NULL)->run();
    return 0;
}
