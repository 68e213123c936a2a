#include "unwind/instruction.h"

#include <Zydis/Zydis.h>

enum { WORD = 8, NO_REGISTER = -1 };

const uint64_t call_alignment = 16;

struct step {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t next_address;
    const uint8_t *following;
    size_t following_size;
    struct machine_state *state;
    struct symbols *symbols;
};

/* The DWARF number of the general register that holds this one. */
static int number_of(ZydisRegister name)
{
    static const int8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    if (name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15)
        return numbers[name - ZYDIS_REGISTER_RAX];
    if (name < ZYDIS_REGISTER_AL || name > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    return numbers[ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
                   ZYDIS_REGISTER_RAX];
}

static struct value register_value(const struct step *step, ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_RIP || name == ZYDIS_REGISTER_NONE)
        return constant_value(name == ZYDIS_REGISTER_RIP ? step->next_address : 0);
    bool is_whole = name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15;
    return is_whole ? step->state->registers[number_of(name)] : UNKNOWN_VALUE;
}

/* Without the index, if there is one. */
static struct value base_address(const struct step *step, const ZydisDecodedOperand *operand)
{
    bool is_thread_local =
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS;
    return is_thread_local
               ? UNKNOWN_VALUE
               : value_plus(register_value(step, operand->mem.base), operand->mem.disp.value);
}

static struct value address_of(const struct step *step, const ZydisDecodedOperand *operand)
{
    struct value index = register_value(step, operand->mem.index);
    if (index.symbol == SYMBOL_ZERO)
        return value_plus(base_address(step, operand),
                          (int64_t)((uint64_t)index.offset * operand->mem.scale));
    return operand->mem.scale == 1 ? value_add(step->symbols, base_address(step, operand), index)
                                   : UNKNOWN_VALUE;
}

static struct value read_operand(const struct step *step, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return constant_value(operand->imm.value.u +
                              (operand->imm.is_relative ? step->next_address : 0));
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return register_value(step, operand->reg.value);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return UNKNOWN_VALUE;
    bool is_word = operand->size == WORD * 8;
    if (operand->mem.index != ZYDIS_REGISTER_NONE && operand->mem.scale * 8 == operand->size &&
        (is_word || step->instruction.mnemonic == ZYDIS_MNEMONIC_MOVSXD))
        return value_derive(step->symbols, DERIVED_ELEMENT, base_address(step, operand),
                            constant_value(operand->mem.scale));
    return is_word ? state_load(step->state, step->symbols, address_of(step, operand))
                   : UNKNOWN_VALUE;
}

static void write_register(struct step *step, int number, struct value value)
{
    /* Pushes and pops still pair up on a stack whose place is not known. */
    if (number == JBI_SP && !value.symbol)
        value = value_derive(step->symbols, DERIVED_OPAQUE, value, value);
    if (number != NO_REGISTER)
        step->state->registers[number] = value;
}

static void write_operand(struct step *step, const ZydisDecodedOperand *operand, struct value value)
{
    bool is_constant_half = operand->size == 32 && value.symbol == SYMBOL_ZERO &&
                            operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
    if (operand->size != WORD * 8)
        value = is_constant_half ? constant_value((uint32_t)value.offset) : UNKNOWN_VALUE;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        write_register(step, number_of(operand->reg.value), value);
    else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == WORD * 8)
        state_store(step->state, address_of(step, operand), value);
}

static void push(struct step *step, struct value value)
{
    struct value *sp = &step->state->registers[JBI_SP];
    *sp = value_plus(*sp, -WORD);
    state_store(step->state, *sp, value);
}

static struct value pop(struct step *step)
{
    struct value *sp = &step->state->registers[JBI_SP];
    struct value value = state_load(step->state, step->symbols, *sp);
    *sp = value_plus(*sp, WORD);
    return value;
}

static struct value subtract(struct value a, struct value b)
{
    return b.symbol == SYMBOL_ZERO ? value_plus(a, (int64_t) - (uint64_t)b.offset) : UNKNOWN_VALUE;
}

/* A large frame is probed a page at a time, until "cmp rsp, REGISTER; jne back" finds its end. */
static void end_probe_loop(struct step *step)
{
    enum { JNE_SHORT = 0x75, BACKWARDS = 0x80 };
    const ZydisDecodedOperand *operands = step->operands;
    if (step->following_size < 2 || step->following[0] != JNE_SHORT ||
        step->following[1] < BACKWARDS || operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
        operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER)
        return;
    for (int i = 0; i < 2; i++)
        if (operands[i].reg.value == ZYDIS_REGISTER_RSP)
            write_register(step, JBI_SP, register_value(step, operands[!i].reg.value));
}

/* Returns false for an instruction whose results we do not follow. */
static bool move_data(struct step *step)
{
    const ZydisDecodedOperand *first = &step->operands[0], *second = &step->operands[1];
    struct value *registers = step->state->registers, value;
    switch (step->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
        write_operand(step, first, read_operand(step, second));
        return true;
    case ZYDIS_MNEMONIC_LEA:
        write_operand(step, first, address_of(step, second));
        return true;
    case ZYDIS_MNEMONIC_ADD:
        write_operand(
            step, first,
            value_add(step->symbols, read_operand(step, first), read_operand(step, second)));
        return true;
    case ZYDIS_MNEMONIC_SUB:
        write_operand(step, first, subtract(read_operand(step, first), read_operand(step, second)));
        return true;
    case ZYDIS_MNEMONIC_CMP:
        end_probe_loop(step);
        return true;
    case ZYDIS_MNEMONIC_XCHG:
        value = read_operand(step, first);
        write_operand(step, first, read_operand(step, second));
        write_operand(step, second, value);
        return true;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(step,
             step->instruction.operand_count_visible ? read_operand(step, first) : UNKNOWN_VALUE);
        return true;
    case ZYDIS_MNEMONIC_POP:
        write_operand(step, first, pop(step));
        return true;
    case ZYDIS_MNEMONIC_POPFQ:
        pop(step);
        return true;
    case ZYDIS_MNEMONIC_ENTER:
        push(step, registers[JBI_FP]);
        registers[JBI_FP] = registers[JBI_SP];
        registers[JBI_SP] = subtract(registers[JBI_SP], read_operand(step, first));
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        write_register(step, JBI_SP, registers[JBI_FP]);
        registers[JBI_FP] = pop(step);
        return true;
    default:
        return false;
    }
}

/* Compilers probe the stack with "or [rsp], 0"; and a conditional move to rsp is the rare case. */
static bool changes_nothing(const struct step *step)
{
    if (step->instruction.meta.category == ZYDIS_CATEGORY_CMOV)
        return step->operands[0].reg.value == ZYDIS_REGISTER_RSP;
    return step->instruction.mnemonic == ZYDIS_MNEMONIC_OR &&
           step->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !step->operands[1].imm.value.u;
}

static void forget_results(struct step *step)
{
    for (size_t i = 0; i < step->instruction.operand_count && !changes_nothing(step); i++)
        if (step->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            write_operand(step, &step->operands[i], UNKNOWN_VALUE);
}

static bool is_trap(const ZydisDecodedInstruction *instruction, const uint8_t *code)
{
    bool is_zero_fill = instruction->length == 2 && !code[0] && !code[1];
    return is_zero_fill || instruction->meta.category == ZYDIS_CATEGORY_INTERRUPT ||
           instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
           instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
           instruction->mnemonic == ZYDIS_MNEMONIC_UD0 ||
           instruction->mnemonic == ZYDIS_MNEMONIC_UD1 ||
           instruction->mnemonic == ZYDIS_MNEMONIC_UD2;
}

/* A call of the next instruction, which is a pop. */
static bool fetches_program_counter(const struct step *step, struct value target)
{
    enum { REX_B = 0x41, POP = 0x58 };
    return values_equal(target, constant_value(step->next_address)) && step->following_size >= 2 &&
           (step->following[step->following[0] == REX_B] & ~7) == POP;
}

static bool is_register_save(const struct step *step)
{
    const ZydisDecodedOperand *first = &step->operands[0];
    int number = step->instruction.mnemonic == ZYDIS_MNEMONIC_PUSH &&
                         first->type == ZYDIS_OPERAND_TYPE_REGISTER
                     ? number_of(first->reg.value)
                     : NO_REGISTER;
    return number != NO_REGISTER && JBI_CALLEE_SAVED & JBI_BIT(number);
}

static struct effect run(struct step *step)
{
    const ZydisDecodedInstruction *instruction = &step->instruction;
    const ZydisDecodedOperand *first = &step->operands[0];
    struct effect effect = {.flow = FLOW_NEXT, .length = instruction->length};
    effect.may_be_entry = instruction->mnemonic == ZYDIS_MNEMONIC_ENDBR64 || is_register_save(step);
    if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP) {
        effect.is_padding = true;
    } else if (instruction->mnemonic == ZYDIS_MNEMONIC_RET) {
        effect.flow = FLOW_RETURN;
        effect.target = pop(step);
        if (instruction->operand_count_visible)
            step->state->registers[JBI_SP] =
                value_plus(step->state->registers[JBI_SP], (int64_t)first->imm.value.u);
    } else if (instruction->mnemonic == ZYDIS_MNEMONIC_CALL) {
        effect.target = read_operand(step, first);
        if (fetches_program_counter(step, effect.target))
            push(step, effect.target);
        else
            effect.flow = FLOW_CALL;
    } else if (instruction->mnemonic == ZYDIS_MNEMONIC_JMP ||
               (instruction->meta.category == ZYDIS_CATEGORY_COND_BR &&
                instruction->operand_count_visible)) {
        effect.flow = instruction->mnemonic == ZYDIS_MNEMONIC_JMP ? FLOW_JUMP : FLOW_BRANCH;
        effect.target = read_operand(step, first);
    } else if (!move_data(step)) {
        forget_results(step);
    }
    return effect;
}

struct effect instruction_execute(const uint8_t *code, size_t size, uint64_t address,
                                  struct machine_state *state, struct symbols *symbols)
{
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    struct step step;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, &context, code, size, &step.instruction)) ||
        is_trap(&step.instruction, code) ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &step.instruction,
                                                 step.operands, step.instruction.operand_count)))
        return (struct effect){.flow = FLOW_STOP};
    step.next_address = address + step.instruction.length;
    step.following = code + step.instruction.length;
    step.following_size = size - step.instruction.length;
    step.state = state;
    step.symbols = symbols;
    return run(&step);
}

bool instruction_is_filler(uint8_t byte)
{
    return byte == 0xcc || byte == 0x90 || byte == 0xf4 || byte == 0x00;
}

bool instruction_may_end_function(const uint8_t *code, size_t size)
{
    if (size < 5)
        return size && (code[size - 1] == 0xc3 || instruction_is_filler(code[size - 1]));
    const uint8_t *end = code + size;
    /* Many an operand ends in zeros, so those count only as part of a long no-op. */
    bool is_padding = end[-1] ? instruction_is_filler(end[-1])
                              : memmem(end - MIN(size, 8), MIN(size, 8), "\x0f\x1f", 2) ||
                                    (size >= 8 && !memcmp(end - 8, "\0\0\0\0\0\0\0", 8));
    bool is_return = end[-1] == 0xc3 || (end[-3] == 0xc2 && !end[-1]);
    bool is_trap = end[-2] == 0x0f && end[-1] == 0x0b;
    bool is_jump =
        end[-5] == 0xe9 || end[-2] == 0xeb || (end[-2] == 0xff && (end[-1] & 0x38) == 0x20);
    return is_padding || is_return || is_trap || is_jump ||
           jbi_arch_call_before(code, size, 1).is_call;
}

bool instruction_may_be_push(const uint8_t *code, size_t size)
{
    return size && (code[size - 1] & 0xf8) == 0x50;
}

size_t instruction_probe_test_length(const uint8_t *code, size_t size)
{
    return size >= 3 && memcmp(code + size - 3, "\x4c\x39\xdc", 3) == 0 ? 3 : 0; /* cmp rsp, r11 */
}

bool instruction_may_have_popped(const uint8_t *code, size_t size, unsigned register_number)
{
    enum { SPAN_BYTES = 6, FIRST_EXTENDED = 8 };
    const uint8_t pop[] = {0x41, (uint8_t)(0x58 + register_number % FIRST_EXTENDED)};
    /* Of the others, only rbx and rbp could matter, and no runtime returns through them. */
    return register_number >= FIRST_EXTENDED && size >= SPAN_BYTES &&
           memmem(code + size - SPAN_BYTES, SPAN_BYTES, pop, sizeof pop);
}
