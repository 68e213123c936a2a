/* Turns a jitdump's records into events, once it is known where each one ends. */
#pragma once

#include "formats/jitdump/clock.h"
#include "formats/jitdump/lines.h"
#include "formats/jitdump/unwind.h"

struct jitdump_decoder {
    char *path;
    struct event_sink *sink;
    uint32_t process, pid;   /* The header's, if the file stands alone. */
    bool stands_alone;       /* The file defines its own processes. */
    struct u64map processes; /* pid -> process + 1. */
    uint16_t machine;
    uint64_t earliest_ns, latest_ns; /* When the record at hand was written, if known. */

    struct jitdump_clock clock;
    struct jitdump_lines lines;
    struct jitdump_unwind unwind;

    uint64_t load_count, last_index, last_time_ns;
    bool may_have_lost_loads, has_lost_loads;
    uint64_t damage_count, first_damage_offset;
};

/* With a `process` of NO_ID the file stands alone. */
void jitdump_decoder_init(struct jitdump_decoder *decoder, const char *path, uint32_t process,
                          struct event_sink *sink);

/* `bytes` runs from the record's start to the next one's, which may be nearer or farther than it
 * declares. Returns the size of the record's content, or 0 if that is unknown. */
uint64_t jitdump_decode(struct jitdump_decoder *decoder, const struct jitdump_record *record,
                        const struct cursor *bytes);

/* Where a load's code lies in its `bytes`, or NULL if it is not there. */
const uint8_t *jitdump_code_of(const struct jitdump_record *record, const struct cursor *bytes);

/* Warns of the damage at `offset`, unless there has been too much to list. */
PRINTF_LIKE(3)
void jitdump_report_damage(struct jitdump_decoder *decoder, uint64_t offset, const char *format,
                           ...);

/* Records may be missing here. */
void jitdump_decoder_skip(struct jitdump_decoder *decoder);

/* Sums up what was not reported one by one. */
void jitdump_decoder_finish(struct jitdump_decoder *decoder);
void jitdump_decoder_free(struct jitdump_decoder *decoder);
