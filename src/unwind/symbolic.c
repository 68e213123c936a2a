#include "unwind/symbolic.h"

#define WORD ((int64_t)sizeof(uint64_t))

struct value value_derive(struct symbols *symbols, enum derivation how, struct value a,
                          struct value b)
{
    if (how != DERIVED_OPAQUE && (!a.symbol || !b.symbol))
        return UNKNOWN_VALUE;
    VEC_PUSH(symbols->derived, (struct derived){how, a, b});
    return (struct value){SYMBOL_FIRST_DERIVED + (uint32_t)symbols->derived.count - 1, 0};
}

struct value value_add(struct symbols *symbols, struct value a, struct value b)
{
    if (a.symbol == SYMBOL_ZERO || b.symbol == SYMBOL_ZERO)
        return a.symbol == SYMBOL_ZERO ? value_plus(b, a.offset) : value_plus(a, b.offset);
    return value_derive(symbols, DERIVED_SUM, a, b);
}

void state_init(struct machine_state *state)
{
    for (unsigned number = 0; number < JBI_PC; number++)
        state->registers[number] = initial_value(number);
    state->slot_count = 0;
}

void state_copy(struct machine_state *to, const struct machine_state *from)
{
    memcpy(to, from,
           offsetof(struct machine_state, slots) + from->slot_count * sizeof(struct slot));
}

static const struct slot *find_slot(const struct machine_state *state, struct value address)
{
    for (uint32_t i = 0; i < state->slot_count; i++)
        if (values_equal(state->slots[i].address, address))
            return &state->slots[i];
    return NULL;
}

struct value state_load(const struct machine_state *state, struct symbols *symbols,
                        struct value address)
{
    const struct slot *slot = find_slot(state, address);
    return slot ? slot->value : value_derive(symbols, DERIVED_LOAD, address, constant_value(0));
}

static bool may_be_callers(struct value value)
{
    unsigned number = value.symbol - SYMBOL_FIRST_REGISTER;
    return number < JBI_PC && (JBI_CALLEE_SAVED | JBI_BIT(JBI_SP)) & JBI_BIT(number);
}

void state_store(struct machine_state *state, struct value address, struct value value)
{
    /* Anything else is the heap, where only a constant can matter: it may be where to jump next. */
    bool is_on_stack = address.symbol == state->registers[JBI_SP].symbol ||
                       address.symbol == state->registers[JBI_FP].symbol ||
                       address.symbol == initial_value(JBI_SP).symbol;
    if (!address.symbol ||
        (!is_on_stack && (value.symbol != SYMBOL_ZERO || value.offset <= UINT16_MAX) &&
         !find_slot(state, address)))
        return;
    struct slot *slot = (struct slot *)find_slot(state, address);
    if (!slot && state->slot_count < MAX_TRACKED_SLOTS)
        slot = &state->slots[state->slot_count++];
    /* When full, give up a late spill rather than one of the early saves. */
    for (uint32_t i = MAX_TRACKED_SLOTS; !slot && i-- > 0;)
        if (!may_be_callers(state->slots[i].value) || i == 0)
            slot = &state->slots[i];
    *slot = (struct slot){address, value};
}

/* In SBCL the caller builds the frame, with a gap for the return address, and the callee pops it.
 */
static void pop_callees_frame(struct machine_state *state)
{
    struct value fp = state->registers[JBI_FP];
    const struct slot *saved = find_slot(state, fp), *gap = find_slot(state, value_plus(fp, WORD));
    bool is_new_room = fp.symbol == initial_value(JBI_SP).symbol
                           ? fp.offset <= -2 * WORD
                           : fp.symbol != initial_value(JBI_FP).symbol || fp.offset < -WORD;
    for (const struct slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
        is_new_room &=
            slot == saved || slot == gap || !values_equal(slot->value, initial_value(JBI_FP));
    if (saved && values_equal(saved->value, initial_value(JBI_FP)) && is_new_room &&
        values_equal(fp, state->registers[JBI_SP]) &&
        (!gap || values_equal(gap->value, saved->value))) {
        state->registers[JBI_SP] = value_plus(fp, 2 * WORD);
        state->registers[JBI_FP] = saved->value;
    }
}

void state_step_over_call(struct machine_state *state)
{
    pop_callees_frame(state);
    for (unsigned number = 0; number < JBI_PC; number++)
        if (number != JBI_SP && !(JBI_CALLEE_SAVED & JBI_BIT(number)))
            state->registers[number] = UNKNOWN_VALUE;
}

static struct value evaluate(const struct machine_state *state, struct symbols *symbols,
                             struct value cfa, struct jbi_term term)
{
    if (term.base == JBI_PC)
        return UNKNOWN_VALUE;
    struct value value =
        value_plus(term.base == JBI_BASE_CFA ? cfa : state->registers[term.base], term.offset);
    if (term.index)
        value = value_add(symbols, value, state->registers[term.index - 1]);
    return term.is_loaded ? value_plus(state_load(state, symbols, value), term.addend) : value;
}

static bool fits(int64_t number)
{
    return number == (int32_t)number;
}

/* As an offset from the frame address if there is one and that works, else from a register. */
static bool to_plain_term(struct value value, const struct value *cfa, struct jbi_term *term)
{
    unsigned number = value.symbol - SYMBOL_FIRST_REGISTER;
    bool is_from_cfa = cfa && value.symbol == cfa->symbol;
    int64_t offset =
        is_from_cfa ? value_plus(value, -(int64_t)(int32_t)cfa->offset).offset : value.offset;
    *term = (struct jbi_term){.base = is_from_cfa ? JBI_BASE_CFA : (uint8_t)number,
                              .offset = (int32_t)offset};
    return (is_from_cfa || number < JBI_PC) && fits(offset);
}

static bool to_term(const struct symbols *symbols, struct value value, const struct value *cfa,
                    struct jbi_term *term)
{
    const struct derived *load = derivation_of(symbols, value);
    if (!load)
        return value.symbol && to_plain_term(value, NULL, term);
    struct jbi_term index;
    if (load->how == DERIVED_SUM && to_plain_term(load->b, NULL, &index) &&
        to_plain_term(value_plus(value_plus(load->a, value.offset), index.offset), NULL, term)) {
        term->index = index.base + 1;
        return true;
    }
    if (load->how != DERIVED_LOAD || !fits(value.offset) || !to_plain_term(load->a, cfa, term))
        return false;
    term->is_loaded = true;
    term->addend = (int32_t)value.offset;
    return true;
}

bool rule_at_start(const struct machine_state *state, struct symbols *symbols,
                   const struct jbi_rule *here, struct jbi_rule *start)
{
    if (here->kind != JBI_RULE_CALL)
        return false;
    struct value cfa = evaluate(state, symbols, UNKNOWN_VALUE, here->cfa);
    struct value values[JBI_REGISTER_COUNT] = {0};
    for (unsigned number = 0; number < JBI_PC; number++)
        if (here->preserved & JBI_BIT(number))
            values[number] = state->registers[number];
    for (unsigned i = 0; i < here->term_count; i++)
        values[here->terms[i].target] = evaluate(state, symbols, cfa, here->terms[i]);

    /* A callee that builds its caller's frame returns with more on the stack than there is now. */
    if (cfa.symbol == initial_value(JBI_SP).symbol && cfa.offset < 0)
        cfa.offset = 0;
    *start = (struct jbi_rule){0};
    if (!to_term(symbols, cfa, NULL, &start->cfa)) {
        /* It pops a varying number of arguments. Callers of such code keep a frame pointer, so the
         * place of the return address is near enough. */
        const struct derived *slot = derivation_of(symbols, values[JBI_PC]);
        cfa = !slot                       ? initial_value(JBI_SP)
              : slot->how == DERIVED_LOAD ? value_plus(slot->a, WORD)
                                          : UNKNOWN_VALUE;
        if (!to_term(symbols, cfa, NULL, &start->cfa))
            return false;
    }
    struct jbi_term term;
    if (!to_term(symbols, values[JBI_PC], &cfa, &term))
        return false;
    jbi_rule_add(start, JBI_PC, term);
    for (unsigned number = 0; number < JBI_PC; number++) {
        if (!(JBI_CALLEE_SAVED & JBI_BIT(number)))
            continue;
        if (values_equal(values[number], initial_value(number)))
            start->preserved |= JBI_BIT(number);
        else if (to_term(symbols, values[number], &cfa, &term))
            jbi_rule_add(start, number, term);
    }
    return true;
}

/* Rewrites a term for a state in which its register has moved by a known amount. */
static bool shift_term(const struct machine_state *state, struct value cfa, struct jbi_term *term)
{
    if (term->index)
        return false;
    bool is_from_cfa = term->base == JBI_BASE_CFA;
    struct value base = is_from_cfa ? cfa : initial_value(term->base);
    if (term->is_loaded && find_slot(state, value_plus(base, term->offset)))
        return false;
    /* A sample's copy starts at the stack pointer, so a slot below that is of no use. */
    struct value sp = state->registers[JBI_SP];
    if (term->is_loaded && base.symbol == sp.symbol &&
        value_plus(base, term->offset).offset < sp.offset)
        return false;
    if (is_from_cfa)
        return true;
    struct value now = state->registers[term->base];
    if (now.symbol != base.symbol || !fits(now.offset) || !fits(term->offset - now.offset))
        return false;
    term->offset -= (int32_t)now.offset;
    return true;
}

bool rule_in_state(const struct machine_state *state, const struct jbi_rule *start,
                   struct jbi_rule *here)
{
    *here = *start;
    for (unsigned number = 0; number < JBI_PC; number++)
        if (start->preserved & JBI_BIT(number) &&
            !values_equal(state->registers[number], initial_value(number)))
            return false;
    /* A register that has been saved is still intact on this path, but need not be on others. */
    for (uint32_t i = 0; i < state->slot_count; i++)
        if (may_be_callers(state->slots[i].value) &&
            start->preserved & JBI_BIT(state->slots[i].value.symbol - SYMBOL_FIRST_REGISTER))
            return false;
    struct value cfa = start->cfa.is_loaded
                           ? UNKNOWN_VALUE
                           : value_plus(initial_value(start->cfa.base), start->cfa.offset);
    bool holds = shift_term(state, cfa, &here->cfa);
    for (unsigned i = 0; holds && i < here->term_count; i++)
        holds = shift_term(state, cfa, &here->terms[i]);
    return holds;
}

bool rule_since_entry(const struct machine_state *state, struct jbi_rule *here)
{
    uint32_t entry_sp = initial_value(JBI_SP).symbol;
    uint8_t base =
        state->registers[JBI_FP].symbol == entry_sp && state->registers[JBI_SP].symbol != entry_sp
            ? JBI_FP
            : JBI_SP;
    struct value anchor = state->registers[base];
    if (anchor.symbol != entry_sp || !fits(anchor.offset) || !fits(WORD - anchor.offset))
        return false;
    *here = (struct jbi_rule){.cfa = {.base = base, .offset = (int32_t)(WORD - anchor.offset)}};
    struct jbi_term saved = {.base = JBI_BASE_CFA, .offset = -WORD, .is_loaded = true};
    jbi_rule_add(here, JBI_PC, saved);
    for (unsigned number = 0; number < JBI_PC; number++) {
        if (!(JBI_CALLEE_SAVED & JBI_BIT(number)))
            continue;
        if (values_equal(state->registers[number], initial_value(number))) {
            here->preserved |= JBI_BIT(number);
            continue;
        }
        for (const struct slot *slot = state->slots; slot < state->slots + state->slot_count;
             slot++) {
            if (slot->address.symbol == entry_sp &&
                values_equal(slot->value, initial_value(number))) {
                saved.offset = (int32_t)value_plus(slot->address, -WORD).offset;
                jbi_rule_add(here, number, saved);
                break;
            }
        }
    }
    return true;
}
