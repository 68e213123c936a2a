#include "assembler.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct assembler assembler_begin(struct function *function, enum jb_how how)
{
    /* Notes cost formatting, so they are made only on demand. Lines, inlines and unwind steps are
     * cheap and always given: a crash or a debugger comes without warning. */
    struct assembler out = {.code = {.function = function, .how = how},
                            .wants_notes = jb_wanted() & JB_WANT_NOTES,
                            .start_ns = now_ns()};
    if (jb_wanted() & JB_WANT_COUNTS)
        out.code.calls = checked(calloc(1, sizeof *out.code.calls));
    mark_line(&out, function->line, 0);
    return out;
}

static void report_compile(const struct assembler *out, uint64_t duration_ns)
{
    int64_t id = out->code.function->code->id;
    jb_jit_report(&(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                         .kind = JB_JIT_COMPILED,
                                         .code = id,
                                         .duration_ns = duration_ns,
                                         .operation_count = out->operation_count});
    for (size_t i = 0; i < out->inline_count; i++)
        jb_jit_report(&(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                             .kind = JB_JIT_INLINED,
                                             .code = id,
                                             .name = out->inlines[i].name,
                                             .file = program.file,
                                             .line = out->inlines[i].line});
}

void assembler_finish(struct assembler *out)
{
    static const char *const tiers[] = {[JB_INTERPRETED] = "interpreted",
                                        [JB_SPECIALIZED] = "specialized",
                                        [JB_COMPILED] = "optimized"};
    uint64_t duration_ns = now_ns() - out->start_ns;
    code_heap_install(&out->code, (struct jb_code_opts){.size = sizeof(struct jb_code_opts),
                                                        .tier = tiers[out->code.how],
                                                        .file = program.file,
                                                        .line = out->code.function->line,
                                                        .lines = out->lines,
                                                        .line_count = out->line_count,
                                                        .inlines = out->inlines,
                                                        .inline_count = out->inline_count,
                                                        .notes = out->notes,
                                                        .note_count = out->note_count,
                                                        .unwind_steps = out->steps,
                                                        .unwind_step_count = out->step_count});
    if (out->code.how != JB_INTERPRETED && jb_wanted() & JB_WANT_EVENTS)
        report_compile(out, duration_ns);
    for (size_t i = 0; i < out->note_count; i++)
        free((char *)out->notes[i].text);
    free(out->code.start);
    free(out->lines);
    free(out->inlines);
    free(out->notes);
    free(out->steps);
}

void emit(struct assembler *out, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        APPEND(out->code.start, out->code.size, ((const uint8_t *)bytes)[i]);
}

void mark_line(struct assembler *out, uint32_t line, uint32_t inlined)
{
    if (out->line_count && out->lines[out->line_count - 1].offset == here(out))
        out->line_count--;
    const struct jb_line *last = out->line_count ? &out->lines[out->line_count - 1] : NULL;
    if (!last || last->line != line || last->inlined != inlined)
        APPEND(out->lines, out->line_count, .offset = here(out), .line = line, .inlined = inlined);
}

void mark_note(struct assembler *out, const char *format, ...)
{
    out->operation_count++;
    if (!out->wants_notes)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text;
    if (vasprintf(&text, format, arguments) >= 0)
        APPEND(out->notes, out->note_count, here(out), text);
    va_end(arguments);
}

void mark_step(struct assembler *out, enum jb_unwind_op op, enum jb_register reg, int32_t value)
{
    APPEND(out->steps, out->step_count, here(out), op, reg, value);
}
