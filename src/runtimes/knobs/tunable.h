/* What `tune` knows of a JIT: its knobs, how to set them, and how to hear what it did. */
#pragma once

#include "base/arena.h"
#include "runtimes/runtime.h"

#include <jitbeacon/jitbeacon.h>

enum { MAX_KNOBS = 64, MAX_STATISTICS = 40 };

struct knob {
    const char *name;
    double base;     /* What the command has without us. It may lie outside the range. */
    double min, max; /* Of the search. */
    enum jb_knob_type type;
    const char *const *choices;
};

/* Those that matter most often come first. */
struct knob_space {
    struct knob knobs[MAX_KNOBS];
    size_t count, left_out;
    struct arena storage;
};

/* The index, or -1. */
int knob_find(const struct knob_space *space, struct span name);

struct statistics {
    struct statistic {
        char name[40];
        double value;
    } items[MAX_STATISTICS];
    size_t count;
};

/* Adds to the figure of that name. */
void statistics_add(struct statistics *statistics, const char *name, double value);

/* 0 if there is none. */
double statistics_get(const struct statistics *statistics, const char *name);

/* A move worth trying when a statistic has reached a level; without a statistic, always.
 * "compile_share" is the part of the run that "compile_ns" took. */
struct suggestion {
    const char *statistic;
    double at_least;
    struct {
        const char *knob;
        double factor;
    } moves[4];
};

struct run_wishes {
    const char *settings; /* "name=value,...", or "". */
    bool is_direct;       /* The settings are on the command line already. */
    bool wants_statistics;
};

struct tunable {
    const char *name;
    const struct runtime *runtime; /* NULL if it takes no option. */
    /* The option that takes settings. If it ends in a space, they are the next argument. */
    const char *option;
    const char *variable;                      /* Takes them, if no option does. */
    const char *hook_variable;                 /* Brings them to a runtime that a script starts. */
    const char *valued_letters, *last_letters; /* Options that take a value; that start code. */
    const struct knob *knobs;                  /* Ended by one with no name. May be NULL. */
    const struct suggestion *suggestions;      /* Ended by one with no move. May be NULL. */
    void (*prepare)(struct hints *hints, const struct run_wishes *wishes);
    /* After a run: whether the JIT was in it. Unless `space` is NULL, adds knobs declared there. */
    bool (*collect)(const char *directory, struct statistics *statistics, struct knob_space *space);
};

extern const struct tunable *const tunables[]; /* Ended by NULL. */
extern const struct tunable pypy_tunable, luajit_tunable, declared_tunable;

/* The runtime that is the command's own program, or NULL. */
const struct tunable *tunable_of_command(char *const *command);

/* Adds the table's knobs, based on the options that the runtime had in a run. False if a script
 * started the runtime, and the hook that would give it settings did not run. */
bool tunable_add_knobs(const struct tunable *tunable, const struct hints *run,
                       struct knob_space *space);

/* The command with `settings` after the user's own, so that they win. */
char **tunable_command(const struct tunable *tunable, char *const *command, const char *settings,
                       struct arena *storage);

/* What follows is for the rows. */

/* Where in the private directory a hook copies the runtime's /proc/self/cmdline. */
#define ARGUMENTS_FILE "arguments"

/* Calls `take` with the text of each file whose name has the suffix. Returns whether any has. */
bool read_each_file(const char *directory, const char *suffix,
                    void (*take)(char *text, void *context), void *context);

/* Adds the "total" lines of a summary to a struct statistics. */
void take_totals(char *text, void *statistics);
