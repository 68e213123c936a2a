/* The logs and profiles that runtimes write as text. */
#include "formats/moarvm.h"
#include "formats/pypy_log.h"
#include "harness/outputs.h"
#include "harness/seeds.h"

static bool read_pypy(struct input input)
{
    return use_source(&pypy_log_format, "pypy.log", input);
}

static bool read_moarvm(struct input input)
{
    return use_source(&moarvm_format, "profile.sql", input);
}

/* Leaves out the sections that nobody reads, and the middles of long ones. */
static byte_list abridged_log(char *text, size_t max_lines_of_section)
{
    enum { MAX_LINE_BYTES = 200, MAX_DUMP_BYTES = 8000, MAX_DUMPS_IN_A_ROW = 2, DUMP_LINES = 5 };
    byte_list log = {0};
    size_t lines_in_section = 0, dumps = 0, skipped_lines = 0;
    for (const char *line; (line = strsep(&text, "\n"));) {
        bool is_mark = *line == '[' && strstr(line, "jit-");
        if (is_mark && strchr(line, '{'))
            dumps = strstr(line, "{jit-backend-dump") ? dumps + 1 : 0;
        if (is_mark && strchr(line, '{') && dumps > MAX_DUMPS_IN_A_ROW)
            skipped_lines = DUMP_LINES;
        lines_in_section = is_mark ? 0 : lines_in_section + 1;
        if (skipped_lines) {
            skipped_lines--;
        } else if (lines_in_section <= max_lines_of_section) {
            put(&log, line,
                strnlen(line, starts_with(line, "CODE_DUMP") ? MAX_DUMP_BYTES : MAX_LINE_BYTES));
            PUT(&log, char, '\n');
        }
    }
    return log;
}

static void add_with_aborts(struct seeds *seeds, const char *text, size_t size)
{
    static const char aborts[] =
        "[3c9c0000000] {jit-tracing\nf;a.py:1-3~#12 FOR_ITER\n~~~ ABORTING TRACING ABORT_ESCAPE\n"
        "[3c9c0000010] {jit-abort-log\ndebug_merge_point(0, 0, 'f;a.py:1-3~#12 FOR_ITER')\n"
        "[3c9c0000020] jit-abort-log}\n[3c9c0000030] jit-tracing}\n"
        "[3c9c0000040] {jit-abort-log\ndebug_merge_point(0, 0, 'g;a.py:7-9~#4 CALL')\n"
        "[3c9c0000050] jit-abort-log}\n";
    AUTO(free) char *part = xformat("%.*s", (int)size, text);
    byte_list log = abridged_log(part, 4);
    put(&log, aborts, strlen(aborts));
    add_seed(seeds, log);
}

/* Each seed has one compilation, and the summary. */
static void seed_pypy(struct seeds *seeds)
{
    enum { SECTION_LINES = 14, STAMP_BYTES = sizeof "[3c9b702184e] " - 1 };
    AUTO(vec) byte_list whole = data_file("pypy-bridges.log");
    PUT(&whole, char, '\0');
    char *text = (char *)whole.items, *summary = strstr(text, "{jit-summary") - STAMP_BYTES;
    for (char *start = text, *end; start < summary; start = end) {
        end = strstr(start + STAMP_BYTES + 1, "{jit-tracing");
        end = end ? end - STAMP_BYTES : summary;
        AUTO(free) char *part = xformat("%.*s", (int)(end - start), start);
        if (!strstr(part, "{jit-backend-addr"))
            continue;
        byte_list log = abridged_log(part, SECTION_LINES);
        put(&log, summary, strlen(summary));
        add_seed(seeds, log);
        if (start == text)
            add_with_aborts(seeds, start, (size_t)(end - start));
    }
}

/* The first statement for each table, with its first rows. */
static void seed_moarvm(struct seeds *seeds)
{
    enum { ROWS = 6 };
    AUTO(vec) byte_list whole = data_file("moarvm-threads.sql");
    PUT(&whole, char, '\0');
    byte_list file = {0};
    const char *before = "";
    for (char *text = (char *)whole.items, *line; (line = strsep(&text, "\n")); before = line) {
        if (starts_with(line, "INSERT") && strncmp(line, before, strcspn(line, "(")) == 0)
            continue;
        const char *end = line;
        for (int row = 0; end && row < ROWS; row++)
            end = strstr(end + !!*end, "), (");
        put(&file, line, end ? (size_t)(end - line) : strlen(line));
        put(&file, end ? ");\n" : "\n", end ? 3 : 1);
    }
    add_seed(seeds, file);
}

TARGET(logs, {"PYPYLOG", read_pypy, seed_pypy}, {"MoarVM's SQL", read_moarvm, seed_moarvm});
