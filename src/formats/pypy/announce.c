#include "formats/pypy/announce.h"

#include <stdlib.h>

/* Each guard exit and slow path is of the line that jumps to it. */
static void place_exits(struct trace *trace, const struct machine_code *code)
{
    struct jbi_buffer *table = &trace->reader->lines;
    const struct exit_jump *jumps = (const struct exit_jump *)code->exit_jumps.data;
    uint32_t exits = (uint32_t)(trace->extent.exits - trace->extent.start);
    size_t body_count = table->size / sizeof(struct jb_line), line = 0;
    bool is_first_placed = trace->extent.exits == trace->extent.end;
    for (size_t i = 0; body_count && i < code->exit_jumps.size / sizeof *jumps; i++) {
        const struct jb_line *lines = (const struct jb_line *)table->data;
        while (line + 1 < body_count && lines[line + 1].offset <= jumps[i].from)
            line++;
        struct jb_line entry = lines[line];
        entry.offset = jumps[i].to;
        jbi_buffer_put(table, &entry, sizeof entry);
        is_first_placed |= entry.offset == exits;
    }
    if (!is_first_placed)
        jbi_buffer_put(table, &(struct jb_line){.offset = exits}, sizeof(struct jb_line));
}

/* The caller frees them. */
static struct jb_note *notes_of(const struct trace_reader *reader, size_t *count)
{
    *count = reader->notes.failed || reader->note_texts.failed
                 ? 0
                 : reader->notes.size / sizeof(uint32_t);
    struct jb_note *notes = *count ? malloc(*count * sizeof *notes) : NULL;
    *count = notes ? *count : 0;
    const char *text = (const char *)reader->note_texts.data;
    for (size_t i = 0; i < *count; i++, text += strlen(text) + 1)
        notes[i] = (struct jb_note){((const uint32_t *)reader->notes.data)[i], text};
    return notes;
}

static void load_code(struct trace *trace, const struct announcement *facts,
                      struct pypy_output *output)
{
    const struct machine_code *code = facts->code;
    uint32_t inline_count = frame_count(trace) - 1;
    struct jb_inline *inlines = calloc(inline_count + 1, sizeof *inlines);
    if (!inlines)
        return;
    for (uint32_t i = 0; i < inline_count; i++) {
        const struct frame *frame = frame_at(trace, i + 1);
        inlines[i] = (struct jb_inline){frame->name, frame->file ? frame->file : "",
                                        frame->first_line, frame->call.frame, frame->call.line};
    }
    const struct frame *first = frame_at(trace, 0);
    struct jb_code_opts options = {.size = sizeof options,
                                   .tier = facts->is_stub ? PYPY_STUB_TIER : PYPY_TIER,
                                   .file = first->file,
                                   .line = first->first_line,
                                   .bytes = output->wants & JB_WANT_BYTES ? facts->bytes : NULL,
                                   .inlines = inlines,
                                   .inline_count = inline_count};
    options.unwind_steps = (const struct jb_unwind_step *)code->unwind_steps.data;
    options.unwind_step_count = code->unwind_steps.size / sizeof *options.unwind_steps;
    options.lines = lines_of(trace, &options.line_count);
    struct jb_note *notes = notes_of(trace->reader, &options.note_count);
    options.notes = notes;
    trace->code_id =
        output->load(output, first->name ? first->name : OWN_CODE_PREFIX "trace",
                     trace->extent.start, trace->extent.end - trace->extent.start, &options);
    free(notes);
    free(inlines);
}

static int compare_functions(const void *left, const void *right)
{
    const struct frame *a = left, *b = right;
    if (a->first_line != b->first_line)
        return a->first_line < b->first_line ? -1 : 1;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->file ? a->file : "", b->file ? b->file : "");
}

/* Each function once, however many of its calls the trace holds. */
static void report_inlined(const struct trace *trace, struct pypy_output *output)
{
    uint32_t first = trace->reader->inherited_frames ? trace->reader->inherited_frames : 1;
    size_t count = frame_count(trace) - first;
    struct frame *callees = count ? malloc(count * sizeof *callees) : NULL;
    if (!callees)
        return;
    memcpy(callees, frame_at(trace, first), count * sizeof *callees);
    qsort(callees, count, sizeof *callees, compare_functions);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_functions(&callees[i - 1], &callees[i]))
            output->report(output, &(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                                          .kind = JB_JIT_INLINED,
                                                          .code = trace->code_id,
                                                          .name = callees[i].name,
                                                          .file = callees[i].file,
                                                          .line = callees[i].first_line});
    free(callees);
}

static void report_compiled(const struct trace *trace, const struct announcement *facts,
                            struct pypy_output *output)
{
    size_t guard_count;
    trace_guards(trace, &guard_count);
    output->report(output, &(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                                  .kind = JB_JIT_COMPILED,
                                                  .unit = facts->unit,
                                                  .code = trace->code_id,
                                                  .number = facts->number,
                                                  .duration_ns = facts->duration_ns,
                                                  .guard_count = (uint32_t)guard_count,
                                                  .operation_count = facts->operation_count});
    const struct guard *origin = facts->origin;
    if (facts->unit == JB_UNIT_BRIDGE)
        output->report(output, &(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                                      .kind = JB_JIT_BRIDGE_ATTACHED,
                                                      .code = trace->code_id,
                                                      .parent = origin ? origin->trace->code_id : 0,
                                                      .offset = origin ? origin->offset : 0,
                                                      .guard = facts->number});
}

/* There is one at the trace's start, and one after each label. */
static void add_counters(const struct trace *trace, const struct announcement *facts,
                         struct pypy_output *output)
{
    struct jbi_buffer all = {0};
    struct pypy_counter first = {.kind = facts->unit == JB_UNIT_BRIDGE ? PYPY_BRIDGE : PYPY_ENTRY,
                                 .id = facts->number};
    jbi_buffer_put(&all, &first, sizeof first);
    jbi_buffer_put(&all, trace->reader->labels.data, trace->reader->labels.size);
    struct pypy_counter *counters = (struct pypy_counter *)all.data;
    size_t count = all.failed ? 0 : all.size / sizeof first;
    if (facts->counter_addresses->size == count * sizeof(uint64_t))
        for (size_t i = 0; i < count; i++)
            counters[i].address = ((const uint64_t *)facts->counter_addresses->data)[i];
    if (count)
        output->add_counters(output, trace->code_id, counters, count);
    jbi_buffer_free(&all);
}

bool pypy_trace_announce(struct trace *trace, const struct announcement *facts,
                         struct pypy_output *output)
{
    place_exits(trace, facts->code);
    if (!trace->reader->failed && !trace->reader->lines.failed)
        load_code(trace, facts, output);
    if (trace->code_id > 0 && !facts->is_stub && output->wants & JB_WANT_EVENTS) {
        report_compiled(trace, facts, output);
        report_inlined(trace, output);
        add_counters(trace, facts, output);
    }
    pypy_trace_free_reader(trace);
    return trace->code_id > 0;
}
