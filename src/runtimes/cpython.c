/* CPython. Its own switches turn its JIT off, and a script may turn the JIT on after we have set
 * them. So adapters/python decides inside the process, and marks each map that it starts. */
#include "runtimes/adapters.h"
#include "runtimes/row.h"

/* "py::jit:12:Class.method:/dir/file.py" is the recorder's name for a trace of the JIT. */
static bool parse_trace(const char *raw, struct code_name *name)
{
    const char *line = raw + strlen("py::jit:"), *function = line + strspn(line, "0123456789");
    const char *colon = function > line && *function == ':' ? strchr(function + 1, ':') : NULL;
    struct span start = span_between(raw, function);
    if (!colon || !take_last_number(&start, ':', &name->line))
        return false;
    name->function = span_between(function + 1, colon);
    name->file = span_of(colon + 1);
    name->tier = TIER_OPTIMIZED;
    name->marks = MARK_TRACE;
    return true;
}

/* "py::Class.method:/dir/file.py" is a trampoline that calls the interpreter. */
static bool parse_name(const char *raw, struct code_name *name)
{
    if (!starts_with(raw, "py::"))
        return false;
    if (starts_with(raw, "py::jit:") && parse_trace(raw, name))
        return true;
    const char *function = raw + strlen("py::"), *colon = strchr(function, ':');
    if (!colon || colon[1] == ':')
        return false;
    if (strcmp(function, "jit:executor") == 0) {
        name->function = span_of(raw);
        name->tier = TIER_OPTIMIZED;
        name->marks = MARK_TRACE;
        return true;
    }
    name->function = span_between(function, colon);
    name->file = span_of(colon + 1);
    name->tier = TIER_INTERPRETED;
    return true;
}

static void add_hints(struct hints *hints)
{
    AUTO(free) char *script = adapter_find("python/sitecustomize.py");
    AUTO(free) char *directory = script ? hints_make_subdirectory(hints, "python") : NULL;
    if (!directory)
        return;
    /* Through a link, Python's cache of the module lands in our directory too. */
    AUTO(free) char *link = xformat("%s/sitecustomize.py", directory);
    if (symlink(script, link) != 0)
        return;
    hints_prepend_path(hints, "PYTHONPATH", directory);
}

static bool wrote_for_us(const struct hints *hints, const struct announcement_file *file)
{
    if (!hints_directory(hints))
        return false;
    AUTO(free)
    char *mark = xformat("%s/python/%s", hints_directory(hints), file_name_of(file->path));
    return access(mark, F_OK) == 0;
}

static void remove_marked_map(const char *mark)
{
    AUTO(free) char *map = xformat(SHARED_TMP "/%s", file_name_of(mark));
    /* After an exec, or when a pid comes round again, it may be another runtime's. */
    AUTO(free) char *start = read_file_start(map, 64);
    if (!start || strstr(start, " py::"))
        remove_own_file(map);
}

static void clean_up(const struct hints *hints, int command_pid)
{
    (void)command_pid;
    if (hints_directory(hints))
        for_each_match(hints_directory(hints), "python/perf-*.map", remove_marked_map);
}

/* All trampolines are alike. To give each a build id of its own in perf, later versions write a
 * serial number over the first bytes in the jitdump. */
static const char *why_faked(const uint8_t *bytes, size_t size)
{
    enum { START_BYTES = 4 };
    static const uint8_t real_starts[][START_BYTES] = {
        {0x48, 0x83, 0xec, 0x08}, /* sub rsp, 8 */
        {0x55, 0x48, 0x89, 0xe5}, /* push rbp; mov rbp, rsp */
        {0xf3, 0x0f, 0x1e, 0xfa}, /* endbr64 */
        {0xfd, 0x7b, 0xbf, 0xa9}, /* stp x29, x30, [sp, -16]! */
        {0x3f, 0x23, 0x03, 0xd5}, /* paciasp */
        {0x5f, 0x24, 0x03, 0xd5}, /* bti c */
    };
    for (size_t i = 0; size >= START_BYTES && i < COUNT_OF(real_starts); i++)
        if (memcmp(bytes, real_starts[i], START_BYTES) == 0)
            return NULL;
    return "CPython announces a serial number in place of a trampoline's instructions";
}

const struct runtime cpython_runtime = {
    .name = "CPython",
    .command = "python3",
    .binaries = LIST("python", "python3", "python3.[0-9]*", "libpython3*.so*"),
    .parse_name = parse_name,
    .why_faked = why_faked,
    .add_hints = add_hints,
    .wrote_for_us = wrote_for_us,
    .clean_up = clean_up,
    .how_to_get_names = "To get names, start Python 3.12 or later with -X perf, which turns its "
                        "JIT off and limits recursion.",
};
