#include "formats/pypy_summary.h"

#include "formats/pypy/log.h"

#include <inttypes.h>

/* Only the counts, and what the collector does at the exit, come after it. */
enum { MAX_LINE_BYTES = 200, MAX_TAIL_BYTES = 64 << 20 };

/* A forked child's summary has its parent's time too, and gives a rate that no processor has. */
#define LEAST_GHZ 0.5
#define GREATEST_GHZ 7.0

static void read_line(struct pypy_summary *summary, struct span span)
{
    char text[MAX_LINE_BYTES];
    size_t length = MIN(span.length, sizeof text - 1);
    *(char *)mempcpy(text, span.text, length) = '\0';
    const char *line = text + strspn(text, " \t"), *colon = strrchr(line, ':');
    const struct {
        const char *label;
        uint64_t *sum;
    } figures[] = {
        {"Backend:", &summary->traces},
        {"opt guards:", &summary->guards},
        {"abort:", &summary->aborts},
        {"abort: trace too long:", &summary->aborts_too_long},
        {"abort: segmenting trace:", &summary->aborts_too_long},
        {"Total # of loops:", &summary->loops},
        {"Total # of bridges:", &summary->bridges},
        {"Freed # of loops:", &summary->freed_loops},
        {"Freed # of bridges:", &summary->freed_bridges},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (starts_with(line, figures[i].label))
            *figures[i].sum += strtoull(colon + 1, NULL, 10);
    if (starts_with(line, "Tracing:") || starts_with(line, "Backend:")) {
        char *after_count;
        strtoull(colon + 1, &after_count, 10);
        summary->compile_seconds += strtod(after_count, NULL);
    }
    if (starts_with(line, "TOTAL:"))
        summary->seconds = strtod(colon + 1, NULL);
}

struct pypy_summary pypy_summary_find(struct span log, char line_separator)
{
    struct pypy_summary summary = {0};
    const char *end = log.text + log.length, *start = end - MIN(log.length, MAX_TAIL_BYTES);
    while (end > start) {
        const char *separator = memrchr(start, line_separator, (size_t)(end - start));
        struct span line = span_between(separator ? separator + 1 : start, end);
        struct pypy_marker marker;
        end = separator ? separator : start;
        if (!pypy_marker_parse(line.text, line.length, &marker)) {
            if (summary.is_present)
                read_line(&summary, line);
        } else if (pypy_marker_is_of(&marker, "jit-summary")) {
            summary.ticks = marker.ticks;
            if (marker.is_opening)
                return summary.is_present ? summary : (struct pypy_summary){0};
            summary.is_present = true;
        } else if (pypy_marker_is_of(&marker, "jit-") &&
                   !pypy_marker_is_of(&marker, "jit-backend-counts")) {
            break;
        }
    }
    return (struct pypy_summary){0};
}

double pypy_summary_tick_ns(const struct pypy_summary *summary, uint64_t first_ticks)
{
    if (!(summary->seconds > 0) || summary->ticks <= first_ticks)
        return 0;
    double ghz = (double)(summary->ticks - first_ticks) / summary->seconds / 1e9;
    return ghz >= LEAST_GHZ && ghz <= GREATEST_GHZ ? 1 / ghz : 0;
}

void pypy_summary_add_notes(const struct pypy_summary *summary, const char *path,
                            size_t trace_count, size_t abort_count, struct event_sink *sink)
{
    if (!summary->is_present)
        return;
    emit_note(sink, NOTE_INFO,
              "%s: PyPy's own totals: loops %" PRIu64 " (%" PRIu64 " freed), bridges %" PRIu64
              " (%" PRIu64 " freed), optimizer's guards %" PRIu64 ", aborts %" PRIu64,
              path, summary->loops, summary->freed_loops, summary->bridges, summary->freed_bridges,
              summary->guards, summary->aborts);
    if (trace_count < summary->traces)
        emit_note(sink, NOTE_WARNING,
                  "%s: it tells of %zu of the %" PRIu64 " traces that its summary counts%s", path,
                  trace_count, summary->traces,
                  trace_count ? "; if it lacks the first ones, as a forked child's log does, its "
                                "times are too long"
                              : "; use PYPYLOG=" PYPY_USEFUL_SECTIONS ":FILE");
    if (abort_count < summary->aborts)
        emit_note(sink, NOTE_WARNING,
                  "%s: it tells of %zu of the %" PRIu64 " aborts that its summary counts; they "
                  "are in the section jit-tracing",
                  path, abort_count, summary->aborts);
}
