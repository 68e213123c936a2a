/* Writes jitdumps, and feeds bytes to the readers of code in several ways. */
#pragma once

#include "collect.h"

#include "base/clock.h"
#include "formats/code_stream.h"
#include "formats/source.h"

#define COLLECTOR(name) CLEANUP(collector_free) struct collector name = collector_new()

enum { DUMP_PID = 4321, STREAM_PROCESS = 7, DUMP_LOAD_SIZE = 56 };

#define DUMP_START_NS (500 * NS_PER_S)
#define CODE_BASE UINT64_C(0x7f0000100000)

/* Each function that writes a record returns its offset. */
struct dump {
    VEC(uint8_t) bytes;
    bool is_swapped;
    uint32_t pid;
    uint64_t time, time_step, index;
};

#define DUMP(name) AUTO(vec) struct dump name = dump_new(false)

/* Holds a plain header. */
struct dump dump_new(bool is_swapped);
void dump_bytes(struct dump *dump, const void *data, size_t size);
void dump_fill(struct dump *dump, uint8_t value, size_t size);
void dump_u32(struct dump *dump, uint32_t value);
void dump_u64(struct dump *dump, uint64_t value);
void dump_patch_u32(struct dump *dump, size_t offset, uint32_t value);
void dump_patch_u64(struct dump *dump, size_t offset, uint64_t value);
size_t dump_begin(struct dump *dump, uint32_t id);

/* Makes the record at `offset` declare that it runs to the end of the dump. */
size_t dump_end(struct dump *dump, size_t offset);

/* Byte i of the code is 0x90 + i % 16. */
size_t dump_load(struct dump *dump, const char *name, uint64_t address, size_t size);
size_t dump_lines(struct dump *dump, uint64_t address, const struct source_line *lines,
                  size_t count);

/* An .eh_frame for `code_size` bytes of code, placed as perf places it, and its header. */
size_t dump_unwind(struct dump *dump, size_t code_size, bool header_first);

/* Reads the dump as a file of its own, which must succeed. */
void dump_read(const struct dump *dump, struct collector *seen);

typedef struct code_stream *stream_new_fn(const char *, uint32_t, struct event_sink *);

/* Plays the recorder's part. */
struct follower {
    struct code_stream *stream;
    size_t consumed;
};

#define FOLLOWER(name, stream_new, seen)                                                           \
    CLEANUP(follower_free)                                                                         \
    struct follower name = {stream_new("file", STREAM_PROCESS, &(seen)->sink), 0}

/* `file` is all that has been written so far. */
void follower_feed(struct follower *follower, struct code_chunk file);
void follower_free(struct follower *follower);

/* Feeds chunks of 0 to `max_chunk` new bytes, with no times. A `max_chunk` of 0 feeds the whole. */
void feed_in_chunks(stream_new_fn *stream_new, const uint8_t *data, size_t size, size_t max_chunk,
                    uint64_t seed, struct collector *seen);

void assert_same_events(const struct collector *a, const struct collector *b);

/* `names` lists every load's name, separated by commas. */
void assert_load_names(const struct collector *seen, const char *names);

/* There is one note, which has this level and contains the formatted text. */
PRINTF_LIKE(3)
void assert_only_note(const struct collector *seen, enum note_level level, const char *format, ...);

static inline const struct code_load_event *load_at(const struct collector *seen, size_t index)
{
    return &collector_get(seen, EVENT_CODE_LOAD, index)->load;
}
