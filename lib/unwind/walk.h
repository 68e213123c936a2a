/* Walking a stack, one frame at a time. It allocates nothing and touches the target only through
 * what it is given, so it serves a signal handler, another process and a core file alike.
 *
 * The first of these that gives a valid return address wins: a sure rule, a guessed rule, the frame
 * pointer, a scan of the stack. All but the first must also pass the checks in guess.c. */
#pragma once

#include "lib/unwind/rule.h"

struct jbi_frame {
    struct jbi_registers registers;
    uint64_t pc_slot;  /* Where on the stack the program counter was found, or 0. */
    bool is_at_return; /* The program counter is a return address, not the next instruction. */
};

/* An address inside the instruction that the frame is executing. */
static inline uint64_t jbi_frame_address(const struct jbi_frame *frame)
{
    return frame->registers.value[JBI_PC] - frame->is_at_return;
}

struct jbi_candidate {
    const struct jbi_rule *rule; /* Valid until the target is next asked. NULL: no more. */
    bool is_guess;
};

enum jbi_reach { JBI_CANNOT_REACH, JBI_MAY_REACH, JBI_REACHES };

/* Its user embeds this as its first member. */
struct jbi_target {
    /* The part of the stack that can be read directly. It may be empty. */
    const uint8_t *stack;
    uint64_t stack_address, stack_size;
    /* Reads any other word of it. May be NULL. */
    bool (*read_stack)(struct jbi_target *target, uint64_t address, uint64_t *word);

    bool (*is_code)(struct jbi_target *target, uint64_t address);
    bool (*read_code)(struct jbi_target *target, uint64_t address, uint8_t *to, size_t size);
    /* The frame's rules for `attempt` 0, 1 and so on, the sure ones first. */
    struct jbi_candidate (*find_rule)(struct jbi_target *target, const struct jbi_frame *frame,
                                      unsigned attempt);
    /* Whether a call of `entry` can become this frame, and if it is known to, the frame's rule. May
     * be NULL. */
    enum jbi_reach (*trace)(struct jbi_target *target, uint64_t entry,
                            const struct jbi_frame *frame, struct jbi_rule *rule);
};

enum jbi_step {
    JBI_STEPPED,   /* By a sure rule. */
    JBI_GUESSED,   /* By a guessed rule or the frame pointer. */
    JBI_SCANNED,   /* Believe it only if the walk goes on to the thread's root. */
    JBI_OUTERMOST, /* A rule says that there is no caller. */
    JBI_DEAD_END,  /* A sure rule leads to a null address or off this stack, as at its entry. */
    JBI_OFF_STACK, /* The caller is in a part of the stack that cannot be read. */
    JBI_LOST,
};

/* Each of these turns `frame` into its caller's, or leaves it as it is. */

/* Gives JBI_STEPPED, JBI_OUTERMOST, JBI_DEAD_END, JBI_OFF_STACK or JBI_LOST. */
enum jbi_step jbi_apply_rule(struct jbi_target *target, const struct jbi_rule *rule,
                             struct jbi_frame *frame);

/* The same, by the target's sure rules. */
enum jbi_step jbi_step_surely(struct jbi_target *target, struct jbi_frame *frame);

/* For when that has failed. Gives JBI_GUESSED, JBI_OFF_STACK or JBI_LOST. */
enum jbi_step jbi_step_by_guess(struct jbi_target *target, struct jbi_frame *frame);

/* The last resort. Gives JBI_SCANNED, JBI_OFF_STACK or JBI_LOST. */
enum jbi_step jbi_step_by_scan(struct jbi_target *target, struct jbi_frame *frame);

/* Whether the instruction before `caller`'s return address can have led to `frame`. If the way is
 * known, `caller` is replaced with the exact one. */
enum jbi_reach jbi_can_have_called(struct jbi_target *target, const struct jbi_frame *frame,
                                   struct jbi_frame *caller, bool needs_call);

/* If the frame is in the trampoline that a signal handler returns to, sets the rule for it. */
bool jbi_signal_rule(struct jbi_target *target, const struct jbi_frame *frame,
                     struct jbi_rule *rule);

bool jbi_read_stack(struct jbi_target *target, uint64_t address, uint64_t *word);

/* Copies up to JBI_LOOK_BEHIND_BYTES of the code before `address` to the start of `code`, and
 * returns how many. */
size_t jbi_read_code_before(struct jbi_target *target, uint64_t address, uint8_t *code);

/* If the code cannot be read, this may be any call. */
struct jbi_call jbi_call_before(struct jbi_target *target, uint64_t return_address);
