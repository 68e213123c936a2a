#include "random_program.h"

#include "ledger.h"

#include <pthread.h>
#include <semaphore.h>

enum { MAX_DEPTH = 14, MAX_PLACE = 512, THREADS = 4, COROUTINES = 4, OLD_TOKENS = 64 };
enum { MAX_FUNCTIONS = 256, BODIES = 3, BODY_BYTES = 64 };

struct open_call {
    jb_token token;
    const char *name;
};

/* The open calls of a thread or of a coroutine. */
struct call_stack {
    struct open_call calls[MAX_DEPTH + 1];
    size_t depth;
    char base[MAX_PLACE]; /* The place that they are under. */
    struct jb_coroutine *coroutine;
    struct actor *runner;
    unsigned last_actor; /* Its number. */
    bool needs_caller;
};

struct actor {
    pthread_t thread;
    sem_t turn;
    bool is_alive, is_ending;
    unsigned number;
    uint64_t origin;
    char name[16];
    struct call_stack own, *stack;
};

static const char *const type_names[] = {"Int", "Str", "Array"};
static const char *const body_names[BODIES] = {"j0", "j1", "j2"};
static char bodies[BODIES][BODY_BYTES], function_names[MAX_FUNCTIONS][8];

static struct random_program program;
static struct actor actors[THREADS], *self, *first_actor;
static struct call_stack coroutines[COROUTINES];
static jb_token old_tokens[OLD_TOKENS];
static unsigned actor_count;
static const char *mode; /* NULL while tracing is off. */

static uint64_t below(uint64_t limit)
{
    return random_below(&program.seed, limit);
}

static const char *place(void)
{
    static char text[MAX_PLACE + 32 * MAX_DEPTH];
    char *end = stpcpy(text, self->stack->base);
    for (size_t i = 0; i < self->stack->depth; i++)
        end = stpcpy(stpcpy(end, ";"), self->stack->calls[i].name);
    return text;
}

static void count_here(const char *figure, const char *detail, int64_t amount)
{
    expect(place(), figure, detail, mode ? amount : 0);
}

static void count_for_thread(const char *figure, const char *detail, int64_t amount)
{
    expect(self->name, figure, detail, mode ? amount : 0);
}

/* ---- Calls ---- */

static void push(jb_token token, const char *name, unsigned how)
{
    CHECK((token != 0) == (mode != NULL));
    if (!token)
        return;
    self->stack->calls[self->stack->depth++] = (struct open_call){token, name};
    old_tokens[below(OLD_TOKENS)] = token;
    expect_call(place(), how);
}

/* Closes the calls above an open one, which it picks. */
static jb_token unwind(bool is_repair)
{
    struct call_stack *stack = self->stack;
    size_t above = program.features & WITH_REPAIRS && !below(4) ? below(stack->depth) : 0;
    stack->depth -= above;
    count_for_thread("skipped", "", is_repair ? above : 0);
    return stack->calls[stack->depth - 1].token;
}

static void enter(void)
{
    size_t function = below(program.function_count), body = below(BODIES);
    unsigned how = below(CALL_HOW_COUNT);
    if (self->stack->depth >= MAX_DEPTH)
        return;
    switch (below(8)) {
    case 0:
        push(jb_enter_address(&bodies[body][below(2) * (BODY_BYTES - 1)], how), body_names[body],
             how);
        break;
    case 1:
        push(jb_enter_address((const char *)call_every_path + below(2), how), "call_every_path",
             how);
        break;
    case 2:
        push(jb_enter(numbered_function(function)), function_names[function], JB_INTERPRETED);
        break;
    default:
        push(jb_enter_as(numbered_function(function), how), function_names[function], how);
    }
}

static void leave(void)
{
    if (!self->stack->depth)
        return;
    jb_leave(unwind(true));
    self->stack->depth--;
}

static void catch_exception(void)
{
    if (self->stack->depth)
        jb_catch(unwind(false));
}

static void tail_call(void)
{
    size_t function = below(program.function_count);
    unsigned how = below(CALL_HOW_COUNT);
    if (!self->stack->depth)
        return;
    jb_token token = unwind(true), next = jb_tail_call(token, numbered_function(function), how);
    CHECK(next == (mode ? token : 0));
    self->stack->depth--;
    push(next, function_names[function], how);
}

/* Of a call that has been left, or that is open on another thread or in another coroutine. */
static void leave_wrong_token(void)
{
    jb_token token = old_tokens[below(OLD_TOKENS)];
    for (size_t i = 0; i < self->stack->depth; i++)
        if (self->stack->calls[i].token == token)
            return;
    if (below(4) || !token)
        jb_leave(token);
    else
        jb_catch(token);
    count_for_thread("stale", "", token != 0);
}

/* ---- Counters and collections ---- */

static void count_something(void)
{
    const char *type = type_names[below(3)];
    size_t bytes = below(1000);
    switch (below(5)) {
    case 0:
        jb_count_osr();
        count_here("replacements", "", 1);
        break;
    case 1:
        jb_count_deoptimization();
        count_here("deoptimizations", "", 1);
        break;
    case 2:
        jb_count_avoided_allocation(jb_type(type));
        count_here("avoided", type, 1);
        break;
    default:
        jb_count_allocation(jb_type(type), bytes);
        count_here("objects", type, 1);
        count_here("bytes", type, bytes);
    }
}

static void collect(void)
{
    const struct jb_gc_run run = {sizeof run, 1 + below(3), below(99), below(99), below(99)};
    const char *kind = gc_kind_words[run.kind], *type = type_names[below(3)];
    unsigned age = below(CALL_AGE_COUNT), freed = below(50);
    jb_token token = jb_gc_begin();
    push(token, GC_FRAME_NAME, 0);
    count_something();
    jb_count_deallocations(jb_type(type), age, freed);
    CHECK(jb_gc_end(token, &run) == 0);
    self->stack->depth -= token != 0;
    count_for_thread(age_words[age], type, freed);
    count_for_thread("runs", kind, 1);
    count_for_thread("kept", kind, run.kept_bytes);
    count_for_thread("promoted", kind, run.promoted_bytes);
    count_for_thread("freed", kind, run.freed_bytes);
}

/* ---- Coroutines ---- */

static void run_stack(struct call_stack *stack)
{
    self->stack->runner = NULL;
    self->stack = stack;
    stack->runner = self;
    stack->last_actor = self->number;
}

static void resume(void)
{
    struct call_stack *next = &coroutines[below(COROUTINES)];
    bool is_under_caller = mode && below(2) && strlen(place()) < MAX_PLACE / 4;
    if (next == self->stack || (next->needs_caller && !is_under_caller))
        return;
    if (!next->coroutine)
        CHECK((next->coroutine = jb_coroutine_new()));
    int rc = jb_coroutine_switch(next->coroutine, is_under_caller ? JB_UNDER_CALLER : 0);
    CHECK_EQUAL(rc, next->runner ? -EBUSY : 0);
    if (rc < 0)
        return;
    if (is_under_caller || next->last_actor != self->number)
        stpcpy(next->base, is_under_caller ? place() : self->name);
    next->needs_caller = false;
    run_stack(next);
}

/* A change of mode or a fork may take a coroutine from under its caller, until it is next resumed.
 * The program keeps clear of that: returns false if such a coroutine is running. */
static bool forget_callers(void)
{
    for (size_t i = 0; i < COROUTINES; i++)
        if (strchr(coroutines[i].base, ';') && coroutines[i].runner)
            return false;
    for (size_t i = 0; i < COROUTINES; i++)
        coroutines[i].needs_caller = strchr(coroutines[i].base, ';');
    return true;
}

static void yield(void)
{
    CHECK(jb_coroutine_switch(NULL, 0) == 0);
    run_stack(&self->own);
}

static void free_coroutine(void)
{
    struct call_stack *stack = &coroutines[below(COROUTINES)];
    if (stack->runner && stack->runner != self)
        return;
    jb_coroutine_free(stack->coroutine);
    if (stack->runner)
        run_stack(&self->own);
    *stack = (struct call_stack){0};
}

/* ---- Threads, modes and forks ---- */

static void take_steps(void);

static void become(struct actor *actor)
{
    self = actor;
    self->stack = &self->own;
    stpcpy(self->own.base, self->name);
    CHECK(jb_thread_begin(self->name, self->origin) == 0);
}

static void prepare(struct actor *actor)
{
    *actor = (struct actor){.is_alive = true, .number = ++actor_count};
    snprintf(actor->name, sizeof actor->name, "T%u", actor->number);
    CHECK(sem_init(&actor->turn, 0, 0) == 0);
}

static void wait_for_turn(struct actor *actor)
{
    CHECK(sem_wait(&actor->turn) == 0);
    self = actor;
}

static void *act(void *actor)
{
    become(actor);
    take_steps();
    return NULL;
}

static void start_thread(void)
{
    struct actor *starter = self, *actor = &actors[below(THREADS)];
    if (actor->is_alive)
        return;
    prepare(actor);
    actor->origin = jb_thread_origin();
    CHECK((actor->origin != 0) == (mode != NULL));
    count_here("started", actor->name, !program.outgrows_budget);
    CHECK(pthread_create(&actor->thread, NULL, act, actor) == 0);
    wait_for_turn(starter);
}

static void hand_over(void)
{
    struct actor *giver = self, *taker = &actors[below(THREADS)];
    if (!taker->is_alive)
        return;
    sem_post(&taker->turn);
    wait_for_turn(giver);
}

/* It ends with its calls open, and perhaps in a coroutine. */
static void end_actor(struct actor *actor)
{
    struct actor *ender = self;
    if (!actor->is_alive || actor == self || actor == first_actor)
        return;
    actor->is_ending = true;
    sem_post(&actor->turn);
    CHECK(pthread_join(actor->thread, NULL) == 0);
    actor->is_alive = false;
    actor->stack->runner = NULL;
    self = ender;
}

static void end_thread(void)
{
    end_actor(&actors[below(THREADS)]);
}

static void set_mode(const char *next)
{
    CHECK((next ? jb_enable(next) : jb_disable(mode ? mode : "calls")) == 0);
    mode = next;
}

static void switch_mode(void)
{
    static const char *const modes[] = {"calls", "timed", NULL};
    if (forget_callers())
        set_mode(modes[below(3)]);
}

static void finish(void)
{
    yield();
    set_mode(program.mode);
    collect();
    struct profile *profile = open_calls_of(getpid());
    CHECK_EQUAL(ledger_compare(profile), 0);
    profile_close(profile);
}

/* The child has the open calls of one thread, and counts from nothing. */
static void carry_on_in_child(void)
{
    for (size_t i = 0; i < COROUTINES; i++)
        if (coroutines[i].runner && coroutines[i].runner != self)
            coroutines[i] = (struct call_stack){0};
    program.features &= ~(WITH_THREADS | WITH_FORKS);
    program.steps = 200;
    first_actor = self;
    ledger_reset(program.outgrows_budget);
    take_steps();
    finish();
}

static void fork_child(void)
{
    if (!below(8) && forget_callers())
        CHECK(run_in_child(carry_on_in_child) == 0);
}

static const struct action {
    void (*take)(void);
    unsigned weight, feature;
} actions[] = {
    {enter, 150, 0},
    {leave, 90, 0},
    {tail_call, 15, 0},
    {count_something, 40, 0},
    {collect, 5, 0},
    {catch_exception, 10, WITH_REPAIRS},
    {leave_wrong_token, 20, WITH_REPAIRS},
    {resume, 15, WITH_COROUTINES},
    {yield, 8, WITH_COROUTINES},
    {free_coroutine, 2, WITH_COROUTINES},
    {start_thread, 3, WITH_THREADS},
    {hand_over, 6, WITH_THREADS},
    {end_thread, 1, WITH_THREADS},
    {switch_mode, 5, WITH_SWITCHING},
    {fork_child, 1, WITH_FORKS},
};

static void take_steps(void)
{
    struct actor *actor = self;
    while (program.steps && !actor->is_ending) {
        const struct action *action = &actions[below(COUNT_OF(actions))];
        if (below(actions[0].weight) >= action->weight || action->feature & ~program.features)
            continue;
        program.steps--;
        action->take();
    }
    while (actor != first_actor && !actor->is_ending) {
        sem_post(&first_actor->turn);
        wait_for_turn(actor);
    }
}

void run_random_program(const struct random_program *wanted)
{
    program = *wanted;
    program.seed <<= 32;
    ledger_reset(program.outgrows_budget);
    for (size_t i = 0; i < MAX_FUNCTIONS; i++)
        snprintf(function_names[i], sizeof *function_names, "f%zu", i);
    for (size_t i = 0; i < BODIES; i++)
        CHECK(jb_code_load(body_names[i], bodies[i], BODY_BYTES, NULL) > 0);
    set_mode(program.mode);
    prepare(first_actor = &actors[0]);
    act(first_actor);
    for (size_t i = 0; i < THREADS; i++)
        end_actor(&actors[i]);
    finish();
}
