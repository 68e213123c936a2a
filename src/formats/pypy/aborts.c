/* The section jit-tracing has each bytecode that is traced, and the reason if that is given up. */
#include "formats/pypy/reader.h"
#include "formats/pypy/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_REASON_BYTES = 512 };

#define TOO_LONG "trace too long"

/* In the words of PyPy's summary. */
static const struct reason {
    const char *constant, *words;
    bool has_place; /* The last bytecode is the cause, and not just where room ran out. */
} reasons[] = {
    {"ABORT_TOO_LONG", TOO_LONG, false},    {"ABORT_SEGMENTED_TRACE", "segmenting trace", false},
    {"ABORT_BRIDGE", "compiling", true},    {"ABORT_BAD_LOOP", "bad loop", true},
    {"ABORT_ESCAPE", "vable escape", true}, {"ABORT_FORCE_QUASIIMMUT", "force quasi-immut", true},
};

static struct reason reason_for(const char *constant)
{
    for (size_t i = 0; i < sizeof reasons / sizeof *reasons; i++)
        if (strcmp(constant, reasons[i].constant) == 0)
            return reasons[i];
    return (struct reason){constant, *constant ? constant : "no reason given", true};
}

static struct location location_of(const struct jbi_buffer *text)
{
    const char *start = text->size ? (const char *)text->data : "trace";
    return pypy_location_parse(start, start + strlen(start));
}

/* The abort is the function's in which tracing began. */
static void report_abort(struct pypy_log *log, struct location start, const char *reason,
                         uint64_t ticks)
{
    struct jb_jit_event event = {.size = sizeof event,
                                 .kind = JB_JIT_ABORTED,
                                 .tier = PYPY_TIER,
                                 .line = start.first_line,
                                 .reason = reason,
                                 .duration_ns = log->output->duration_ns(log->output, ticks)};
    char *name = pypy_location_name(&start);
    char *file = start.file ? strndup(start.file, start.file_length) : NULL;
    event.name = name;
    event.file = file;
    pypy_compilation_finish(log);
    if (name)
        log->output->report(log->output, &event);
    free(name);
    free(file);
}

static void abort_tracing(struct pypy_log *log, const struct tracing *tracing)
{
    struct reason cause = reason_for((const char *)tracing->abort_constant.data);
    char reason[MAX_REASON_BYTES];
    struct location last = location_of(&tracing->last_place);
    const char *slash = last.file ? memrchr(last.file, '/', last.file_length) : NULL;
    const char *file = slash ? slash + 1 : last.file;
    if (cause.has_place && file && last.line)
        snprintf(reason, sizeof reason, "%s, in %.*s at %.*s:%" PRIu32, cause.words,
                 (int)last.name_length, last.name, (int)(last.file + last.file_length - file), file,
                 last.line);
    else
        snprintf(reason, sizeof reason, "%s", cause.words);
    uint64_t now = log->output->ticks;
    report_abort(log, location_of(&tracing->first_place), reason,
                 now > tracing->start_ticks ? now - tracing->start_ticks : 0);
}

static void keep(struct jbi_buffer *place, const char *line)
{
    place->size = 0;
    jbi_buffer_put(place, line, strlen(line) + 1);
}

/* Remarks such as "compiled new loop" come between the places. */
static bool is_place(const char *line)
{
    return strchr(line, '#') || strchr(line, '[') || line[0] == '(' || after(line, "re ");
}

bool pypy_tracing_read(struct pypy_log *log, struct open_section *section, const char *line)
{
    (void)log;
    const char *constant = after(line, "~~~ ABORTING TRACING");
    if (constant) {
        keep(&section->tracing.abort_constant, constant + strspn(constant, " "));
    } else if (is_place(line)) {
        if (!section->tracing.first_place.size)
            keep(&section->tracing.first_place, line);
        keep(&section->tracing.last_place, line);
    }
    return true;
}

bool pypy_tracing_close(struct pypy_log *log, bool is_whole)
{
    (void)is_whole;
    struct tracing *tracing = pypy_log_tracing(log);
    if (tracing->abort_constant.size)
        abort_tracing(log, tracing);
    jbi_buffer_free(&tracing->first_place);
    jbi_buffer_free(&tracing->last_place);
    jbi_buffer_free(&tracing->abort_constant);
    return true;
}

/* The operations of a trace that grew too long. Its first names the place. */
bool pypy_abort_log_read(struct pypy_log *log, struct open_section *section, const char *line)
{
    if (section->is_reported || !after(line, "debug_merge_point(") || pypy_log_tracing(log))
        return true;
    const char *start = strchr(line, '\''), *end = strrchr(line, '\'');
    if (start != end)
        report_abort(log, pypy_location_parse(start + 1, end), TOO_LONG, 0);
    section->is_reported = true;
    return true;
}
