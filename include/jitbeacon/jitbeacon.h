/* libjitbeacon: announce generated code once, and every profiler, debugger and unwinder sees it.
 *
 * There is nothing to initialise. Unless a function says otherwise:
 * Returns:   0, or a negative errno value. errno itself is left as it was.
 * Threads:   any, concurrently; also in the child of a fork.
 * Signals:   not async-signal-safe.
 * Ownership: all that is passed in is copied. The code stays the caller's. */
#ifndef JITBEACON_JITBEACON_H
#define JITBEACON_JITBEACON_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define JB_API __attribute__((visibility("default")))
#else
#define JB_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version as "MAJOR.MINOR.PATCH", in static storage. */
JB_API const char *jb_version(void);

/* ---- Announcing code ---- */

/* Where the code from `offset` up to the next entry's comes from. */
struct jb_line {
    uint32_t offset;
    uint32_t line;    /* From 1. With 0, this code has no line. */
    const char *file; /* NULL: that of the function. */
    uint32_t inlined; /* The function: 0 for the announced one, n for inlines[n - 1]. */
};

/* A call that was inlined. */
struct jb_inline {
    const char *name;
    const char *file;   /* Where the callee is defined. NULL: its caller's file. */
    uint32_t line;      /* Where the callee starts, or 0. */
    uint32_t caller;    /* 0 for the announced function, n for inlines[n - 1], an earlier entry. */
    uint32_t call_line; /* In the caller's file. */
};

/* Text to show beside the instruction at `offset`, such as the IR that it came from. */
struct jb_note {
    uint32_t offset;
    const char *text;
};

/* Registers have their DWARF numbers. */
enum jb_register {
    /* x86-64 */
    JB_RAX,
    JB_RDX,
    JB_RCX,
    JB_RBX,
    JB_RSI,
    JB_RDI,
    JB_RBP,
    JB_RSP,
    JB_R8,
    JB_R9,
    JB_R10,
    JB_R11,
    JB_R12,
    JB_R13,
    JB_R14,
    JB_R15,
    /* AArch64. For the others, add to JB_X0, or to JB_D8 for those up to d15. */
    JB_X0 = 0,
    JB_X19 = 19,
    JB_X29 = 29,
    JB_X30 = 30,
    JB_D8 = 72
};

enum jb_unwind_op {
    JB_UNWIND_PUSH = 1,  /* push REG */
    JB_UNWIND_POP,       /* pop REG */
    JB_UNWIND_ALLOCATE,  /* sub sp, VALUE; or, if that is negative, add */
    JB_UNWIND_SAVE,      /* mov [sp + VALUE], REG */
    JB_UNWIND_SET_FRAME, /* lea REG, [sp + VALUE]. From here on, sp may move unannounced. */
    JB_UNWIND_RESET_SP,  /* lea sp, [frame register + VALUE] */
    JB_UNWIND_REMEMBER,  /* No instruction: put it before an epilogue in mid-function... */
    JB_UNWIND_RECALL,    /* ...and this after its return, to get the frame back as it was. */
    JB_UNWIND_RESTORE,   /* mov REG, [sp + VALUE]. Only the frame register needs it. */
    JB_UNWIND_SIGN       /* AArch64's paciasp, and its autiasp. */
};

/* What one instruction does to the frame. Steps are in order of offset. */
struct jb_unwind_step {
    uint32_t offset; /* Of the first byte after the instruction. */
    uint16_t op;     /* enum jb_unwind_op */
    uint16_t reg;
    int32_t value;
};

/* In `flags`: the code never moves the stack pointer or, on AArch64, changes x30. It needs no other
 * unwind rules. */
#define JB_CODE_FRAMELESS 1u

/* Zero is every field's default. Fields are only ever appended. */
struct jb_code_opts {
    size_t size;      /* sizeof this struct, as the caller compiled it. */
    const char *tier; /* "interpreted", "baseline", "optimized", "stub", or your own word. */
    const char *file;
    uint32_t line;
    uint32_t flags;
    /* The code's bytes, if they cannot be read at its address (yet), or are to go in the journal.
     */
    const void *bytes;
    const struct jb_line *lines; /* In any order. */
    size_t line_count;
    const struct jb_inline *inlines;
    size_t inline_count;
    const struct jb_note *notes;
    size_t note_count;
    /* Unwind rules: either steps, or an .eh_frame section. Its relative pointers count from where
     * it lies now, and entries for other code are ignored. */
    const struct jb_unwind_step *unwind_steps;
    size_t unwind_step_count;
    const void *eh_frame;
    size_t eh_frame_size;
};

/* Announces [start, start + size). Call it before the code first runs. Any code that it overlaps is
 * unloaded first. `opts` may be NULL.
 * Returns: the code's id, which is positive, or
 *   -EINVAL  no name, an empty or wrapping range, or details that do not fit the code;
 *   -E2BIG   4 GiB of code, 64 MiB of details, or `opts` sets a field that this version lacks;
 *   -EFAULT  a sink has to copy the code, and cannot read it;
 *   -ENOMEM. */
JB_API int64_t jb_code_load(const char *name, const void *start, size_t size,
                            const struct jb_code_opts *opts);

/* These three return -ENOENT if the code has been unloaded or overwritten. */

/* Call it before the memory is freed. */
JB_API int jb_code_unload(int64_t id);

/* The code has been copied to `start`. It keeps its id and its details. */
JB_API int jb_code_move(int64_t id, const void *start);

/* `size` bytes at `offset` in the code have been overwritten with `bytes`, which may be NULL. */
JB_API int jb_code_patch(int64_t id, size_t offset, const void *bytes, size_t size);

/* Between these, the calling thread's announcements may be held back, and then cost one write to
 * each file and one stop in a debugger. End the batch before the code runs. Batches may nest. */
JB_API void jb_batch_begin(void);
JB_API int jb_batch_end(void);

/* ---- What the JIT did ---- */

/* Each kind lists the fields of struct jb_jit_event that it uses. All but the first are optional.
 */
enum jb_jit_event_kind {
    JB_JIT_COMPILED = 1,    /* code; unit, number, duration_ns, guard_count, operation_count */
    JB_JIT_ABORTED,         /* name; file, line, tier, reason, duration_ns */
    JB_JIT_GUARD_FAILED,    /* code; offset, guard, count, reason */
    JB_JIT_BRIDGE_ATTACHED, /* code, the bridge; parent, with the guard's offset in it; guard */
    JB_JIT_DEOPTIMIZED,     /* code, or name, file and line; offset, reason, count */
    JB_JIT_OSR,             /* code, which on-stack replacement entered; offset, count */
    JB_JIT_INLINED,         /* name, file and line of the callee; code, or parent, its caller */
    JB_JIT_FREED,           /* code; reason. An unload alone says the same without a reason. */
    JB_JIT_EXECUTED,        /* code, or name, file and line; count; guard for a label inside it */
    /* The library itself reports these changes. Their number is an enum jb_changer. */
    JB_JIT_KNOB_SET = 32, /* name, the knob's; reason, its new value as text */
    JB_JIT_BARRED,        /* name, the pattern */
    JB_JIT_ALLOWED,       /* name, the pattern */
    JB_JIT_ENABLED,       /* name, of a sink or a mode of tracing */
    JB_JIT_DISABLED       /* name, likewise */
};

/* A request comes from outside the process, and the environment is $JITBEACON_KNOBS. */
enum jb_changer { JB_BY_HOST, JB_BY_REQUEST, JB_BY_ENVIRONMENT };

enum jb_unit {
    JB_UNIT_FUNCTION,
    JB_UNIT_LOOP,   /* A trace that loops. */
    JB_UNIT_ENTRY,  /* A trace from a function's start, or one that ends by joining another. */
    JB_UNIT_BRIDGE, /* A trace from a guard: a side trace. */
    JB_UNIT_PART    /* No unit of its own: more code of one that has been reported. */
};

/* Zero is every field's default. Fields are only ever appended, and so are kinds. */
struct jb_jit_event {
    size_t size;          /* sizeof this struct, as the caller compiled it. */
    uint32_t kind;        /* enum jb_jit_event_kind */
    uint32_t unit;        /* enum jb_unit */
    int64_t code, parent; /* Ids from jb_code_load. */
    /* The source function. If there is code and no name, these four are the code's. */
    const char *name, *file, *tier;
    uint32_t line;
    uint32_t offset;
    const char *reason;
    uint64_t number; /* The JIT's own for the unit, as in its logs. */
    uint64_t guard;  /* The JIT's own number for the guard or exit. */
    uint64_t count;  /* How often since the last such event. 0 counts as once, but for EXECUTED. */
    uint64_t duration_ns;
    uint32_t guard_count, operation_count;
};

/* Tells the sinks that want JB_WANT_EVENTS. Report frequent things as counts, now and then.
 * Returns: -EINVAL for an unknown kind or unit, an offset outside the code, or neither code nor
 * name; -ENOENT if `code` has been unloaded (a `parent` that has been is left out); -E2BIG if it
 * sets a field that this version lacks, or a string has more than 64 KiB. */
JB_API int jb_jit_report(const struct jb_jit_event *event);

/* ---- Sinks ---- */

/* Switches on each sink in a comma-separated list, as $JITBEACON does: "journal", "jitdump",
 * "perfmap", "gdb", "unwind", "vtune", "oprofile", "stats". Each is first told of all live code.
 * The list may also hold the modes of call tracing: "calls", "timed", "timeline". Returns: -EINVAL,
 * with nothing done, for an unknown name; else the first sink's failure. */
JB_API int jb_enable(const char *sinks);
JB_API int jb_disable(const char *sinks);

/* A sink that fails is switched off, and the others carry on.
 * Returns: 1 if it is on, 0 if off, or the error that switched it off; -EINVAL for no such sink. */
JB_API int jb_sink_status(const char *sink);

/* Details that cost a JIT something to collect. */
#define JB_WANT_LINES 1u
#define JB_WANT_INLINES 2u
#define JB_WANT_UNWIND 4u
#define JB_WANT_NOTES 8u
#define JB_WANT_BYTES 16u
#define JB_WANT_PATCHES 32u
#define JB_WANT_EVENTS 64u
/* Counters that slow the program: a listener asks for them, or $JITBEACON_COUNTS is 1. */
#define JB_WANT_COUNTS 128u

/* The details that some sink or listener wants now. The registry keeps whichever it is given, for
 * crash traces and for tools that come later. */
JB_API unsigned jb_wanted(void);

enum jb_event_kind {
    JB_EVENT_LOAD = 1,
    JB_EVENT_MOVE,
    JB_EVENT_PATCH,
    JB_EVENT_UNLOAD,
    JB_EVENT_JIT
};

/* Valid during the call only. Fields are only ever appended, and so are kinds. */
struct jb_event {
    enum jb_event_kind kind;
    int64_t id;
    uint64_t time_ns; /* CLOCK_MONOTONIC. For code that was there first, when it came. */
    const char *name;
    const void *start;
    size_t size;
    const void *old_start;           /* Of a move. */
    size_t patch_offset, patch_size; /* Of a patch. */
    const void *bytes;               /* Of a load or a patch, if the JIT handed them over. */
    /* Never NULL. Of the tables, it has those that the listener wants. Lines are sorted and have
     * their files, and unwind rules are an .eh_frame with absolute addresses. */
    const struct jb_code_opts *details;
    /* Of JB_EVENT_JIT, whose id and range are 0 and whose name is "" if it has no code. */
    const struct jb_jit_event *jit;
};

typedef void jb_listener(const struct jb_event *event, void *context);

/* The listener is first told of all live code. It is called on the announcing thread, one call at a
 * time, with the library's lock held: it may use jb_lookup and jb_wanted, and anything else gives
 * -EDEADLK. `wants` is a set of JB_WANT_ bits; without JB_WANT_PATCHES it gets no patches,
 * and without JB_WANT_EVENTS no JB_EVENT_JIT.
 * Returns: the listener's id, which is positive, or -EINVAL or -ENOMEM. */
JB_API int64_t jb_listener_add(jb_listener *listener, void *context, unsigned wants);

/* When it returns, the listener is not running and will not be called again. */
JB_API int jb_listener_remove(int64_t id);

/* ---- Asking ---- */

#define JB_FRAME_GENERATED 1u  /* In announced code. */
#define JB_FRAME_INLINED 2u    /* It has no machine frame: the next entry is its caller. */
#define JB_FRAME_INFERRED 4u   /* The unwinder had to guess on the way to it. */
#define JB_FRAME_OUTERMOST 8u  /* It ends a trace that is whole. */
#define JB_FRAME_AFTER_GAP 16u /* Frames may be missing before it. */

/* Strings point into the caller's `text`, and are cut short if that is too small. None is NULL. */
struct jb_frame {
    const void *address;
    const void *start; /* Of the announced code, or of the exported symbol; else NULL. */
    int64_t code;      /* The announced code's id, or 0. */
    const char *name;
    const char *file; /* Of the source; for native code, of the module. */
    const char *tier;
    size_t module_offset; /* For native code: the address to give to addr2line. */
    uint32_t line;
    uint32_t flags;
};

/* Names an address in announced code: the innermost inlined function first, then its callers, and
 * the announced function last. For a return address, pass one byte less.
 * Returns: how many of `frames` it filled; 0 if no announced code is there. If there are too few,
 *          the last is still the announced function.
 * Signals: async-signal-safe. It takes no lock and allocates nothing. */
JB_API int jb_lookup(const void *address, struct jb_frame *frames, size_t frame_capacity,
                     char *text, size_t text_capacity);

/* ---- Crash traces ---- */

/* On SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP or SIGSYS, writes the thread's stack to
 * `fd`, which must stay open. Then the earlier handler or the default action follows. So a host
 * that handles some faults and runs on installs its own handler afterwards, and chains to this one.
 * Calling it again changes `fd`, and puts the handler back wherever it has been replaced.
 * Returns: -EBADF, -ENOMEM, or -EBUSY if it has already been put over four other handlers. */
JB_API int jb_crash_handler_install(int fd);

/* Gives the calling thread an alternate signal stack until it ends, unless it has one. Only a stack
 * overflow needs that. The thread that installs the handler gets one unasked, and so does any that
 * calls jb_code_load afterwards. */
JB_API int jb_crash_thread_prepare(void);

/* Fills `frames` with this thread's stack, innermost first, each frame as jb_lookup would.
 * `context` is the third argument of an SA_SIGINFO handler, or NULL to start with the caller. The
 * address of a frame that made a call is the last byte of that call. The stack is whole if the last
 * frame has JB_FRAME_OUTERMOST.
 * Returns: how many of `frames` it filled, or -EINVAL or -ENOMEM.
 * Signals: async-signal-safe. It takes no lock, and does not use the heap. */
JB_API int jb_backtrace(const void *context, struct jb_frame *frames, size_t frame_capacity,
                        char *text, size_t text_capacity);

/* Writes frames as the crash handler does, one a line, with control characters escaped.
 * Returns: the error of a write; -ETIMEDOUT if `fd` took nothing for 2 seconds.
 * Signals: async-signal-safe. */
JB_API int jb_backtrace_print(int fd, const struct jb_frame *frames, size_t frame_count);

#ifdef __cplusplus
}
#endif

#include <jitbeacon/calls.h>
#include <jitbeacon/knobs.h>
#include <jitbeacon/stats.h>

#endif
