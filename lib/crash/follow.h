/* Following machine code to learn a frame's shape: from the function's entry to the frame's
 * address, or from there to a return. */
#pragma once

#include "lib/crash/arch.h"
#include "lib/crash/modules.h"

enum { JBI_MAX_PATHS = 512, JBI_SEEN_SLOTS = 16384 };

/* Places on the stack are offsets from where the reading started. The masks have a bit for each
 * register.
 */
struct jbi_path {
    uint64_t address;
    uint32_t is_intact; /* It holds the value that it had at the start. */
    uint32_t is_saved;  /* That value is at `saved_at`. */
    uint32_t is_place;  /* It holds the address of `place`. */
    uint32_t is_loaded; /* It holds the word at `place`. */
    int32_t saved_at[JBI_GENERAL_REGISTERS], place[JBI_GENERAL_REGISTERS];
};

struct jbi_follower {
    struct jbi_modules *modules;
    uint64_t steps_left; /* For the whole trace. */
    uint64_t round;
    unsigned first_path, path_count;
    struct jbi_path paths[JBI_MAX_PATHS];
    uint64_t seen[JBI_SEEN_SLOTS];
};

struct jbi_reading {
    enum jbi_reach reach;
    /* With JBI_REACHES, the rule is the frame's. Otherwise it is the function's usual one. */
    bool has_rule;
    struct jbi_rule rule;
};

/* `end` is where the function ends, or 0 if that is not known. */
void jbi_follow(struct jbi_follower *follower, uint64_t entry, uint64_t end,
                const struct jbi_frame *frame, struct jbi_reading *reading);

bool jbi_follow_to_return(struct jbi_follower *follower, uint64_t end,
                          const struct jbi_frame *frame, struct jbi_rule *rule);
