/* A jitdump's line tables, kept until the load that each is for. */
#pragma once

#include "base/u64map.h"
#include "base/vec.h"
#include "formats/jitdump/record.h"

struct jitdump_line {
    int32_t offset; /* As written: it may be shifted, or before the code. */
    uint32_t line;
    uint32_t file; /* An offset into the table's `files`. */
};

struct jitdump_line_table {
    VEC(struct jitdump_line) lines;
    VEC(char) files;
    VEC(uint8_t) garbled; /* The entries as written, if only the load can make sense of them. */
    uint64_t offset;
};

/* Zeroed, it is empty. */
struct jitdump_lines {
    VEC(struct jitdump_line_table) tables;
    VEC(uint32_t) unused_tables;
    struct u64map waiting; /* Code address -> table + 1. */
    bool is_v8;
    int64_t shift_votes; /* Above 0, this producer adds 0x40 to line addresses. */
    VEC(struct source_line) attached;
    uint64_t dropped_count, first_dropped_offset; /* Of garbled tables. */
};

/* Keeps the table of a debug record, which lies within `bytes`. Returns the size of the record's
 * content, or 0 if it is garbled. */
size_t jitdump_lines_add(struct jitdump_lines *lines, const struct jitdump_record *record,
                         struct cursor bytes);

/* Gives `load` the table that waits for its address, valid until the next call on `lines`. */
void jitdump_lines_attach(struct jitdump_lines *lines, struct code_load_event *load);

/* Drops the waiting tables. */
void jitdump_lines_forget(struct jitdump_lines *lines);
void jitdump_lines_free(struct jitdump_lines *lines);
