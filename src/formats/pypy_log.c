/* Feeds a file to the reader in formats/pypy, and turns what that tells into events. */
#include "formats/pypy_log.h"

#include "base/file_view.h"
#include "base/progress.h"
#include "base/span.h"
#include "base/u64map.h"
#include "formats/description.h"
#include "formats/pypy/log.h"
#include "formats/pypy_summary.h"

#include <inttypes.h>

enum {
    /* A log on standard error may start with much that the program has printed. */
    BYTES_TO_JUDGE = 1 << 20,
    MAX_DAMAGE_NOTES = 10,
    BYTES_BETWEEN_RELEASES = 8 << 20,
};

struct loaded_code {
    uint64_t start, size;
    uint64_t last_live_ns; /* 0 while it is live. */
};

/* Numbers and tokens are used again, so a count is of the oldest counter that still lacks one. */
struct waiting_counter {
    struct pypy_counter counter;
    int64_t code;
    size_t next, last; /* With the same kind and id, from 1. Only the first keeps `last`. */
};

struct log_file {
    struct pypy_output output;
    const char *path;
    struct event_sink *sink;
    struct pypy_summary summary;
    uint64_t first_ticks, time_ns;
    double tick_ns; /* 0 if unknown. */

    VEC(struct loaded_code) codes; /* By id, from 1. */
    VEC(struct waiting_counter) counters;
    struct u64map first_counters[PYPY_COUNTER_KINDS];
    struct jbi_buffer description;
    struct description_reader reader;

    size_t trace_count, abort_count, stray_count, damage_count;
    char *first_damage;
};

struct lines {
    const char *at, *end;
    char separator;
};

static struct lines lines_of(const uint8_t *data, size_t size)
{
    static const char byte_order_mark[] = {'\xef', '\xbb', '\xbf'};
    bool has_newline = memchr(data, '\n', MIN(size, BYTES_TO_JUDGE));
    bool has_return = !has_newline && memchr(data, '\r', MIN(size, BYTES_TO_JUDGE));
    struct lines lines = {(const char *)data, (const char *)data + size, has_return ? '\r' : '\n'};
    if (size >= sizeof byte_order_mark && !memcmp(data, byte_order_mark, sizeof byte_order_mark))
        lines.at += sizeof byte_order_mark;
    return lines;
}

/* Returns whether the line has its end. */
static bool take_line(struct lines *lines, struct span *line)
{
    const char *end = memchr(lines->at, lines->separator, (size_t)(lines->end - lines->at));
    *line = span_between(lines->at, end ? end : lines->end);
    lines->at = end ? end + 1 : lines->end;
    return end;
}

/* Each event gets a time of its own, since the order is known even where times are not. */
static uint64_t next_time_ns(struct log_file *file)
{
    uint64_t ticks = MAX(file->output.ticks, file->first_ticks) - file->first_ticks;
    uint64_t time_ns = file->output.duration_ns(&file->output, ticks);
    file->time_ns = MAX(file->time_ns + 1, time_ns);
    return file->time_ns;
}

static uint64_t duration_ns(struct pypy_output *output, uint64_t ticks)
{
    double ns = (double)ticks * ((struct log_file *)output)->tick_ns;
    return ns < (double)INT64_MAX ? (uint64_t)ns : 0;
}

static struct loaded_code *code_of(const struct log_file *file, int64_t id)
{
    return &file->codes.items[id - 1];
}

static void define_process(struct log_file *file)
{
    EMIT(file->sink, EVENT_PROCESS, 0,
         .process = {.forked_from = NO_ID, .machine = file->output.machine, .name = "pypy"});
}

static uint64_t start_event(struct log_file *file)
{
    if (!file->time_ns)
        define_process(file);
    return next_time_ns(file);
}

static int64_t load(struct pypy_output *output, const char *name, uint64_t start, size_t size,
                    const struct jb_code_opts *given)
{
    struct log_file *file = (struct log_file *)output;
    struct jb_code_opts options = *given;
    options.unwind_step_count = 0;
    file->description.size = 0;
    if (size > UINT64_MAX - start ||
        jbi_description_build(&file->description, name, start, (uint32_t)size, &options) < 0) {
        output->damage(output, output->line_number, "jit-log-opt", "holds more than 64 MiB");
        jbi_buffer_reset(&file->description);
        return -1;
    }
    struct event event = {.kind = EVENT_CODE_LOAD,
                          .time_ns = start_event(file),
                          .load = {.address = start, .size = size, .bytes = options.bytes}};
    description_read(&file->reader,
                     (struct jbi_description){(const void *)file->description.data,
                                              (uint32_t)file->description.size},
                     &event.load);
    file->sink->emit(file->sink, &event);
    VEC_PUSH(file->codes, (struct loaded_code){.start = start, .size = size});
    return (int64_t)file->codes.count;
}

static void unload(struct pypy_output *output, int64_t id)
{
    struct log_file *file = (struct log_file *)output;
    struct loaded_code *code = code_of(file, id);
    code->last_live_ns = file->time_ns;
    EMIT(file->sink, EVENT_CODE_UNLOAD, next_time_ns(file), .unload = {0, code->start, code->size});
}

static void patch(struct pypy_output *output, int64_t id, size_t offset, const void *bytes,
                  size_t size)
{
    struct log_file *file = (struct log_file *)output;
    EMIT(file->sink, EVENT_CODE_PATCH, next_time_ns(file),
         .patch = {0, code_of(file, id)->start + offset, size, bytes});
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void report(struct pypy_output *output, const struct jb_jit_event *event)
{
    struct log_file *file = (struct log_file *)output;
    const struct loaded_code *code = event->code ? code_of(file, event->code) : NULL;
    file->trace_count += event->kind == JB_JIT_COMPILED;
    file->abort_count += event->kind == JB_JIT_ABORTED;
    /* Counts come at the end, when other code may have the address. */
    uint64_t time_ns = code && code->last_live_ns ? code->last_live_ns : start_event(file);
    EMIT(file->sink, EVENT_JIT, time_ns,
         .jit = {.kind = event->kind,
                 .unit = event->unit,
                 .line = event->line,
                 .offset = event->offset,
                 .guard_count = event->guard_count,
                 .operation_count = event->operation_count,
                 .address = code ? code->start : 0,
                 .parent_address = event->parent ? code_of(file, event->parent)->start : 0,
                 .number = event->number,
                 .guard = event->guard,
                 .count = event->count,
                 .duration_ns = event->duration_ns,
                 .name = or_empty(event->name),
                 .file = or_empty(event->file),
                 .tier = or_empty(event->tier),
                 .reason = or_empty(event->reason)});
}

static void add_counters(struct pypy_output *output, int64_t code,
                         const struct pypy_counter *counters, size_t count)
{
    struct log_file *file = (struct log_file *)output;
    for (size_t i = 0; i < count; i++) {
        size_t number = file->counters.count + 1;
        VEC_PUSH(file->counters, (struct waiting_counter){counters[i], code, .last = number});
        uint64_t *first = u64map_slot(&file->first_counters[counters[i].kind], counters[i].id);
        if (!*first) {
            *first = number;
            continue;
        }
        struct waiting_counter *head = &file->counters.items[*first - 1];
        file->counters.items[head->last - 1].next = number;
        head->last = number;
    }
}

static void report_count(struct log_file *file, struct u64map *firsts, uint64_t id, uint64_t count)
{
    uint64_t number = u64map_get(firsts, id);
    if (!number) {
        file->stray_count++;
        return;
    }
    const struct waiting_counter *waiting = &file->counters.items[number - 1];
    if (waiting->next) {
        file->counters.items[waiting->next - 1].last = waiting->last;
        *u64map_slot(firsts, id) = waiting->next;
    } else {
        u64map_remove(firsts, id);
    }
    struct jb_jit_event event = pypy_executed_event(waiting->code, &waiting->counter, count);
    report(&file->output, &event);
}

/* "entry 1:2833", "TargetToken(140301384914672):14693079" or "bridge 140301384822656:242" */
static bool read_count(struct pypy_output *output, const char *line)
{
    static const char *const prefixes[] = {
        [PYPY_ENTRY] = "entry ", [PYPY_LABEL] = "TargetToken(", [PYPY_BRIDGE] = "bridge "};
    struct log_file *file = (struct log_file *)output;
    size_t kind = 0;
    while (kind < COUNT_OF(prefixes) && !starts_with(line, prefixes[kind]))
        kind++;
    const char *colon = strchr(line, ':');
    if (kind == COUNT_OF(prefixes) || !colon)
        return false;
    char *end;
    uint64_t id = strtoull(line + strlen(prefixes[kind]), NULL, 10);
    uint64_t count = strtoull(colon + 1, &end, 10);
    if (*end || end == colon + 1)
        return false;
    if (id != PYPY_INTERPRETER_CALL)
        report_count(file, &file->first_counters[kind], id, count);
    return true;
}

static void damage(struct pypy_output *output, uint64_t line_number, const char *section,
                   const char *fault)
{
    struct log_file *file = (struct log_file *)output;
    if (file->damage_count++ >= MAX_DAMAGE_NOTES)
        return;
    char *text = xformat("line %" PRIu64 ": the section %s %s", line_number, section, fault);
    emit_note(file->sink, NOTE_WARNING, "%s: %s", file->path, text);
    if (file->first_damage)
        free(text);
    else
        file->first_damage = text;
}

static bool find_marker(struct lines lines, bool is_opening, const char *prefix,
                        struct pypy_marker *marker)
{
    for (struct span line; lines.at < lines.end;) {
        take_line(&lines, &line);
        if (pypy_marker_parse(line.text, line.length, marker) && marker->is_opening == is_opening &&
            pypy_marker_is_of(marker, prefix))
            return true;
    }
    return false;
}

/* The summary has the seconds since the JIT started, which is just before its first section ends.
 */
static void set_clock(struct log_file *file, struct lines lines)
{
    struct pypy_marker first;
    if (!find_marker(lines, false, "jit-", &first))
        return;
    file->first_ticks = first.ticks;
    file->tick_ns = pypy_summary_tick_ns(&file->summary, first.ticks);
}

static void read_lines(struct log_file *file, const struct source_file *source, struct lines lines)
{
    struct pypy_log *log = must_allocate(pypy_log_new(&file->output));
    const char *kept = (const char *)source->data;
    while (lines.at < lines.end) {
        struct span line;
        struct pypy_marker marker;
        progress_at((size_t)(lines.at - (const char *)source->data), source->size);
        /* A number that has been cut would pass for a smaller one. */
        if (take_line(&lines, &line) || pypy_marker_parse(line.text, line.length, &marker))
            pypy_log_read_line(log, line.text, line.length);
        for (; lines.at - kept >= BYTES_BETWEEN_RELEASES; kept += BYTES_BETWEEN_RELEASES)
            file_view_release_pages(kept, BYTES_BETWEEN_RELEASES);
    }
    pypy_log_close(log);
}

static void add_notes(const struct log_file *file)
{
    struct event_sink *sink = file->sink;
    if (file->damage_count > MAX_DAMAGE_NOTES)
        emit_note(sink, NOTE_WARNING, "%s: %zu more sections are damaged", file->path,
                  file->damage_count - MAX_DAMAGE_NOTES);
    if (file->output.unplaced_count)
        emit_note(sink, NOTE_WARNING,
                  "%s: addresses are made up, and sizes lack the guards' exits; add jit-backend "
                  "to PYPYLOG for the real ones",
                  file->path);
    if (file->stray_count)
        emit_note(sink, NOTE_WARNING, "%s: skipped %zu count%s of traces or labels that it lacks",
                  file->path, file->stray_count, file->stray_count == 1 ? "" : "s");
    if (file->tick_ns > 0)
        emit_note(sink, NOTE_INFO,
                  "%s: times are estimates, from its ticks at %.2f GHz, which its summary implies",
                  file->path, 1 / file->tick_ns);
    else
        emit_note(sink, NOTE_INFO,
                  "%s: only the order of events is known; its stamps are ticks, and their length "
                  "takes the jit-summary of a whole run",
                  file->path);
    pypy_summary_add_notes(&file->summary, file->path, file->trace_count, file->abort_count, sink);
}

static void log_file_free(struct log_file *file)
{
    VEC_FREE(file->codes);
    VEC_FREE(file->counters);
    for (size_t i = 0; i < PYPY_COUNTER_KINDS; i++)
        u64map_free(&file->first_counters[i]);
    jbi_buffer_free(&file->description);
    description_reader_free(&file->reader);
    free(file->first_damage);
}

static struct error *read_file(const struct source_file *source, struct event_sink *sink)
{
    CLEANUP(log_file_free)
    struct log_file file = {
        .output = {.wants = JB_WANT_NOTES | JB_WANT_BYTES | JB_WANT_EVENTS,
                   .load = load,
                   .unload = unload,
                   .patch = patch,
                   .report = report,
                   .add_counters = add_counters,
                   .duration_ns = duration_ns,
                   .damage = damage,
                   .read_count = read_count},
        .path = source->path,
        .sink = sink,
    };
    struct lines lines = lines_of(source->data, source->size);
    file.summary = pypy_summary_find(span_between(lines.at, lines.end), lines.separator);
    set_clock(&file, lines);
    read_lines(&file, source, lines);
    if (file.time_ns || file.summary.is_present) {
        if (!file.time_ns)
            define_process(&file);
        add_notes(&file);
        return NULL;
    }
    if (file.first_damage)
        return error_suggest(
            error_new("%s has no readable trace: %s", source->path, file.first_damage),
            "copy the log again, or run the program to its end");
    return error_suggest(error_new("%s is a log of PyPy's that tells of no trace", source->path),
                         "run the program with PYPYLOG=" PYPY_USEFUL_SECTIONS ":FILE");
}

static bool recognises(const uint8_t *data, size_t size)
{
    struct pypy_marker marker;
    return find_marker(lines_of(data, MIN(size, BYTES_TO_JUDGE)), true, "", &marker);
}

const struct source_format pypy_log_format = {"PYPYLOG", recognises, read_file};
