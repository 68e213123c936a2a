#include "lib/unwind/walk.h"

#include <string.h>

static const struct jbi_rule frame_pointer_rule = {
    .cfa = {.base = JBI_FP, .offset = 16},
    .term_count = 2,
    .terms = {{.target = JBI_PC, .base = JBI_BASE_CFA, .offset = -8, .is_loaded = true},
              {.target = JBI_FP, .base = JBI_BASE_CFA, .offset = -16, .is_loaded = true}},
};

static bool read_word(const struct jbi_target *target, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - target->stack_address;
    if (offset >= target->stack_size || target->stack_size - offset < sizeof *word)
        return false;
    memcpy(word, target->stack + offset, sizeof *word);
    return true;
}

static bool evaluate(const struct jbi_target *target, const struct jbi_registers *registers,
                     uint64_t cfa, struct jbi_term term, uint64_t *value)
{
    if (term.base != JBI_BASE_CFA && !(registers->known & JBI_BIT(term.base)))
        return false;
    *value =
        (term.base == JBI_BASE_CFA ? cfa : registers->value[term.base]) + (uint64_t)term.offset;
    if (term.is_loaded && !read_word(target, *value, value))
        return false;
    *value += (uint64_t)term.addend;
    return true;
}

static bool apply_rule(struct jbi_target *target, const struct jbi_rule *rule,
                       struct jbi_frame *frame)
{
    const struct jbi_registers *callee = &frame->registers;
    struct jbi_registers caller = *callee;
    uint64_t cfa, sp = callee->value[JBI_SP];
    if (!evaluate(target, callee, 0, rule->cfa, &cfa))
        return false;
    caller.value[JBI_SP] = cfa;
    caller.known = (callee->known & rule->preserved) | JBI_BIT(JBI_SP);
    for (unsigned i = 0; i < rule->term_count; i++) {
        struct jbi_term term = rule->terms[i];
        uint64_t value = 0;
        if (evaluate(target, callee, cfa, term, &value)) {
            caller.value[term.target] = value;
            caller.known |= JBI_BIT(term.target);
        } else if (term.is_loaded && value && value < sp && term.target != JBI_PC) {
            /* Tables go on naming a slot after the epilogue has popped it. */
            caller.known |= callee->known & JBI_BIT(term.target);
        }
    }
    bool is_at_return = rule->kind == JBI_RULE_CALL;
    if (!(caller.known & JBI_BIT(JBI_PC)) ||
        caller.value[JBI_SP] < sp + (frame->is_at_return ? sizeof sp : 0) ||
        !target->is_code(target, caller.value[JBI_PC] - is_at_return))
        return false;
    *frame = (struct jbi_frame){caller, is_at_return};
    return true;
}

enum jbi_step jbi_walk_step(struct jbi_target *target, struct jbi_frame *frame)
{
    const struct jbi_rule *rule = target->find_rule(target, jbi_frame_address(frame));
    if (rule && rule->kind == JBI_RULE_OUTERMOST)
        return JBI_AT_ROOT;
    return apply_rule(target, rule ? rule : &frame_pointer_rule, frame) ? JBI_STEPPED : JBI_CUT;
}
