/* Running an entry's instructions up to an address. */
#include "lib/unwind/cfi.h"
#include "lib/unwind/cfi_codes.h"

enum { MAX_REMEMBERED_ROWS = 8 };

enum state { STATE_UNSAID, STATE_SAME, STATE_UNDEFINED, STATE_TERM, STATE_TOO_COMPLEX };

struct row {
    struct jbi_term cfa, terms[JBI_REGISTER_COUNT];
    uint8_t states[JBI_REGISTER_COUNT];
    bool has_cfa;
    int32_t cfa_offset; /* Outlives an expression, for a later CFA_DEF_CFA_REGISTER. */
};

struct machine {
    const struct jbi_fde *fde;
    uint64_t location, target;
    struct row row, initial, remembered[MAX_REMEMBERED_ROWS];
    unsigned remembered_count;
};

static int32_t scaled(const struct machine *m, uint64_t factored)
{
    return (int32_t)(factored * (uint64_t)m->fde->data_alignment);
}

/* Vector registers and the like are of no use for unwinding, and are ignored. */
static void set_register(struct machine *m, uint64_t number, enum state state, struct jbi_term term)
{
    if (number < JBI_REGISTER_COUNT) {
        m->row.states[number] = (uint8_t)state;
        m->row.terms[number] = term;
    }
}

static void set_from_cfa(struct machine *m, uint64_t number, uint64_t factored, bool is_loaded)
{
    set_register(m, number, STATE_TERM,
                 (struct jbi_term){scaled(m, factored), 0, JBI_BASE_CFA, .is_loaded = is_loaded});
}

static void set_from_expression(struct machine *m, uint64_t number, struct cursor *c,
                                bool is_address)
{
    struct jbi_term term = {0};
    bool is_usable = jbi_cfi_expression(cursor_slice(c, cursor_uleb(c)), m->target, true, &term) &&
                     !(is_address && term.is_loaded);
    term.is_loaded = term.is_loaded || is_address;
    set_register(m, number, is_usable ? STATE_TERM : STATE_TOO_COMPLEX, term);
}

static void restore_register(struct machine *m, uint64_t number)
{
    if (number < JBI_REGISTER_COUNT)
        set_register(m, number, m->initial.states[number], m->initial.terms[number]);
}

static void set_cfa(struct machine *m, uint64_t number, int32_t offset)
{
    m->row.cfa = (struct jbi_term){.base = (uint8_t)number, .offset = offset};
    m->row.cfa_offset = offset;
    m->row.has_cfa = number < JBI_REGISTER_COUNT;
}

static bool run_register_instruction(struct machine *m, uint8_t opcode, struct cursor *c)
{
    uint64_t number = cursor_uleb(c), other;
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set_from_cfa(m, number, cursor_leb(c, opcode == CFA_OFFSET_EXTENDED_SF), true);
        return true;
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        set_from_cfa(m, number, -cursor_uleb(c), true);
        return true;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        set_from_cfa(m, number, cursor_leb(c, opcode == CFA_VAL_OFFSET_SF), false);
        return true;
    case CFA_RESTORE_EXTENDED:
        restore_register(m, number);
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        set_register(m, number, opcode == CFA_UNDEFINED ? STATE_UNDEFINED : STATE_SAME,
                     (struct jbi_term){0});
        return true;
    case CFA_REGISTER:
        other = cursor_uleb(c);
        set_register(m, number, other < JBI_REGISTER_COUNT ? STATE_TERM : STATE_TOO_COMPLEX,
                     (struct jbi_term){.base = (uint8_t)other});
        return true;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        set_from_expression(m, number, c, opcode == CFA_EXPRESSION);
        return true;
    case CFA_DEF_CFA:
        set_cfa(m, number, (int32_t)cursor_uleb(c));
        return true;
    case CFA_DEF_CFA_SF:
        set_cfa(m, number, scaled(m, cursor_leb(c, true)));
        return true;
    case CFA_DEF_CFA_REGISTER:
        set_cfa(m, number, m->row.cfa_offset);
        return true;
    default:
        return opcode == CFA_GNU_ARGS_SIZE;
    }
}

static bool run_instruction(struct machine *m, struct cursor *c)
{
    uint8_t opcode = cursor_u8(c), operand = opcode & CFA_OPERAND_MASK;
    uint64_t advance = 0;
    switch (opcode > CFA_OPERAND_MASK ? opcode - operand : opcode) {
    case CFA_NOP:
        break;
    case CFA_AARCH64_NEGATE_RA_STATE: /* Return addresses are stripped, signed or not. */
        return JBI_MAY_SIGN_RETURNS;
    case CFA_ADVANCE_LOC:
        advance = operand;
        break;
    case CFA_ADVANCE_LOC1:
        advance = cursor_u8(c);
        break;
    case CFA_ADVANCE_LOC2:
        advance = cursor_u16(c);
        break;
    case CFA_ADVANCE_LOC4:
        advance = cursor_u32(c);
        break;
    case CFA_OFFSET:
        set_from_cfa(m, operand, cursor_uleb(c), true);
        break;
    case CFA_RESTORE:
        restore_register(m, operand);
        break;
    case CFA_REMEMBER_STATE:
        if (m->remembered_count == MAX_REMEMBERED_ROWS)
            return false;
        m->remembered[m->remembered_count++] = m->row;
        break;
    case CFA_RESTORE_STATE:
        if (m->remembered_count == 0)
            return false;
        m->row = m->remembered[--m->remembered_count];
        break;
    case CFA_DEF_CFA_OFFSET:
        m->row.cfa.offset = m->row.cfa_offset = (int32_t)cursor_uleb(c);
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        m->row.cfa.offset = m->row.cfa_offset = scaled(m, cursor_leb(c, true));
        break;
    case CFA_DEF_CFA_EXPRESSION:
        m->row.has_cfa =
            jbi_cfi_expression(cursor_slice(c, cursor_uleb(c)), m->target, false, &m->row.cfa);
        break;
    default:
        return run_register_instruction(m, opcode, c);
    }
    m->location += advance * m->fde->code_alignment;
    return true;
}

static bool run(struct machine *m, struct cursor c)
{
    while (cursor_left(&c) && m->location <= m->target)
        if (!run_instruction(m, &c))
            return false;
    return !c.failed;
}

bool jbi_cfi_rule(const struct jbi_fde *fde, uint64_t address, struct jbi_rule *rule)
{
    struct machine m;
    m.fde = fde;
    m.location = fde->start;
    m.target = address;
    m.initial = m.row = (struct row){0};
    m.remembered_count = 0;
    if (fde->return_register >= JBI_REGISTER_COUNT || !run(&m, fde->initial_instructions))
        return false;
    m.initial = m.row;
    if (!run(&m, fde->instructions))
        return false;

    const struct row *row = &m.row;
    enum state return_state = row->states[fde->return_register];
    if (return_state == STATE_UNDEFINED) {
        *rule = (struct jbi_rule){.kind = JBI_RULE_OUTERMOST};
        return true;
    }
    bool is_in_place = JBI_LINK && (return_state == STATE_UNSAID || return_state == STATE_SAME) &&
                       fde->return_register != JBI_PC;
    if ((return_state != STATE_TERM && !is_in_place) || !row->has_cfa)
        return false;
    *rule = (struct jbi_rule){.cfa = row->cfa,
                              .kind = fde->is_signal_frame ? JBI_RULE_SIGNAL : JBI_RULE_CALL,
                              .is_from_table = true};
    jbi_rule_add(rule, JBI_PC,
                 is_in_place ? (struct jbi_term){.base = (uint8_t)fde->return_register}
                             : row->terms[fde->return_register]);
    for (unsigned number = 0; number < JBI_PC; number++) {
        /* The call overwrote what the caller had in the link register. */
        bool is_lost = JBI_LINK & JBI_BIT(number) && !fde->is_signal_frame;
        enum state state = is_lost ? STATE_UNDEFINED : row->states[number];
        if (state == STATE_TERM)
            jbi_rule_add(rule, number, row->terms[number]);
        else if (state == STATE_SAME ||
                 (state == STATE_UNSAID && JBI_CALLEE_SAVED & JBI_BIT(number)))
            rule->preserved |= JBI_BIT(number);
    }
    return true;
}
