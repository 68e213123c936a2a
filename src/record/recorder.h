/* What recording a command and recording a running process share: the way from a sampler to the
 * profile's file. */
#pragma once

#include "record/output.h"
#include "record/sampler.h"
#include "record/tracker.h"

struct recorder {
    struct event_sink tee; /* To the watcher, the slicer and the writer. */
    const struct record_options *options;
    struct output output;
    struct jbp_writer *writer; /* NULL unless all goes to one file. */
    struct slicer *slicer;     /* NULL unless there are periods or orders. */
    struct observations *queue;
    struct tracker *tracker;
    struct sampler *sampler;
    uint64_t begin_ns, flushed_ns;
};

/* The value of JBI_TRACE_VARIABLE for a command, or NULL. */
const char *recorder_trace_list(const struct record_options *options);

/* The caller closes the result, whatever becomes of the next calls. */
struct recorder recorder_of(const struct record_options *options);

struct error *recorder_open_output(struct recorder *recorder);

/* The output must be open. `hints` is NULL for a process that is running already. */
struct error *recorder_open(struct recorder *recorder, int pid, const struct hints *hints);

/* The recording starts now. */
struct error *recorder_begin(struct recorder *recorder, const char *command_line);

/* Nothing can fail any more: files get their names. */
void recorder_commit(struct recorder *recorder);

/* Waits for the length of a round, or until `fd` is readable, and returns whether it is. */
bool recorder_wait(const struct recorder *recorder, int fd);

/* Takes in all that has happened since the last call. */
void recorder_advance(struct recorder *recorder);
void recorder_flush(struct recorder *recorder);

/* What the watcher's `look` returns, or 0 if there is none. */
int recorder_consult_watcher(const struct recorder *recorder, int pid);

/* Later samples do not count. */
void recorder_end(struct recorder *recorder, uint64_t time_ns);

/* Returns why a profile that was begun stops early, or NULL. */
struct error *recorder_close(struct recorder *recorder);
