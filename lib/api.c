/* This copy's own entry points: each takes the lock around its work. */
#include "lib/api.h"

#include "lib/calls/binaries.h"
#include "lib/calls/calls.h"
#include "lib/calls/names.h"
#include "lib/calls/tracer.h"
#include "lib/code.h"
#include "lib/crash/crash.h"
#include "lib/knobs/changes.h"
#include "lib/knobs/knobs.h"
#include "lib/knobs/requests.h"
#include "lib/knobs/rules.h"
#include "lib/lock.h"
#include "lib/registry/registry.h"
#include "lib/sinks.h"
#include "lib/sinks/listeners.h"
#include "lib/sinks/unwind.h"
#include "lib/stats/changes.h"
#include "lib/stats/stats.h"

#include <errno.h>

#define LOCKED(call)                                                                               \
    __extension__({                                                                                \
        __typeof__(call) result_ = jbi_lock();                                                     \
        if (result_ == 0) {                                                                        \
            result_ = (call);                                                                      \
            jbi_unlock();                                                                          \
        }                                                                                          \
        result_;                                                                                   \
    })

/* Sinks that are called for must be open before an event, to miss none of it. */
#define LOCKED_EVENT(call) LOCKED((jbi_sinks_poll(), call))

static int64_t code_load(const char *name, const void *start, size_t size,
                         const struct jb_code_opts *opts)
{
    jbi_crash_adopt_thread();
    int64_t id = LOCKED_EVENT(jbi_code_load(name, start, size, opts));
    if (id > 0)
        jbi_unwind_sink_catch_up();
    return id;
}

static int code_unload(int64_t id)
{
    return LOCKED_EVENT(jbi_code_unload(id));
}

static int code_move(int64_t id, const void *start)
{
    return LOCKED_EVENT(jbi_code_move(id, start));
}

static int code_patch(int64_t id, size_t offset, const void *bytes, size_t size)
{
    return LOCKED_EVENT(jbi_code_patch(id, offset, bytes, size));
}

static int jit_report(const struct jb_jit_event *event)
{
    return LOCKED_EVENT(jbi_jit_report(event));
}

static int switch_sinks(const char *names, bool on)
{
    return jbi_change_sinks(names, on, JB_BY_HOST);
}

static int knob_set(int64_t id, double value)
{
    return jbi_knob_set(id, value, JB_BY_HOST, &(bool){false});
}

static int rules_add(const char *pattern, bool is_bar)
{
    return jbi_rules_add(pattern, is_bar, JB_BY_HOST);
}

static int snapshot_take(const struct jb_snapshot *earlier, struct jb_snapshot **snapshot)
{
    return LOCKED(jbi_stats_take(earlier, snapshot));
}

static int sink_status(const char *name)
{
    return LOCKED(jbi_sinks_status(name));
}

static unsigned wanted(void)
{
    int bits = LOCKED_EVENT((int)jbi_sinks_wanted());
    return bits < 0 ? jbi_sinks_wanted() : (unsigned)bits; /* A listener has the lock already. */
}

static int64_t listener_add(jb_listener *listener, void *context, unsigned wants)
{
    return LOCKED(jbi_listeners_add(listener, context, wants, jbi_replay));
}

static int listener_remove(int64_t id)
{
    return LOCKED(jbi_listeners_remove(id));
}

static int crash_handler_install(int fd)
{
    return LOCKED(jbi_crash_handler_install(fd));
}

static int64_t intern_name(const char *name, const char *file, uint32_t line, bool is_type)
{
    return LOCKED(jbi_name_intern(name, file, line, is_type));
}

static int libraries_changed(void)
{
    return LOCKED((jbi_binaries_check(), 0));
}

const struct jbi_api jbi_own_api = {
    .size = sizeof(struct jbi_api),
    .code_load = code_load,
    .code_unload = code_unload,
    .code_move = code_move,
    .code_patch = code_patch,
    .batch_begin = jbi_batch_begin,
    .batch_end = jbi_batch_end,
    .switch_sinks = switch_sinks,
    .sink_status = sink_status,
    .wanted = wanted,
    .listener_add = listener_add,
    .listener_remove = listener_remove,
    .lookup = jbi_lookup,
    .crash_handler_install = crash_handler_install,
    .crash_thread_prepare = jbi_crash_thread_prepare,
    .backtrace = jbi_backtrace,
    .backtrace_print = jbi_backtrace_print,
    .jit_report = jit_report,
    .calls_switch = &jbi_registry.calls_switch,
    .name = intern_name,
    .calls_of_thread = jbi_calls_of_thread,
    .enter = jbi_enter,
    .leave = jbi_leave,
    .catch_in = jbi_catch,
    .tail_call = jbi_tail_call,
    .count = jbi_count,
    .gc_begin = jbi_gc_begin,
    .gc_end = jbi_gc_end,
    .thread_origin = jbi_thread_origin,
    .thread_begin = jbi_thread_begin,
    .coroutine_new = jbi_coroutine_new,
    .coroutine_free = jbi_coroutine_free,
    .coroutine_switch = jbi_coroutine_switch,
    .libraries_changed = libraries_changed,
    .snapshot_take = snapshot_take,
    .snapshot_free = jbi_snapshot_free,
    .snapshot_unit = jbi_snapshot_unit,
    .snapshot_function = jbi_snapshot_function,
    .snapshot_event = jbi_snapshot_event,
    .knob_declare = jbi_knob_declare,
    .knob_find = jbi_knob_find,
    .knob_describe = jbi_knob_describe,
    .knob_get = jbi_knob_get,
    .knob_set = knob_set,
    .rules_allow = jbi_rules_allow,
    .rules_add = rules_add,
    .policy_set = jbi_policy_set,
    .rules_hook_set = jbi_rules_hook_set,
    .requests_word = jbi_requests_word,
    .poll = jbi_requests_serve,
    .poll_wait = jbi_requests_wait,
};
