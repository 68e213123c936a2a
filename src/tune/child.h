/* One run of the command, in a session of its own that does not outlive it. */
#pragma once

#include "base/error.h"
#include "tune/output.h"

#include <signal.h>

/* From now on Ctrl-C and its like stop the run, and set `child_interruption` to the signal. */
void child_catch_interruptions(void);
extern volatile sig_atomic_t child_interruption;

/* Copies our standard input, so that every run can read all of it. A terminal counts as empty, and
 * so does a pipe that stays silent, for which `is_silent` is set. */
struct error *child_save_input(double limit, int *fd, bool *is_silent);

struct child_request {
    char *const *command, *const *environment;
    int input_fd;
    double wall_limit, cpu_limit; /* In seconds. May be infinite. */
};

struct child {
    int wait_status;
    bool was_stopped;
    bool was_suspended; /* We were, as by Ctrl-Z, so the times mean nothing. */
    double wall_seconds, cpu_seconds;
    struct output out, err;
    char last_words[240]; /* The end of its standard error. */
};

struct error *child_run(const struct child_request *request, struct child *child);
void child_free(struct child *child);
