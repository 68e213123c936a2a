/* Reads PyPy's log a line at a time, and tells an output what the JIT did, in libjitbeacon's terms.
 *
 * This folder serves both the adapter, inside PyPy, and the reader of PYPYLOG files. So it needs
 * only libc, and without memory it leaves things out rather than abort. */
#pragma once

#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>
#include <string.h>

/* The number of each stub through which a trace calls a function that has no trace yet. */
#define PYPY_INTERPRETER_CALL UINT64_MAX

enum pypy_counter_kind { PYPY_ENTRY, PYPY_LABEL, PYPY_BRIDGE, PYPY_COUNTER_KINDS };

/* A place at which PyPy counts executions, if it has been asked to. */
struct pypy_counter {
    enum pypy_counter_kind kind;
    uint32_t offset;
    uint64_t id;      /* The loop's number, the label's token, or the bridge's guard. */
    uint64_t address; /* Of the count. 0 without the section jit-log-rewritten. */
};

static inline struct jb_jit_event
pypy_executed_event(int64_t code, const struct pypy_counter *counter, uint64_t count)
{
    return (struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                 .kind = JB_JIT_EXECUTED,
                                 .code = code,
                                 .offset = counter->offset,
                                 .guard = counter->kind == PYPY_LABEL ? counter->id : 0,
                                 .count = count};
}

/* An output embeds this as its first member. */
struct pypy_output {
    bool is_live;   /* The log's addresses are this process's own. */
    unsigned wants; /* JB_WANT_ bits. */

    /* The log keeps these up to date. */
    uint64_t ticks;        /* The time stamp of what is being told. */
    uint64_t line_number;  /* From 1. */
    uint16_t machine;      /* ELF's EM_ value, or 0. */
    size_t unplaced_count; /* Traces that came without an address, and were given one. */

    /* As their namesakes in libjitbeacon. */
    int64_t (*load)(struct pypy_output *, const char *name, uint64_t start, size_t size,
                    const struct jb_code_opts *);
    void (*unload)(struct pypy_output *, int64_t code);
    void (*patch)(struct pypy_output *, int64_t code, size_t offset, const void *bytes,
                  size_t size);
    void (*report)(struct pypy_output *, const struct jb_jit_event *);

    /* Follows a trace's load. They are in the order in which PyPy will print their counts. */
    void (*add_counters)(struct pypy_output *, int64_t code, const struct pypy_counter *,
                         size_t count);
    /* 0 if the length of a tick is unknown. */
    uint64_t (*duration_ns)(struct pypy_output *, uint64_t ticks);
    /* `fault` is a clause that follows the section's name. */
    void (*damage)(struct pypy_output *, uint64_t line_number, const char *section,
                   const char *fault);

    /* The rest may be NULL. This takes the lines of jit-backend-counts. */
    bool (*read_count)(struct pypy_output *, const char *line);
    /* The first trace has come, and the helpers that precede it were not in the log. */
    void (*miss_helpers)(struct pypy_output *, uint64_t first_trace);
};

/* A line that opens or closes a section. */
struct pypy_marker {
    uint64_t ticks;
    bool is_opening;
    const char *name; /* Not terminated. */
    size_t name_length;
};

/* Lines come without their ends, and need not be terminated. */
bool pypy_marker_parse(const char *line, size_t length, struct pypy_marker *marker);

static inline bool pypy_marker_is_of(const struct pypy_marker *marker, const char *prefix)
{
    return marker->name_length >= strlen(prefix) && !memcmp(marker->name, prefix, strlen(prefix));
}

/* NULL without memory. */
struct pypy_log *pypy_log_new(struct pypy_output *output);
void pypy_log_read_line(struct pypy_log *log, const char *line, size_t length);

/* Tells of whatever the end has left waiting or open, and frees the log. Code stays loaded. */
void pypy_log_close(struct pypy_log *log);

/* Whether a trace has been compiled. The helpers are dumped before that. */
bool pypy_log_has_trace(const struct pypy_log *log);

/* Whether a trace has its address, and is yet to be announced. */
bool pypy_log_awaits_operations(const struct pypy_log *log);

/* Loads one of the routines that all traces share. `bytes` may be NULL. */
void pypy_helper_load(struct pypy_output *output, const char *name, uint64_t start, size_t size,
                      const uint8_t *bytes);
