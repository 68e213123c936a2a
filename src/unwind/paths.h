/* Following machine code over its branches, and over its calls as if they had returned.
 *
 * The straight way comes first, since compilers lay the usual way out like that. A call that never
 * returns is the danger: what follows it belongs to another function. */
#pragma once

#include "unwind/code_cache.h"
#include "unwind/instruction.h"

struct path {
    uint64_t address;
    uint64_t function_end; /* If a symbol gives it, after a call; else 0. */
    /* The call that was made with the least on the stack, of those stepped over. */
    struct shallowest_call {
        int64_t sp_offset;
        bool exists;
        bool looks_final; /* Padding or a prologue follows it. */
    } call;
    struct value sp_at_branch; /* At the last conditional branch. */
    uint32_t mark;             /* For the search's own use. */
    bool is_at_block_start, has_jumped, is_after_call;
    bool is_astray;   /* It has branched to where rare code is kept. */
    bool is_doubtful; /* It has stepped over a call there. */
    bool has_crossed_final_call;
    bool is_guess; /* For the search's own use. */
    struct machine_state state;
};

/* A search embeds this as its first member. Its functions end a path by returning false. */
struct paths {
    struct code_cache *code;
    bool (*at_block_start)(struct paths *paths, struct path *path);
    /* At a return, or a jump to a computed address. It may add paths. */
    void (*at_exit)(struct paths *paths, struct path *path, const struct effect *effect);
    uint64_t goal; /* An address that counts as the start of a block. */
    size_t budget; /* In instructions. Set it to 0 to stop. */
    bool met_unreadable_code;

    struct symbols symbols;
    struct u64map visited;
    struct path_queue {
        VEC(struct path) paths;
        size_t next;
    } likely, doubtful;
};

/* The state is that of the start. A path from a return address has just stepped over a call. */
void paths_start(struct paths *paths, uint64_t address, bool is_after_call);

/* Adds a copy of `from` that has jumped to `address`. */
void paths_add(struct paths *paths, const struct path *from, uint64_t address);

/* Until no path or no budget is left. */
void paths_run(struct paths *paths);

void paths_drop_waiting(struct paths *paths);
void paths_free(struct paths *paths);
