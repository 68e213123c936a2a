/* Readers for the files in which a running JIT announces its code, fed while the file grows. */
#pragma once

#include "formats/event.h"

struct code_chunk {
    const uint8_t *data; /* Starts with whatever the last call left unconsumed. */
    size_t size;
    bool is_last; /* Nothing follows: consume everything, and report what was torn or skipped. */
    /* The new bytes were written between these times. Both are 0 when that is not known. */
    uint64_t earliest_ns, latest_ns;
    uint64_t lead_ns; /* Of the writer's CLOCK_MONOTONIC over ours, modulo 2^64. For a jitdump. */
};

struct code_stream {
    /* Emits the code events of every complete record, and returns how many bytes it is done with.
     * It holds back at most CODE_STREAM_MAX_RECORD bytes. */
    size_t (*feed)(struct code_stream *stream, const struct code_chunk *chunk);
    void (*free)(struct code_stream *stream);
};

enum { CODE_STREAM_MAX_RECORD = 256 << 20 };

/* Events get `process` whatever pid the file states. `path` is copied, for notes. */
struct code_stream *jitdump_stream_new(const char *path, uint32_t process, struct event_sink *sink);
struct code_stream *journal_stream_new(const char *path, uint32_t process, struct event_sink *sink);
struct code_stream *perf_map_stream_new(const char *path, uint32_t process,
                                        struct event_sink *sink);
