#include "formats/pypy/loops.h"

#include <search.h>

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

bool pypy_loops_add(struct loops *loops, struct trace *trace, struct trace *parent)
{
    if (!tsearch(trace, &loops->traces, compare_traces))
        return false;
    trace->is_invalidated = parent && parent->is_invalidated;
    trace->next_of_loop = parent ? parent->next_of_loop : trace;
    if (parent)
        parent->next_of_loop = trace;
    size_t count;
    struct guard *own = trace_guards(trace, &count);
    for (size_t i = 0; i < count; i++) {
        /* An id is an address, which may be used again before we learn that its loop has gone. */
        struct guard **entry = (struct guard **)tsearch(&own[i], &loops->guards, compare_guards);
        if (entry)
            *entry = &own[i];
    }
    return true;
}

struct trace *pypy_loops_find(const struct loops *loops, uint64_t address)
{
    struct trace key = {.extent = {.base = address, .end = address + 1}};
    struct trace **entry = (struct trace **)tfind(&key, &loops->traces, compare_traces);
    return entry && key.extent.end ? *entry : NULL;
}

const struct guard *pypy_loops_find_guard(const struct loops *loops, uint64_t id)
{
    struct guard key = {.id = id};
    struct guard **entry = (struct guard **)tfind(&key, &loops->guards, compare_guards);
    return entry ? *entry : NULL;
}

static void remove_trace(struct loops *loops, struct pypy_output *output, struct trace *trace)
{
    size_t count;
    struct guard *own = trace_guards(trace, &count);
    for (size_t i = 0; i < count; i++)
        if (pypy_loops_find_guard(loops, own[i].id) == &own[i])
            tdelete(&own[i], &loops->guards, compare_guards);
    tdelete(trace, &loops->traces, compare_traces);
    output->report(output, &(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                                  .kind = JB_JIT_FREED,
                                                  .code = trace->code_id,
                                                  .reason = "its loop's memory was used again"});
    output->unload(output, trace->code_id);
    pypy_trace_free(trace);
}

void pypy_loops_free_overlapping(struct loops *loops, struct pypy_output *output,
                                 struct extent extent)
{
    struct trace key = {.extent = extent}, **entry;
    while ((entry = (struct trace **)tfind(&key, &loops->traces, compare_traces))) {
        struct trace *last = *entry, *trace = last->next_of_loop;
        last->next_of_loop = NULL;
        while (trace) {
            struct trace *next = trace->next_of_loop;
            remove_trace(loops, output, trace);
            trace = next;
        }
    }
}

static void keep_guard(void *guard)
{
    (void)guard;
}

static void free_trace(void *trace)
{
    pypy_trace_free(trace);
}

void pypy_loops_free(struct loops *loops)
{
    tdestroy(loops->guards, keep_guard);
    tdestroy(loops->traces, free_trace);
}
