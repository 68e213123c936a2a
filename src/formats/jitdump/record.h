/* The fixed part of a jitdump record, and whether some bytes are one. */
#pragma once

#include "formats/code_stream.h"
#include "lib/cursor.h"
#include "lib/jitdump_format.h"

enum {
    /* With this many bytes, nearly everything that is no record can be told from one. */
    JITDUMP_TELLING_SIZE = 20,
    JITDUMP_MAX_PADDING = 15,
    JITDUMP_MAX_NAME = 1 << 20,
    /* Leaves room to hold back the next record's name as well. */
    JITDUMP_MAX_RECORD = CODE_STREAM_MAX_RECORD - 2 * JITDUMP_MAX_NAME,
    JITDUMP_FLAG_ARCH_TIMESTAMP = 1,
};

#define JITDUMP_V8_HEADER_PAD 0xDEADBEEF

struct jitdump_record {
    uint64_t offset;
    uint32_t id, size; /* The size is as declared. */
    uint64_t time;
    uint64_t content_size; /* What the other fields add up to, or 0 if they do not say. */
    bool is_consistent;    /* The two sizes agree. */
    bool is_swapped;
    uint32_t pid, tid;
    uint64_t address, code_size;
    union {
        struct {
            uint64_t index, vma;
            uint32_t name_end;
        } load;
        struct {
            uint64_t moved_from, moved_index;
        };
        uint64_t line_count;
        uint64_t eh_frame_hdr_size;
        struct {
            uint32_t version, machine, pad;
            uint64_t flags;
        } header;
    };
};

/* What the records so far lead us to expect of the next. */
struct jitdump_history {
    bool is_swapped, has_load;
    uint32_t header_pid, pid;
    uint64_t time, time_before; /* Two, since either may be damaged. */
    uint64_t index;
};

enum jitdump_verdict { JITDUMP_NO_RECORD, JITDUMP_UNDECIDED, JITDUMP_RECORD };

/* Reads the record of a known kind that starts at `data`, all but its offset. More bytes never
 * change a verdict other than JITDUMP_UNDECIDED. Where no record `is_expected`, the bytes are
 * probably machine code, and must agree with the history too. */
enum jitdump_verdict jitdump_record_read(const uint8_t *data, size_t size, bool is_expected,
                                         const struct jitdump_history *history,
                                         struct jitdump_record *record);

/* How many of `size` bytes can be passed over because no unexpected record starts in them. */
size_t jitdump_skip_noise(const uint8_t *data, size_t size, const struct jitdump_history *history);

void jitdump_history_add(struct jitdump_history *history, const struct jitdump_record *record);

/* Whether `size` bytes are `content_size` and some padding. */
static inline bool jitdump_fills(uint64_t content_size, uint64_t size)
{
    return content_size && content_size <= size && size - content_size <= JITDUMP_MAX_PADDING;
}

/* A line entry lies in its code or just outside. */
static inline bool jitdump_line_is_near(uint64_t line_address, uint64_t code_address)
{
    const uint64_t before = 4096;
    return line_address - code_address + before < JITDUMP_MAX_RECORD;
}
