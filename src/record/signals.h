/* Standing in for the recorded command: each signal that is sent to us reaches it exactly once, and
 * when job control stops it, we stop too. */
#pragma once

#include "record/record.h"

#include <signal.h>

struct signals {
    int fd; /* Readable when there is something to relay. */
    sigset_t users_mask;
    struct sigaction users_child_action;
    int witness_pid, witness_fd;
    bool is_stop_requested;
    struct record_watcher *watcher; /* It has the first say on each signal. May be NULL. */
};

/* Call it before any thread is started. */
struct error *signals_open(struct signals *signals, struct record_watcher *watcher);
void signals_close(struct signals *signals);

/* In a child: puts back what the user started us with. */
void signals_restore(const struct signals *signals);

/* Starts the process that tells a signal to our whole group from one to us alone. `arguments` is
 * the end of our own command line. */
void signals_start_witness(struct signals *signals, char *const *arguments);

void signals_relay(struct signals *signals, int pid);

/* The command has stopped. Returns when we have been continued. */
void signals_follow_stop(struct signals *signals);

/* Stops us, or our process group, as Ctrl-Z does. Returns when we have been continued. */
void signals_stop(bool with_whole_job);

/* With no command to stand in for: takes what has come, and returns whether any of it asks us to
 * end. Nothing stops us, since a process that we trace would then stop too. */
bool signals_take_end_request(struct signals *signals);
