/* The exported functions of the call profiler. Each tries the fast path, and else goes to the copy
 * of the library that serves the process. */
#define JB_DEFINE_FUNCTIONS

#include "lib/api.h"
#include "lib/calls/file_format.h"
#include "lib/calls/stack.h"

static struct jb_calls untraced = {.mode = JBI_NO_FAST_PATH};

__thread struct jb_calls *jb_calls_self = &untraced;

int64_t jb_function(const char *name, const char *file, int line)
{
    return jbi_api()->name(name, file, line > 0 ? (uint32_t)line : 0, false);
}

int64_t jb_type(const char *name)
{
    return jbi_api()->name(name, NULL, 0, true);
}

struct jb_calls *jb_calls_of_thread(void)
{
    if (jb_calls_self == &untraced)
        jb_calls_self = jbi_api()->calls_of_thread();
    return jb_calls_self;
}

jb_token jb_calls_enter_key(uint64_t key, enum jb_how how)
{
    jb_calls_of_thread();
    return jbi_api()->enter(key, how);
}

void jb_calls_leave_token(jb_token token)
{
    jb_calls_of_thread();
    jbi_api()->leave(token);
}

int jb_libraries_changed(void)
{
    return jbi_api()->libraries_changed();
}

void jb_catch(jb_token token)
{
    if (token || jb_calls_mode())
        jbi_api()->catch_in(token);
}

jb_token jb_tail_call(jb_token token, int64_t function, enum jb_how how)
{
    uint32_t mode = jb_calls_mode();
    struct jb_calls *calls = jb_calls_self;
    if (!token)
        return jb_calls_enter((uint64_t)function, how);
    if (!jb_calls_pop(calls, mode, token))
        return jbi_api()->tail_call(token, function, how);
    if (!jb_calls_enter((uint64_t)function, how))
        return 0;
    return jb_calls_frame(calls->frames, calls->top)->token = token;
}

static void count(enum jbi_key_kind kind, int64_t type, unsigned index, uint64_t amount)
{
    uint32_t mode = jb_calls_mode();
    if (!mode)
        return;
    struct jb_calls *calls = jb_calls_of_thread();
    struct jb_call_node *node =
        calls->mode == mode ? jb_calls_child(calls, calls->position->node, JBI_KEY(kind, type))
                            : NULL;
    if (node)
        node->counts[index] += amount;
    else
        jbi_api()->count(kind, type, index, amount, 0);
}

void jb_calls_count_allocation(int64_t type, size_t bytes)
{
    jb_calls_of_thread();
    jbi_api()->count(JBI_KEY_ALLOCATION, type, 0, 1, bytes);
}

void jb_count_avoided_allocation(int64_t type)
{
    count(JBI_KEY_ALLOCATION, type, 2, 1);
}

void jb_count_osr(void)
{
    count(JBI_KEY_EVENTS, 0, 0, 1);
}

void jb_count_deoptimization(void)
{
    count(JBI_KEY_EVENTS, 0, 1, 1);
}

void jb_count_deallocations(int64_t type, enum jb_age age, uint64_t amount)
{
    if ((unsigned)age <= JB_AGE_OLD)
        count(JBI_KEY_FREED, type, age, amount);
}

jb_token jb_gc_begin(void)
{
    return jb_calls_mode() ? jbi_api()->gc_begin() : 0;
}

int jb_gc_end(jb_token token, const struct jb_gc_run *run)
{
    return jbi_api()->gc_end(token, run);
}

uint64_t jb_thread_origin(void)
{
    return jb_calls_mode() ? jbi_api()->thread_origin() : 0;
}

int jb_thread_begin(const char *name, uint64_t origin)
{
    return jbi_api()->thread_begin(name, origin);
}

struct jb_coroutine *jb_coroutine_new(void)
{
    return jbi_api()->coroutine_new();
}

void jb_coroutine_free(struct jb_coroutine *coroutine)
{
    jbi_api()->coroutine_free(coroutine);
}

int jb_coroutine_switch(struct jb_coroutine *coroutine, unsigned flags)
{
    return jbi_api()->coroutine_switch(coroutine, flags);
}
