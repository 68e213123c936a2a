/* What the parts of a jitdump's check share. */
#pragma once

#include "formats/jitdump/lines.h"
#include "report/check/check.h"

/* Code that perf maps, for a load or a move. */
struct dump_code {
    uint64_t offset; /* Of the record. */
    uint64_t address, size;
    const char *name;
    uint64_t moved_to;    /* Of a load: where it is now. */
    uint32_t mapped_size; /* Of the unwind tables that perf puts after it. */
    bool is_replaced;     /* Other code has been loaded over it. */
    bool has_successor;   /* Its name has been loaded again, so it may well have been freed. */
};

/* The line table that waits for the next load. An offset of 0 means none. */
struct dump_lines {
    uint64_t offset, address;
    uint64_t lowest, highest, last; /* Entries' addresses. */
    uint64_t highest_but_one;
};

/* The unwinding info that waits for the next load. An offset of 0 means none. */
struct dump_unwind {
    uint64_t offset;
    const uint8_t *data;
    uint64_t size, header_size, mapped_size;
};

struct dump_check {
    const struct source_file *file;
    struct faults *faults;
    uint32_t pid;
    bool counts_cycles;
    uint64_t modified_s; /* When the file was last written, or 0. */

    /* perf follows the declared sizes wherever they lead. */
    uint64_t perf_offset;
    bool has_perf_stopped;
    enum rule_id perf_misled_by;

    uint64_t last_time;
    VEC(struct dump_code) codes;
    struct u64map by_index, by_wide_index; /* To a place in `codes`, plus 1. */
    bool has_mapped_tables;

    struct jitdump_lines shift_guess;
    struct dump_lines lines;
    struct dump_unwind unwind;
};

static inline struct quoted dump_code_name(const struct dump_code *code)
{
    return quoted(span_of(code->name));
}

/* In all of these, `bytes` starts with the record and ends no later than the next one starts. */
void dump_check_load(struct dump_check *check, const struct jitdump_record *record,
                     struct cursor bytes);
void dump_check_move(struct dump_check *check, const struct jitdump_record *record);

/* Returns the size of the record's content, or 0 if that is unknown. */
uint64_t dump_check_lines(struct dump_check *check, const struct jitdump_record *record,
                          struct cursor bytes);
void dump_check_unwind(struct dump_check *check, const struct jitdump_record *record,
                       struct cursor bytes);

/* These give what waits to `code`, or with NULL report that no load came for it. */
void dump_attach_lines(struct dump_check *check, const struct dump_code *code);
void dump_attach_unwind(struct dump_check *check, struct dump_code *code);

/* Looks for code where perf takes another function's unwind tables to be. */
void dump_check_room_for_tables(struct dump_check *check);
