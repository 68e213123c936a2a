#include "adapters/pypy/loops.h"

#include <search.h>

static void *traces; /* By address. */
static void *guards; /* By id. */

/* Those that overlap are equal. */
static int compare_traces(const void *left, const void *right)
{
    const struct trace *a = left, *b = right;
    return (a->extent.base >= b->extent.end) - (a->extent.end <= b->extent.base);
}

static int compare_guards(const void *left, const void *right)
{
    const struct guard *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

void loops_add(struct trace *trace, struct trace *parent)
{
    if (!tsearch(trace, &traces, compare_traces)) {
        trace_free(trace);
        return;
    }
    trace->next_of_loop = parent ? parent->next_of_loop : trace;
    if (parent)
        parent->next_of_loop = trace;
    size_t count;
    struct guard *own = trace_guards(trace, &count);
    for (size_t i = 0; i < count; i++) {
        /* An id is an address, which may be used again before we learn that its loop has gone. */
        struct guard **entry = (struct guard **)tsearch(&own[i], &guards, compare_guards);
        if (entry)
            *entry = &own[i];
    }
}

const struct guard *loops_find_guard(uint64_t id)
{
    struct guard key = {.id = id};
    struct guard **entry = (struct guard **)tfind(&key, &guards, compare_guards);
    return entry ? *entry : NULL;
}

static void remove_trace(struct trace *trace)
{
    size_t count;
    struct guard *own = trace_guards(trace, &count);
    for (size_t i = 0; i < count; i++)
        if (loops_find_guard(own[i].id) == &own[i])
            tdelete(&own[i], &guards, compare_guards);
    tdelete(trace, &traces, compare_traces);
    trace_free(trace);
}

void loops_free_overlapping(struct extent extent)
{
    struct trace key = {.extent = extent}, **entry;
    while ((entry = (struct trace **)tfind(&key, &traces, compare_traces))) {
        struct trace *last = *entry, *trace = last->next_of_loop;
        last->next_of_loop = NULL;
        while (trace) {
            struct trace *next = trace->next_of_loop;
            remove_trace(trace);
            trace = next;
        }
    }
}
