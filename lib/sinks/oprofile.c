/* oprofile, through its agent library. A function costs a copy of its code, and a write or two. */
#include "lib/loader.h"
#include "lib/sinks/code_facts.h"

#include <errno.h>
#include <unistd.h>

struct line_entry {
    unsigned long address;
    unsigned line;
    const char *file;
};

static struct {
    void *handle;
    pid_t pid;
    int (*write_code)(void *handle, const char *name, uint64_t address, const void *code,
                      unsigned size);
    int (*write_lines)(void *handle, const void *code, size_t count,
                       const struct line_entry *entries);
    int (*unload)(void *handle, uint64_t address);
} agent;

static struct jbi_buffer bytes, spans, entries;

static int write_lines(const struct jbi_event *event)
{
    size_t count = jbi_code_spans(&spans, event->description, event->size);
    if (!count)
        return 0;
    jbi_buffer_reset(&entries);
    struct line_entry *table = jbi_buffer_extend(&entries, (count + 1) * sizeof *table);
    if (!table)
        return -ENOMEM;
    const struct jbi_span *span = (const struct jbi_span *)spans.data;
    for (size_t i = 0; i < count; i++, span++)
        table[i] = (struct line_entry){event->start + span->start, span->line, span->file};
    /* The table ends at its last entry, which therefore covers no code. */
    table[count] = table[count - 1];
    table[count].address = event->start + event->size;
    return agent.write_lines(agent.handle, bytes.data, count + 1, table) < 0 ? -EIO : 0;
}

/* The agent gets a copy, so that a range that cannot be read gives zeros and no signal. */
static int load(const struct jbi_event *event)
{
    if (jbi_code_copy(&bytes, event, event->size) == -ENOMEM)
        return -ENOMEM;
    const char *name = jbi_description_name(event->description);
    int rc = agent.write_code(agent.handle, name, event->start, bytes.data, event->size) < 0
                 ? -EIO
                 : write_lines(event);
    jbi_buffer_reset(&bytes);
    return rc;
}

static int tell(const struct jbi_event *event)
{
    uint64_t old_start = event->kind == JB_EVENT_MOVE ? event->old_start : event->start;
    if (event->kind != JB_EVENT_LOAD && agent.unload(agent.handle, old_start) < 0)
        return -EIO;
    return event->kind == JB_EVENT_UNLOAD ? 0 : load(event);
}

/* Packages put it in a directory of its own, which the loader may not search. */
static void *load_library(void)
{
    static const char *const paths[] = {
        "libopagent.so.1",
        "/usr/lib64/oprofile/libopagent.so.1",
        "/usr/lib/oprofile/libopagent.so.1",
        "/usr/local/lib/oprofile/libopagent.so.1",
    };
    void *library = NULL;
    for (size_t i = 0; !library && i < sizeof paths / sizeof paths[0]; i++)
        library = jbi_dlopen(paths[i], RTLD_LAZY);
    return library;
}

static int open_agent(bool is_after_fork)
{
    (void)is_after_fork;
    if (agent.handle && agent.pid == getpid())
        return 0;
    if (!jbi_dlsym)
        return -ENOTSUP;
    void *library = load_library();
    if (!library)
        return -ENOENT;
    void *(*open_handle)(void) = jbi_dlsym(library, "op_open_agent");
    agent.write_code = jbi_dlsym(library, "op_write_native_code");
    agent.write_lines = jbi_dlsym(library, "op_write_debug_line_info");
    agent.unload = jbi_dlsym(library, "op_unload_native_code");
    if (!open_handle || !agent.write_code || !agent.write_lines || !agent.unload)
        return -ELIBBAD;
    agent.pid = getpid();
    agent.handle = open_handle();
    return agent.handle ? 0 : -EIO;
}

/* The handle stays open. Closing it in a child would end the parent's file, and opening a second
 * one would empty our own. */
static void close_agent(bool is_inherited)
{
    (void)is_inherited;
    jbi_buffer_free(&bytes);
    jbi_buffer_free(&spans);
    jbi_buffer_free(&entries);
}

const struct jbi_sink jbi_oprofile_sink = {
    .name = "oprofile",
    .wants = JB_WANT_LINES,
    .is_per_process = true,
    .open = open_agent,
    .close = close_agent,
    .event = tell,
};
