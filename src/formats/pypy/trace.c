#include "formats/pypy/trace.h"

#include "formats/pypy/text.h"

#include <stdlib.h>

/* Within a trace, PyPy prints each comma as a full stop. */
static bool is_printed_as(const char *text, const char *printed, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] != printed[i] && (text[i] != ',' || printed[i] != '.'))
            return false;
    return text[length] == '\0';
}

static bool is_function_of(const struct frame *frame, const struct location *location)
{
    if (!frame->name || !frame->file != !location->file)
        return false;
    if (!location->file)
        return is_printed_as(frame->name + strlen(OWN_CODE_PREFIX), location->name,
                             location->name_length);
    return frame->first_line == location->first_line &&
           is_printed_as(frame->name, location->name, location->name_length) &&
           is_printed_as(frame->file, location->file, location->file_length);
}

static void name_frame(struct trace *trace, struct frame *frame, const struct location *location)
{
    frame->name = pypy_location_name(location);
    if (location->file) {
        /* Only the first function's file has come with its commas. */
        const char *first = frame_at(trace, 0)->file;
        bool is_first = first && is_printed_as(first, location->file, location->file_length);
        frame->file = strndup(is_first ? first : location->file, location->file_length);
    }
    frame->first_line = location->first_line;
    trace->reader->failed |= !frame->name || (location->file && !frame->file);
}

/* The new frame is called from the current place, and becomes the current one. */
static struct frame *push_frame(struct trace *trace, uint32_t depth)
{
    struct frame *frame = jbi_buffer_extend(&trace->frames, sizeof *frame);
    trace->reader->failed |= !frame;
    if (frame) {
        *frame = (struct frame){.depth = depth, .call = trace->reader->place};
        trace->reader->place = (struct place){.frame = frame_count(trace) - 1};
    }
    return frame;
}

static void pop_frame(struct trace *trace)
{
    trace->reader->place = frame_at(trace, trace->reader->place.frame)->call;
}

/* The code from `offset` on is of the current place. */
static void mark(struct trace *trace, uint32_t offset)
{
    struct trace_reader *reader = trace->reader;
    size_t count;
    const struct jb_line *lines = lines_of(trace, &count);
    while (count > 0 && lines[count - 1].offset >= offset)
        count--;
    reader->lines.size = count * sizeof *lines;
    struct jb_line line = {offset, reader->place.line, NULL, reader->place.frame};
    if (count == 0 || lines[count - 1].line != line.line ||
        lines[count - 1].inlined != line.inlined)
        jbi_buffer_put(&reader->lines, &line, sizeof line);
}

static struct trace *trace_new(struct extent extent)
{
    struct trace *trace = calloc(1, sizeof *trace);
    if (trace) {
        trace->extent = extent;
        trace->reader = calloc(1, sizeof *trace->reader);
    }
    if (trace && trace->reader)
        return trace;
    free(trace);
    return NULL;
}

struct trace *pypy_trace_new_loop(struct extent extent, const struct location *start)
{
    struct trace *trace = trace_new(extent);
    struct frame *frame = trace ? push_frame(trace, 0) : NULL;
    if (frame && start) {
        name_frame(trace, frame, start);
        trace->reader->place.line = start->line;
        mark(trace, 0);
    }
    return trace;
}

static char *copy_text(struct trace *trace, const char *text)
{
    char *copy = text ? strdup(text) : NULL;
    trace->reader->failed |= text && !copy;
    return copy;
}

/* A bridge's own operations do not say which inlined calls it starts in. */
struct trace *pypy_trace_new_bridge(struct extent extent, const struct guard *origin)
{
    if (!origin)
        return pypy_trace_new_loop(extent, NULL);
    uint32_t innermost = 0;
    for (uint32_t at = origin->resumes_at.frame; at; at = frame_at(origin->trace, at)->call.frame)
        innermost++;
    struct trace *trace = trace_new(extent);
    if (!trace)
        return NULL;
    if (!jbi_buffer_extend(&trace->frames, (innermost + 1) * sizeof(struct frame))) {
        pypy_trace_free(trace);
        return NULL;
    }
    const struct frame *theirs = frame_at(origin->trace, origin->resumes_at.frame);
    for (uint32_t i = innermost + 1; i-- > 0;
         theirs = frame_at(origin->trace, theirs->call.frame)) {
        struct frame *ours = frame_at(trace, i);
        *ours = *theirs;
        ours->name = copy_text(trace, theirs->name);
        ours->file = copy_text(trace, theirs->file);
        ours->call.frame = i ? i - 1 : 0;
    }
    trace->reader->inherited_frames = innermost + 1;
    trace->reader->place = (struct place){innermost, origin->resumes_at.line};
    mark(trace, 0);
    return trace;
}

/* "DEPTH, CALL_ID, 'LOCATION')" comes before the operations of each bytecode. */
static void read_merge_point(struct trace *trace, const char *arguments)
{
    struct trace_reader *reader = trace->reader;
    const char *start = strchr(arguments, '\''), *end = strrchr(arguments, '\'');
    if (start == end)
        return;
    uint32_t depth = (uint32_t)take_decimal(&arguments);
    struct location location = pypy_location_parse(start + 1, end);
    while (frame_at(trace, reader->place.frame)->depth > depth)
        pop_frame(trace);
    struct frame *frame = frame_at(trace, reader->place.frame);
    if (depth > 0 && frame->depth == depth && !is_function_of(frame, &location))
        pop_frame(trace);
    if (frame_at(trace, reader->place.frame)->depth < depth)
        frame = push_frame(trace, depth);
    if (frame && !frame->name)
        name_frame(trace, frame, &location);
    reader->place.line = location.line;
    reader->unplaced_entries = 0;
    reader->ends_in_call = false;
}

static void leave_frame(struct trace *trace)
{
    struct trace_reader *reader = trace->reader;
    if (reader->unplaced_entries) {
        reader->unplaced_entries--;
        return;
    }
    if (reader->place.frame == 0)
        return;
    pop_frame(trace);
    /* An inlined function that reaches a loop of its own goes on in that loop's trace. That call
     * is its caller's, or else the function would seem to have called itself. */
    if (reader->ends_in_call) {
        mark(trace, reader->call_offset);
        size_t count;
        struct guard *guards = trace_guards(trace, &count);
        for (size_t i = reader->guards_before_call; i < count; i++)
            guards[i].resumes_at = reader->place;
    }
    reader->ends_in_call = false;
}

/* "guard_true(i26, descr=<Guard0x7f02eeb31070>) [p0, i24]". With no side effect since the last
 * guard it shares that one's state, and so resumes back there, perhaps in another function. */
static void read_guard(struct trace *trace, const char *operation)
{
    struct jbi_buffer *last_list = &trace->reader->live_list;
    const char *id = strstr(operation, "<Guard0x");
    if (!id)
        return;
    const char *list = id + strlen("<Guard0x");
    struct guard guard = {.id = take_hex(&list),
                          .resumes_at = trace->reader->place,
                          .trace = trace,
                          .offset = trace->reader->offset};
    size_t size = strlen(list) + 1, count;
    const struct guard *guards = trace_guards(trace, &count);
    if (count && last_list->size == size && memcmp(last_list->data, list, size) == 0) {
        guard.resumes_at = guards[count - 1].resumes_at;
    } else {
        last_list->size = 0;
        jbi_buffer_put(last_list, list, size);
    }
    jbi_buffer_put(&trace->guards, &guard, sizeof guard);
}

static bool has_side_effect(const char *operation, bool has_result)
{
    if (has_result)
        return after(operation, "call") || after(operation, "cond_call");
    return !after(operation, "enter_portal_frame") && !after(operation, "leave_portal_frame") &&
           !after(operation, "jit_debug");
}

/* "label(p0, p1, descr=TargetToken(140301384914672))" */
static void read_label(struct trace_reader *reader, const char *operation)
{
    const char *token = strstr(operation, "TargetToken(");
    if (!token)
        return;
    token += strlen("TargetToken(");
    struct pypy_counter label = {PYPY_LABEL, reader->offset, take_decimal(&token), 0};
    jbi_buffer_put(&reader->labels, &label, sizeof label);
}

/* A guard's list of live values is long, and says nothing of the code. */
static void add_note(struct trace_reader *reader, const char *text)
{
    size_t length = strlen(text);
    const char *list = length && text[length - 1] == ']' ? memrchr(text, '[', length) : NULL;
    if (list && list > text)
        length = (size_t)(list - 1 - text);
    jbi_buffer_put(&reader->notes, &reader->offset, sizeof reader->offset);
    jbi_buffer_put(&reader->note_texts, text, length);
    jbi_buffer_put_byte(&reader->note_texts, 0);
}

/* "+447: i28 = int_add(i24, 1)", where the offset and the result are optional. */
void pypy_trace_read_operation(struct trace *trace, const char *line)
{
    struct trace_reader *reader = trace->reader;
    if (reader->failed)
        return;
    const char *arguments = after(line, "debug_merge_point(");
    if (arguments) {
        read_merge_point(trace, arguments);
        return;
    }
    uint32_t offset = 0;
    if (line[0] == '+') {
        line++;
        uint64_t address = trace->extent.base + take_decimal(&line);
        while (*line == ':' || *line == ' ')
            line++;
        if (address >= trace->extent.start && address <= trace->extent.exits)
            offset = reader->offset = (uint32_t)(address - trace->extent.start);
        if (address >= trace->extent.start && address < trace->extent.exits)
            mark(trace, offset);
    }
    if (reader->keeps_notes)
        add_note(reader, line);
    const char *result_end = after(line + strcspn(line, " ("), " = ");
    const char *operation = result_end ? result_end : line;

    if (after(operation, "guard_")) {
        /* Then a frame may also be left because a real call of its own has failed. */
        reader->ends_in_call &= !after(operation, "guard_exception");
        read_guard(trace, operation);
    } else if (after(operation, "enter_portal_frame")) {
        reader->unplaced_entries++;
    } else if (after(operation, "leave_portal_frame")) {
        leave_frame(trace);
    } else if (has_side_effect(operation, result_end)) {
        if (after(operation, "label("))
            read_label(reader, operation);
        reader->live_list.size = 0;
        if (offset && after(operation, "call_assembler")) {
            reader->ends_in_call = true;
            reader->call_offset = offset;
            trace_guards(trace, &reader->guards_before_call);
        }
    }
}

void pypy_trace_free_reader(struct trace *trace)
{
    if (trace->reader) {
        jbi_buffer_free(&trace->reader->lines);
        jbi_buffer_free(&trace->reader->live_list);
        jbi_buffer_free(&trace->reader->notes);
        jbi_buffer_free(&trace->reader->note_texts);
        jbi_buffer_free(&trace->reader->labels);
    }
    free(trace->reader);
    trace->reader = NULL;
}

void pypy_trace_free(struct trace *trace)
{
    if (!trace)
        return;
    for (uint32_t i = 0; i < frame_count(trace); i++) {
        free(frame_at(trace, i)->name);
        free(frame_at(trace, i)->file);
    }
    jbi_buffer_free(&trace->frames);
    jbi_buffer_free(&trace->guards);
    pypy_trace_free_reader(trace);
    free(trace);
}
