/* Entering, leaving, and switching stacks. */
#include "lib/calls/calls.h"

#include "lib/calls/names.h"
#include "lib/calls/tracer.h"
#include "lib/registry/layout.h"

#include <errno.h>
#include <stdlib.h>

struct jb_calls *jbi_calls_of_thread(void)
{
    return &jbi_tracer()->fast;
}

static bool can_be_entered(uint64_t key)
{
    const struct jbi_name *name = jbi_name_at(key);
    return name ? !name->is_type : key >> JBI_KEY_KIND_SHIFT == JBI_KEY_ADDRESS;
}

static jb_token push(struct jbi_tracer *tracer, uint64_t key, enum jb_how how)
{
    return jbi_tracer_is_counting(tracer) && can_be_entered(key)
               ? jbi_stack_push(tracer->running, tracer->tree, key, how)
               : 0;
}

jb_token jbi_enter(uint64_t key, enum jb_how how)
{
    struct jbi_tracer *tracer = jbi_tracer_open();
    jb_token token = push(tracer, key, how);
    jbi_tracer_close(tracer);
    return token;
}

void jbi_leave(jb_token token)
{
    struct jbi_tracer *tracer = jbi_tracer_open();
    jbi_tracer_pop(tracer, token);
    jbi_tracer_close(tracer);
}

void jbi_catch(jb_token token)
{
    struct jbi_tracer *tracer = jbi_tracer_open();
    struct jb_coroutine *stack = tracer->running;
    if (jbi_tracer_check(tracer, token))
        jbi_stack_pop_to(stack, tracer->tree, (uint32_t)token);
    else if (!token && tracer->word)
        jbi_stack_pop_to(
            stack, tracer->tree,
            jbi_stack_holds(stack, stack->before_switch) ? (uint32_t)stack->before_switch : 0);
    jbi_tracer_close(tracer);
}

jb_token jbi_tail_call(jb_token token, int64_t function, enum jb_how how)
{
    struct jbi_tracer *tracer = jbi_tracer_open();
    bool was_open = jbi_tracer_pop(tracer, token);
    jb_token fresh = push(tracer, (uint64_t)function, how);
    if (fresh && was_open)
        fresh = jbi_stack_top(tracer->running)->token = token;
    jbi_tracer_close(tracer);
    return fresh;
}

struct jb_coroutine *jbi_coroutine_new(void)
{
    int os_errno = errno;
    struct jb_coroutine *coroutine = malloc(sizeof *coroutine);
    errno = os_errno;
    if (coroutine)
        jbi_stack_init(coroutine);
    return coroutine;
}

int jbi_coroutine_switch(struct jb_coroutine *coroutine, unsigned flags)
{
    struct jbi_tracer *tracer = jbi_tracer();
    struct jb_coroutine *from = tracer->running, *to = coroutine ? coroutine : &tracer->own;
    if (flags & ~JB_UNDER_CALLER)
        return -EINVAL;
    if (to == from)
        return 0;
    if (coroutine && __atomic_exchange_n(&to->is_running, true, __ATOMIC_ACQUIRE))
        return -EBUSY;
    jbi_tracer_notice_end(tracer); /* Or a thread that ended in it would keep it for ever. */
    jbi_tracer_open();
    jbi_stack_suspend(from, tracer->tree);
    jbi_stack_resume(to, tracer->tree, coroutine && flags & JB_UNDER_CALLER ? from : NULL);
    jbi_stack_notice_switch(to, tracer->word);
    tracer->running = to;
    JBI_STORE(from->is_running, false);
    jbi_tracer_close(tracer);
    return 0;
}

void jbi_coroutine_free(struct jb_coroutine *coroutine)
{
    if (!coroutine)
        return;
    if (jbi_tracer()->running == coroutine)
        jbi_coroutine_switch(NULL, 0);
    jbi_stack_destroy(coroutine);
    free(coroutine);
}
