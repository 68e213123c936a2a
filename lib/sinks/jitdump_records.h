/* The records of a jitdump, laid out as perf reads them rather than as its specification says. */
#pragma once

#include "lib/sink.h"

/* One copy of a function in the file. */
struct jbi_jitdump_code {
    struct jbi_description description;
    uint64_t start, time_ns, index;
    uint32_t size, pid;
};

/* These two describe the next load in the file. Each appends nothing if there is nothing to say. */
void jbi_jitdump_put_lines(struct jbi_buffer *out, const struct jbi_jitdump_code *code);

/* Returns the size of the tables, which perf maps after the code. */
uint32_t jbi_jitdump_put_tables(struct jbi_buffer *out, const struct jbi_jitdump_code *code);

void jbi_jitdump_put_load(struct jbi_buffer *out, const struct jbi_jitdump_code *code,
                          const void *bytes);

/* Makes perf map an earlier load once more, at `code->time_ns`. */
void jbi_jitdump_put_remap(struct jbi_buffer *out, const struct jbi_jitdump_code *code,
                           uint32_t tables_size);

/* Where perf takes a function's tables to start, counted from its code. */
static inline uint64_t jbi_jitdump_tables_offset(uint32_t code_size)
{
    return ((uint64_t)code_size + 7) / 8 * 8;
}
