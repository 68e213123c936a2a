/* Each file is read twice. A survey finds out what it holds. From all the surveys it is decided
 * which processes are the same, where each file lies in time, and what a sample stands for. Then
 * the events are relayed with the numbers and times of the whole. */
#pragma once

#include "base/intern.h"
#include "base/range_map.h"
#include "base/u64map.h"
#include "base/vec.h"
#include "formats/source.h"

struct merged_file;

struct surveyed_load {
    uint64_t address, place;
};

struct surveyed_process {
    struct merged_file *file;
    uint32_t id; /* The file's own. */
    uint32_t merged_id;
    bool is_defined, has_samples, has_calls, has_guests;
    struct process_event facts; /* It owns the name. */
    uint64_t start_ns, first_load_ns;

    struct range_map memory; /* Its executable memory that is no binary. */
    VEC(struct surveyed_load) loads;
    /* From the marks of its code events, and then its guests', to the file that is to give them. */
    struct u64map tellers;
    struct surveyed_process *host; /* The same process in another file, or NULL. */
};

struct merged_file {
    struct event_sink survey;
    struct opened_source source;
    VEC(struct surveyed_process) processes;
    struct u64map process_places; /* By their ids; plus 1. */
    struct u64map memory_modules;

    char *command, *sampler;         /* NULL unless it is a recording. */
    uint64_t period_ns, realtime_ns; /* As in recording_event. */
    uint64_t start_ns, end_ns;       /* Both are 0 if it has no times. */
    uint64_t sample_count, call_count;
    bool counts_waiting, has_calls;
    bool is_left_out; /* Another file holds what it does. */

    struct merged_file *era; /* Files of one era keep their times relative to each other. */
    uint64_t shift_ns;
};

struct merge {
    struct event_sink *sink;
    VEC(struct merged_file *) files;
    uint64_t period_ns; /* What a relayed sample stands for. */

    /* How many of each have been numbered. */
    uint32_t process_count, thread_count, module_count, name_count, path_count;
    struct u64map shared_threads; /* By process and tid, where several files tell of the process. */
    struct string_pool notes;     /* Rotated files say the same, each for itself. */
};

/* The field that says whose event it is, or NULL. */
uint32_t *event_process_field(struct event *event);

/* What two files have alike when they tell of the same load, move, patch and so on; else 0. */
uint64_t event_mark(const struct event *event);

/* The caller frees the result, after an error too. */
struct error *merged_file_survey(const char *path, struct merged_file **result);
void merged_file_free(struct merged_file *file);
DEFINE_AUTO(struct merged_file *, merged_file_free)

/* NULL if the survey did not meet it. */
struct surveyed_process *merged_file_process(const struct merged_file *file, uint32_t id);

/* Whether their times are on one clock, as far as they tell, and overlap. */
bool files_are_concurrent(const struct merged_file *a, const struct merged_file *b);

/* Sets each process's host, and which files are left out. */
void merge_find_hosts(struct merge *merge);

/* Sets the period and each file's shift, and emits the recording that the whole is. */
void merge_settle_time(struct merge *merge);

struct error *merge_relay(struct merge *merge);

static inline const char *path_of(const struct merged_file *file)
{
    return file->source.file.path;
}

static inline bool is_guest(const struct merged_file *file)
{
    VEC_FOR (process, file->processes)
        if (process->host)
            return true;
    return false;
}

/* 0 stands for an unknown time, and stays. */
static inline uint64_t shifted_ns(const struct merged_file *file, uint64_t time_ns)
{
    return time_ns ? time_ns + MIN(file->shift_ns, UINT64_MAX - time_ns) : 0;
}
