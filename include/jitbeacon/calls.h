/* The call profiler: exact counts, times and allocations for each call path of each thread.
 * <jitbeacon/jitbeacon.h> includes this, and its conventions hold. docs/call-profiler.md is the
 * guide.
 *
 * jb_enable("calls") counts, jb_enable("timed") also reads a clock, and jb_disable of either stops.
 * All of these may be called at any time, whether tracing is on or off. */
#ifndef JITBEACON_CALLS_H
#define JITBEACON_CALLS_H

#include <jitbeacon/jitbeacon.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Names ---- */

/* Each returns an id, which is positive, lasts as long as the process, and is the same whenever the
 * arguments are; or -EINVAL for no name, -E2BIG for a string over 64 KiB, or -ENOMEM. `file` may be
 * NULL and `line` 0. The functions below ignore an id that did not come from here. */
JB_API int64_t jb_function(const char *name, const char *file, int line);
JB_API int64_t jb_type(const char *name);

/* ---- Calls ---- */

/* Stands for one open call. It is 0 if the call is not traced, and leaving 0 does nothing. */
typedef uint64_t jb_token;

enum jb_how { JB_INTERPRETED, JB_SPECIALIZED, JB_COMPILED, JB_INLINED };

JB_API jb_token jb_enter(int64_t function); /* As JB_INTERPRETED. */
JB_API jb_token jb_enter_as(int64_t function, enum jb_how how);

/* Enters the function that holds `address`, in announced code or in a binary. */
JB_API jb_token jb_enter_address(const void *address, enum jb_how how);

/* Call it after a dlclose of a library whose addresses were entered. Otherwise a function that is
 * later loaded at the very same address, and called on the same path, can count as the old one. */
JB_API int jb_libraries_changed(void);

/* Closes the call, and any above it whose leave was skipped. A token that is no longer open, or is
 * of another thread or coroutine, changes nothing. Both repairs are counted. */
JB_API void jb_leave(jb_token token);

/* The call has caught an exception: closes all above it, which counts as no repair. With 0, the
 * catcher began before tracing came on, so it closes what has been entered since. */
JB_API void jb_catch(jb_token token);

/* `function` takes the place of the call. Returns the token to leave it with, which is `token` if
 * that was open. While tracing is off it only closes the call, and returns 0. */
JB_API jb_token jb_tail_call(jb_token token, int64_t function, enum jb_how how);

/* These count for the path of the innermost open call. */
JB_API void jb_count_osr(void);
JB_API void jb_count_deoptimization(void);
JB_API void jb_count_allocation(int64_t type, size_t bytes);
JB_API void jb_count_avoided_allocation(int64_t type); /* One that was optimised away. */

/* ---- Garbage collection ---- */

enum jb_gc_kind {
    JB_GC_MINOR = 1,
    JB_GC_MAJOR,
    JB_GC_ASSIST /* This thread only waited for another's collection, or helped with it. */
};

/* Zero is every field's default. Fields are only ever appended. */
struct jb_gc_run {
    size_t size;   /* sizeof this struct, as the caller compiled it. */
    uint64_t kind; /* enum jb_gc_kind */
    uint64_t kept_bytes, promoted_bytes, freed_bytes;
};

/* The time between these two goes to a frame of its own, "[gc]". `run` may be NULL.
 * jb_gc_end returns -EINVAL for an unknown kind, or -E2BIG; the frame is closed all the same. */
JB_API jb_token jb_gc_begin(void);
JB_API int jb_gc_end(jb_token token, const struct jb_gc_run *run);

enum jb_age {
    JB_AGE_FRESH,    /* It met no collection before this one. */
    JB_AGE_SURVIVOR, /* It did, and was still in the nursery. */
    JB_AGE_OLD
};

JB_API void jb_count_deallocations(int64_t type, enum jb_age age, uint64_t count);

/* ---- Threads and coroutines ---- */

/* The current call path, to hand to a thread that is about to be started; 0 if it is not traced. */
JB_API uint64_t jb_thread_origin(void);

/* Names the calling thread, and says where it was started. Either may be NULL or 0. A thread that
 * does not call it is traced too, under the system's name for it. Its end is noticed. */
JB_API int jb_thread_begin(const char *name, uint64_t origin);

/* The open calls of a coroutine, fibre or generator. It may run on any thread, on one at a time. */
struct jb_coroutine;

/* Returns NULL if there is no memory. */
JB_API struct jb_coroutine *jb_coroutine_new(void);
/* If it is running on this thread, the thread's own calls take its place. */
JB_API void jb_coroutine_free(struct jb_coroutine *coroutine);

/* In `flags`: its calls continue the path that resumes it, as a generator's do. Without it they
 * stay where they were on this thread, or else start at the thread's root. They also start there
 * after a fork or a change of mode, until it is next resumed with the flag. */
#define JB_UNDER_CALLER 1u

/* This thread's calls are now the coroutine's, or with NULL its own again.
 * Returns: -EBUSY if another thread runs it, -EINVAL for an unknown flag, or -ENOMEM. */
JB_API int jb_coroutine_switch(struct jb_coroutine *coroutine, unsigned flags);

#ifdef __cplusplus
}
#endif

#include <jitbeacon/calls_inline.h>

#endif
