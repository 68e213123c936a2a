/* Taking a code's entries from a JIT's own .eh_frame. Unwinders abort or crash on instructions that
 * make no sense, so those are checked here, where the JIT can still be told. */
#include "lib/eh_frame/index.h"
#include "lib/eh_frame/sources.h"

#include <errno.h>

/* Each instruction's operands: a `r`egister, an `u`nsigned or `s`igned number, or a `b`lock. */
static const char *const operands[CFA_OPERAND_MASK + 1] = {
    [CFA_NOP] = "",
    [CFA_OFFSET_EXTENDED] = "ru",
    [CFA_RESTORE_EXTENDED] = "r",
    [CFA_UNDEFINED] = "r",
    [CFA_SAME_VALUE] = "r",
    [CFA_REGISTER] = "rr",
    [CFA_REMEMBER_STATE] = "",
    [CFA_RESTORE_STATE] = "",
    [CFA_DEF_CFA] = "ru",
    [CFA_DEF_CFA_REGISTER] = "r",
    [CFA_DEF_CFA_OFFSET] = "u",
    [CFA_DEF_CFA_EXPRESSION] = "b",
    [CFA_EXPRESSION] = "rb",
    [CFA_OFFSET_EXTENDED_SF] = "rs",
    [CFA_DEF_CFA_SF] = "rs",
    [CFA_DEF_CFA_OFFSET_SF] = "s",
    [CFA_VAL_OFFSET] = "ru",
    [CFA_VAL_OFFSET_SF] = "rs",
    [CFA_VAL_EXPRESSION] = "rb",
    [CFA_AARCH64_NEGATE_RA_STATE] = JBI_MAY_SIGN_RETURNS ? "" : NULL,
    [CFA_GNU_ARGS_SIZE] = "u",
    [CFA_GNU_NEGATIVE_OFFSET_EXTENDED] = "ru",
};

enum { MAX_REGISTER = 255 };

struct program {
    const struct jbi_table *section;
    const struct jbi_fde *fde;
    uint64_t location;
    size_t remembered_count;
};

static void skip_operands(struct cursor *c, const char *kinds)
{
    for (; kinds && *kinds; kinds++) {
        uint64_t number = cursor_leb(c, *kinds == 's');
        if (*kinds == 'b')
            cursor_take(c, number);
        c->failed = c->failed || (*kinds == 'r' && number > MAX_REGISTER);
    }
    c->failed = c->failed || !kinds;
}

/* Returns the opcode. Fails `c` if the instruction is unsound. */
static uint8_t skip_instruction(struct program *program, struct cursor *c)
{
    uint8_t opcode = cursor_u8(c), operand = opcode & CFA_OPERAND_MASK;
    uint64_t advance = 0;
    if (opcode == CFA_SET_LOC)
        program->location =
            jbi_cfi_take_pointer(c, program->section, program->fde->pointer_encoding);
    else if (opcode == CFA_ADVANCE_LOC1)
        advance = cursor_u8(c);
    else if (opcode == CFA_ADVANCE_LOC2)
        advance = cursor_u16(c);
    else if (opcode == CFA_ADVANCE_LOC4)
        advance = cursor_u32(c);
    else if (opcode - operand == CFA_ADVANCE_LOC)
        advance = operand;
    else if (opcode - operand == CFA_OFFSET)
        cursor_uleb(c);
    else if (opcode - operand != CFA_RESTORE)
        skip_operands(c, operands[opcode]);
    program->location += advance * program->fde->code_alignment;
    program->remembered_count += opcode == CFA_REMEMBER_STATE;
    if (opcode == CFA_RESTORE_STATE && program->remembered_count-- == 0)
        c->failed = true;
    return opcode;
}

static bool check_initial_instructions(struct program *program)
{
    struct cursor c = program->fde->initial_instructions;
    while (cursor_left(&c))
        if (skip_instruction(program, &c) == CFA_SET_LOC)
            return false;
    return !c.failed;
}

/* Padding is left out, and an address becomes a distance, so that the code can move. */
static bool copy_instructions(struct program *program, struct jbi_buffer *buffer)
{
    struct cursor c = program->fde->instructions;
    while (cursor_left(&c)) {
        size_t at = c.pos;
        uint64_t from = program->location, unit = program->fde->code_alignment;
        uint8_t opcode = skip_instruction(program, &c);
        uint64_t distance = program->location - from;
        if (opcode == CFA_SET_LOC && (distance > UINT32_MAX || distance % unit))
            return false;
        if (opcode == CFA_SET_LOC)
            jbi_eh_put_advance(buffer, (uint32_t)(distance / unit));
        else if (opcode != CFA_NOP)
            jbi_buffer_put(buffer, c.data + at, c.pos - at);
    }
    return !c.failed;
}

static bool copy_fde(struct jbi_eh_writer *writer, const struct jbi_table *section,
                     struct jbi_fde fde)
{
    struct program program = {section, &fde, fde.start, 0};
    bool is_foreign = !JBI_MAY_SIGN_RETURNS && (fde.signs_with_key_b || fde.has_tagged_stack);
    if (is_foreign || !fde.code_alignment || fde.return_register >= JBI_REGISTER_COUNT ||
        !check_initial_instructions(&program))
        return false;
    uint64_t code_end = writer->code_start + writer->code_size;
    fde.end = fde.end < code_end ? fde.end : code_end; /* It may count padding after the code. */
    jbi_eh_begin_fde(writer, &fde);
    bool is_sound = copy_instructions(&program, writer->buffer);
    jbi_eh_end_fde(writer);
    return is_sound;
}

static bool is_in_code(const struct jbi_eh_writer *writer, uint64_t address)
{
    return address - writer->code_start < writer->code_size;
}

static int copy_by_scanning(struct jbi_eh_writer *writer, const struct jbi_table *section)
{
    struct jbi_fde fde;
    size_t offset = 0;
    for (enum jbi_cfi_entry found; (found = jbi_cfi_read(section, &offset, &fde)) != JBI_CFI_END;) {
        bool is_ours = found == JBI_CFI_FDE && is_in_code(writer, fde.start);
        if (found == JBI_CFI_DAMAGED || (is_ours && !copy_fde(writer, section, fde)))
            return -EINVAL;
    }
    return 0;
}

int jbi_eh_from_section(struct jbi_eh_writer *writer, const void *section, size_t size)
{
    struct jbi_table table = {.data = section, .size = size, .address = (uintptr_t)section};
    size_t count;
    const struct jbi_eh_index_row *rows =
        jbi_eh_index_find(&table, writer->code_start, writer->code_size, &count);
    if (!rows)
        return copy_by_scanning(writer, &table);
    for (size_t i = 0; i < count; i++) {
        struct jbi_fde fde;
        size_t offset = rows[i].offset;
        if (jbi_cfi_read(&table, &offset, &fde) != JBI_CFI_FDE || !copy_fde(writer, &table, fde))
            return -EINVAL;
    }
    return 0;
}
