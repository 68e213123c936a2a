#include "formats/pypy/loops.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

enum { LEAST_BUCKET_BITS = 10 };

/* Those that overlap are equal. */
static int compare_traces(const void *left, const void *right)
{
    const struct trace *a = left, *b = right;
    return (a->extent.base >= b->extent.end) - (a->extent.end <= b->extent.base);
}

/* Where the guard with this id is linked, or would be. */
static struct guard **link_of(const struct loops *loops, uint64_t id)
{
    struct guard **link = &loops->buckets[id * 0x9e3779b97f4a7c15 >> (64 - loops->bucket_bits)];
    while (*link && (*link)->id != id)
        link = &(*link)->next_in_bucket;
    return link;
}

/* An id is an address, which may be used again before we learn that its loop has gone. */
static void add_guard(struct loops *loops, struct guard *guard)
{
    struct guard **link = link_of(loops, guard->id);
    guard->next_in_bucket = *link ? (*link)->next_in_bucket : NULL;
    loops->guard_count += !*link;
    *link = guard;
}

static bool reserve_guards(struct loops *loops, size_t extra)
{
    struct loops grown = {.traces = loops->traces,
                          .bucket_bits = MAX(loops->bucket_bits, LEAST_BUCKET_BITS)};
    while (loops->guard_count + extra > (size_t)1 << grown.bucket_bits)
        grown.bucket_bits += 2;
    if (grown.bucket_bits == loops->bucket_bits)
        return true;
    grown.buckets = (struct guard **)calloc((size_t)1 << grown.bucket_bits, sizeof(struct guard *));
    if (!grown.buckets)
        return false;
    for (size_t i = 0; loops->buckets && i < (size_t)1 << loops->bucket_bits; i++) {
        for (struct guard *guard = loops->buckets[i], *next; guard; guard = next) {
            next = guard->next_in_bucket;
            add_guard(&grown, guard);
        }
    }
    free((void *)loops->buckets);
    *loops = grown;
    return true;
}

bool pypy_loops_add(struct loops *loops, struct trace *trace, struct trace *parent)
{
    size_t count;
    struct guard *own = trace_guards(trace, &count);
    if (!reserve_guards(loops, count) || !tsearch(trace, &loops->traces, compare_traces))
        return false;
    trace->is_invalidated = parent && parent->is_invalidated;
    trace->next_of_loop = parent ? parent->next_of_loop : trace;
    if (parent)
        parent->next_of_loop = trace;
    for (size_t i = 0; i < count; i++)
        add_guard(loops, &own[i]);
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
    return loops->buckets ? *link_of(loops, id) : NULL;
}

static void remove_trace(struct loops *loops, struct pypy_output *output, struct trace *trace)
{
    size_t count;
    struct guard *own = trace_guards(trace, &count);
    for (size_t i = 0; i < count; i++) {
        struct guard **link = link_of(loops, own[i].id);
        if (*link == &own[i]) {
            *link = own[i].next_in_bucket;
            loops->guard_count--;
        }
    }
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

static void free_trace(void *trace)
{
    pypy_trace_free(trace);
}

void pypy_loops_free(struct loops *loops)
{
    free((void *)loops->buckets);
    tdestroy(loops->traces, free_trace);
}
