/* A recording that is watched as it goes: on the screen, or as printed snapshots. */
#pragma once

#include "record/record.h"
#include "report/top/snapshot.h"

struct top_options {
    struct record_options record;
    uint64_t interval_ns, window_ns;
    uint32_t count; /* Of snapshots, or 0. */
    uint32_t tid;
    size_t limit;
    const char *pattern;
    enum row_order order;
    bool shows_whole, is_plain, is_json;
};

struct top_result {
    struct record_result record;
    int ending_signal; /* With which we ended the command, or 0. */
    int write_errno;   /* Of standard output. */
};

struct error *top_session_run(const struct top_options *options, struct top_result *result);
