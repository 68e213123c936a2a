#pragma once

#include "formats/perf_data.h"

/* The records that perf itself adds. */
enum {
    TOOL_FIRST = 64,
    TOOL_ATTR = 64,
    TOOL_TRACING_DATA = 66,
    TOOL_BUILD_ID = 67,
    TOOL_FINISHED_ROUND = 68,
    TOOL_AUXTRACE = 71,
    TOOL_EVENT_UPDATE = 78,
    TOOL_FEATURE = 80,
    TOOL_COMPRESSED = 81,
    TOOL_COMPRESSED_ALIGNED = 83,
    TOOL_LAST_CONCEIVABLE = 127,
};

enum { RECORD_HEADER_BYTES = sizeof(struct perf_event_header) };

/* A run of records: the file's own, or those of one thread of `perf record --threads`. */
struct perf_data_part {
    const char *path;
    struct cursor records; /* Its position is their offset in the file. */
    struct file_contents contents;
};

/* What is known of a path that was mapped. */
struct perf_data_file {
    const char *build_id;       /* Or NULL. */
    uint64_t inode, generation; /* Of its last mapping. */
};

struct perf_data_file *perf_data_file_at(struct perf_data *data, const char *path);

/* Reads what stands around the records, and finds those. */
struct error *perf_header_read(struct perf_data *data, struct event_sink *notes);

/* Takes one of perf's own records. In a pipe they bring what a file has in its header. */
void perf_header_take_record(struct perf_data *data, uint32_t type, struct cursor record);

/* For the events that the file does not name. */
void perf_header_name_events(struct perf_data *data);

struct record_walk {
    /* `record` lasts as long as the file if it `is_lasting`, and else only during the call. */
    void (*visit)(struct record_walk *walk, uint32_t type, struct cursor record, bool is_lasting);
    struct event_sink *notes; /* Or NULL. */
};

/* Visits a part's records as they are stored, the compressed ones unpacked. */
void perf_part_walk(const struct perf_data_part *part, struct record_walk *walk);
