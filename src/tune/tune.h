/* Searches for the JIT settings with which a command is fastest. */
#pragma once

#include "tune/log.h"
#include "tune/search.h"

enum tune_clock { TUNE_WALL, TUNE_CPU };

extern const char *const search_names[], *const tune_clock_names[];

struct tune_options {
    char *const *command;
    const char *log_path;
    double budget; /* In seconds. May be infinite. */
    struct search_options search;
    enum tune_clock clock;
    bool ignores_output, starts_afresh;
    void (*tell)(const char *line);
};

struct tune_result {
    int interruption; /* The signal that ended it early, or 0. If so, the rest is empty. */
    struct search_result search;
    size_t runs;
    /* For a shell, or NULL if nothing helps. `command` is NULL too if a script starts the runtime,
     * so that the flags belong in there. */
    char *flags, *command;
    json_t *json;
};

struct error *tune(const struct tune_options *options, struct tune_result *result);
void tune_result_free(struct tune_result *result);
