#include "adapters/pypy/log.h"

#include "adapters/excuse.h"
#include "adapters/pypy/helpers.h"
#include "adapters/pypy/loops.h"
#include "adapters/pypy/section_list.h"
#include "adapters/pypy/text.h"

#include <stdlib.h>

/* Ours are written in one go, under the GIL, and only the collector's sections interrupt them. */
enum { MAX_DEPTH = 64 };

/* The number of each stub through which a trace calls a function that has no trace yet. */
#define INTERPRETER_CALL (-1)

struct section {
    const char *prefix;
    void (*read_line)(const char *line);
    void (*close)(void);
};

/* From the outermost of ours inwards. */
static struct open_section {
    const struct section *ours;
    bool is_theirs;
} open_sections[MAX_DEPTH];
static size_t depth;

static bool has_seen_trace;
static char *heading; /* The first line of the current jit-backend-addr. */
static struct extent extent;
static struct trace *awaiting_operations, *its_parent;

static void read_address(const char *line)
{
    static const struct {
        const char *label;
        uintptr_t *address;
    } fields[] = {{"gc table: ", &extent.base},
                  {"function: ", &extent.start},
                  {"jump target: ", &extent.start},
                  {"failures: ", &extent.exits},
                  {"end: ", &extent.end}};

    if (!heading) {
        heading = strdup(line);
        extent = (struct extent){0};
        return;
    }
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        const char *value = after(line + strspn(line, " "), fields[i].label);
        if (value)
            *fields[i].address = strtoull(value, NULL, 16);
    }
}

/* "1 (LOCATION) has address ..." */
static struct trace *start_loop(const char *text)
{
    char *number_end;
    if (strtoll(text, &number_end, 10) == INTERPRETER_CALL) {
        helper_announce("call_interpreter", extent.start, extent.end - extent.start);
        return NULL;
    }
    const char *start = after(number_end, " (");
    const char *end = start ? find_last(start, start + strlen(start), ") has address ") : NULL;
    struct location location;
    bool is_named = end && end > start;
    if (is_named)
        location = location_parse(start, end);
    return trace_new_loop(extent, is_named ? &location : NULL);
}

static struct trace *start_bridge(const char *guard_id)
{
    const struct guard *origin = loops_find_guard(strtoull(guard_id, NULL, 16));
    its_parent = origin ? origin->trace : NULL;
    extent.is_bridge = true;
    return trace_new_bridge(extent, origin);
}

static void start_trace(void)
{
    trace_free(awaiting_operations);
    awaiting_operations = its_parent = NULL;
    if (heading && extent.base && extent.base <= extent.start && extent.start < extent.exits &&
        extent.exits <= extent.end) {
        if (!has_seen_trace)
            helpers_announce(extent);
        loops_free_overlapping(extent);
        const char *loop = after(heading, "Loop "), *guard = after(heading, "bridge out of Guard ");
        if (loop || guard)
            awaiting_operations = loop ? start_loop(loop) : start_bridge(guard);
    } else if (!has_seen_trace) {
        adapter_excuse("the log of this version of PyPy was not understood");
    }
    has_seen_trace = true;
    free(heading);
    heading = NULL;
}

static void read_operation(const char *line)
{
    if (awaiting_operations)
        trace_read_operation(awaiting_operations, line);
}

static void end_trace(void)
{
    if (awaiting_operations && trace_announce(awaiting_operations))
        loops_add(awaiting_operations, its_parent);
    else
        trace_free(awaiting_operations);
    awaiting_operations = NULL;
}

static const struct section sections[] = {
    {"jit-backend-addr", read_address, start_trace},
    {"jit-log-opt", read_operation, end_trace},
    {"jit-backend-dump", helpers_read_dump, NULL},
};

static bool open_section(const char *name, const char *other_sections)
{
    struct open_section opened = {.is_theirs =
                                      section_list_selects(other_sections, name, strlen(name))};
    for (size_t i = 0; i < sizeof sections / sizeof *sections; i++)
        if (after(name, sections[i].prefix))
            opened.ours = &sections[i];
    if (!opened.ours && depth == 0)
        return true;
    if (depth < MAX_DEPTH)
        open_sections[depth] = opened;
    depth++;
    return opened.is_theirs;
}

/* What follows the "[19b0a473972c] " of a line that opens or closes a section, or NULL. */
static const char *after_time(const char *line)
{
    /* It is in color if standard error is a terminal. */
    for (const char *end; after(line, "\033[") && (end = strchr(line, 'm'));)
        line = end + 1;
    size_t digits = line[0] == '[' ? strspn(line + 1, "0123456789abcdef") : 0;
    return digits ? after(line + 1 + digits, "] ") : NULL;
}

bool log_read_line(const char *line, const char *other_sections)
{
    const char *marker = after_time(line);
    if (marker && marker[0] == '{')
        return open_section(marker + 1, other_sections);
    if (depth == 0)
        return true;
    struct open_section current = {.is_theirs = true};
    if (depth <= MAX_DEPTH)
        current = open_sections[depth - 1];
    if (marker && marker[0] && marker[strlen(marker) - 1] == '}') {
        depth--;
        if (current.ours && current.ours->close)
            current.ours->close();
    } else if (current.ours) {
        current.ours->read_line(line);
    }
    return current.is_theirs;
}

bool log_awaits_helpers(void)
{
    return !has_seen_trace;
}
