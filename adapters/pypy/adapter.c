/* Announces PyPy's traces. Its log says more of them than its compile hook, and runs no Python code
 * that the program could notice. So we select the sections that we need, and put a stream of our
 * own in place of the log's. What the user has selected is passed on to the real one.
 *
 * Cost: PyPy prints each trace that it compiles. Only counts add anything to the code. */
#include "adapters/excuse.h"
#include "adapters/pypy/counters.h"
#include "adapters/pypy/output.h"
#include "adapters/pypy/section_list.h"
#include "lib/buffer.h"

#include <dlfcn.h>
#include <errno.h>
#include <jitbeacon/jitbeacon.h>
#include <stdio.h>
#include <stdlib.h>

/* On a terminal, this follows the end of each line that opens or closes a section. */
#define END_OF_COLOR "\033[0m"

#define DUMP_SECTION "jit-backend-dump,"
/* The second has the counters' addresses, but for a loop only from within the first. */
#define COUNT_SECTIONS "jit-backend,jit-log-rewritten,"
#define START_OF_ASSEMBLY "jit-mem-looptoken-alloc"

/* PyPy's variables. */
static FILE **log_stream;
static char **log_sections;

/* What they held before. */
static FILE *their_stream;
static char *their_sections;

static char *our_sections; /* DUMP_SECTION and the rest. NULL unless attached. */
static unsigned wants;
static struct pypy_log *reader;

static struct jbi_buffer unfinished_line;
/* A bit for each open section, the innermost lowest: whether the user has selected it. */
static uint64_t their_levels = UINT64_MAX;
static bool is_line_theirs; /* The last whole one. */

/* Nearly all dumps are of a new trace, whose bytes we can read for ourselves. */
static bool is_assembling;

static void select_sections(void)
{
    bool needs_dumps = !is_assembling && (wants & JB_WANT_PATCHES || !pypy_log_has_trace(reader));
    *log_sections = our_sections + (needs_dumps ? 0 : strlen(DUMP_SECTION));
}

static void pass_on(const void *bytes, size_t size)
{
    if (is_line_theirs)
        fwrite(bytes, 1, size, their_stream);
}

/* `size` includes the line's end. PyPy flushes after each line that closes a section. */
static void read_line(const char *line, size_t size)
{
    struct pypy_marker marker;
    bool is_marker = pypy_marker_parse(line, size - 1, &marker);
    if (is_marker && marker.is_opening)
        their_levels = their_levels << 1 |
                       section_list_selects(their_sections, marker.name, marker.name_length);
    is_line_theirs = their_levels & 1;
    pass_on(line, size);
    if (is_marker && !marker.is_opening) {
        their_levels = their_levels >> 1 | (uint64_t)1 << 63;
        output_set_clock(marker.ticks);
        /* PyPy is exiting, and about to clear them. */
        if (pypy_marker_is_of(&marker, "jit-backend-counts"))
            counters_report();
    }
    pypy_log_read_line(reader, line, size - 1);
    if (is_marker && !marker.is_opening && pypy_marker_is_of(&marker, "jit-"))
        is_assembling =
            pypy_marker_is_of(&marker, START_OF_ASSEMBLY) || pypy_log_awaits_operations(reader);
}

static ssize_t write_log(void *cookie, const char *bytes, size_t size)
{
    (void)cookie;
    int host_errno = errno;
    struct jbi_buffer *held = &unfinished_line;
    for (const char *at = bytes, *end = bytes + size; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t length = (size_t)((newline ? newline + 1 : end) - at);
        if (held->size == 0 && length >= strlen(END_OF_COLOR) &&
            memcmp(at, END_OF_COLOR, strlen(END_OF_COLOR)) == 0) {
            length = strlen(END_OF_COLOR);
            pass_on(at, length);
        } else if (newline && held->size == 0) {
            read_line(at, length);
        } else {
            jbi_buffer_put(held, at, length);
            if (newline && !held->failed)
                read_line((const char *)held->data, held->size);
            if (newline)
                jbi_buffer_reset(held);
        }
        at += length;
    }
    fflush(their_stream);
    select_sections();
    errno = host_errno;
    return (ssize_t)size;
}

/* PyPy closes its log in the child of a fork, and falls back on standard error. */
static int close_log(void *cookie)
{
    (void)cookie;
    *log_sections = their_sections;
    free(our_sections);
    our_sections = NULL;
    return their_stream == stderr ? 0 : fclose(their_stream);
}

static bool find_variables(void)
{
    const char *reason = "this build of PyPy does not export its log";
    log_stream = (FILE **)dlsym(RTLD_DEFAULT, "pypy_debug_file");
    if (log_stream)
        log_sections = section_list_find((const void *)log_stream, &reason);
    if (!log_sections)
        adapter_excuse("%s", reason);
    return log_sections;
}

/* The caller frees it. A child that is forked while a trace is being made goes on printing that,
 * so jit-tracing needs us to be there to catch it. */
static char *sections_for(bool follows_forks)
{
    char *sections;
    int length =
        asprintf(&sections, DUMP_SECTION START_OF_ASSEMBLY ",jit-backend-addr,jit-log-opt,%s%s%s",
                 wants & JB_WANT_EVENTS && follows_forks ? "jit-tracing," : "",
                 wants & JB_WANT_COUNTS ? COUNT_SECTIONS : "", their_sections);
    return length < 0 ? NULL : sections;
}

/* Call it at the start and, if `follows_forks`, after each fork once PyPy has opened its log again.
 * Returns whether executions are being counted. */
JB_API int jitbeacon_pypy_attach(int follows_forks);

/* Call it before the process ends or execs by a way that PyPy's own exit does not see. */
JB_API void jitbeacon_pypy_report_counts(void);

void jitbeacon_pypy_report_counts(void)
{
    counters_report();
}

int jitbeacon_pypy_attach(int follows_forks)
{
    if (our_sections || (!log_sections && !find_variables()) || !*log_stream)
        return false;
    if (!reader) {
        /* The library reads its variables now, before the program can change them. */
        wants = jb_wanted();
        reader = pypy_log_new(output_start(wants));
    }
    their_stream = *log_stream;
    their_sections = *log_sections;
    char *sections = reader ? sections_for(follows_forks) : NULL;
    if (!sections)
        return false;
    FILE *stream =
        fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_log, .close = close_log});
    if (!stream) {
        free(sections);
        return false;
    }
    /* PyPy flushes at the end of each section, but may also print outside any. */
    setvbuf(stream, NULL, their_stream == stderr ? _IOLBF : _IOFBF, BUFSIZ);
    fflush(their_stream);
    our_sections = sections;
    *log_stream = stream;
    select_sections();
    counters_watch();
    return (wants & JB_WANT_COUNTS) != 0;
}
