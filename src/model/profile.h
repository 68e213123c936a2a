/* A profile with every sample named. Outputs read this, and never learn which source it came from.
 * Tables refer to each other by index; NO_ID is none. */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "base/vec.h"
#include "formats/event.h"
#include "model/calls.h"

/* Beside the tiers in runtimes/runtime.h. */
#define TIER_JIT "jit" /* Generated code that does not say how it was compiled. */
#define TIER_NATIVE "native"
#define TIER_KERNEL "kernel"
#define TIER_UNKNOWN "unknown"

/* The library of generated code from a runtime that we do not know. */
#define LIBRARY_GENERATED "generated"

struct process {
    const char *name;
    uint64_t start_ns;
    uint32_t pid, forked_from;
    uint16_t machine;
    /* The runtime whose adapter announces its code, if its binaries give one away; or NULL. */
    const struct runtime *adapted_runtime;
    /* The runtime that all its code with details surely belongs to, or NULL. */
    const struct runtime *sole_announcer;
};

struct thread {
    const char *name;
    uint32_t tid, process;
};

struct module {
    const char *path, *build_id;
    enum module_kind kind;
};

/* What time adds up under: all compiled bodies of one source function, in every process.
 * Its strings are interned, so equal ones are the same pointer. None is NULL. */
struct function {
    /* Starts with '[' if the code has no name, and then says where the code is. A real name may
     * start with one too. */
    const char *name;
    const char *file;    /* "" if unknown. */
    const char *library; /* The binary's file name, or the runtime that generated the code. */
    uint32_t line, column;
    uint32_t is_named;
    uint32_t is_generated;
};

/* One load of generated code: a compiled body. */
struct code {
    const char *name; /* As announced. */
    uint64_t address, size;
    uint64_t time_ns, earliest_ns; /* See code_load_event. */
    const uint8_t *bytes; /* `size` of them, or NULL. They may be fake: ask code_bytes.h. */
    const struct code_reading_facts *reading; /* NULL unless it was read from the process. */
    const struct source_line *lines;
    const struct code_details *details;           /* See code_load_event. Strings are interned. */
    const struct code_unwind_table *unwind_table; /* For the code at `address`, or NULL. */
    uint32_t line_count;
    uint32_t process;
    uint32_t function; /* These two are set by profile_describe_code. */
    const char *tier;
    bool is_undated;
    uint8_t marks; /* enum code_mark. It is set with the function. */
};

/* A native function that is in a stack, or that one with bytes calls. Its code has the symbol's
 * name (mangled; "" if only the extent is known), the module's own address and no times. Only the
 * hottest have bytes; the others' lines are good only for the addresses of frames. Its process is
 * one that it was sampled in, or NO_ID. profile_describe_native sets its function and tier. */
struct native_code {
    struct code code;
    uint32_t module;
};

struct code_move {
    uint64_t time_ns, address; /* Where it went. */
    uint32_t code;
};

/* A change to a body's bytes: see code_bytes.h. */
struct code_patch {
    uint64_t time_ns, offset, size;
    const uint8_t *bytes; /* Or NULL. */
    uint32_t code;
    /* Nobody announced it: it was found by reading the process at `time_ns`, and was made at some
     * time after `earliest_ns`. For an announced one the two times are the same. */
    bool is_seen;
    uint64_t earliest_ns;
};

/* A piece of unnamed generated code, as it was read. */
struct code_window {
    uint64_t time_ns, address, size;
    const uint8_t *bytes;
    uint32_t process;
};

/* What the JIT did: see struct jb_jit_event. Strings are interned, and none is NULL. */
struct activity {
    uint64_t time_ns;
    enum jb_jit_event_kind kind;
    enum jb_unit unit;
    uint32_t process;
    uint32_t code, parent; /* Or NO_ID. */
    uint32_t function;     /* The one that it names, or else its code's. */
    uint32_t offset, guard_count, operation_count;
    uint64_t number, guard, duration_ns;
    uint64_t count; /* At least 1, but for JB_JIT_EXECUTED. */
    const char *tier, *reason;
};

/* A change to a knob, to what may be compiled, or to a sink. Strings are as in an activity. */
struct steering {
    uint64_t time_ns;
    enum jb_jit_event_kind kind;
    enum jb_changer changer;
    uint32_t process;
    const char *subject; /* The knob, pattern or sink. */
    const char *value;   /* Of a knob. */
};

/* Frames are compared by their bytes, so they must have no padding. */
struct frame {
    const char *tier; /* Interned, */
    const char *file; /* as is this. It is the function's, unless native code includes another. */
    uint64_t offset;  /* Into `code`; else the module's own address; else the process's. */
    uint32_t function, code;
    uint32_t module, native; /* Without `code`: what was mapped there, and the function in that. */
    uint32_t line;           /* In `file`, or 0. */
    uint32_t inlined; /* 0 for a machine frame; else its number among the code's inlined calls. */
};

/* A node of the tree of all stacks. A parent comes before its children. The first three nodes are
 * the roots, numbered by enum stack_root; they have neither parent nor frame. */
struct stack {
    uint32_t parent, frame;
    uint32_t depth : 30; /* Its number of frames. */
    uint32_t root : 2;   /* enum stack_root */
};

enum { STACK_ROOT_COUNT = 3 };

struct sample {
    uint64_t time_ns;
    uint32_t stack; /* Never a root. */
    uint32_t thread : 31, is_waiting : 1;
};

struct note {
    enum note_level level;
    const char *text;
};

struct profile {
    const char *format;            /* The kind of file that it was read from. */
    const char *command, *sampler; /* "" unless it was recorded. */
    uint64_t period_ns, realtime_ns;
    uint64_t start_ns, end_ns;
    uint64_t lost_samples;
    bool counts_waiting;
    bool omits_idle_code;  /* See recording_event. */
    bool is_split_by_line; /* A function's `line` is then where it is running, or 0. */

    VEC(struct process) processes;
    VEC(struct thread) threads;
    VEC(struct module) modules;
    VEC(struct code) codes;          /* In order of loading. */
    VEC(struct code_move) moves;     /* By code, and then by time, */
    VEC(struct code_patch) patches;  /* as are these. */
    VEC(struct code_window) windows; /* By process, address and time. */
    VEC(struct activity) activities; /* In order of time. */
    VEC(struct steering) steerings;  /* Likewise. */
    VEC(struct native_code) natives; /* By module, and then by address. */
    VEC(struct function) functions;
    VEC(struct frame) frames;
    VEC(struct stack) stacks;
    VEC(struct sample) samples; /* In order of time within each thread. */
    /* See sample_event; here, inlined calls count too. For each sample up to the last with any. */
    VEC(uint32_t) inferred_frames;
    VEC(struct note) notes;
    struct calls calls;

    struct code_map *code_map; /* Where each body was, and when. */
    struct string_pool strings;
    struct u64map function_index, readable_names, readable_symbols, native_functions;
    struct arena storage;
};

/* Reads any kind of source file. What was skipped is in `notes`. */
struct error *profile_open(const char *path, struct profile **profile);

/* The same for several, as one profile: see sources_read. */
struct error *profile_open_merged(const char *const *paths, struct profile **profile);

/* With no more codes and activities than this, the next function leaves none of them out. */
enum { PROFILE_SMALL_CODE_COUNT = 50000 };

/* For counting named and whole samples in bounded memory. Past a great many loads it takes an
 * address that has had a name to have one still, so the names themselves are not to be used. */
struct error *profile_open_for_totals(const char *path, struct profile **profile);

void profile_close(struct profile *profile);
DEFINE_AUTO(struct profile *, profile_close)

/* Reads a body's name into its function and tier, which may grow `functions`. Sampled code has been
 * described already; the rest waits for this call, since there can be millions. */
const struct code *profile_describe_code(struct profile *profile, uint32_t index);

/* The same for one of `natives`. */
const struct native_code *profile_describe_native(struct profile *profile, uint32_t index);

/* Which of `natives` holds one of a module's own addresses, or NO_ID. */
uint32_t profile_find_native(const struct profile *profile, uint32_t module, uint64_t address);

/* When other code first replaced any of this body, or it was unloaded; 0 if never. */
uint64_t profile_code_end_ns(const struct profile *profile, uint32_t code);

/* The profile's own copy of a string, and the index of a function whose strings are such. */
const char *profile_string(struct profile *profile, const char *text);
uint32_t profile_add_function(struct profile *profile, const struct function *function);

/* The function that libjitbeacon was told of, apart from any load. Its strings are the profile's.
 */
uint32_t profile_announced_function(struct profile *profile, uint32_t process, const char *name,
                                    const char *file, uint32_t line);

/* The same, where it is known which runtime's it is. */
uint32_t profile_library_function(struct profile *profile, const char *library, const char *name,
                                  const char *file, uint32_t line);

/* Takes one of the profile's names of announced code, and demangles a linker's symbol. */
const char *profile_readable_name(struct profile *profile, const char *name);

/* The function in which a stack ends. */
static inline uint32_t stack_function(const struct profile *profile, size_t stack)
{
    return profile->frames.items[profile->stacks.items[stack].frame].function;
}

/* How often a path was called. Entering the collector is no call. */
static inline uint64_t traced_path_calls(const struct profile *profile,
                                         const struct traced_path *path)
{
    if (path->stack < STACK_ROOT_COUNT ||
        stack_function(profile, path->stack) == profile->calls.gc_function)
        return 0;
    uint64_t calls = 0;
    for (size_t how = 0; how < CALL_HOW_COUNT; how++)
        calls += path->entries[how];
    return calls;
}

/* The one whose stack a loop over all samples should fetch now, to have it in time. */
static inline const struct sample *upcoming_sample(const struct profile *profile,
                                                   const struct sample *sample)
{
    enum { AHEAD = 24 };
    return profile->samples.items + profile->samples.count - sample > AHEAD ? sample + AHEAD
                                                                            : sample;
}

/* Makes a function of each source line that a frame is on, so that every view counts lines. Traced
 * calls have none, and keep their functions. */
void profile_split_by_line(struct profile *profile);

/* Takes the inlined calls out of every stack. Their time goes to the machine frames. */
void profile_drop_inlined(struct profile *profile);

/* The frame that stands for a root in stacks: "[cut]", "[own stack]", or NULL for a thread's. */
const char *stack_root_label(enum stack_root root);
