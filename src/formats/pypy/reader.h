/* What the readers of the log's sections share. Each takes terminated lines with no blanks around
 * them, and returns false for one that it cannot make sense of. */
#pragma once

#include "formats/pypy/loops.h"

/* PyPy keeps a bit for each level in one word. */
enum { PYPY_MAX_DEPTH = 64, PYPY_MAX_HELPERS = 64 };

/* Machine code, as it was dumped. */
struct piece {
    uint64_t start;
    struct jbi_buffer bytes;
};

/* One attempt to make a trace. */
struct tracing {
    uint64_t start_ticks;
    /* Terminated, unless they are empty. */
    struct jbi_buffer first_place, last_place, abort_constant;
};

struct open_section {
    const struct section *kind; /* NULL if nothing reads it. */
    char name[48];
    size_t name_length; /* Before it was cut to fit. */
    uint64_t line_number;
    uint64_t lines_read;
    bool is_damaged, is_reported;
    struct tracing tracing;
};

/* The first line of jit-backend-addr or of jit-log-opt. */
struct heading {
    enum jb_unit unit;
    uint64_t number; /* A bridge goes by its guard's. */
    char *place;     /* Where a loop starts, or NULL. */
    uint32_t operation_count;
};

/* A trace is told of in several sections: its bytes, its address, the jumps that are filled in, and
 * its operations. A log may lack any of them. */
struct compilation {
    bool is_placed; /* Its address has been read, and it waits for the rest. */
    struct heading heading;
    struct extent extent;
    uint64_t ticks, tracing_ticks;
    struct piece code;
    struct guard patched_guard;          /* The jump that was turned towards this bridge. */
    struct jbi_buffer counter_addresses; /* Of uint64_t. */
    struct trace *trace;                 /* While its operations are being read. */
};

struct pypy_log {
    struct pypy_output *output;
    struct jbi_buffer line;
    struct open_section open[PYPY_MAX_DEPTH];
    size_t depth;

    struct piece dump; /* Of the current section. */
    /* Code whose address section has yet to come. All but the last are helpers. */
    struct piece unclaimed[PYPY_MAX_HELPERS];
    size_t unclaimed_count;

    struct compilation compilation;
    struct loops loops;
    struct prologue prologue;
    bool has_trace;
    uint64_t unplaced_bytes;
};

/* The innermost jit-tracing, or NULL. */
struct tracing *pypy_log_tracing(struct pypy_log *log);

/* compilation.c. The closers are told whether the section was whole. */
bool pypy_address_read(struct pypy_log *log, struct open_section *section, const char *line);
bool pypy_address_close(struct pypy_log *log, bool is_whole);
bool pypy_rewritten_read(struct pypy_log *log, struct open_section *section, const char *line);
bool pypy_operations_read(struct pypy_log *log, struct open_section *section, const char *line);
bool pypy_operations_close(struct pypy_log *log, bool is_whole);
/* Announces the trace that is waiting, if any, with as much as is known of it. */
void pypy_compilation_finish(struct pypy_log *log);

/* dumps.c */
bool pypy_dump_read(struct pypy_log *log, struct open_section *section, const char *line);
bool pypy_dump_close(struct pypy_log *log, bool is_whole);
/* Takes the dump that holds `address`, which is empty if there is none, and drops the others. */
struct piece pypy_dumps_claim(struct pypy_log *log, uint64_t address);
void pypy_dumps_free(struct pypy_log *log);

/* helpers.c */
void pypy_helpers_load(struct pypy_output *output, const struct piece *pieces, size_t count);

/* aborts.c */
bool pypy_tracing_read(struct pypy_log *log, struct open_section *section, const char *line);
bool pypy_tracing_close(struct pypy_log *log, bool is_whole);
bool pypy_abort_log_read(struct pypy_log *log, struct open_section *section, const char *line);
