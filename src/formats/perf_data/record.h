/* One record of perf events, as the kernel puts it in a ring and perf puts it in a file. */
#pragma once

#include "lib/cursor.h"

#include <linux/perf_event.h>

/* The part of an event's attributes that decides which fields its records have. */
struct perf_layout {
    uint64_t sample_type, read_format, branch_sample_type, user_register_mask;
    bool has_trailer;   /* Records other than samples end with a task, a time and an id. */
    bool has_build_ids; /* An event of the recording asked for them in its mappings. */
};

struct perf_sample {
    uint64_t ip, period;
    struct cursor chain;     /* Addresses and PERF_CONTEXT_ marks, innermost first. */
    uint64_t register_abi;   /* PERF_SAMPLE_REGS_ABI_ */
    struct cursor registers; /* One for each bit of the layout's mask. */
    struct cursor stack;
};

enum { PERF_BUILD_ID_BYTES = 20 };

struct perf_build_id {
    char hex[2 * PERF_BUILD_ID_BYTES + 1];
};

struct perf_mapping {
    uint64_t address, size, file_offset;
    uint64_t inode, generation;    /* Or 0, */
    struct perf_build_id build_id; /* or "". */
    bool is_shared;
};

/* What it lacks is 0. It points into the bytes that it was read from. */
struct perf_record {
    uint32_t type;
    uint16_t misc;
    int pid, tid;      /* Of the task that it is about. */
    int origin_tid;    /* Of the task that caused it. */
    uint64_t time_ns;  /* On the event's clock. */
    uint64_t event_id; /* An inherited event has its parent's. */
    const char *name;  /* A thread's, a mapped file's or a kernel symbol's. */
    union {
        struct perf_sample sample;
        struct perf_mapping mapping; /* A kernel symbol's extent too. */
        struct {
            int parent_pid, parent_tid;
        };
        uint64_t lost_count;
    };
};

/* `bytes` is the whole record, with its header. False if it is too short for its fields. */
bool perf_record_read(const struct perf_layout *layout, struct cursor bytes,
                      struct perf_record *record);

/* Its event's id, or 0. Any event's layout will do: perf keeps the id at one place in them all. */
uint64_t perf_record_event_id(const struct perf_layout *layout, struct cursor bytes);

struct perf_build_id perf_build_id_of(const uint8_t *bytes, size_t size);
