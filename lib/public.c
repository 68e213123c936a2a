/* The exported functions. Each goes to the copy of the library that serves the process. */
#include "lib/api.h"

const char *jb_version(void)
{
    return JBI_VERSION;
}

int64_t jb_code_load(const char *name, const void *start, size_t size,
                     const struct jb_code_opts *opts)
{
    return jbi_api()->code_load(name, start, size, opts);
}

int jb_code_unload(int64_t id)
{
    return jbi_api()->code_unload(id);
}

int jb_code_move(int64_t id, const void *start)
{
    return jbi_api()->code_move(id, start);
}

int jb_code_patch(int64_t id, size_t offset, const void *bytes, size_t size)
{
    return jbi_api()->code_patch(id, offset, bytes, size);
}

void jb_batch_begin(void)
{
    jbi_api()->batch_begin();
}

int jb_batch_end(void)
{
    return jbi_api()->batch_end();
}

int jb_jit_report(const struct jb_jit_event *event)
{
    return jbi_api()->jit_report(event);
}

int jb_enable(const char *sinks)
{
    return jbi_api()->switch_sinks(sinks, true);
}

int jb_disable(const char *sinks)
{
    return jbi_api()->switch_sinks(sinks, false);
}

int jb_sink_status(const char *sink)
{
    return jbi_api()->sink_status(sink);
}

unsigned jb_wanted(void)
{
    return jbi_api()->wanted();
}

int64_t jb_listener_add(jb_listener *listener, void *context, unsigned wants)
{
    return jbi_api()->listener_add(listener, context, wants);
}

int jb_listener_remove(int64_t id)
{
    return jbi_api()->listener_remove(id);
}

int jb_lookup(const void *address, struct jb_frame *frames, size_t frame_capacity, char *text,
              size_t text_capacity)
{
    return jbi_api()->lookup(address, frames, frame_capacity, text, text_capacity);
}

int jb_crash_handler_install(int fd)
{
    return jbi_api()->crash_handler_install(fd);
}

int jb_crash_thread_prepare(void)
{
    return jbi_api()->crash_thread_prepare();
}

/* Link-time inlining would change whose return address this is. */
__attribute__((noinline)) int jb_backtrace(const void *context, struct jb_frame *frames,
                                           size_t frame_capacity, char *text, size_t text_capacity)
{
    return jbi_api()->backtrace(context, __builtin_return_address(0), frames, frame_capacity, text,
                                text_capacity);
}

int jb_backtrace_print(int fd, const struct jb_frame *frames, size_t frame_count)
{
    return jbi_api()->backtrace_print(fd, frames, frame_count);
}
