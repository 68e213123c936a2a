/* Profiling a command, or a process that is running already. */
#pragma once

#include "base/error.h"
#include "formats/event.h"
#include "record/debug_info_choice.h"

enum sampler_choice { SAMPLER_AUTO, SAMPLER_PERF, SAMPLER_PTRACE };

enum trace_choice { TRACE_CALLS, TRACE_TIMED, TRACE_TIMELINE, TRACE_NONE };

enum { RECORD_DEFAULT_HZ = 999, RECORD_MAX_HZ = 100000 };

/* Someone who follows a recording as it goes. It is embedded as a first member. All but
 * `prepare_command` are called on the recording thread, with every signal held. */
struct record_watcher {
    struct event_sink *sink;
    /* In the command's process, before its exec. */
    void (*prepare_command)(struct record_watcher *watcher);
    /* After each round. `pid` is the command's or the attached process's. Returns 0, or a signal
     * with which to end the command; an attached process is then only left alone. */
    int (*look)(struct record_watcher *watcher, int pid);
    /* Returns whether that is the end of a signal that was sent to us. */
    bool (*take_signal)(struct record_watcher *watcher, int number);
    void (*end)(struct record_watcher *watcher);
};

struct record_options {
    const char *output;    /* May be NULL if there is a watcher, or there are orders. */
    uint64_t every_ns;     /* If not 0, each such period gets a file, named after `output`. */
    uint32_t keep_count;   /* Of those. 0 keeps all. */
    struct orders *orders; /* For profiles on demand, or NULL. */
    /* With `orders`: called once they can be filled. A thread that it starts holds every signal. */
    struct error *(*open_for_orders)(void *context);
    void *context;
    struct record_watcher *watcher;
    char *const *command; /* For record_run. Ended by NULL. */
    uint32_t pid;         /* For record_attach, */
    uint64_t duration_ns; /* as is this. 0 sets no limit. */
    unsigned frequency_hz;
    enum sampler_choice sampler;
    enum debug_info_choice debug_info;
    enum trace_choice trace;
    bool counts_waiting;
    bool wants_counts;   /* Counters that slow the program are turned on. */
    bool gives_no_hints; /* Nothing is set in, or loaded into, the program. */
    /* Gets what the user should hear at once. Any thread may call it. */
    void (*tell)(const char *line);
};

static inline bool record_has_one_file(const struct record_options *options)
{
    return options->output && !options->every_ns;
}

struct record_result {
    int wait_status; /* The command's, as waitpid gives it. */
    /* Why the profile ends before the command did (a full disk), or NULL. The caller frees it. */
    struct error *cut_short;
};

/* On an error the command has not run, and an existing profile is untouched. */
struct error *record_run(const struct record_options *options, struct record_result *result);

/* Returns after the duration, at a signal that asks us to end, or when the process has ended. On an
 * error an existing profile is untouched. */
struct error *record_attach(const struct record_options *options, struct record_result *result);

/* What sampling this user can have on this machine, found by trying. The caller frees the error. */
struct perf_support {
    struct error *refusal; /* NULL if perf events work. */
    bool has_kernel_frames;
    size_t ring_bytes, stack_bytes;
};

struct perf_support perf_probe(void);

/* NULL if this user may trace a child. */
struct error *ptrace_probe(void);

#define PTRACE_SCOPE_PATH "/proc/sys/kernel/yama/ptrace_scope"
