/* Gathers the sections that tell of one trace, and announces it when no more can come. */
#include "formats/pypy/announce.h"
#include "formats/pypy/reader.h"
#include "formats/pypy/text.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MAX_TRACE_BYTES = 256 << 20, FIRST_UNPLACED_ADDRESS = 0x10000, UNPLACED_ALIGNMENT = 0x100 };

/* "Loop 1 (PLACE) ..." or "bridge out of Guard 0x7f02eeb31070 ...". `sequel` follows a loop's
 * place. Returns the rest, or NULL. */
static const char *parse_heading(const char *line, const char *sequel, struct heading *heading)
{
    const char *loop = after(line, "Loop "), *guard = after(line, "bridge out of Guard ");
    if (!loop && !guard)
        return NULL;
    char *rest;
    *heading = (struct heading){.unit = loop ? JB_UNIT_LOOP : JB_UNIT_BRIDGE,
                                .number = strtoull(loop ? loop : guard, &rest, loop ? 10 : 16)};
    const char *start = loop ? after(rest, " (") : NULL;
    const char *end = start ? find_last(start, start + strlen(start), sequel) : NULL;
    if (end && end > start)
        heading->place = strndup(start, (size_t)(end - start));
    return end ? end : rest;
}

static uint64_t address_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 16) : 0;
}

static void forget(struct compilation *compilation)
{
    free(compilation->heading.place);
    jbi_buffer_free(&compilation->code.bytes);
    jbi_buffer_free(&compilation->counter_addresses);
    pypy_trace_free(compilation->trace);
    *compilation = (struct compilation){0};
}

static bool is_interpreter_call(const struct heading *heading)
{
    return heading->unit == JB_UNIT_LOOP && heading->number == PYPY_INTERPRETER_CALL;
}

/* "... has address 0xA to 0xB (bootstrap 0xC)" is all that old versions say. */
static bool read_address_heading(struct pypy_log *log, const char *line)
{
    struct compilation *compilation = &log->compilation;
    pypy_compilation_finish(log);
    const char *rest = parse_heading(line, ") has address ", &compilation->heading);
    if (!rest)
        return false;
    bool is_bridge = compilation->heading.unit == JB_UNIT_BRIDGE;
    uint64_t start = address_after(rest, is_bridge ? "has address " : "(bootstrap ");
    uint64_t end = address_after(rest, " to ");
    compilation->extent = (struct extent){start, start, end, end, is_bridge};
    return true;
}

bool pypy_address_read(struct pypy_log *log, struct open_section *section, const char *line)
{
    if (!section->lines_read)
        return read_address_heading(log, line);
    struct extent *extent = &log->compilation.extent;
    const struct {
        const char *label;
        uint64_t *address;
    } fields[] = {{"gc table:", &extent->base},
                  {"function:", &extent->start},
                  {"jump target:", &extent->start},
                  {"failures:", &extent->exits},
                  {"end:", &extent->end}};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        const char *value = after(line, fields[i].label);
        if (value)
            *fields[i].address = strtoull(value, NULL, 16);
    }
    return true;
}

/* The time since tracing began, or since it last gave a trace. */
static uint64_t take_tracing_ticks(struct pypy_log *log)
{
    struct tracing *tracing = pypy_log_tracing(log);
    uint64_t now = log->output->ticks, start = tracing ? tracing->start_ticks : now;
    if (tracing)
        tracing->start_ticks = now;
    return now > start ? now - start : 0;
}

bool pypy_address_close(struct pypy_log *log, bool is_whole)
{
    struct compilation *compilation = &log->compilation;
    struct extent extent = compilation->extent;
    if (compilation->is_placed) /* The section was empty, so this is still the last one's. */
        return false;
    if (!is_whole || !extent.base || extent.base > extent.start || extent.start >= extent.exits ||
        extent.exits > extent.end || extent.end - extent.base > MAX_TRACE_BYTES) {
        forget(compilation);
        return false;
    }
    compilation->code = pypy_dumps_claim(log, extent.start);
    compilation->is_placed = log->has_trace = true;
    compilation->ticks = log->output->ticks;
    pypy_loops_free_overlapping(&log->loops, log->output, extent);
    if (is_interpreter_call(&compilation->heading))
        pypy_compilation_finish(log);
    else
        compilation->tracing_ticks = take_tracing_ticks(log);
    return true;
}

/* "+299: increment_debug_counter(94543816205008)" */
bool pypy_rewritten_read(struct pypy_log *log, struct open_section *section, const char *line)
{
    (void)section;
    if (!log->output->is_live || !log->compilation.is_placed)
        return true;
    const char *argument = after(line + strspn(line, "+0123456789: "), "increment_debug_counter(");
    if (argument) {
        uint64_t address = strtoull(argument, NULL, 10);
        jbi_buffer_put(&log->compilation.counter_addresses, &address, sizeof address);
    }
    return true;
}

/* NULL for a loop, or if the log has not told of the guard. */
static const struct guard *origin_of(struct pypy_log *log)
{
    const struct compilation *compilation = &log->compilation;
    if (compilation->heading.unit != JB_UNIT_BRIDGE)
        return NULL;
    const struct guard *guard = pypy_loops_find_guard(&log->loops, compilation->heading.number);
    const struct trace *patched = compilation->patched_guard.trace;
    return patched && (!guard || guard->trace != patched) ? &compilation->patched_guard : guard;
}

static struct trace *new_trace(struct pypy_log *log)
{
    const struct compilation *compilation = &log->compilation;
    const struct heading *heading = &compilation->heading;
    if (heading->unit == JB_UNIT_BRIDGE)
        return pypy_trace_new_bridge(compilation->extent, origin_of(log));
    const char *place = is_interpreter_call(heading) ? "call_interpreter" : heading->place;
    if (!place)
        return pypy_trace_new_loop(compilation->extent, NULL);
    struct location location = pypy_location_parse(place, place + strlen(place));
    return pypy_trace_new_loop(compilation->extent, &location);
}

/* "# Loop 1 (PLACE) : loop with 115 ops" */
static bool read_operations_heading(struct pypy_log *log, const char *line)
{
    struct compilation *compilation = &log->compilation;
    struct heading heading;
    const char *text = after(line, "# ");
    const char *rest = text ? parse_heading(text, ") : ", &heading) : NULL;
    if (!rest)
        return false;
    const char *count = strstr(rest, " with ");
    heading.operation_count = count ? (uint32_t)strtoul(count + strlen(" with "), NULL, 10) : 0;
    if (compilation->trace || heading.unit != compilation->heading.unit ||
        heading.number != compilation->heading.number)
        pypy_compilation_finish(log);
    if (strstr(rest, ": entry bridge"))
        heading.unit = JB_UNIT_ENTRY;
    free(compilation->heading.place);
    compilation->heading = heading;
    if (!compilation->is_placed) {
        uint64_t start = FIRST_UNPLACED_ADDRESS + log->unplaced_bytes;
        uint64_t end = start + MAX_TRACE_BYTES;
        compilation->extent =
            (struct extent){start, start, end, end, heading.unit == JB_UNIT_BRIDGE};
        compilation->ticks = log->output->ticks;
        compilation->tracing_ticks = take_tracing_ticks(log);
    }
    compilation->trace = new_trace(log);
    if (compilation->trace)
        compilation->trace->reader->keeps_notes = log->output->wants & JB_WANT_NOTES;
    return true;
}

bool pypy_operations_read(struct pypy_log *log, struct open_section *section, const char *line)
{
    if (!section->lines_read)
        return read_operations_heading(log, line);
    if (log->compilation.trace)
        pypy_trace_read_operation(log->compilation.trace, line);
    return true;
}

/* A log without addresses still tells what was compiled, and how long its body is. */
static void make_up_address(struct pypy_log *log)
{
    struct compilation *compilation = &log->compilation;
    struct extent *extent = &compilation->trace->extent;
    extent->exits = extent->end = extent->start + compilation->trace->reader->offset;
    if (extent->end == extent->start)
        extent->exits = ++extent->end;
    compilation->extent = *extent;
    compilation->is_placed = true;
    pypy_loops_free_overlapping(&log->loops, log->output, *extent);
    log->unplaced_bytes += roundup(extent->end - extent->start, UNPLACED_ALIGNMENT);
    log->output->unplaced_count++;
}

bool pypy_operations_close(struct pypy_log *log, bool is_whole)
{
    struct compilation *compilation = &log->compilation;
    if (!is_whole) {
        pypy_trace_free(compilation->trace);
        compilation->trace = NULL;
    }
    bool lacks_address = compilation->trace && !compilation->is_placed;
    if (lacks_address && (log->has_trace || log->output->is_live))
        log->output->damage(log->output, log->open[log->depth - 1].line_number, "jit-log-opt",
                            "is of a trace whose address has not been given");
    else if (lacks_address)
        make_up_address(log);
    pypy_compilation_finish(log);
    return true;
}

static const uint8_t *bytes_of(const struct pypy_log *log)
{
    const struct piece *code = &log->compilation.code;
    struct extent extent = log->compilation.extent;
    if (log->output->is_live)
        return (const uint8_t *)(uintptr_t)extent.start;
    bool is_whole = code->bytes.size && extent.end - code->start <= code->bytes.size;
    return is_whole ? code->bytes.data + (extent.start - code->start) : NULL;
}

/* Where the dump of it was not logged, the guard's jump is the first that leads to the bridge. */
static void find_patched_jump(struct pypy_output *output, const struct guard *guard,
                              uint64_t bridge)
{
    struct extent parent = guard->trace->extent;
    int32_t distance;
    for (uint64_t at = parent.start + guard->offset; at + sizeof distance <= parent.exits; at++) {
        memcpy(&distance, (const void *)(uintptr_t)at, sizeof distance);
        if (at + sizeof distance + (uint64_t)distance == bridge) {
            output->patch(output, guard->trace->code_id, at - parent.start, &distance,
                          sizeof distance);
            return;
        }
    }
}

static void announce(struct pypy_log *log, struct trace *trace)
{
    const struct compilation *compilation = &log->compilation;
    struct pypy_output *output = log->output;
    struct machine_code code = {0};
    struct announcement facts = {
        .is_stub = is_interpreter_call(&compilation->heading),
        .unit = compilation->heading.unit,
        .number = compilation->heading.number,
        .operation_count = compilation->heading.operation_count,
        .duration_ns = output->duration_ns(output, compilation->tracing_ticks),
        .origin = origin_of(log),
        .bytes = bytes_of(log),
        .code = &code,
        .counter_addresses = &compilation->counter_addresses,
    };
    if (output->is_live && facts.origin && !compilation->patched_guard.trace)
        find_patched_jump(output, facts.origin, trace->extent.start);
    if (output->is_live && !facts.is_stub)
        pypy_machine_code_read(trace->extent, facts.bytes, &log->prologue, &code);
    if (!pypy_trace_announce(trace, &facts, output) ||
        !pypy_loops_add(&log->loops, trace, facts.origin ? facts.origin->trace : NULL)) {
        if (trace->code_id > 0)
            output->unload(output, trace->code_id);
        pypy_trace_free(trace);
    }
    pypy_machine_code_free(&code);
}

void pypy_compilation_finish(struct pypy_log *log)
{
    struct compilation *compilation = &log->compilation;
    if (compilation->is_placed) {
        struct trace *trace = compilation->trace ? compilation->trace : new_trace(log);
        uint64_t now = log->output->ticks;
        compilation->trace = NULL;
        if (!log->output->is_live)
            log->output->ticks = compilation->ticks;
        if (trace)
            announce(log, trace);
        log->output->ticks = now;
    }
    forget(compilation);
}
