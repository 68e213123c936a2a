/* What every source of a profile produces, and all that the model and the .jbp writer consume.
 *
 * Times are CLOCK_MONOTONIC nanoseconds. A source numbers its own processes, threads, modules and
 * stacks, and defines each before it refers to it. Events need not come in order of time.
 * Pointers in an event are valid during the call only, and strings end with a NUL. */
#pragma once

#include "base/memory.h"
#include "formats/call_event.h"

#include <jitbeacon/jitbeacon.h>

enum event_kind {
    EVENT_RECORDING,
    EVENT_PROCESS,
    EVENT_THREAD,
    EVENT_MODULE,
    EVENT_SYMBOL,
    EVENT_NATIVE_CODE,
    EVENT_MAPPING,
    EVENT_CODE_LOAD,
    EVENT_CODE_MOVE,
    EVENT_CODE_UNLOAD,
    EVENT_CODE_PATCH,
    EVENT_CODE_BYTES, /* A load's bytes, as announced. */
    EVENT_CODE_READ,
    EVENT_CODE_WINDOW, /* Bytes around a sample in generated code that had no name. */
    EVENT_CODE_LOST,   /* Code events are missing here, so earlier names may be out of date. */
    EVENT_JIT,
    EVENT_STACK,
    EVENT_FORGET_STACKS, /* Stack numbers start again from 1. */
    EVENT_SAMPLE,
    EVENT_SAMPLES_LOST,
    EVENT_CALL_NAME, /* These are in call_event.h. */
    EVENT_CALL_PATH,
    EVENT_CALL_COUNTS,
    EVENT_CALL_THREAD,
    EVENT_CALL_MOMENT,
    EVENT_FOLDED_TOTAL,
    EVENT_ALLOCATIONS,
    EVENT_DEALLOCATIONS,
    EVENT_GC,
    EVENT_NOTE,
    EVENT_END, /* The recording lasted until this time. */
};

#define NO_ID UINT32_MAX

/* A function's name must not be empty, or start with the bracket that marks an unnamed frame. */
#define ANONYMOUS_FUNCTION "(anonymous)"

struct recording_event {
    const char *command, *sampler;
    uint64_t period_ns;   /* What one sample stands for. */
    uint64_t realtime_ns; /* The calendar time of the event's time, which starts the recording. */
    bool counts_waiting;  /* Threads were sampled off the processor too. */
    bool omits_idle_code; /* Loads of code that is in no stack are left out. It is not saved. */
};

/* One address space: exec starts a new one under the same pid. */
struct process_event {
    uint32_t id, pid;
    uint32_t forked_from; /* The process whose code it starts with, or NO_ID. */
    uint16_t machine;     /* ELF's EM_ value, or 0. */
    const char *name;
};

/* Sent again when the thread is renamed. */
struct thread_event {
    uint32_t id, process, tid;
    const char *name;
};

enum module_kind {
    MODULE_NATIVE,
    MODULE_KERNEL,
    MODULE_MEMORY, /* Executable memory that is no binary; its path says what backs it. */
};

struct module_event {
    uint32_t id;
    enum module_kind kind;
    const char *path;
    const char *build_id; /* In hex, or "". */
};

/* A native function, in the module's own addresses. The name is mangled, or "" if only the extent
 * is known. */
struct symbol_event {
    uint32_t module;
    uint64_t address, size;
    const char *name;
};

struct mapping_event {
    uint32_t process, module;
    uint64_t address, size;
    uint64_t module_address; /* The module's own address for `address`. */
    bool is_shared; /* A forked child sees the code that is put here after the fork, too. */
};

/* Holds from `offset` to the next entry's. Line 0 means none. */
struct source_line {
    uint32_t offset, line;
    const char *file;
};

/* An .eh_frame section that a JIT announced. */
struct code_unwind_table {
    const uint8_t *eh_frame;
    size_t size;
    uint64_t address; /* Where its relative pointers take it to be. */
};

/* Functions are numbered: 0 is the announced one, and n is inlines[n - 1]. */
struct inlined_call {
    const char *name, *file; /* The callee's. */
    uint32_t line;           /* Where the callee starts, or 0. */
    uint32_t caller;         /* Always lower than its own number. */
    uint32_t call_line;      /* In the caller's file, */
    const char *call_file;   /* unless this is another: neither NULL nor "". */
};

struct code_note {
    uint32_t offset;
    const char *text;
};

/* What a JIT has told libjitbeacon. No string is NULL; "" and 0 mean that it did not say. */
struct code_details {
    const char *tier, *file;
    uint32_t line;
    const struct inlined_call *inlines;
    size_t inline_count;
    /* For each of the load's lines, the number of its function. NULL if nothing is inlined. */
    const uint32_t *line_inlines;
    const struct code_note *notes; /* Sorted by offset. */
    size_t note_count;
};

static inline bool code_details_are_bare(const struct code_details *details)
{
    return !*details->tier && !*details->file && !details->line && !details->inline_count &&
           !details->note_count;
}

struct code_load_event {
    uint32_t process;
    uint64_t address, size;
    const char *name;
    /* A perf map has no times. Its line was written at some time from `earliest_ns` to the event's
     * time, and perhaps after the code first ran. Both are 0 when nothing is known. */
    bool is_undated;
    uint64_t earliest_ns;
    const uint8_t *bytes;            /* `size` of them, as announced, or NULL. */
    const struct source_line *lines; /* Sorted by offset. */
    size_t line_count;
    struct code_unwind_table unwind_table;
    /* NULL unless it came from libjitbeacon. The name is then the function's, as it stands. */
    const struct code_details *details;
};

/* The source of a symbol's function, and its bytes if it was hot. The body has the symbol's extent,
 * the name that the debug information gives (or ""), details, and no process. Without bytes, its
 * lines are good only for the addresses that are in stacks. */
struct native_code_event {
    uint32_t module;
    struct code_load_event body;
};

/* The code that starts at `from` now starts at `to`. */
struct code_move_event {
    uint32_t process;
    uint64_t from, to, size;
};

/* No code is in this range any more. */
struct code_unload_event {
    uint32_t process;
    uint64_t address, size;
};

/* What was at this address at the event's time. A patch may lack its bytes. */
struct code_bytes_event {
    uint32_t process;
    uint64_t address, size;
    const uint8_t *bytes;
};

enum { MAX_KEPT_CODE_BYTES = 16 << 20 }; /* A larger "function" is a label for a whole region. */

/* A body was read from the process at the event's time. The events of one reading have the same
 * time, and hold the runs of bytes that differ from the reading before, or else from those that
 * were announced. If none does, there may be one empty run. */
struct code_read_event {
    uint32_t process;
    uint64_t address, offset, size; /* The body's address; the run's offset and size. */
    const uint8_t *bytes;
    uint64_t age_ns;    /* So long before, the body was at that address. */
    uint64_t unread_ns; /* Since it was last read, or came there. */
    uint64_t took_ns;
};

/* What the JIT did: struct jb_jit_event, with code given by where it starts at the event's time. No
 * string is NULL. */
struct jit_event {
    uint32_t process;
    uint32_t kind, unit; /* A file may hold values that the enums lack. */
    uint32_t line, offset, guard_count, operation_count;
    uint64_t address, parent_address; /* Or 0. */
    uint64_t number, guard, count, duration_ns;
    const char *name, *file, *tier, *reason;
};

enum stack_root {
    ROOT_THREAD,    /* The stack is whole. */
    ROOT_CUT,       /* Unwinding stopped early. */
    ROOT_OWN_STACK, /* It is whole up to the entry of a stack that the runtime made. */
};

/* Defines the next stack, counting from 1: stack `parent` with one more frame. With a parent of 0
 * it is a root, which has no frame. */
struct stack_event {
    uint32_t parent;
    enum stack_root root;
    /* In a caller, the return address minus 1. In a root, the process. */
    uint64_t address;
};

struct sample_event {
    uint32_t thread, stack;
    bool is_waiting;
    /* This many of its outermost frames rest on a guess, or were taken from another moment. */
    uint32_t inferred_frames;
};

enum note_level { NOTE_INFO, NOTE_WARNING };

/* Something to tell whoever reads the profile, such as what was skipped and where. */
struct note_event {
    enum note_level level;
    const char *text;
};

struct event {
    enum event_kind kind;
    uint64_t time_ns;
    union {
        struct recording_event recording;
        struct process_event process;
        struct thread_event thread;
        struct module_event module;
        struct symbol_event symbol;
        struct native_code_event native;
        struct mapping_event mapping;
        struct code_load_event load;
        struct code_move_event move;
        struct code_unload_event unload;
        struct code_bytes_event bytes, patch;
        struct code_read_event read;
        struct jit_event jit;
        struct stack_event stack;
        struct sample_event sample;
        uint32_t lost_process; /* Whose code events are missing; NO_ID for every process. */
        uint64_t lost_count;
        struct note_event note;
        struct call_name_event call_name;
        struct call_path_event call_path;
        struct call_counts_event call_counts;
        struct call_thread_event call_thread;
        uint32_t innermost_path; /* From the event's time on, on that path's thread. */
        struct folded_total_event folded_total;
        struct allocations_event allocations;
        struct deallocations_event deallocations;
        struct gc_event gc;
    };
    /* Of a load or move in a jitdump: its pid if that is not the header's, or 0. It is not saved.
     */
    uint32_t writer_pid;
    int64_t library_id; /* libjitbeacon's id for the code, or 0. It is not saved either. */
};

/* A consumer embeds this as its first member. */
struct event_sink {
    void (*emit)(struct event_sink *sink, const struct event *event);
};

/* EMIT(sink, EVENT_SAMPLE, time_ns, .sample = {...}) */
#define EMIT(sink, event_kind, event_time_ns, ...)                                                 \
    (sink)->emit((sink), &(const struct event){                                                    \
                             .kind = (event_kind), .time_ns = (event_time_ns), __VA_ARGS__})

PRINTF_LIKE(3)
void emit_note(struct event_sink *sink, enum note_level level, const char *format, ...);
