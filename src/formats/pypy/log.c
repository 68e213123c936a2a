/* The log's framing: sections that nest, and the table of those that are read. */
#include "formats/pypy/reader.h"
#include "formats/pypy/text.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MAX_LINE_BYTES = 128 << 20 };

struct section {
    const char *prefix;
    bool (*read_line)(struct pypy_log *log, struct open_section *section, const char *line);
    bool (*close)(struct pypy_log *log, bool is_whole);
    bool holds_others; /* If not, only the collector's sections can interrupt it. */
};

static bool read_count(struct pypy_log *log, struct open_section *section, const char *line)
{
    (void)section;
    pypy_compilation_finish(log);
    return !log->output->read_count || log->output->read_count(log->output, line);
}

static const struct section sections[] = {
    {"jit-backend-dump", pypy_dump_read, pypy_dump_close, false},
    {"jit-backend-addr", pypy_address_read, pypy_address_close, false},
    {"jit-log-opt", pypy_operations_read, pypy_operations_close, false},
    {"jit-log-rewritten", pypy_rewritten_read, NULL, false},
    {"jit-tracing", pypy_tracing_read, pypy_tracing_close, true},
    {"jit-abort-log", pypy_abort_log_read, NULL, false},
    {"jit-backend-counts", read_count, NULL, false},
};

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

/* Drops blanks, and the colours that the log has on a terminal. */
static void trim(const char **start, const char **end)
{
    for (const char *color_end; *start < *end;) {
        if (is_blank(**start))
            ++*start;
        else if (**start == '\033' && (color_end = memchr(*start, 'm', (size_t)(*end - *start))))
            *start = color_end + 1;
        else
            break;
    }
    while (*start < *end && is_blank((*end)[-1]))
        --*end;
}

/* "[19b0a473972c] {name" or "[19b0a473972c] name}" */
static bool parse_trimmed_marker(const char *at, const char *end, struct pypy_marker *marker)
{
    if (at == end || *at++ != '[')
        return false;
    const char *digits = at;
    uint64_t ticks = 0;
    for (; at < end && jbi_hex_value(*at) >= 0; at++)
        ticks = ticks << 4 | (unsigned)jbi_hex_value(*at);
    if (at == digits || end - at < (ptrdiff_t)strlen("] {") || at[0] != ']' || !is_blank(at[1]))
        return false;
    for (at++; is_blank(*at) && at + 1 < end;)
        at++;
    const char *color = memchr(at, '\033', (size_t)(end - at));
    end = color && color > at ? color : end;
    bool is_opening = *at == '{';
    *marker = (struct pypy_marker){ticks, is_opening, at + is_opening, (size_t)(end - at) - 1};
    return is_opening || end[-1] == '}';
}

bool pypy_marker_parse(const char *line, size_t length, struct pypy_marker *marker)
{
    const char *end = line + length;
    trim(&line, &end);
    return parse_trimmed_marker(line, end, marker);
}

static void report_damage(struct pypy_log *log, struct open_section *section, uint64_t line_number,
                          const char *fault)
{
    if (!section->is_damaged)
        log->output->damage(log->output, line_number, section->name, fault);
    section->is_damaged = true;
}

/* `fault` is NULL if it was closed as it should be. */
static void close_innermost(struct pypy_log *log, const char *fault)
{
    struct open_section *section = &log->open[log->depth - 1];
    if (fault)
        report_damage(log, section, section->line_number, fault);
    if (section->kind && section->kind->close && !section->kind->close(log, !section->is_damaged))
        report_damage(log, section, section->line_number, "is incomplete");
    log->depth--;
}

static void name_section(struct open_section *section, const struct pypy_marker *marker)
{
    size_t length = MIN(marker->name_length, sizeof section->name - 1);
    memcpy(section->name, marker->name, length);
    section->name[length] = '\0';
    section->name_length = marker->name_length;
}

static bool is_closed_by(const struct open_section *section, const struct pypy_marker *marker)
{
    return section->name_length == marker->name_length &&
           !memcmp(section->name, marker->name, MIN(marker->name_length, sizeof section->name - 1));
}

static void open_section(struct pypy_log *log, const struct pypy_marker *marker)
{
    struct open_section opened = {.line_number = log->output->line_number,
                                  .tracing.start_ticks = marker->ticks};
    name_section(&opened, marker);
    for (size_t i = 0; !opened.kind && i < sizeof sections / sizeof *sections; i++)
        if (after(opened.name, sections[i].prefix))
            opened.kind = &sections[i];
    if (log->depth == PYPY_MAX_DEPTH)
        close_innermost(log, "is nested more than 63 deep");
    const struct section *outer = log->depth ? log->open[log->depth - 1].kind : NULL;
    if (outer && !outer->holds_others && (opened.kind || after(opened.name, "jit-")))
        close_innermost(log, "is never closed");
    log->open[log->depth++] = opened;
}

static void close_section(struct pypy_log *log, const struct pypy_marker *marker)
{
    size_t depth = log->depth;
    while (depth && !is_closed_by(&log->open[depth - 1], marker))
        depth--;
    const struct section *inner = log->depth ? log->open[log->depth - 1].kind : NULL;
    if (depth) {
        while (log->depth > depth)
            close_innermost(log, "is never closed");
        close_innermost(log, NULL);
    } else if (log->depth && !(inner && inner->holds_others)) {
        close_innermost(log, "is closed under another name");
    } else {
        struct open_section stray = {0};
        name_section(&stray, marker);
        report_damage(log, &stray, log->output->line_number, "is closed but was never opened");
    }
}

void pypy_log_read_line(struct pypy_log *log, const char *line, size_t length)
{
    const char *end = line + length;
    struct pypy_marker marker;
    log->output->line_number++;
    trim(&line, &end);
    if (parse_trimmed_marker(line, end, &marker)) {
        log->output->ticks = marker.ticks;
        (marker.is_opening ? open_section : close_section)(log, &marker);
        return;
    }
    struct open_section *section = log->depth ? &log->open[log->depth - 1] : NULL;
    if (!section || !section->kind || line == end || (section->is_damaged && section->kind->close))
        return;
    length = (size_t)(end - line);
    log->line.size = 0;
    char *text = length < MAX_LINE_BYTES ? jbi_buffer_extend(&log->line, length + 1) : NULL;
    if (!text) {
        jbi_buffer_reset(&log->line);
        report_damage(log, section, log->output->line_number, "has a line of over 128 MiB");
        return;
    }
    *(char *)mempcpy(text, line, length) = '\0';
    if (!section->kind->read_line(log, section, text))
        report_damage(log, section, log->output->line_number, "has a line that makes no sense");
    section->lines_read++;
}

struct tracing *pypy_log_tracing(struct pypy_log *log)
{
    for (size_t i = log->depth; i-- > 0;)
        if (log->open[i].kind && log->open[i].kind->read_line == pypy_tracing_read)
            return &log->open[i].tracing;
    return NULL;
}

bool pypy_log_has_trace(const struct pypy_log *log)
{
    return log->has_trace;
}

bool pypy_log_awaits_operations(const struct pypy_log *log)
{
    return log->compilation.is_placed;
}

struct pypy_log *pypy_log_new(struct pypy_output *output)
{
    struct pypy_log *log = calloc(1, sizeof *log);
    if (log)
        log->output = output;
    return log;
}

void pypy_log_close(struct pypy_log *log)
{
    /* The jumps of the last trace may not all have been filled in. */
    if (log->depth && !log->compilation.trace)
        jbi_buffer_free(&log->compilation.code.bytes);
    /* One cut is one fault. */
    for (size_t i = 0; i + 1 < log->depth; i++)
        log->open[i].is_damaged |= log->open[i].kind && log->open[i].kind->holds_others;
    while (log->depth)
        close_innermost(log, "is still open where the log ends");
    pypy_compilation_finish(log);
    pypy_dumps_free(log);
    pypy_loops_free(&log->loops);
    jbi_buffer_free(&log->line);
    free(log);
}
