/* Applying rules. */
#include "lib/unwind/walk.h"

#include <string.h>

/* A caller that is further away than this is on another stack. */
#define MAX_FRAME_BYTES (UINT64_C(16) << 20)

enum { SMALLEST_PAGE_BYTES = 4096 };

static inline bool read_stack(struct jbi_target *target, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - target->stack_address;
    if (offset >= target->stack_size || target->stack_size - offset < sizeof *word)
        return target->read_stack && target->read_stack(target, address, word);
    memcpy(word, target->stack + offset, sizeof *word);
    return true;
}

bool jbi_read_stack(struct jbi_target *target, uint64_t address, uint64_t *word)
{
    return read_stack(target, address, word);
}

struct evaluated {
    uint64_t value, slot;
    bool is_known;
};

static inline struct evaluated evaluate(struct jbi_target *target,
                                        const struct jbi_registers *registers, uint64_t cfa,
                                        struct jbi_term term)
{
    bool is_from_cfa = term.base == JBI_BASE_CFA;
    if (!is_from_cfa && !(registers->known & JBI_BIT(term.base)))
        return (struct evaluated){0};
    uint64_t value = (is_from_cfa ? cfa : registers->value[term.base]) + (uint64_t)term.offset;
    if (term.index) {
        if (!(registers->known & JBI_BIT(term.index - 1)))
            return (struct evaluated){0};
        value += registers->value[term.index - 1];
    }
    uint64_t slot = term.is_loaded ? value : 0;
    bool is_known = !term.is_loaded || read_stack(target, slot, &value);
    return (struct evaluated){value + (uint64_t)term.addend, slot, is_known};
}

static enum jbi_step why_unknown(struct evaluated term, uint64_t sp)
{
    if (!term.slot)
        return JBI_LOST;
    return term.slot - sp < MAX_FRAME_BYTES ? JBI_OFF_STACK : JBI_DEAD_END;
}

enum jbi_step jbi_apply_rule(struct jbi_target *target, const struct jbi_rule *rule,
                             struct jbi_frame *frame)
{
    if (rule->kind == JBI_RULE_OUTERMOST)
        return JBI_OUTERMOST;
    struct jbi_registers *registers = &frame->registers;
    uint64_t sp = registers->value[JBI_SP];
    struct evaluated cfa = evaluate(target, registers, 0, rule->cfa);
    if (!cfa.is_known)
        return why_unknown(cfa, sp);
    struct evaluated pc = evaluate(target, registers, cfa.value, rule->terms[0]);
    if (!pc.is_known)
        return why_unknown(pc, sp);
    pc.value = jbi_arch_strip(pc.value);
    bool is_at_return = rule->kind == JBI_RULE_CALL;
    bool is_from_cfa = rule->terms[0].base == JBI_BASE_CFA; /* It is not in longjmp. */
    if (!pc.value ||
        (is_at_return && (is_from_cfa || !rule->is_from_table) && cfa.value - sp > MAX_FRAME_BYTES))
        return JBI_DEAD_END;
    /* Only a frame that has popped its return address can be empty, so every walk ends. */
    if ((cfa.value == sp && frame->is_at_return && is_at_return) ||
        !target->is_code(target, pc.value - is_at_return))
        return JBI_LOST;

    uint64_t values[JBI_REGISTER_COUNT], known = registers->known & rule->preserved;
    for (unsigned i = 1; i < rule->term_count; i++) {
        unsigned number = rule->terms[i].target;
        struct evaluated saved = evaluate(target, registers, cfa.value, rule->terms[i]);
        values[i] = saved.is_known ? saved.value : registers->value[number];
        if (saved.is_known)
            known |= JBI_BIT(number);
        else if (rule->is_from_table && saved.slot && saved.slot < sp) /* It has been popped. */
            known |= registers->known & JBI_BIT(number);
    }
    registers->value[JBI_SP] = cfa.value;
    for (unsigned i = 1; i < rule->term_count; i++)
        registers->value[rule->terms[i].target] = values[i];
    registers->value[JBI_PC] = pc.value;
    registers->known = known | JBI_BIT(JBI_SP) | JBI_BIT(JBI_PC);
    if (JBI_LINK && rule->is_cfa_a_floor)
        registers->known &= ~JBI_BIT(JBI_SP);
    frame->pc_slot = pc.slot;
    frame->is_at_return = is_at_return;
    return JBI_STEPPED;
}

enum jbi_step jbi_step_surely(struct jbi_target *target, struct jbi_frame *frame)
{
    enum jbi_step failure = JBI_LOST;
    for (unsigned attempt = 0;; attempt++) {
        struct jbi_candidate candidate = target->find_rule(target, frame, attempt);
        if (!candidate.rule || candidate.is_guess)
            return failure;
        enum jbi_step step = jbi_apply_rule(target, candidate.rule, frame);
        if (step != JBI_LOST && step != JBI_DEAD_END)
            return step;
        failure = step == JBI_DEAD_END ? step : failure;
    }
}

size_t jbi_read_code_before(struct jbi_target *target, uint64_t address, uint8_t *code)
{
    if (target->read_code(target, address - JBI_LOOK_BEHIND_BYTES, code, JBI_LOOK_BEHIND_BYTES))
        return JBI_LOOK_BEHIND_BYTES;
    size_t in_page = address % SMALLEST_PAGE_BYTES; /* The page before may not be mapped. */
    bool is_read = in_page < JBI_LOOK_BEHIND_BYTES &&
                   target->read_code(target, address - in_page, code, in_page);
    return is_read ? in_page : 0;
}

struct jbi_call jbi_call_before(struct jbi_target *target, uint64_t return_address)
{
    uint8_t code[JBI_LOOK_BEHIND_BYTES];
    size_t size = jbi_read_code_before(target, return_address, code);
    if (!size)
        return (struct jbi_call){.is_call = true, .may_be_indirect = true};
    struct jbi_call call = jbi_arch_call_before(code, size, return_address);
    if (call.target && !target->is_code(target, call.target))
        call = (struct jbi_call){call.may_be_indirect, call.may_be_indirect, 0};
    return call;
}

static void set_signal_rule(struct jbi_rule *rule)
{
    *rule = (struct jbi_rule){.cfa = {.base = JBI_SP}, .kind = JBI_RULE_SIGNAL};
    for (unsigned number = JBI_REGISTER_COUNT; number-- > 0;) {
        size_t offset = jbi_arch_context_place + jbi_arch_context_offset(number);
        jbi_rule_add(
            rule, number,
            (struct jbi_term){.base = JBI_SP, .offset = (int32_t)offset, .is_loaded = true});
    }
}

bool jbi_signal_rule(struct jbi_target *target, const struct jbi_frame *frame,
                     struct jbi_rule *rule)
{
    uint8_t code[JBI_SIGNAL_RETURN_BYTES];
    for (size_t into = 0; into < (frame->is_at_return ? 1 : sizeof code); into++)
        if (target->read_code(target, frame->registers.value[JBI_PC] - into, code, sizeof code) &&
            into < jbi_arch_signal_return(code)) {
            set_signal_rule(rule);
            return true;
        }
    return false;
}
