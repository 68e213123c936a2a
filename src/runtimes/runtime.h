/* What we know of each runtime: how to make it announce its code, and how to read its names. */
#pragma once

#include "base/span.h"
#include "runtimes/compiler.h"
#include "runtimes/hints.h"

/* An announced name, taken apart. Spans may be empty. They point into it, to constants, or (where
 * text had to be decoded) to a buffer that this thread's next parse uses again. */
struct code_name {
    struct span function, file;
    uint32_t line, column; /* 0 if unknown. The column tells functions on one line apart. */
    const char *tier;      /* A TIER_ word, or NULL if the name does not say. */
    uint8_t marks;         /* enum code_mark */
};

/* Every runtime's tiers are told in these words, so that reports compare. */
#define TIER_INTERPRETED "interpreted"
#define TIER_PRECOMPILED "precompiled"
#define TIER_BASELINE "baseline"
#define TIER_MIDDLE "mid-tier"
#define TIER_OPTIMIZED "optimized"
#define TIER_STUB "stub" /* The runtime's own helpers, builtins and trampolines. */

enum announcement_kind { ANNOUNCED_BY_JITDUMP, ANNOUNCED_BY_PERF_MAP, ANNOUNCED_BY_JOURNAL };

/* A jitdump or perf map that a recorded process has written. */
struct announcement_file {
    enum announcement_kind kind;
    const char *path;
    bool is_of_command; /* The writer is the recorded command itself, in its first program. */
    /* The writer's own, each ended by NULL. Both are NULL if it was gone before we could look. */
    char *const *arguments, *const *environment;
};

/* A runtime in a process that we did not start. */
struct running_runtime {
    int pid, pid_fd;
    int inner_pid;           /* What it takes its own pid to be. */
    struct elf_file *binary; /* The one that gave it away. */
    uint64_t load_bias;      /* From that binary's own addresses to the process's. */
    bool (*read)(const struct running_runtime *runtime, uint64_t address, void *bytes, size_t size);
};

struct runtime {
    const char *name;
    const char *command; /* What users type to start it, or NULL. */
    /* fnmatch patterns, ended by NULL, for the file names of binaries that only it maps. */
    const char *const *binaries;
    /* The same for whole paths, or NULL. In a process that maps one of these, the code that comes
     * from libjitbeacon or a list for debuggers is this runtime's, unless another JIT is there. */
    const char *const *announcers;
    bool compiles_with_llvm;
    /* Many programs link it and never run it, so mapping it says nothing of a process. */
    bool is_library;
    /* It has no names to give, and whatever generated code it calls is its own. */
    bool owns_what_it_calls;
    bool is_named_without_hints; /* The recorder sees to it, from outside. */
    /* Its code runs for a moment before it is announced, and all of its code is announced. */
    bool announces_late;
    struct compiler compiler;
    /* The rest may be NULL. */
    /* False if `raw` is not of this runtime's form. It must refuse every other runtime's. */
    bool (*parse_name)(const char *raw, struct code_name *name);
    /* Why the bytes that it announced with such a name are not its code, or NULL if they are. */
    const char *(*why_faked)(const uint8_t *bytes, size_t size);
    void (*add_hints)(struct hints *hints);
    /* It would die of SIGXFSZ if a file that it writes for us reached the user's limit. */
    bool dies_at_file_limit;
    /* Why it can have no hints, and what to do about it; or NULL. Without `hints`, for any command.
     */
    const char *(*obstacle)(const struct hints *hints);
    /* Loads its adapter into a running process. Only if that was not there yet, it sets `*remark`
     * to what the user should know. */
    struct error *(*attach)(const struct running_runtime *target, const char **remark);
    /* True only if the file exists because of our hints alone. It is then removed. */
    bool (*wrote_for_us)(const struct hints *hints, const struct announcement_file *file);
    /* Where in our directory a file may land that a script asked for. wrote_for_us tells those
     * apart, and clean_up hands them over. */
    const char *shared_subdirectory;
    /* After the command has ended: removes whatever else the hints made it leave. */
    void (*clean_up)(const struct hints *hints, int command_pid);
    const char *side_effect;      /* What the hints change, for the summary. */
    const char *how_to_get_names; /* A sentence, for when its code went unnamed. */
};

extern const struct runtime *const runtimes[]; /* Ended by NULL. */

/* Returns the runtime whose form `raw` has. With none, the whole of `raw` is the function. */
const struct runtime *runtime_parse_name(const char *raw, struct code_name *name);

/* The row with this name, or NULL. */
const struct runtime *runtime_named(const char *name);

/* The runtime that a mapped binary gives away, or NULL. */
const struct runtime *runtime_of_binary(const char *path);

/* The runtime that has this binary among its `announcers`, or NULL. */
const struct runtime *runtime_of_announcer(const char *path);

/* Whether the binary is an announcer, or LLVM. */
bool binary_may_announce_code(const char *path);

/* The runtime to which any generated code that this binary calls belongs, or NULL. */
const struct runtime *runtime_that_owns_callees(const char *path);

/* Whether `file` exists only because of our hints, and so is to be removed. `writer` may be NULL.
 */
bool runtime_wrote_for_us(const struct runtime *writer, const struct hints *hints,
                          const struct announcement_file *file);

/* Why its code cannot be named as it should be, and what to do about it; or NULL. `hints` may be
 * NULL. */
const char *runtime_obstacle(const struct runtime *runtime, const struct hints *hints);

/* Adds every runtime's hints: the command may be a script that starts any of them. */
void runtimes_add_hints(struct hints *hints);
void runtimes_clean_up(const struct hints *hints, int command_pid);
