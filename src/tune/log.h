/* Every run as a line of JSON. The search is the same whenever its seed and results are, so an
 * unfinished log is also all that it takes to resume: its runs are played back. */
#pragma once

#include "base/error.h"
#include "tune/subject.h"

#include <jansson.h>
#include <stdio.h>

struct tune_log {
    const char *path;
    FILE *file;
    char *found;     /* What the file held, until log_begin. NULL if nothing. */
    json_t *earlier; /* The runs to play back. */
    size_t played;
};

/* Takes the file for this process alone, if it is empty or a log, and changes nothing in it yet. */
struct error *log_open(struct tune_log *log, const char *path);

/* Resumes an unfinished log with this header, if it may. Otherwise what was there is kept as
 * PATH.1, PATH.2 and so on. Takes `header` over. */
struct error *log_begin(struct tune_log *log, json_t *header, bool may_resume);

/* Among the earlier runs. */
size_t log_count_baselines(const struct tune_log *log);

struct logged_run {
    struct run_result result;
    double wall_seconds, cpu_seconds, spent, stretch;
};

/* Goes on to the next earlier run that is this one. If there is none, no later call finds one. */
bool log_play_back(struct tune_log *log, enum phase phase, const json_t *settings,
                   struct logged_run *run);

struct error *log_run(struct tune_log *log, size_t trial, enum phase phase, json_t *settings,
                      const struct logged_run *run);

/* Marks it as finished. */
struct error *log_end(struct tune_log *log, json_t *result);

void log_close(struct tune_log *log);

extern const char *const run_status_names[];

/* An object with the knobs that are not at their base. */
json_t *settings_json(const struct knob_space *space, const struct point *point);

/* A string from any bytes. */
json_t *string_json(const char *text);

/* For json_dumpf. */
#define TUNE_JSON_FLAGS (JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))
