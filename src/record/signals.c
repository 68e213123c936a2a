#include "record/signals.h"

#include "record/companion.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { WITNESS_TIMEOUT_MS = 1000 };

static sigset_t held_signals(void)
{
    static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&set, faults[i]);
    return set;
}

struct error *signals_open(struct signals *signals, struct record_watcher *watcher)
{
    sigset_t held = held_signals();
    *signals = (struct signals){.fd = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK),
                                .witness_fd = -1,
                                .watcher = watcher};
    if (signals->fd < 0)
        return error_os(errno, "cannot watch for signals");
    sigprocmask(SIG_BLOCK, &held, &signals->users_mask);
    /* If it is ignored, the command's exit status is thrown away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->users_child_action);
    return NULL;
}

void signals_restore(const struct signals *signals)
{
    sigaction(SIGCHLD, &signals->users_child_action, NULL);
    sigprocmask(SIG_SETMASK, &signals->users_mask, NULL);
}

void signals_close(struct signals *signals)
{
    if (signals->fd < 0)
        return;
    if (signals->witness_pid > 0) {
        kill(signals->witness_pid, SIGKILL);
        waitpid(signals->witness_pid, NULL, 0);
    }
    struct signalfd_siginfo late;
    while (read(signals->fd, &late, sizeof late) > 0)
        continue; /* They were meant for a command that has ended. */
    auto_close(&signals->witness_fd);
    close(signals->fd);
    signals_restore(signals);
}

/* Answers each signal number with whether it got that signal too. It ends when we do. */
static void run_witness(void)
{
    for (unsigned char number; read(STDIN_FILENO, &number, 1) == 1;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        bool was_received = sigtimedwait(&one, NULL, &(struct timespec){0}) == number;
        send(STDIN_FILENO, &was_received, 1, MSG_NOSIGNAL);
    }
}

void signals_start_witness(struct signals *signals, char *const *arguments)
{
    struct companion witness = companion_start("jb-signals", arguments, run_witness);
    signals->witness_pid = witness.pid;
    signals->witness_fd = witness.fd;
}

/* The kernel signals a group's newest member first, so the witness has it by the time we do. */
static bool was_sent_to_group(const struct signals *signals, const struct signalfd_siginfo *signal)
{
    unsigned char byte = (unsigned char)signal->ssi_signo;
    struct pollfd answer = {.fd = signals->witness_fd, .events = POLLIN};
    if (send(answer.fd, &byte, 1, MSG_NOSIGNAL) == 1 && poll(&answer, 1, WITNESS_TIMEOUT_MS) == 1 &&
        read(answer.fd, &byte, 1) == 1)
        return byte;
    return signal->ssi_code == SI_KERNEL; /* From the terminal. */
}

static bool is_for_watcher(const struct signals *signals, int number)
{
    return signals->watcher && signals->watcher->take_signal(signals->watcher, number);
}

void signals_relay(struct signals *signals, int pid)
{
    struct signalfd_siginfo signal;
    while (read(signals->fd, &signal, sizeof signal) == sizeof signal) {
        int number = (int)signal.ssi_signo;
        if (number == SIGCHLD || signal.ssi_pid == (uint32_t)getpid()) /* Or a failed write's. */
            continue;
        if (is_for_watcher(signals, number))
            continue;
        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
            signals->is_stop_requested = number != SIGCONT;
        bool has_it_already = was_sent_to_group(signals, &signal) && getpgid(pid) == getpgrp();
        if (!has_it_already && signal.ssi_pid != (uint32_t)pid)
            kill(pid, number);
    }
}

void signals_follow_stop(struct signals *signals)
{
    /* Someone who stopped only the command will continue only the command. */
    if (!signals->is_stop_requested)
        return;
    signals->is_stop_requested = false;
    signals_stop(false);
}

void signals_stop(bool with_whole_job)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    kill(with_whole_job ? 0 : getpid(), SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

bool signals_take_end_request(struct signals *signals)
{
    struct sigaction on_hangup;
    sigaction(SIGHUP, NULL, &on_hangup);
    bool is_asked = false;
    for (struct signalfd_siginfo signal; read(signals->fd, &signal, sizeof signal) > 0;) {
        int number = (int)signal.ssi_signo;
        if (is_for_watcher(signals, number))
            continue;
        is_asked = is_asked || number == SIGINT || number == SIGTERM || number == SIGQUIT ||
                   (number == SIGHUP && on_hangup.sa_handler != SIG_IGN);
    }
    return is_asked;
}
