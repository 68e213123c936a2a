#include "frames.h"

#include "lib/eh_frame/writer.h"

enum { OP_DEREF = 0x06, OP_FRAME_POINTER_PLUS = 0x70 + JBI_FP, MINUS_8 = 0x78 };

/* An interpreted frame has the usual link, but the method's locals lie above it. So it keeps its
 * caller's stack pointer, which compiled callers are unwound from, in the slot below. */
static const uint8_t interpreter_rules[] = {
    // clang-format off
    CFA_DEF_CFA_EXPRESSION, 3, OP_FRAME_POINTER_PLUS, MINUS_8, OP_DEREF,
    CFA_EXPRESSION, JBI_PC, 2, OP_FRAME_POINTER_PLUS, 8,
    CFA_EXPRESSION, JBI_FP, 2, OP_FRAME_POINTER_PLUS, 0,
    // clang-format on
};

/* Not so a method's entry, a return or an exception's way out, which build or remove the frame. */
static bool runs_inside_frame(const char *description)
{
    static const char *const parts[] = {"return entry points", "invoke return entry points",
                                        "safepoint entry points", "deoptimization entry points"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (strcmp(description, parts[i]) == 0)
            return true;
    bool is_bytecode = !strchr(description, ' ');
    return is_bytecode && !strstr(description, "return");
}

/* Where its frame is whole from, up to its end; 0 if there is no such place. */
static uint64_t start_of_frame(const struct codelet *codelet)
{
    /* push rbp; mov rbp, rsp; push r13 */
    static const uint8_t prologue[] = {0x55, 0x48, 0x8b, 0xec, 0x41, 0x55};
    if (!strstr(codelet->description, "kind = zerolocals")) /* An ordinary method's entry. */
        return runs_inside_frame(codelet->description) ? codelet->start : 0;
    const uint8_t *found = memmem((const void *)(uintptr_t)codelet->start,
                                  codelet->end - codelet->start, prologue, sizeof prologue);
    return found ? (uintptr_t)found + sizeof prologue : 0;
}

static void put_range(struct jbi_eh_writer *writer, uint64_t start, uint64_t end,
                      struct cursor rules)
{
    if (start >= end)
        return;
    jbi_eh_begin_fde(writer, &(struct jbi_fde){.start = start,
                                               .end = end,
                                               .initial_instructions = rules,
                                               .code_alignment = 1,
                                               .data_alignment = -(int64_t)sizeof(uint64_t),
                                               .return_register = JBI_PC});
    jbi_eh_end_fde(writer);
}

void frames_describe_interpreter(struct jbi_buffer *eh_frame)
{
    struct jbi_eh_writer writer = {.buffer = eh_frame, .encoding = PE_ABSPTR};
    struct cursor rules = cursor_over(interpreter_rules, sizeof interpreter_rules);
    uint64_t start = 0, end = 0;
    for (struct codelet codelet = {0}; internals_next_codelet(&codelet);) {
        uint64_t from = start_of_frame(&codelet);
        if (!from)
            continue;
        if (from != end) {
            put_range(&writer, start, end, rules);
            start = from;
        }
        end = codelet.end;
    }
    put_range(&writer, start, end, rules);
    jbi_eh_end_table(&writer);
}

/* add rsp, SIZE; pop rbp. Returns its length. */
static size_t spell_epilogue(uint8_t bytes[static 8], uint32_t size)
{
    size_t operand_bytes = size <= INT8_MAX ? 1 : sizeof size;
    uint8_t *end = mempcpy(bytes, (uint8_t[]){0x48, operand_bytes == 1 ? 0x83 : 0x81, 0xc4}, 3);
    end = mempcpy(end, &size, operand_bytes);
    *end++ = 0x5d;
    return (size_t)(end - bytes);
}

void frames_describe_method(struct jbi_buffer *eh_frame, const uint8_t *code, size_t body_size,
                            const struct compilation *compilation)
{
    enum { LINK_BYTES = 16, MAX_EXIT_BYTES = 24 };
    if (compilation->osr_bytecode < 0 || compilation->frame_bytes < LINK_BYTES ||
        compilation->frame_offset > body_size)
        return;
    struct jbi_buffer rules = {0};
    jbi_buffer_put(&rules, (uint8_t[]){CFA_OFFSET | JBI_PC, 1, CFA_OFFSET | JBI_FP, 2}, 4);
    jbi_buffer_put(&rules, (uint8_t[]){CFA_DEF_CFA, JBI_SP}, 2);
    jbi_buffer_put_uleb(&rules, compilation->frame_bytes);
    uint8_t epilogue[8];
    size_t length = spell_epilogue(epilogue, compilation->frame_bytes - LINK_BYTES);
    struct jbi_eh_writer writer = {.buffer = eh_frame, .encoding = PE_ABSPTR};
    for (size_t at = compilation->frame_offset; at < body_size && !rules.failed;) {
        const uint8_t *found = memmem(code + at, body_size - at, epilogue, length);
        size_t end = found ? (size_t)(found - code) : body_size;
        put_range(&writer, (uintptr_t)code + at, (uintptr_t)code + end,
                  cursor_over(rules.data, rules.size));
        at = end + MAX_EXIT_BYTES;
    }
    jbi_eh_end_table(&writer);
    jbi_buffer_free(&rules);
}
