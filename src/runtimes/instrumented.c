#include "runtimes/instrumented.h"

#include "base/memory.h"
#include "lib/calls/file_format.h"
#include "runtimes/adapters.h"

#include <string.h>

/* Appends to a list that is separated by colons, unless it has the item. */
static void append_to(struct hints *hints, const char *name, const char *item)
{
    const char *list = environment_value(hints_environment(hints), name);
    if (!list || !*list)
        hints_set(hints, name, "%s", item);
    else if (!strstr(list, item))
        hints_set(hints, name, "%s:%s", list, item);
}

/* The loader has no way to quote its separators, so a path with one is reached through a link. */
static char *find_for_loader(const struct hints *hints)
{
    AUTO(free) char *directory = adapter_find("instrument");
    if (!directory || !strpbrk(directory, ": $"))
        return TAKE(directory);
    if (!hints_directory(hints))
        return NULL;
    AUTO(free) char *link = xformat("%s/instrument", hints_directory(hints));
    return symlink(directory, link) == 0 ? TAKE(link) : NULL;
}

void instrumented_add_hints(struct hints *hints)
{
    if (!hints_our_value(hints, JBI_TRACE_VARIABLE))
        return;
    AUTO(free) char *directory = find_for_loader(hints);
    if (!directory)
        return;
    /* The loader expands the name for each program: see adapters/instrument/CMakeLists.txt. */
    AUTO(free) char *library = xformat("%s/$PLATFORM/hooks.so", directory);
    append_to(hints, "LD_PRELOAD", library);
    /* The library has this default too, but a program may have defaults of its own. */
    append_to(hints, "ASAN_OPTIONS", "verify_asan_link_order=0");
}
