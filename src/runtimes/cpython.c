/* CPython. */
#include "runtimes/row.h"

/* "py::Class.method:/dir/file.py" is a trampoline that calls the interpreter. */
static bool parse_name(const char *raw, struct code_name *name)
{
    if (!starts_with(raw, "py::"))
        return false;
    const char *function = raw + strlen("py::"), *colon = strchr(function, ':');
    if (!colon || colon[1] == ':')
        return false;
    if (strcmp(function, "jit:executor") == 0) {
        name->function = span_of(raw);
        name->tier = TIER_OPTIMIZED;
        return true;
    }
    name->function = span_between(function, colon);
    name->file = span_of(colon + 1);
    name->tier = TIER_INTERPRETED;
    return true;
}

const struct runtime cpython_runtime = {
    .name = "CPython",
    .binaries = BINARIES("python", "python3", "python3.[0-9]*", "libpython3*.so*"),
    .parse_name = parse_name,
    .how_to_get_names = "start Python 3.12 or later with -X perf, which turns its JIT off",
};
