/* Starting the recorded command. It waits before its exec, so that sampling can be set up. */
#pragma once

#include "record/signals.h"

/* Searches PATH as a shell does. The caller frees `*program`. */
struct error *command_find(const char *name, char **program);

struct command {
    const char *program;
    int pid;
    int gate_fd; /* Open until it has been released. */
};

struct error *command_prepare(const char *program, char *const *arguments, char *const *environment,
                              const struct signals *signals, struct command *command);

/* Takes over an error, or NULL, from setting up to sample it. If it has been killed meanwhile,
 * returns that cause instead. */
struct error *command_explain(const struct command *command, struct error *error);

/* Returns when it has made its exec. */
struct error *command_release(struct command *command);

/* Ends a command that was never released. Does nothing to any other. */
void command_cancel(struct command *command);
