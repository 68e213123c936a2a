#include "adapters/pypy/output.h"

#include "adapters/excuse.h"
#include "adapters/pypy/counters.h"
#include "adapters/pypy/early_helpers.h"
#include "lib/clock.h"

#include <string.h>

/* The log counts the processor's cycles. These are the first and the last time that we saw both. */
static struct moment {
    uint64_t ticks, ns;
} first, last;

void output_set_clock(uint64_t ticks)
{
    last = (struct moment){ticks, jbi_now_ns()};
    if (!first.ns)
        first = last;
}

static uint64_t duration_ns(struct pypy_output *output, uint64_t ticks)
{
    (void)output;
    if (last.ticks <= first.ticks)
        return 0;
    return (uint64_t)((double)ticks * (double)(last.ns - first.ns) /
                      (double)(last.ticks - first.ticks));
}

static int64_t load(struct pypy_output *output, const char *name, uint64_t start, size_t size,
                    const struct jb_code_opts *options)
{
    (void)output;
    return jb_code_load(name, (const void *)(uintptr_t)start, size, options);
}

static void unload(struct pypy_output *output, int64_t code)
{
    (void)output;
    counters_remove(code);
    jb_code_unload(code);
}

static void patch(struct pypy_output *output, int64_t code, size_t offset, const void *bytes,
                  size_t size)
{
    (void)output;
    jb_code_patch(code, offset, bytes, size);
}

static void report(struct pypy_output *output, const struct jb_jit_event *event)
{
    if (output->wants & JB_WANT_EVENTS)
        jb_jit_report(event);
}

static void add_counters(struct pypy_output *output, int64_t code,
                         const struct pypy_counter *counters, size_t count)
{
    if (output->wants & JB_WANT_COUNTS && counters[0].address)
        counters_add(code, counters, count);
}

/* Threads that trace by turns, and the program's own sections, may well be out of order. */
static void damage(struct pypy_output *output, uint64_t line_number, const char *section,
                   const char *fault)
{
    (void)output;
    (void)line_number;
    (void)fault;
    if (strcmp(section, "jit-backend-addr") == 0)
        adapter_excuse("the log of this version of PyPy was not understood");
}

struct pypy_output *output_start(unsigned wants)
{
    static struct pypy_output output = {.is_live = true,
                                        .load = load,
                                        .unload = unload,
                                        .patch = patch,
                                        .report = report,
                                        .add_counters = add_counters,
                                        .duration_ns = duration_ns,
                                        .damage = damage,
                                        .miss_helpers = early_helpers_load};
    output.wants = wants;
    return &output;
}
