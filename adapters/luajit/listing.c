/* It runs for each instruction of each trace, where printf would cost more than the compiler. */
#include "adapters/luajit/listing.h"

#include "adapters/luajit/internals.h"
#include "adapters/luajit/vmdef.h"

#include <stdio.h>
#include <sys/param.h>

enum { KPRI = 22, KINT, KGC, KPTR, KKPTR, KNULL, KNUM, KINT64, KSLOT };
enum { TYPE_STRING = 4, TYPE_PROTOTYPE = 7, TYPE_FUNCTION = 8, TYPE_TABLE = 11 };
enum { TYPE_MASK = 31, TYPE_IS_PHI = 0x40 };
enum { NO_OPERAND = -1, MAX_STRING_BYTES = 20, MAX_WORD_BYTES = 48, MAX_ARGUMENTS = 32 };
enum { MAX_OPERAND_BYTES = 128, MAX_LINE_BYTES = (MAX_ARGUMENTS + 4) * MAX_OPERAND_BYTES };

static const char types[TYPE_MASK + 1][4] = {
    "nil", "fal", "tru", "lud", "str", "p32", "thr", "pro", "fun", "p64", "cdt", "tab",
    "udt", "flt", "num", "i8",  "u8",  "i16", "u16", "int", "u32", "i64", "u64", "sfp"};

/* Each of these writes at `to`, and returns the end of what it wrote. */

static char *put(char *to, const char *word)
{
    for (const char *end = to + MAX_WORD_BYTES; *word && to < end;)
        *to++ = *word++;
    return to;
}

static char *put_padded(char *to, const char *word, int width)
{
    memset(to, ' ', sizeof(uint64_t));
    char *end = put(to, word);
    return end > to + width ? end : to + width;
}

static inline char *put_digits(char *to, uint64_t value, unsigned base, int least)
{
    int count = 1;
    for (uint64_t rest = value / base; rest; rest /= base)
        count++;
    char *end = to + (count > least ? count : least);
    for (char *at = end; at > to; value /= base)
        *--at = "0123456789abcdef"[value % base];
    return end;
}

static char *put_ref(char *to, uint32_t ref)
{
    return put_digits(to, ref, 10, 4);
}

static char *put_literal(char *to, uint32_t value)
{
    return put_digits(put(to, "#"), value, 10, 1);
}

static char *put_signed(char *to, int64_t value)
{
    *to++ = value < 0 ? '-' : '+';
    return put_digits(to, value < 0 ? -(uint64_t)value : (uint64_t)value, 10, 1);
}

static char *put_address(char *to, const char *before, uint64_t address, const char *after)
{
    return put(put_digits(put(to, before), address, 16, 8), after);
}

static char *put_number(char *to, uint64_t bits)
{
    static const double exact_limit = 1e14, bias = 0x1.8p52;
    double number;
    memcpy(&number, &bits, sizeof number);
    if (number > -exact_limit && number < exact_limit && number == (double)(int64_t)number &&
        (number != 0 || !bits))
        return put_signed(to, (int64_t)number);
    return number == bias ? put(to, "bias") : to + snprintf(to, MAX_WORD_BYTES, "%+.14g", number);
}

static char *put_string(char *to, const void *string)
{
    uint32_t length;
    const char *text = internals_string(string, &length);
    *to++ = '"';
    for (const char *end = text + MIN(length, MAX_STRING_BYTES); text < end; text++) {
        if ((uint8_t)*text >= ' ')
            *to++ = *text;
        else if (*text == '\n' || *text == '\t' || *text == '\r')
            to = put(to, *text == '\n' ? "\\n" : *text == '\t' ? "\\t" : "\\r");
        else
            to = put_digits(put(to, "\\"), (uint8_t)*text, 10, 3);
    }
    return put(to, length > MAX_STRING_BYTES ? "\"~" : "\"");
}

static char *put_function(char *to, struct vm *vm, const void *function)
{
    unsigned number = internals_builtin_number(function);
    const char *builtin = vmdef_word(vm->vmdef, VMDEF_BUILTINS, number);
    if (number > 0)
        return put(to, builtin ? builtin : "C");
    const char *chunk = internals_chunk_name(function);
    if (chunk[0] != '@' && chunk[0] != '=') {
        to = put(to, "[string]");
    } else {
        const char *slash = strrchr(chunk, '/');
        to = put(to, slash ? slash + 1 : chunk + 1);
    }
    return put_digits(put(to, ":"), internals_line(function, 0), 10, 1);
}

/* Safe for any constant: the last is still followed by an instruction. */
static uint64_t wide_value(const struct raw_instruction *constant)
{
    uint64_t value;
    memcpy(&value, constant + 1, sizeof value);
    return value;
}

static char *put_constant(char *to, struct vm *vm, const struct raw_instruction *constant)
{
    unsigned type = constant->type & TYPE_MASK;
    uint64_t value = wide_value(constant);
    switch (constant->opcode) {
    case KPRI:
        return put(to, type == 0 ? "nil" : type == 1 ? "false" : "true");
    case KINT:
        return put_signed(to,
                          (int32_t)(constant->operands[0] | (uint32_t)constant->operands[1] << 16));
    case KINT64:
        return put_signed(to, (int64_t)value);
    case KNUM:
        return put_number(to, value);
    case KNULL:
        return put(to, "NULL");
    case KGC:
        if (type == TYPE_STRING)
            return put_string(to, (const void *)value);
        if (type == TYPE_FUNCTION)
            return put_function(to, vm, (const void *)value);
        if (type == TYPE_PROTOTYPE)
            return put_address(to, "proto: 0x", value, "");
        if (type == TYPE_TABLE)
            return put_address(to, "{0x", value, "}");
        break;
    default:
        break;
    }
    return value ? put_address(to, "[0x", value, "]") : put(to, "NULL");
}

static char *put_value(char *to, struct vm *vm, int32_t ref)
{
    if (ref >= 0)
        return put_ref(to, (uint32_t)ref);
    if (!vm->current)
        return put_digits(put(to, "K"), (uint64_t)-ref, 10, 1);
    const struct raw_instruction *code = vm->current->code, *constant = &code[REFERENCE_BIAS + ref];
    if (constant->opcode != KSLOT)
        return put_constant(to, vm, constant);
    to = put_constant(to, vm, &code[constant->operands[0]]);
    return put_digits(put(to, " @"), constant->operands[1], 10, 1);
}

/* The arguments are a chain of CARG, which starts with the last. */
static char *put_arguments(char *to, struct vm *vm, const struct ir *ir, int32_t ref, int room)
{
    if (ref < 0 || !ir->code.items[ref].is_argument || room == 1)
        return put_value(to, vm, ref);
    const int32_t *operands = ir->code.items[ref].operands;
    return put_value(put(put_arguments(to, vm, ir, operands[0], room - 1), " "), vm, operands[1]);
}

static char *put_call(char *to, struct vm *vm, const struct ir *ir, const struct instruction *call)
{
    int32_t callee = call->operands[1];
    if (operand_mode(call, 1) == MODE_LITERAL) {
        const char *name = vmdef_word(vm->vmdef, VMDEF_CALLS, (uint32_t)callee);
        to = name ? put(to, name) : put_literal(to, (uint32_t)callee);
    } else {
        if (callee > 0 && ir->code.items[callee].is_argument) /* It comes with a C type. */
            callee = ir->code.items[callee].operands[0];
        to = callee < 0 && vm->current
                 ? put_address(to, "[0x", wide_value(&vm->current->code[REFERENCE_BIAS + callee]),
                               "]")
                 : put_value(to, vm, callee);
    }
    to = put(to, " (");
    if (call->operands[0] != NO_OPERAND)
        to = put_arguments(to, vm, ir, call->operands[0], MAX_ARGUMENTS);
    return put(to, ")");
}

static char *put_flags(char *to, const char *letters, uint32_t flags)
{
    for (; *letters; letters++, flags >>= 1)
        if (flags & 1)
            *to++ = *letters;
    return to;
}

static char *put_conversion(char *to, uint32_t mode)
{
    enum { TARGET_SHIFT = 5, SIGN_EXTENDS = 0x800, CHECK_SHIFT = 12 };
    static const char *const checks[] = {"", " none", " index", " check"};
    to = put(put(put(to, types[mode >> TARGET_SHIFT & TYPE_MASK]), "."), types[mode & TYPE_MASK]);
    return put(put(to, mode & SIGN_EXTENDS ? " sext" : ""), checks[mode >> CHECK_SHIFT & 3]);
}

static bool is(const char *opcode, const char *name)
{
    return opcode[0] == name[0] && strcmp(opcode, name) == 0;
}

/* A second operand that is no value. */
static char *put_mode(char *to, struct vm *vm, const char *opcode, const int32_t *operands)
{
    static const char *const buffers[] = {"RESET", "APPEND", "WRITE", NULL};
    static const char *const sources[] = {"INT", "NUM", "CHAR", NULL};
    static const char *const directions[] = {"", "IN", "OUT", "INOUT", "", "", "OUT2", "INOUT2"};
    uint32_t mode = (uint32_t)operands[1];
    const char *word = NULL;
    if (is(opcode, "SLOAD"))
        return put_flags(to, "PFTCRIK", mode);
    if (is(opcode, "XLOAD"))
        return put_flags(to, "RVU", mode);
    if (is(opcode, "CONV"))
        return put_conversion(to, mode);
    if ((is(opcode, "FLOAD") && operands[0] != NO_OPERAND) || is(opcode, "FREF"))
        word = vmdef_word(vm->vmdef, VMDEF_FIELDS, mode);
    else if (is(opcode, "FPMATH"))
        word = vmdef_word(vm->vmdef, VMDEF_MATH, mode);
    else if (is(opcode, "BUFHDR"))
        word = buffers[mode % 4];
    else if (is(opcode, "TOSTR"))
        word = sources[mode % 4];
    else if (is(opcode, "TMPREF"))
        word = directions[mode % 8];
    else if (is(opcode, "UREFO") || is(opcode, "UREFC"))
        mode >>= 8; /* The rest is a hash. */
    return word ? put(to, word) : put_literal(to, mode);
}

static char *put_operands(char *to, struct vm *vm, const char *opcode,
                          const struct instruction *instruction)
{
    const int32_t *operands = instruction->operands;
    if (operand_mode(instruction, 0) == MODE_REFERENCE)
        to = put_value(to, vm, operands[0]);
    else if (operand_mode(instruction, 0) == MODE_LITERAL)
        to = put_literal(to, (uint32_t)operands[0]);
    if (operand_mode(instruction, 1) == MODE_LITERAL)
        return put_mode(put(to, "  "), vm, opcode, operands);
    if (operand_mode(instruction, 1) == MODE_REFERENCE &&
        (operands[1] != NO_OPERAND || !is(opcode, "CNEW")))
        return put_value(put(to, "  "), vm, operands[1]);
    return to;
}

static char *put_operation(char *to, struct vm *vm, const struct ir *ir,
                           const struct instruction *instruction)
{
    const char *opcode = vmdef_word(vm->vmdef, VMDEF_OPCODES, instruction->opcode);
    opcode = opcode ? opcode : "?";
    *to++ = ' ';
    *to++ = instruction->is_sunk ? '}' : instruction->is_guard ? '>' : ' ';
    *to++ = instruction->type & TYPE_IS_PHI ? '+' : ' ';
    *to++ = ' ';
    to = put_padded(put_padded(to, types[instruction->type & TYPE_MASK], 4), opcode, 7);
    to = opcode[0] == 'C' && opcode[1] == 'A' ? put_call(to, vm, ir, instruction)
                                              : put_operands(to, vm, opcode, instruction);
    while (to[-1] == ' ')
        to--;
    return to;
}

void listing_write(struct vm *vm, struct ir *ir, struct jbi_buffer *text)
{
    if (!vmdef_word(vm->vmdef, VMDEF_OPCODES, 0))
        return;
    jbi_buffer_put_byte(text, 0); /* So that no line has the offset 0. */
    for (uint32_t ref = 1, exit = 0; ref < ir->code.count; ref++) {
        struct instruction *instruction = &ir->code.items[ref];
        if (!instruction->is_operation && ref != ir->loop)
            continue;
        while (exit + 1 < ir->exits.count && ir->exits.items[exit + 1] <= ref)
            exit++;
        char line[MAX_LINE_BYTES], *end = put_ref(line, ref);
        end = ref == ir->loop ? put(end, " ------ LOOP ------------")
                              : put_operation(end, vm, ir, instruction);
        if (instruction->is_guard)
            end = put_digits(put(end, "  ; exit "), exit, 10, 1);
        *end++ = '\0';
        instruction->text = (uint32_t)text->size;
        jbi_buffer_put(text, line, (size_t)(end - line));
    }
}
