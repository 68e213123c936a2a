#include "runtimes/row.h"

#include "lib/journal_format.h"
#include "runtimes/adapters.h"
#include "runtimes/instrumented.h"

#include <fnmatch.h>
#include <sys/resource.h>

/* Forms that a prefix gives away come first, since they are the quickest to refuse. */
const struct runtime *const runtimes[] = {
    &node_runtime,   &cpython_runtime, &php_runtime,
    &julia_runtime,  &yjit_runtime,    &dotnet_runtime,
    &erlang_runtime, &moarvm_runtime,  &hotspot_runtime,
    &pypy_runtime,   &luajit_runtime,  &postgres_runtime,
    &sbcl_runtime,   &llvm_runtime,    &guile_runtime,
    &qemu_runtime,   &pcre2_runtime,   NULL,
};

const struct runtime *runtime_parse_name(const char *raw, struct code_name *name)
{
    const struct code_name whole = {.function = span_of(raw), .file = span_of("")};
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
        *name = whole;
        if ((*runtime)->parse_name && (*runtime)->parse_name(raw, name) &&
            name->function.length > 0)
            return *runtime;
    }
    *name = whole;
    return NULL;
}

const struct runtime *runtime_named(const char *name)
{
    const struct runtime *const *runtime = runtimes;
    while (*runtime && strcmp((*runtime)->name, name) != 0)
        runtime++;
    return *runtime;
}

static bool any_matches(const char *const *patterns, const char *text)
{
    for (; patterns && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

static bool has_binary(const struct runtime *runtime, const char *path)
{
    return any_matches(runtime->binaries, file_name_of(path));
}

const struct runtime *runtime_of_announcer(const char *path)
{
    const struct runtime *const *runtime = runtimes;
    while (*runtime && !any_matches((*runtime)->announcers, path))
        runtime++;
    return *runtime;
}

bool binary_may_announce_code(const char *path)
{
    return runtime_of_announcer(path) || has_binary(&llvm_runtime, path);
}

const struct runtime *runtime_of_binary(const char *path)
{
    const struct runtime *const *runtime = runtimes;
    while (*runtime && !has_binary(*runtime, path))
        runtime++;
    return *runtime;
}

const struct runtime *runtime_that_owns_callees(const char *path)
{
    const struct runtime *const *runtime = runtimes;
    while (*runtime && !((*runtime)->owns_what_it_calls && has_binary(*runtime, path)))
        runtime++;
    return *runtime;
}

bool runtime_wrote_for_us(const struct runtime *writer, const struct hints *hints,
                          const struct announcement_file *file)
{
    if (!hints_own_path(hints, file->path))
        return writer && writer->wrote_for_us && writer->wrote_for_us(hints, file);
    const char *inside = file->path + strlen(hints_directory(hints)) + 1;
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        if ((*runtime)->shared_subdirectory && starts_with(inside, (*runtime)->shared_subdirectory))
            return (*runtime)->wrote_for_us(hints, file);
    return true;
}

static bool is_endangered_by_hints(const struct runtime *runtime)
{
    enum { AMPLE_BYTES = 1 << 30 };
    struct rlimit limit;
    return runtime->dies_at_file_limit && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           limit.rlim_cur < AMPLE_BYTES;
}

const char *runtime_obstacle(const struct runtime *runtime, const struct hints *hints)
{
    if (is_endangered_by_hints(runtime))
        return "it would die if its list of names outgrew the limit on the size of files; raise "
               "'ulimit -f' to 1 GiB or more";
    const char *obstacle = adapter_obstacle(runtime->name);
    return obstacle || !runtime->obstacle ? obstacle : runtime->obstacle(hints);
}

void runtimes_add_hints(struct hints *hints)
{
    if (hints_directory(hints))
        hints_set(hints, JBI_RECORDER_VARIABLE, "%s", hints_directory(hints));
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        if ((*runtime)->add_hints && !is_endangered_by_hints(*runtime))
            (*runtime)->add_hints(hints);
    instrumented_add_hints(hints);
}

void runtimes_clean_up(const struct hints *hints, int command_pid)
{
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        if ((*runtime)->clean_up)
            (*runtime)->clean_up(hints, command_pid);
}

bool writer_has_our_value(const struct hints *hints, const struct announcement_file *file,
                          const char *variable)
{
    const char *ours = hints_our_value(hints, variable);
    if (!ours || !file->environment)
        return ours != NULL;
    const char *theirs = environment_value(file->environment, variable);
    return theirs && strcmp(ours, theirs) == 0;
}
