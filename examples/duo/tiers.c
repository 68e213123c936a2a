/* When a function changes tier, and how a running call does. Any thread may compile. */
#include "code_heap.h"
#include "steering.h"
#include "thread.h"

#include <pthread.h>
#include <stdatomic.h>

/* Never held around jb_may_compile, which polls, and so may run a hook that takes it. */
static pthread_mutex_t compiler_lock = PTHREAD_MUTEX_INITIALIZER;

/* An answer of jb_may_compile is good until this changes. */
static _Atomic uint64_t rules_version = 1;

static bool may_compile(const struct function *function)
{
    return jb_may_compile(function->name, program.file, (int)function->line);
}

static void note_refusal(struct function *function, uint64_t version)
{
    function->refused_in_version = version;
    if (!atomic_exchange(&function->has_reported_refusal, true))
        jb_jit_report(&(struct jb_jit_event){.size = sizeof(struct jb_jit_event),
                                             .kind = JB_JIT_ABORTED,
                                             .name = function->name,
                                             .file = program.file,
                                             .line = function->line,
                                             .reason = "barred"});
}

/* Takes the lock, if the function may be compiled. */
static bool begin_compiling(struct function *function)
{
    uint64_t version = rules_version;
    if (!settings.compiles || function->refused_in_version == version)
        return false;
    if (!may_compile(function)) {
        note_refusal(function, version);
        return false;
    }
    function->has_reported_refusal = false;
    pthread_mutex_lock(&compiler_lock);
    if (settings.compiles && version == rules_version)
        return true;
    pthread_mutex_unlock(&compiler_lock);
    return false;
}

/* With the lock held. Code that assumes nothing is final. */
static void optimize(struct function *function, enum jb_how how)
{
    if (function->code->how != JB_COMPILED && function->code->how != how)
        compile_optimized(function, how);
}

/* With the lock held. Calls that are under way finish in the old code. */
static void drop_code(struct function *function)
{
    if (!function->code || function->code->how == JB_INTERPRETED)
        return;
    function->call_count = 0;
    compile_stub(function);
}

void drop_barred_code(void *context)
{
    (void)context;
    rules_version++;
    for (struct function *function = program.functions; function; function = function->next) {
        if (may_compile(function))
            continue;
        pthread_mutex_lock(&compiler_lock);
        drop_code(function);
        pthread_mutex_unlock(&compiler_lock);
    }
}

void change_compiler(setting *changed, uint64_t value)
{
    pthread_mutex_lock(&compiler_lock);
    if (atomic_exchange(changed, value) != value)
        for (struct function *function = program.functions; function; function = function->next)
            drop_code(function);
    pthread_mutex_unlock(&compiler_lock);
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
    bool may_specialize = settings.specializes && function->parameter_count;
    if (may_specialize)
        watch_first_argument(function, arguments[0], !earlier_calls);
    if (earlier_calls < settings.hot_calls || !begin_compiling(function))
        return false;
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
bool replace_on_stack(int64_t *variables, struct function *function, jb_token token,
                      const struct node *loop, int64_t *result)
{
    if (!begin_compiling(function))
        return false;
    if (!settings.replaces_on_stack) { /* It has just been switched off. */
        pthread_mutex_unlock(&compiler_lock);
        return false;
    }
    jb_count_osr();
    self.counters.replacements++;
    optimize(function, JB_COMPILED);
    const struct code *code = function->code;
    const uint8_t *loop_start = code->start + loop->code_offset;
    report(JB_JIT_OSR, code, NULL);
    pthread_mutex_unlock(&compiler_lock);
    loop_entry *enter = (loop_entry *)(code->start + code->loop_entry_offset);
    *result = enter(variables, token, loop_start);
    return true;
}

int64_t deoptimize(int64_t *arguments, struct function *function, jb_token token)
{
    jb_count_deoptimization();
    self.counters.deoptimizations++;
    if (begin_compiling(function)) {
        if (function->code->how == JB_SPECIALIZED)
            report(JB_JIT_DEOPTIMIZED, function->code, "another first argument");
        optimize(function, JB_COMPILED);
        pthread_mutex_unlock(&compiler_lock);
    }
    return interpret_body(arguments, function, token);
}
