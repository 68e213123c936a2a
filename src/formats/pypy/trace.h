/* One loop or bridge: its operations are read into a table of lines and inlined calls. */
#pragma once

#include "formats/pypy/location.h"
#include "formats/pypy/log.h"
#include "formats/pypy/machine_code.h"

#define PYPY_TIER "optimized"
#define PYPY_STUB_TIER "stub"

struct place {
    uint32_t frame, line;
};

struct guard {
    uint64_t id;
    struct place resumes_at; /* Where a bridge out of it starts. */
    struct trace *trace;
    uint32_t offset;
    struct guard *next_in_bucket; /* loops.c keeps it. */
};

/* One activation of a function within the trace. */
struct frame {
    char *name; /* NULL if unknown. */
    char *file;
    uint32_t first_line, depth;
    struct place call;
};

struct trace_reader {
    struct place place;
    struct jbi_buffer lines;     /* Of struct jb_line, in order. */
    uint32_t unplaced_entries;   /* Frames that were entered, and have given no location yet. */
    struct jbi_buffer live_list; /* Of the last guard, if the next one may share its state. */
    /* Where a call to another trace is, if it is the last thing that the current frame did. */
    bool ends_in_call;
    uint32_t call_offset;
    size_t guards_before_call;
    uint32_t offset; /* Of the last operation that had one. */
    bool keeps_notes;
    struct jbi_buffer notes;      /* Of uint32_t: the offset of each of the texts. */
    struct jbi_buffer note_texts; /* One after another, each terminated. */
    struct jbi_buffer labels;     /* Of struct pypy_counter. */
    uint32_t inherited_frames;    /* Those that a bridge starts in. */
    bool failed;
};

struct trace {
    struct extent extent;
    int64_t code_id;
    bool is_invalidated;
    struct jbi_buffer frames;    /* The first is the function that the trace starts in. */
    struct jbi_buffer guards;    /* Of struct guard. */
    struct trace_reader *reader; /* Until it is announced. */
    struct trace *next_of_loop;  /* A ring, which loops.c keeps. */
};

/* These give NULL without memory. `start` and `origin` may be NULL, if they are unknown. */
struct trace *pypy_trace_new_loop(struct extent extent, const struct location *start);
struct trace *pypy_trace_new_bridge(struct extent extent, const struct guard *origin);

/* Takes a line of the section jit-log-opt. */
void pypy_trace_read_operation(struct trace *trace, const char *line);

void pypy_trace_free_reader(struct trace *trace);
void pypy_trace_free(struct trace *trace);

static inline struct guard *trace_guards(const struct trace *trace, size_t *count)
{
    *count = trace->guards.size / sizeof(struct guard);
    return (struct guard *)trace->guards.data;
}

static inline struct frame *frame_at(const struct trace *trace, size_t index)
{
    return (struct frame *)trace->frames.data + index;
}

static inline uint32_t frame_count(const struct trace *trace)
{
    return (uint32_t)(trace->frames.size / sizeof(struct frame));
}

static inline struct jb_line *lines_of(const struct trace *trace, size_t *count)
{
    *count = trace->reader->lines.size / sizeof(struct jb_line);
    return (struct jb_line *)trace->reader->lines.data;
}
