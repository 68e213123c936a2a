/* The file that `perf record` writes: what it says of the recording, and its records in order of
 * time. record/replay/ makes a profile of them. */
#pragma once

#include "base/intern.h"
#include "base/vec.h"
#include "formats/perf_data/record.h"
#include "formats/source.h"

struct perf_data_event {
    const char *name;
    struct perf_layout layout;
    uint32_t type;
    uint64_t config;
    uint64_t period, frequency_hz; /* One of them is 0. */
    bool is_monotonic;             /* Its clock is CLOCK_MONOTONIC, as a jitdump's is. */
    bool marks_execs, lacks_user_chains;
    uint64_t sample_count, period_sum;
};

/* No string is NULL; "" and 0 mean that the file does not say. */
struct perf_data {
    const struct source_file *file;
    VEC(struct perf_data_event) events;
    const char *command, *host, *kernel_release, *architecture;
    uint64_t calendar_offset_ns; /* What turns a record's time into calendar time. */
    uint64_t first_sample_ns, last_sample_ns, last_record_ns;
    uint64_t lost_samples;

    /* The rest is the reader's. */
    bool is_swapped, is_directory, has_untrue_rounds;
    VEC(struct perf_data_part) parts;
    struct u64map events_by_id, files_by_path;
    VEC(struct perf_data_file) files;
    struct string_pool strings;
};

bool perf_data_recognises(const uint8_t *data, size_t size);

/* Reads the whole file once. Damage becomes a note. The caller closes it, after an error too. */
struct error *perf_data_open(const struct source_file *file, struct event_sink *notes,
                             struct perf_data *data);
void perf_data_close(struct perf_data *data);

/* The build id of the file that a mapping is of, or "". */
const char *perf_data_build_id(const struct perf_data *data, const char *path,
                               const struct perf_mapping *mapping);

typedef void perf_data_visit_fn(void *context, const struct perf_data_event *event,
                                const struct perf_record *record);

/* Visits the kernel's records in order of time. What perf made up for the tasks that were there
 * before it has time 0. */
void perf_data_replay(const struct perf_data *data, perf_data_visit_fn *visit, void *context);
