#include "interpreter.h"

#include "internals.h"
#include "lib/eh_frame/writer.h"

enum { OP_DEREF = 0x06, OP_FRAME_POINTER_PLUS = 0x70 + JBI_FP, MINUS_8 = 0x78 };

/* A frame has the usual link, but the method's locals lie above it. So it keeps its caller's stack
 * pointer, which compiled callers are unwound from, in the slot below. */
static const uint8_t rules[] = {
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

static void put_range(struct jbi_eh_writer *writer, uint64_t start, uint64_t end)
{
    if (start == end)
        return;
    jbi_eh_begin_fde(writer,
                     &(struct jbi_fde){.start = start,
                                       .end = end,
                                       .initial_instructions = cursor_over(rules, sizeof rules),
                                       .code_alignment = 1,
                                       .data_alignment = -(int64_t)sizeof(uint64_t),
                                       .return_register = JBI_PC});
    jbi_eh_end_fde(writer);
}

void interpreter_describe_frames(struct jbi_buffer *eh_frame)
{
    struct jbi_eh_writer writer = {.buffer = eh_frame, .encoding = PE_ABSPTR};
    uint64_t start = 0, end = 0;
    for (struct codelet codelet = {0}; internals_next_codelet(&codelet);) {
        uint64_t from = start_of_frame(&codelet);
        if (!from)
            continue;
        if (from != end) {
            put_range(&writer, start, end);
            start = from;
        }
        end = codelet.end;
    }
    put_range(&writer, start, end);
    jbi_eh_end_table(&writer);
}
