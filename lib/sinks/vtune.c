/* Intel VTune, through the collector library that it names in the environment of what it runs. Each
 * function, and each stretch of an inlined call, costs one call of the collector. */
#include "lib/loader.h"
#include "lib/registry/registry.h"
#include "lib/sinks/code_facts.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { SAMPLING_ON = 1 };
enum { METHOD_LOAD = 13, METHOD_UNLOAD, METHOD_UPDATE, INLINE_LOAD };

/* Far above the ids that Intel's own code hands to another JIT in this process. */
enum { FIRST_ID = 1 << 30, MAX_INLINE_DEPTH = 64 };

/* A line's range ends at `end`, and starts where the one before it ended. */
struct line_range {
    unsigned end, line;
};

struct method_load {
    unsigned id;
    const char *name;
    uintptr_t address;
    unsigned size, line_count;
    const struct line_range *lines;
    unsigned class_id;
    const char *class_name, *file;
};

struct inline_load {
    unsigned id, parent_id;
    const char *name;
    uintptr_t address;
    unsigned size, line_count;
    const struct line_range *lines;
    const char *class_name, *file;
};

/* The announced function, or an unbroken stretch of one inlined call. */
struct region {
    uint32_t inlined; /* As in a span. */
    unsigned id, depth;
    const struct jbi_span *spans, *spans_end;
};

static int (*notify)(unsigned event, void *data);
static pid_t initialized_pid;
static unsigned last_id;
static struct jbi_pool ids; /* Of each live function; 0 if VTune has not heard of it. */
static struct jbi_buffer bytes, spans, ranges;

static unsigned *id_at(uint32_t index)
{
    return jbi_pool_item(&ids, index, sizeof(unsigned));
}

static unsigned new_id(void)
{
    last_id = last_id < FIRST_ID || last_id == UINT32_MAX ? FIRST_ID : last_id + 1;
    return last_id;
}

static struct jbi_inline call_of(const struct jbi_event *event, uint32_t inlined)
{
    return jbi_description_inline(event->description,
                                  jbi_description_details(event->description).inlines, inlined);
}

/* The call made directly by `caller` that the span is part of, or 0. */
static uint32_t callee_at(const struct jbi_event *event, const struct jbi_span *span,
                          uint32_t caller)
{
    uint32_t callee = 0;
    for (uint32_t at = span->inlined; at > caller; at = call_of(event, at).caller)
        callee = at;
    return callee;
}

/* Fills `ranges`, and returns the region's file or NULL. VTune takes one file for each, so code
 * from any other has no line. */
static const char *list_lines(const struct jbi_event *event, const struct region *region,
                              uint32_t own_file)
{
    jbi_buffer_reset(&ranges);
    const char *file = jbi_description_string(event->description, own_file);
    for (const struct jbi_span *span = region->spans; span != region->spans_end; span++) {
        uint32_t callee = callee_at(event, span, region->inlined);
        file = *file || callee ? file : span->file;
        struct line_range range = {span->end - region->spans->start, 0};
        if (callee)
            range.line = call_of(event, callee).call_line;
        else if (strcmp(span->file, file) == 0)
            range.line = span->line;
        jbi_buffer_put(&ranges, &range, sizeof range);
    }
    ranges.size = ranges.failed ? 0 : ranges.size;
    return *file ? file : NULL;
}

static unsigned range_count(void)
{
    return (unsigned)(ranges.size / sizeof(struct line_range));
}

static const struct line_range *range_table(void)
{
    return ranges.size ? (const struct line_range *)ranges.data : NULL;
}

static void load_inlines(const struct jbi_event *event, const struct region *parent)
{
    if (parent->depth == MAX_INLINE_DEPTH)
        return;
    for (const struct jbi_span *span = parent->spans; span != parent->spans_end;) {
        struct region region = {.inlined = callee_at(event, span, parent->inlined),
                                .depth = parent->depth + 1,
                                .spans = span};
        while (span != parent->spans_end &&
               callee_at(event, span, parent->inlined) == region.inlined)
            span++;
        if (!region.inlined)
            continue;
        region.spans_end = span;
        region.id = new_id();
        struct jbi_inline call = call_of(event, region.inlined);
        const char *file = list_lines(event, &region, call.file);
        notify(INLINE_LOAD,
               &(struct inline_load){.id = region.id,
                                     .parent_id = parent->id,
                                     .name = jbi_description_string(event->description, call.name),
                                     .address = event->start + region.spans->start,
                                     .size = span[-1].end - region.spans->start,
                                     .line_count = range_count(),
                                     .lines = range_table(),
                                     .file = file});
        load_inlines(event, &region);
    }
}

static struct method_load method_of(const struct jbi_event *event, uint64_t address, uint32_t size)
{
    return (struct method_load){.id = *id_at(event->index),
                                .name = jbi_description_name(event->description),
                                .address = address,
                                .size = size};
}

/* The collector may copy the code from its address, and would take the host down with it. */
static bool is_readable(uint64_t address, uint32_t size)
{
    int rc = jbi_code_copy(&bytes, &(struct jbi_event){.start = address}, size);
    jbi_buffer_reset(&bytes);
    return rc == 0;
}

static void load(const struct jbi_event *event)
{
    struct region region = {.id = is_readable(event->start, event->size) ? new_id() : 0};
    *id_at(event->index) = region.id;
    if (!region.id)
        return;
    size_t count = jbi_code_spans(&spans, event->description, event->size);
    if (count) {
        region.spans = (const struct jbi_span *)spans.data;
        region.spans_end = region.spans + count;
    }
    struct method_load method = method_of(event, event->start, event->size);
    method.file = list_lines(event, &region, jbi_description_details(event->description).file);
    method.line_count = range_count();
    method.lines = range_table();
    notify(METHOD_LOAD, &method);
    load_inlines(event, &region);
}

static void notify_of_range(unsigned kind, const struct jbi_event *event, uint64_t address,
                            uint32_t size)
{
    struct method_load method = method_of(event, address, size);
    if (method.id)
        notify(kind, &method);
}

static int tell(const struct jbi_event *event)
{
    if (!jbi_pool_grow(&ids, jbi_registry.entries.count, sizeof(unsigned)))
        return -ENOMEM;
    switch (event->kind) {
    case JB_EVENT_LOAD:
        load(event);
        break;
    case JB_EVENT_MOVE:
        notify_of_range(METHOD_UNLOAD, event, event->old_start, event->size);
        load(event);
        break;
    case JB_EVENT_PATCH:
        if (is_readable(event->start + event->patch_offset, event->patch_size))
            notify_of_range(METHOD_UPDATE, event, event->start + event->patch_offset,
                            event->patch_size);
        break;
    case JB_EVENT_UNLOAD:
        notify_of_range(METHOD_UNLOAD, event, event->start, event->size);
        break;
    case JB_EVENT_JIT:
        break;
    }
    return 0;
}

static int open_collector(bool is_after_fork)
{
    (void)is_after_fork;
    if (initialized_pid == getpid())
        return 0;
    if (!jbi_dlsym)
        return -ENOTSUP;
    const char *path =
        secure_getenv(sizeof(void *) == 8 ? "INTEL_JIT_PROFILER64" : "INTEL_JIT_PROFILER32");
    void *library = path && *path ? jbi_dlopen(path, RTLD_LAZY) : NULL;
    if (!library)
        return -ENOENT;
    unsigned (*initialize)(void) = jbi_dlsym(library, "Initialize");
    notify = jbi_dlsym(library, "NotifyEvent");
    if (!initialize || !notify)
        return -ELIBBAD;
    if (initialize() != SAMPLING_ON)
        return -ENODEV;
    initialized_pid = getpid();
    return 0;
}

/* The collector is not shut down, since another JIT in this process may be using it. */
static void close_collector(bool is_inherited)
{
    (void)is_inherited;
    jbi_buffer_free(&bytes);
    jbi_buffer_free(&spans);
    jbi_buffer_free(&ranges);
}

const struct jbi_sink jbi_vtune_sink = {
    .name = "vtune",
    .wants = JB_WANT_LINES | JB_WANT_INLINES | JB_WANT_PATCHES,
    .is_per_process = true,
    .open = open_collector,
    .close = close_collector,
    .event = tell,
};
