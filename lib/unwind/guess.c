/* Finding a caller without a sure rule. Every stack is littered with the return addresses of calls
 * that are over, so a guess must be a call that can have led here, and the walk must go on from it.
 */
#include "lib/unwind/walk.h"

enum {
    CONVINCING_STEPS = 6,
    MAX_SCANNED_WORDS = 4096,
    WORDS_SCANNED_FOR_CERTAINTY = 256,
    MAX_SAVED_REGISTERS = 8, /* A saved frame pointer lies this near to the return address. */
};

#define WORD sizeof(uint64_t)

enum jbi_reach jbi_can_have_called(struct jbi_target *target, const struct jbi_frame *frame,
                                   struct jbi_frame *caller, bool needs_call)
{
    struct jbi_call call = jbi_call_before(target, caller->registers.value[JBI_PC]);
    if (!call.is_call)
        return needs_call ? JBI_CANNOT_REACH : JBI_MAY_REACH;
    if (!call.target || !target->trace || !caller->pc_slot)
        return JBI_MAY_REACH;
    struct jbi_rule rule;
    struct jbi_frame traced = *frame;
    enum jbi_reach reach = target->trace(target, call.target, frame, &rule);
    if (reach != JBI_REACHES)
        return call.may_be_indirect ? JBI_MAY_REACH : reach;
    if (rule.cfa.base == JBI_FP && !(traced.registers.known & JBI_BIT(JBI_FP))) {
        traced.registers.value[JBI_FP] =
            caller->registers.value[JBI_SP] - (uint64_t)rule.cfa.offset;
        traced.registers.known |= JBI_BIT(JBI_FP);
    }
    if (jbi_apply_rule(target, &rule, &traced) != JBI_STEPPED || traced.pc_slot != caller->pc_slot)
        return JBI_CANNOT_REACH;
    *caller = traced;
    return JBI_REACHES;
}

/* Sets `caller` by the first guess from `*attempt` on that is a possible caller. */
static enum jbi_step next_guess(struct jbi_target *target, const struct jbi_frame *frame,
                                unsigned *attempt, struct jbi_frame *caller)
{
    enum { AFTER_FRAME_POINTER = 1000 };
    enum jbi_step failure = JBI_LOST;
    while (*attempt < AFTER_FRAME_POINTER) {
        struct jbi_candidate candidate = target->find_rule(target, frame, (*attempt)++);
        if (candidate.rule && !candidate.is_guess)
            continue;
        if (!candidate.rule)
            *attempt = AFTER_FRAME_POINTER;
        *caller = *frame;
        enum jbi_step step = jbi_apply_rule(
            target, candidate.rule ? candidate.rule : &jbi_frame_pointer_rule, caller);
        /* An interpreter may push a return address and jump, but it keeps a frame pointer. And
         * a register, unlike a slot, holds nothing stale. */
        bool needs_call = candidate.rule && caller->pc_slot;
        if (step == JBI_STEPPED &&
            jbi_can_have_called(target, frame, caller, needs_call) != JBI_CANNOT_REACH)
            return JBI_GUESSED;
        failure = step == JBI_OFF_STACK ? step : failure;
    }
    return failure;
}

/* How many more steps the walk takes from here without a scan, up to a number that convinces. */
static unsigned count_steps(struct jbi_target *target, struct jbi_frame frame)
{
    for (unsigned steps = 0; steps < CONVINCING_STEPS; steps++) {
        enum jbi_step step = jbi_step_surely(target, &frame);
        if (step == JBI_OUTERMOST || (step == JBI_OFF_STACK && steps))
            break;
        struct jbi_frame callee = frame;
        unsigned attempt = 0;
        if (step != JBI_STEPPED && next_guess(target, &callee, &attempt, &frame) != JBI_GUESSED)
            return steps;
    }
    return CONVINCING_STEPS;
}

enum jbi_step jbi_step_by_guess(struct jbi_target *target, struct jbi_frame *frame)
{
    struct jbi_frame caller, best;
    enum jbi_step step = JBI_LOST;
    int best_steps = -1;
    for (unsigned attempt = 0;
         best_steps < CONVINCING_STEPS &&
         (step = next_guess(target, frame, &attempt, &caller)) == JBI_GUESSED;) {
        int steps = (int)count_steps(target, caller);
        if (steps > best_steps) {
            best_steps = steps;
            best = caller;
        }
    }
    if (best_steps < 0)
        return step;
    *frame = best;
    return JBI_GUESSED;
}

/* The lowest value above `floor` that may be the caller's frame pointer, or 0. A higher one could
 * be that of a frame further out, and would skip those between. */
static uint64_t next_frame_pointer(struct jbi_target *target, const struct jbi_frame *frame,
                                   uint64_t slot, uint64_t floor)
{
    const struct jbi_registers *registers = &frame->registers;
    uint64_t lowest = 0, value = registers->known & JBI_BIT(JBI_FP) ? registers->value[JBI_FP] : 0;
    for (unsigned i = 1;; i++) {
        if (value > floor && value - slot < MAX_SCANNED_WORDS * WORD && value % WORD == 0 &&
            (!lowest || value < lowest))
            lowest = value;
        if (i > MAX_SAVED_REGISTERS || slot - i * WORD < registers->value[JBI_SP] ||
            !jbi_read_stack(target, slot - i * WORD, &value))
            return lowest;
    }
}

static bool is_convincing(struct jbi_target *target, const struct jbi_frame *frame,
                          struct jbi_frame *caller)
{
    struct jbi_registers *registers = &caller->registers;
    if (registers->known & JBI_BIT(JBI_FP))
        return count_steps(target, *caller) == CONVINCING_STEPS;
    registers->known |= JBI_BIT(JBI_FP);
    uint64_t *fp = &registers->value[JBI_FP];
    for (*fp = caller->pc_slot; *fp;) {
        *fp = next_frame_pointer(target, frame, caller->pc_slot, *fp);
        if (!*fp)
            registers->known &= ~JBI_BIT(JBI_FP);
        if (count_steps(target, *caller) == CONVINCING_STEPS)
            return true;
    }
    return false;
}

static enum jbi_step scan(struct jbi_target *target, struct jbi_frame *frame, unsigned words,
                          enum jbi_reach least)
{
    uint64_t slot = frame->registers.value[JBI_SP], word;
    for (unsigned i = 0; i < words; i++, slot += WORD) {
        if (!jbi_read_stack(target, slot, &word))
            return JBI_OFF_STACK;
        word = jbi_arch_strip(word);
        if (!target->is_code(target, word - 1))
            continue;
        struct jbi_frame caller = {
            .registers = {.value = {[JBI_SP] = slot + WORD, [JBI_PC] = word},
                          .known = JBI_BIT(JBI_SP) | JBI_BIT(JBI_PC)},
            .pc_slot = slot,
            .is_at_return = true,
        };
        if (jbi_can_have_called(target, frame, &caller, true) >= least &&
            is_convincing(target, frame, &caller)) {
            *frame = caller;
            return JBI_SCANNED;
        }
    }
    return JBI_LOST;
}

enum jbi_step jbi_step_by_scan(struct jbi_target *target, struct jbi_frame *frame)
{
    if (target->trace &&
        scan(target, frame, WORDS_SCANNED_FOR_CERTAINTY, JBI_REACHES) == JBI_SCANNED)
        return JBI_SCANNED;
    /* A link register is saved anywhere in a frame, so its slot does not tell where that ends. */
    return JBI_LINK ? JBI_LOST : scan(target, frame, MAX_SCANNED_WORDS, JBI_MAY_REACH);
}
