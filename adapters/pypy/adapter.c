/* Announces PyPy's traces. Its log says more of them than its compile hook, and runs no Python code
 * that the program could notice. So we select the sections that we need, and put a stream of our
 * own in place of the log's. What the user has selected is passed on to the real one.
 *
 * Cost: PyPy prints each trace that it compiles, and nothing is added to the code. */
#include "adapters/excuse.h"
#include "adapters/pypy/log.h"
#include "adapters/pypy/section_list.h"
#include "adapters/pypy/text.h"
#include "lib/buffer.h"

#include <dlfcn.h>
#include <errno.h>
#include <jitbeacon/jitbeacon.h>
#include <stdio.h>
#include <stdlib.h>

/* On a terminal, this follows the end of each line that opens or closes a section. */
#define END_OF_COLOR "\033[0m"

/* PyPy's variables. */
static FILE **log_stream;
static char **log_sections;

/* What they held before. */
static FILE *their_stream;
static char *their_sections;

static char *our_sections; /* LOG_HELPER_SECTIONS, a comma, and the rest. NULL unless attached. */
static struct jbi_buffer line;
static bool is_line_theirs; /* The last whole one. */

static void select_sections(void)
{
    *log_sections = our_sections + (log_awaits_helpers() ? 0 : strlen(LOG_HELPER_SECTIONS ","));
}

static void pass_on(const void *bytes, size_t size)
{
    if (is_line_theirs)
        fwrite(bytes, 1, size, their_stream);
}

static void end_line(void)
{
    size_t size = line.size;
    jbi_buffer_put_byte(&line, '\0');
    if (!line.failed) {
        line.data[size - 1] = '\0';
        is_line_theirs = log_read_line((const char *)line.data, their_sections);
        line.data[size - 1] = '\n';
        pass_on(line.data, size);
    }
    jbi_buffer_reset(&line);
}

static ssize_t write_log(void *cookie, const char *bytes, size_t size)
{
    (void)cookie;
    int host_errno = errno;
    for (const char *at = bytes, *end = bytes + size; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t length = (size_t)((newline ? newline + 1 : end) - at);
        if (line.size == 0 && length >= strlen(END_OF_COLOR) && after(at, END_OF_COLOR)) {
            pass_on(at, strlen(END_OF_COLOR));
            at += strlen(END_OF_COLOR);
            continue;
        }
        jbi_buffer_put(&line, at, length);
        if (newline)
            end_line();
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

/* Call it at the start, and after each fork once PyPy has opened its log again. */
JB_API void jitbeacon_pypy_attach(void);

void jitbeacon_pypy_attach(void)
{
    if (our_sections || (!log_sections && !find_variables()) || !*log_stream)
        return;
    jb_wanted(); /* The library reads its variables now, before the program can change them. */
    their_stream = *log_stream;
    their_sections = *log_sections;
    char *sections;
    if (asprintf(&sections, LOG_HELPER_SECTIONS "," LOG_SECTIONS ",%s", their_sections) < 0)
        return;
    FILE *stream =
        fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_log, .close = close_log});
    if (!stream) {
        free(sections);
        return;
    }
    /* PyPy flushes at the end of each section, but may also print outside any. */
    setvbuf(stream, NULL, their_stream == stderr ? _IOLBF : _IOFBF, BUFSIZ);
    fflush(their_stream);
    our_sections = sections;
    *log_stream = stream;
    select_sections();
}
