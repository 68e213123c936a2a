/* A jitdump's line tables, kept until the load that each is for. */
#pragma once

#include "base/span.h"
#include "base/u64map.h"
#include "base/vec.h"
#include "formats/jitdump/record.h"

/* An entry as it is written. */
struct jitdump_line_entry {
    uint64_t address;
    uint32_t line;
    uint32_t column;  /* Or a discriminator, as the producer likes. */
    struct span file; /* Followed by a NUL. */
};

static inline struct jitdump_line_entry jitdump_line_entry_read(struct cursor *bytes)
{
    uint64_t address = cursor_u64(bytes);
    uint32_t line = cursor_u32(bytes);
    uint32_t column = cursor_u32(bytes);
    size_t start = bytes->pos;
    const char *file = cursor_string(bytes);
    return (struct jitdump_line_entry){
        address, line, column, {file, bytes->failed ? 0 : bytes->pos - start - 1}};
}

/* Whether the entry stands for the file of the one before it. */
static inline bool jitdump_line_is_ditto(const struct jitdump_line_entry *entry)
{
    return entry->file.length == 1 && entry->file.text[0] == '\xff';
}

/* Whether all of a debug record's `bytes` that follow its entries are padding. */
bool jitdump_lines_are_all_read(const struct jitdump_record *record, const struct cursor *bytes);

struct jitdump_line {
    int32_t offset; /* As written: it may be shifted, or before the code. */
    uint32_t line;
    uint32_t file; /* An offset into the table's `files`. */
    uint32_t column;
};

struct jitdump_line_table {
    VEC(struct jitdump_line) lines;
    VEC(char) files;
    VEC(uint8_t) garbled; /* The entries as written, if only the load can make sense of them. */
    uint64_t offset;
};

/* A Bloom filter of the positions that each script is known to have. */
struct v8_positions {
    uint64_t *bits;
    size_t count;
};

/* Zeroed, it is empty. */
struct jitdump_lines {
    VEC(struct jitdump_line_table) tables;
    VEC(uint32_t) unused_tables;
    struct u64map waiting; /* Code address -> table + 1. */
    bool is_v8;
    struct v8_positions positions;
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

/* What the producer added to a table whose entries run from offset `first` to `last`. */
int64_t jitdump_lines_shift(struct jitdump_lines *lines, int64_t first, int64_t last,
                            uint64_t code_size);

/* Drops the waiting tables. */
void jitdump_lines_forget(struct jitdump_lines *lines);
void jitdump_lines_free(struct jitdump_lines *lines);
