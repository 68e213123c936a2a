#include "adapters/pypy/loops.h"

#include <search.h>

static void *loops;  /* The first trace of each, by number. */
static void *guards; /* By id. */

static int compare_loops(const void *left, const void *right)
{
    const struct trace *a = left, *b = right;
    return (a->loop_number > b->loop_number) - (a->loop_number < b->loop_number);
}

static int compare_guards(const void *left, const void *right)
{
    const struct guard *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

void loops_add(struct trace *trace)
{
    struct trace **first = (struct trace **)tsearch(trace, &loops, compare_loops);
    if (!first) {
        trace_free(trace);
        return;
    }
    if (*first != trace) {
        trace->next_of_loop = (*first)->next_of_loop;
        (*first)->next_of_loop = trace;
    }
    size_t count;
    struct guard *own = trace_guards(trace, &count);
    for (size_t i = 0; i < count; i++) {
        /* An id is an address, which may be used again before we hear that its loop has gone. */
        struct guard **entry = (struct guard **)tsearch(&own[i], &guards, compare_guards);
        if (entry)
            *entry = &own[i];
    }
}

const struct guard *loops_find_guard(uint64_t id)
{
    struct guard **entry =
        (struct guard **)tfind(&(struct guard){.id = id}, &guards, compare_guards);
    return entry ? *entry : NULL;
}

void loops_free(int64_t loop_number)
{
    struct trace key = {.loop_number = loop_number};
    struct trace **first = (struct trace **)tfind(&key, &loops, compare_loops);
    struct trace *trace = first ? *first : NULL;
    tdelete(&key, &loops, compare_loops);
    while (trace) {
        size_t count;
        struct guard *own = trace_guards(trace, &count);
        for (size_t i = 0; i < count; i++)
            if (loops_find_guard(own[i].id) == &own[i])
                tdelete(&own[i], &guards, compare_guards);
        struct trace *next = trace->next_of_loop;
        trace_free(trace);
        trace = next;
    }
}
