#include "report/annotate/disassembler.h"

#include <Zydis/Zydis.h>
#include <string.h>

enum { SPARE_BYTES = 1 };

struct x86_64 {
    struct disassembler base;
    ZydisDecoder decoder;
    ZydisFormatter formatter, sizing_formatter;
    enum syntax syntax;
};

struct whole_instruction {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static enum flow flow_of(const ZydisDecodedInstruction *head)
{
    switch (head->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_STOP;
    default:
        return head->meta.category == ZYDIS_CATEGORY_COND_BR ? FLOW_BRANCH : FLOW_NEXT;
    }
}

/* Small numbers decode as arithmetic on a byte in memory: 00 00 is "add [rax], al". */
static bool adds_bytes(const ZydisDecodedInstruction *head)
{
    return head->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
           head->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && head->opcode == 0;
}

static bool is_odd(const ZydisDecodedInstruction *head)
{
    bool adds_at_rax = adds_bytes(head) && head->raw.modrm.mod == 0 && head->raw.modrm.rm == 0;
    return adds_at_rax || head->meta.category == ZYDIS_CATEGORY_IO ||
           head->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
           head->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
           (head->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED && head->mnemonic != ZYDIS_MNEMONIC_HLT);
}

static int number_of(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? (int)(whole - ZYDIS_REGISTER_RAX)
               : -1;
}

static bool find_address(const ZydisDecodedOperandMem *memory, uint64_t next,
                         const struct constants *constants, uint64_t *address)
{
    if (memory->index || memory->segment == ZYDIS_REGISTER_FS ||
        memory->segment == ZYDIS_REGISTER_GS)
        return false;
    *address = (uint64_t)memory->disp.value;
    if (memory->base == ZYDIS_REGISTER_RIP)
        *address += next;
    else if (constants_hold(constants, number_of(memory->base)))
        *address += constants->values[number_of(memory->base)];
    else
        return !memory->base;
    return true;
}

static void find_reference(const struct whole_instruction *whole, uint64_t next,
                           const struct constants *constants, struct decoded *decoded)
{
    bool leaves = decoded->flow == FLOW_CALL || decoded->flow == FLOW_JUMP;
    for (size_t i = 0; i < whole->head.operand_count_visible && !decoded->kind; i++) {
        const ZydisDecodedOperand *operand = &whole->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && leaves) {
            constants_give_target(constants, number_of(operand->reg.value), decoded);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                   whole->head.mnemonic != ZYDIS_MNEMONIC_NOP &&
                   find_address(&operand->mem, next, constants, &decoded->reference)) {
            bool is_computed = operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN;
            decoded->kind = leaves        ? REFERS_TO_SLOT
                            : is_computed ? REFERS_TO_ADDRESS
                                          : REFERS_TO_DATA;
            decoded->data_size = is_computed ? 0 : operand->size / 8;
            decoded->is_immediate = operand->mem.base != ZYDIS_REGISTER_RIP;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                   whole->head.mnemonic == ZYDIS_MNEMONIC_MOV && whole->head.operand_width >= 32) {
            decoded->kind = REFERS_TO_ADDRESS;
            decoded->reference = operand->imm.value.u;
            decoded->is_immediate = true;
        }
    }
}

static void follow_constants(const struct whole_instruction *whole, const struct decoded *decoded,
                             struct constants *constants)
{
    const ZydisDecodedOperand *operands = whole->operands;
    for (size_t i = 0; i < whole->head.operand_count; i++) {
        if (!(constants->holds_value | constants->holds_slot))
            break;
        int number = operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                             operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE
                         ? number_of(operands[i].reg.value)
                         : -1;
        if (number >= 0)
            constants_forget(constants, 1U << number);
    }
    if (!decoded->kind ||
        (whole->head.mnemonic != ZYDIS_MNEMONIC_MOV &&
         whole->head.mnemonic != ZYDIS_MNEMONIC_LEA) ||
        operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER)
        return;
    int number = number_of(operands[0].reg.value);
    bool is_slot = decoded->kind == REFERS_TO_DATA;
    if (number >= 0 && operands[0].size == 64)
        constants_set(constants, number, decoded->reference, is_slot);
    else if (number >= 0 && operands[0].size == 32 && !is_slot)
        constants_set(constants, number, (uint32_t)decoded->reference, false);
}

static bool decode_head(const struct x86_64 *self, struct machine_code code,
                        ZydisDecoderContext *context, ZydisDecodedInstruction *head,
                        struct decoded *decoded)
{
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&self->decoder, context, code.bytes, code.size, head)))
        return false;
    *decoded = (struct decoded){.flow = flow_of(head),
                                .length = head->length,
                                .is_direct = head->raw.imm[0].is_relative,
                                .is_odd = is_odd(head),
                                .is_rare = adds_bytes(head),
                                .is_system_call = head->mnemonic == ZYDIS_MNEMONIC_SYSCALL};
    if (decoded->is_direct) {
        decoded->kind = REFERS_TO_TARGET;
        decoded->reference = code.address + head->length + head->raw.imm[0].value.u;
    }
    return true;
}

static bool decode_operands(const struct x86_64 *self, const ZydisDecoderContext *context,
                            struct whole_instruction *whole)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&self->decoder, context, &whole->head,
                                                   whole->operands, whole->head.operand_count));
}

static bool decode(struct disassembler *base, struct machine_code code, struct decoded *decoded)
{
    static const struct constants unknown;
    const struct x86_64 *self = (const struct x86_64 *)base;
    ZydisDecoderContext context;
    struct whole_instruction whole;
    if (!decode_head(self, code, &context, &whole.head, decoded))
        return false;
    if (!decoded->is_direct && whole.head.attributes & ZYDIS_ATTRIB_IS_RELATIVE &&
        decode_operands(self, &context, &whole))
        find_reference(&whole, code.address + decoded->length, &unknown, decoded);
    return true;
}

/* Replaces the mnemonic, which grows by at most SPARE_BYTES. */
static void respell(const ZydisDecodedInstruction *head, char *text, bool drops_suffix,
                    const char *stem, const char *ending)
{
    const char *mnemonic = ZydisMnemonicGetString(head->mnemonic);
    char *start = strstr(text, mnemonic);
    if (!start)
        return;
    const char *rest = start + (drops_suffix ? strcspn(start, " ") : strlen(mnemonic));
    memmove(start + strlen(stem) + strlen(ending), rest, strlen(rest) + 1);
    mempcpy(mempcpy(start, stem, strlen(stem)), ending, strlen(ending));
}

/* Zydis writes jnbe and setnz where compilers, GDB and perf write ja and setne. */
static void use_common_condition(const ZydisDecodedInstruction *head, char *text)
{
    static const char *const conditions[16] = {"o", "no", "b", "ae", "e", "ne", "be", "a",
                                               "s", "ns", "p", "np", "l", "ge", "le", "g"};
    unsigned group = head->opcode >> 4;
    bool is_long = head->opcode_map == ZYDIS_OPCODE_MAP_0F;
    if (head->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
        !(is_long ? group == 4 || group == 8 || group == 9
                  : head->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && group == 7))
        return;
    const char *stem = group == 4 ? "cmov" : group == 9 ? "set" : "j";
    respell(head, text, false, stem, conditions[head->opcode & 15]);
}

static char size_letter(unsigned bits)
{
    return (char)(bits == 8 ? 'b' : bits == 16 ? 'w' : bits == 32 ? 'l' : 'q');
}

/* Where Zydis's AT&T syntax is not the GNU assembler's. */
static void use_gnu_spelling(const struct whole_instruction *whole, const struct decoded *decoded,
                             char *text)
{
    ZydisMnemonic mnemonic = whole->head.mnemonic;
    if ((decoded->flow == FLOW_CALL || decoded->flow == FLOW_JUMP) && !decoded->is_direct) {
        char *operand = strrchr(text, ' ') + 1;
        memmove(operand + 1, operand, strlen(operand) + 1);
        *operand = '*';
    } else if (mnemonic == ZYDIS_MNEMONIC_MOVZX || mnemonic == ZYDIS_MNEMONIC_MOVSX ||
               mnemonic == ZYDIS_MNEMONIC_MOVSXD) {
        char sizes[] = {size_letter(whole->operands[1].size), size_letter(whole->operands[0].size),
                        0};
        respell(&whole->head, text, true, mnemonic == ZYDIS_MNEMONIC_MOVZX ? "movz" : "movs",
                sizes);
    }
}

/* Where no register tells how much memory an instruction takes, Zydis does not either. */
static bool hides_size(const ZydisDecodedInstruction *head)
{
    return head->meta.category == ZYDIS_CATEGORY_CONVERT ||
           (head->operand_count_visible == 1 && flow_of(head) == FLOW_NEXT &&
            head->mnemonic != ZYDIS_MNEMONIC_NOP);
}

static bool describe(struct disassembler *base, struct machine_code code,
                     struct constants *constants, struct decoded *decoded,
                     char text[INSTRUCTION_TEXT_BYTES])
{
    const struct x86_64 *self = (const struct x86_64 *)base;
    ZydisDecoderContext context;
    struct whole_instruction whole;
    if (!decode_head(self, code, &context, &whole.head, decoded) ||
        !decode_operands(self, &context, &whole))
        return false;
    find_reference(&whole, code.address + decoded->length, constants, decoded);
    follow_constants(&whole, decoded, constants);
    /* A long nop has a register in its encoding, which no assembler writes. */
    if (whole.head.mnemonic == ZYDIS_MNEMONIC_NOP)
        whole.head.operand_count_visible = MIN(whole.head.operand_count_visible, 1);
    if (ZYAN_FAILED(ZydisFormatterFormatInstruction(
            hides_size(&whole.head) ? &self->sizing_formatter : &self->formatter, &whole.head,
            whole.operands, whole.head.operand_count_visible, text,
            INSTRUCTION_TEXT_BYTES - SPARE_BYTES, code.address, NULL)))
        return false;
    use_common_condition(&whole.head, text);
    if (self->syntax == SYNTAX_ATT)
        use_gnu_spelling(&whole, decoded, text);
    return true;
}

static void close_x86_64(struct disassembler *base)
{
    free(base);
}

struct disassembler *disassembler_for_x86_64(enum syntax syntax)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } settings[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
    };
    struct x86_64 *self = xcalloc(1, sizeof *self);
    self->base = (struct disassembler){decode, describe, close_x86_64, .alignment = 1};
    self->syntax = syntax;
    ZydisDecoderInit(&self->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&self->formatter, syntax == SYNTAX_ATT ? ZYDIS_FORMATTER_STYLE_ATT
                                                              : ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        ZydisFormatterSetProperty(&self->formatter, settings[i].property, settings[i].value);
    self->sizing_formatter = self->formatter;
    ZydisFormatterSetProperty(&self->sizing_formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, ZYAN_TRUE);
    return &self->base;
}
