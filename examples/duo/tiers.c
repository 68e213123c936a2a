/* When a function changes tier, and how a running call does. Any thread may compile. */
#include "code_heap.h"
#include "thread.h"

#include <pthread.h>

static pthread_mutex_t compiler_lock = PTHREAD_MUTEX_INITIALIZER;

/* With the lock held. Code that assumes nothing is final. */
static void optimize(struct function *function, enum jb_how how)
{
    if (function->code->how != JB_COMPILED)
        compile_optimized(function, how);
}

static void watch_first_argument(struct function *function, int64_t argument, bool is_first_call)
{
    if (is_first_call)
        function->first_argument = argument;
    /* A large one could be an object, which moves. */
    if (argument != function->first_argument || argument != (int32_t)argument)
        function->first_argument_varies = true;
}

bool optimize_if_hot(struct function *function, const int64_t *arguments)
{
    uint64_t earlier_calls = function->call_count++;
    bool may_specialize = program.specializes && function->parameter_count;
    if (may_specialize)
        watch_first_argument(function, arguments[0], !earlier_calls);
    if (earlier_calls != program.hot_calls)
        return false;
    pthread_mutex_lock(&compiler_lock);
    optimize(function,
             may_specialize && !function->first_argument_varies ? JB_SPECIALIZED : JB_COMPILED);
    pthread_mutex_unlock(&compiler_lock);
    return true;
}

static void report(enum jb_jit_event_kind kind, const struct code *code, const char *reason)
{
    jb_jit_report(&(struct jb_jit_event){
        .size = sizeof(struct jb_jit_event), .kind = kind, .code = code->id, .reason = reason});
}

/* To the profiler it stays one call: the token goes along, and the other tier leaves it. */
int64_t replace_on_stack(int64_t *variables, struct function *function, jb_token token,
                         const struct node *loop)
{
    jb_count_osr();
    self.counters.replacements++;
    pthread_mutex_lock(&compiler_lock);
    optimize(function, JB_COMPILED);
    const struct code *code = function->code;
    report(JB_JIT_OSR, code, NULL);
    pthread_mutex_unlock(&compiler_lock);
    loop_entry *enter = (loop_entry *)(code->start + code->loop_entry_offset);
    return enter(variables, token, code->start + loop->code_offset);
}

int64_t deoptimize(int64_t *arguments, struct function *function, jb_token token)
{
    jb_count_deoptimization();
    self.counters.deoptimizations++;
    pthread_mutex_lock(&compiler_lock);
    if (function->code->how == JB_SPECIALIZED)
        report(JB_JIT_DEOPTIMIZED, function->code, "another first argument");
    optimize(function, JB_COMPILED);
    pthread_mutex_unlock(&compiler_lock);
    return interpret_body(arguments, function, token);
}
