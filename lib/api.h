/* A process can hold several copies of the library: a static one in each of two plug-ins, say. Its
 * consumers' files are per process, so the first copy serves them all, through this table. */
#pragma once

#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>

/* Copies of different versions meet here, so members are only ever appended. */
struct jbi_api {
    size_t size;
    __typeof__(jb_code_load) *code_load;
    __typeof__(jb_code_unload) *code_unload;
    __typeof__(jb_code_move) *code_move;
    __typeof__(jb_code_patch) *code_patch;
    __typeof__(jb_batch_begin) *batch_begin;
    __typeof__(jb_batch_end) *batch_end;
    int (*switch_sinks)(const char *names, bool on);
    __typeof__(jb_sink_status) *sink_status;
    __typeof__(jb_wanted) *wanted;
    __typeof__(jb_listener_add) *listener_add;
    __typeof__(jb_listener_remove) *listener_remove;
    __typeof__(jb_lookup) *lookup;
    __typeof__(jb_crash_handler_install) *crash_handler_install;
    __typeof__(jb_crash_thread_prepare) *crash_thread_prepare;
    int (*backtrace)(const void *context, const void *return_address, struct jb_frame *frames,
                     size_t frame_capacity, char *text, size_t text_capacity);
    __typeof__(jb_backtrace_print) *backtrace_print;
    __typeof__(jb_jit_report) *jit_report;
    const uint32_t *calls_switch;
    int64_t (*name)(const char *name, const char *file, uint32_t line, bool is_type);
    __typeof__(jb_calls_of_thread) *calls_of_thread;
    __typeof__(jb_calls_enter_key) *enter;
    __typeof__(jb_leave) *leave;
    __typeof__(jb_catch) *catch_in;
    __typeof__(jb_tail_call) *tail_call;
    void (*count)(unsigned kind, int64_t type, unsigned index, uint64_t amount,
                  uint64_t next_amount);
    __typeof__(jb_gc_begin) *gc_begin;
    __typeof__(jb_gc_end) *gc_end;
    __typeof__(jb_thread_origin) *thread_origin;
    __typeof__(jb_thread_begin) *thread_begin;
    __typeof__(jb_coroutine_new) *coroutine_new;
    __typeof__(jb_coroutine_free) *coroutine_free;
    __typeof__(jb_coroutine_switch) *coroutine_switch;
    __typeof__(jb_libraries_changed) *libraries_changed;
    __typeof__(jb_snapshot_take) *snapshot_take;
    __typeof__(jb_snapshot_free) *snapshot_free;
    __typeof__(jb_snapshot_unit) *snapshot_unit;
    __typeof__(jb_snapshot_function) *snapshot_function;
    __typeof__(jb_snapshot_event) *snapshot_event;
    __typeof__(jb_knob_declare) *knob_declare;
    __typeof__(jb_knob_find) *knob_find;
    __typeof__(jb_knob_describe) *knob_describe;
    __typeof__(jb_knob_get) *knob_get;
    __typeof__(jb_knob_set) *knob_set;
    bool (*rules_allow)(const char *name, const char *file, int line);
    int (*rules_add)(const char *pattern, bool is_bar);
    __typeof__(jb_policy_set) *policy_set;
    __typeof__(jb_rules_hook_set) *rules_hook_set;
    const uint32_t *(*requests_word)(void);
    __typeof__(jb_poll) *poll;
    __typeof__(jb_poll_wait) *poll_wait;
};

/* This copy's own. */
extern const struct jbi_api jbi_own_api;

extern const struct jbi_api *jbi_serving_api;
const struct jbi_api *jbi_find_serving_api(void);

/* It is found when the library is loaded, so a signal handler never has to search. */
static inline const struct jbi_api *jbi_api(void)
{
    const struct jbi_api *api = __atomic_load_n(&jbi_serving_api, __ATOMIC_ACQUIRE);
    return api ? api : jbi_find_serving_api();
}
