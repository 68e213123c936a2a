/* DWARF expressions, evaluated without a frame. Those that compilers, linkers and the C library
 * write (signal frames, realigned stacks, PLT entries) all reduce to one term. */
#include "lib/unwind/cfi.h"

enum {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08,
    OP_CONST1S = 0x09,
    OP_CONST2U = 0x0a,
    OP_CONST2S = 0x0b,
    OP_CONST4U = 0x0c,
    OP_CONST4S = 0x0d,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_GE = 0x2a,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
};

enum { MAX_DEPTH = 8 };

static struct jbi_term constant(uint64_t value)
{
    return (struct jbi_term){.base = JBI_BASE_ZERO, .offset = (int32_t)value};
}

static bool is_constant(struct jbi_term term)
{
    return term.base == JBI_BASE_ZERO && !term.is_loaded;
}

/* Returns false if `opcode` does not push a value. */
static bool take_operand(uint8_t opcode, struct cursor *c, uint64_t address, struct jbi_term *term)
{
    if (opcode >= OP_LIT0 && opcode <= OP_LIT31) {
        *term = constant(opcode - OP_LIT0);
        /* NOLINTNEXTLINE(misc-redundant-expression): AArch64's pc has no such opcode. */
    } else if (opcode == OP_BREG0 + JBI_PC && opcode <= OP_BREG31) {
        /* A PLT's rule needs only the low bits, which loading leaves as they are. */
        *term = constant(address + cursor_leb(c, true));
    } else if (opcode >= OP_BREG0 && opcode < OP_BREG0 + JBI_PC) {
        *term = (struct jbi_term){.base = opcode - OP_BREG0, .offset = (int32_t)cursor_sleb(c)};
    } else if (opcode == OP_CONST1U || opcode == OP_CONST1S) {
        *term = constant(opcode == OP_CONST1U ? cursor_u8(c) : (uint64_t)(int8_t)cursor_u8(c));
    } else if (opcode == OP_CONST2U || opcode == OP_CONST2S) {
        *term = constant(opcode == OP_CONST2U ? cursor_u16(c) : (uint64_t)(int16_t)cursor_u16(c));
    } else if (opcode == OP_CONST4U || opcode == OP_CONST4S) {
        *term = constant(cursor_u32(c));
    } else if (opcode == OP_CONSTU || opcode == OP_CONSTS) {
        *term = constant(cursor_leb(c, opcode == OP_CONSTS));
    } else {
        return false;
    }
    return true;
}

static bool combine(uint8_t opcode, struct jbi_term *left, struct jbi_term right)
{
    if (opcode == OP_PLUS && is_constant(*left)) {
        struct jbi_term swapped = *left;
        *left = right;
        right = swapped;
    }
    if (!is_constant(right))
        return false;
    uint32_t a = (uint32_t)left->offset, b = (uint32_t)right.offset;
    if (opcode == OP_PLUS || opcode == OP_MINUS) {
        int32_t *sum = left->is_loaded ? &left->addend : &left->offset;
        *sum = (int32_t)((uint32_t)*sum + (opcode == OP_PLUS ? b : -b));
        return true;
    }
    if (!is_constant(*left))
        return false;
    if (opcode == OP_AND)
        *left = constant(a & b);
    else if (opcode == OP_MUL)
        *left = constant((uint64_t)a * b);
    else if (opcode == OP_SHL && b < 32)
        *left = constant(a << b);
    else if (opcode == OP_GE)
        *left = constant(left->offset >= right.offset);
    else
        return false;
    return true;
}

bool jbi_cfi_expression(struct cursor expression, uint64_t address, bool starts_with_cfa,
                        struct jbi_term *term)
{
    struct jbi_term stack[MAX_DEPTH + 1] = {{.base = JBI_BASE_CFA}};
    size_t depth = starts_with_cfa;
    while (cursor_left(&expression)) {
        uint8_t opcode = cursor_u8(&expression);
        bool is_sound;
        if (take_operand(opcode, &expression, address, &stack[depth])) {
            is_sound = ++depth <= MAX_DEPTH;
        } else if (depth && opcode == OP_DEREF) {
            is_sound = !stack[depth - 1].is_loaded;
            stack[depth - 1].is_loaded = true;
        } else if (depth && opcode == OP_PLUS_UCONST) {
            is_sound = combine(OP_PLUS, &stack[depth - 1], constant(cursor_uleb(&expression)));
        } else {
            is_sound = depth >= 2 && combine(opcode, &stack[depth - 2], stack[depth - 1]);
            depth--;
        }
        if (!is_sound)
            return false;
    }
    if (expression.failed || !depth || stack[depth - 1].base == JBI_BASE_ZERO)
        return false;
    *term = stack[depth - 1];
    return true;
}
