/* What a recording, and each of its processes, knows of call tracing. */
#pragma once

#include "base/u64map.h"
#include "base/vec.h"
#include "formats/calls/reader.h"

struct session_calls {
    uint32_t mode;      /* The JBI_SWITCH_ bits that the user asked for, or 0. */
    uint32_t request;   /* What we write to a switch. */
    bool may_switch_on; /* Not any more once the recording is ending. */
    uint64_t begin_ns;
    struct calls_numbering numbering;
    struct position_sampler *positions; /* NULL unless calls are collected. */
    struct u64map seen_files;
    char *hosts_directory; /* Where the last file was that a host had asked for itself. */
    bool has_counts, has_told_of_failure;
};

struct process_calls {
    struct traced_file *file; /* The library writes one at a time. */
    uint32_t seen_switch;
    uint64_t next_search_ns; /* For a file that no marker points to. */
    bool has_old_error;      /* Its `calls_error` is from before we came. */
    bool was_asked;
    bool is_settled; /* We have asked it to trace, or never will. */
};
