/* usage: adapter LINKER. What the library is told of the code that LLVM links and frees. */
#include "engine.h"

#include <jitbeacon/llvm.h>

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#define NAME_SIZE 128

static enum linker linker;

/* The listener's record. */
static atomic_int live_count;
static unsigned char bytes_of_caller[256];
static size_t size_of_caller;

static void listen(const struct jb_event *event, void *context)
{
    (void)context;
    live_count += (event->kind == JB_EVENT_LOAD) - (event->kind == JB_EVENT_UNLOAD);
    if (event->kind == JB_EVENT_LOAD && !strcmp(event->name, "caller")) {
        size_of_caller =
            event->size < sizeof bytes_of_caller ? event->size : sizeof bytes_of_caller;
        memcpy(bytes_of_caller, event->start, size_of_caller);
    }
}

/* Of the code that starts exactly at `address`, or "". */
static const char *name_at(const void *address, char text[static NAME_SIZE])
{
    struct jb_frame frame;
    return jb_lookup(address, &frame, 1, text, NAME_SIZE) && frame.start == address ? frame.name
                                                                                    : "";
}

#define assert_named(address, name)                                                                \
    assert_string_equal(name_at(address, (char[NAME_SIZE]){0}), name)

static LLVMOrcResourceTrackerRef add_function(struct engine *engine, const char *name)
{
    char ir[128];
    snprintf(ir, sizeof ir, "define i32 @%s() { ret i32 42 }", name);
    return engine_add(engine, ir);
}

/* The code stays, with the default tracker. */
static void add_for_good(struct engine *engine, const char *ir)
{
    LLVMOrcResourceTrackerRef tracker = engine_add(engine, ir);
    if (tracker)
        LLVMOrcReleaseResourceTracker(tracker);
}

static int start(void **state)
{
    static struct engine engine;
    engine = engine_new(linker, 0);
    *state = &engine;
    return 0;
}

/* So every test also shows that an engine's end withdraws all its code. */
static int finish(void **state)
{
    engine_free(*state);
    return live_count;
}

static void functions_of_every_linkage_are_announced(void **state)
{
    add_for_good(*state, "source_filename = \"kinds.toy\"\n"
                         "@all = constant [4 x void ()*] [void ()* @outside, void ()* @inside,"
                         "                                void ()* @hidden, void ()* @unseen]\n"
                         "define void @outside() { ret void }\n"
                         "define internal void @inside() { ret void }\n"
                         "define private void @hidden() { ret void }\n"
                         "define private void @unseen() { ret void }\n");
    void **all = engine_find(*state, "all");
    assert_named(all[0], "outside");
    assert_named(all[1], "inside");
    assert_named(all[2], "private function 1 of kinds.toy");
    assert_named(all[3], "private function 2 of kinds.toy");
    assert_int_equal(live_count, 4);
}

static void sections_of_one_name_are_told_apart(void **state)
{
    add_for_good(*state, "$one = comdat any\n $two = comdat any\n"
                         "define i32 @two() section \".text.same\" comdat { ret i32 2 }\n"
                         "define i32 @one() section \".text.same\" comdat { ret i32 1 }\n"
                         "define i32 @apart() section \".text.apart\" { ret i32 3 }\n");
    assert_named(engine_find(*state, "one"), "one");
    assert_named(engine_find(*state, "two"), "two");
    assert_named(engine_find(*state, "apart"), "apart");
}

static void code_is_relocated_when_it_is_announced(void **state)
{
    add_for_good(*state, "define i32 @callee() { ret i32 42 }");
    add_for_good(*state, "declare i32 @callee()\n declare i32 @getpid()\n"
                         "define i32 @caller() {\n"
                         "  call i32 @getpid()\n  %x = call i32 @callee()\n  ret i32 %x }");
    int (*caller)(void) = (int (*)(void))engine_find(*state, "caller");
    assert_int_equal(caller(), 42);
    assert_in_range(size_of_caller, 10, sizeof bytes_of_caller - 1);
    assert_memory_equal(bytes_of_caller, (void *)caller, size_of_caller);
    assert_named(engine_find(*state, "callee"), "callee");
}

static void removing_a_tracker_withdraws_only_its_code(void **state)
{
    LLVMOrcResourceTrackerRef first = add_function(*state, "first");
    LLVMOrcResourceTrackerRef second = add_function(*state, "second");
    void *addresses[] = {engine_find(*state, "first"), engine_find(*state, "second")};
    engine_remove(first);
    assert_named(addresses[0], "");
    assert_named(addresses[1], "second");
    engine_remove(second);
    assert_int_equal(live_count, 0);
}

static void transferred_code_goes_with_its_new_tracker(void **state)
{
    LLVMOrcResourceTrackerRef from = add_function(*state, "moved");
    LLVMOrcResourceTrackerRef to = add_function(*state, "stayed");
    void *moved = engine_find(*state, "moved");
    engine_find(*state, "stayed");
    LLVMOrcResourceTrackerTransferTo(from, to);
    LLVMOrcReleaseResourceTracker(from);
    assert_named(moved, "moved");
    assert_int_equal(live_count, 2);
    engine_remove(to);
    assert_int_equal(live_count, 0);
}

static void a_failed_link_announces_nothing(void **state)
{
    add_for_good(*state, "declare void @nowhere()\n"
                         "define void @broken() { call void @nowhere()\n ret void }");
    assert_null(engine_find(*state, "broken"));
    assert_int_equal(live_count, 0);
    add_for_good(*state, "define void @sound() { ret void }");
    assert_named(engine_find(*state, "sound"), "sound");
}

/* Returns how many of its functions had the wrong name at the moment that they could be called. */
static void *compile_many(void *shared)
{
    static atomic_int serial;
    struct engine own, *engine = shared;
    if (linker == MCJIT) {
        own = engine_new(linker, 0);
        engine = &own;
    }
    uintptr_t wrong = 0;
    for (int i = 0; i < 10; i++) {
        char name[32], text[NAME_SIZE];
        snprintf(name, sizeof name, "f%d", serial++);
        LLVMOrcResourceTrackerRef tracker = add_function(engine, name);
        wrong += strcmp(name_at(engine_find(engine, name), text), name) != 0;
        /* With compile threads, LLVM's RuntimeDyld layer may not yet have filed the memory. */
        if (tracker && linker == JITLINK)
            engine_remove(tracker);
        else if (tracker)
            LLVMOrcReleaseResourceTracker(tracker);
    }
    if (engine == &own)
        engine_free(&own);
    return (void *)wrong;
}

static void concurrent_code_is_named_before_it_can_run(void **state)
{
    engine_free(*state);
    *(struct engine *)*state = engine_new(linker, 3);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, compile_many, *state), 0);
    uintptr_t wrong = 0;
    for (int i = 0; i < 4; i++) {
        void *count;
        pthread_join(threads[i], &count);
        wrong += (uintptr_t)count;
    }
    assert_int_equal(wrong, 0);
    assert_int_equal(live_count, linker == RTDYLD ? 40 : 0);
}

struct arena {
    uint8_t *start;
    size_t used;
    int finalized, live_at_end;
};

static uint8_t *allocate_code(void *context, uintptr_t size, unsigned alignment, unsigned id,
                              const char *name)
{
    (void)alignment, (void)id, (void)name;
    struct arena *arena = context;
    uint8_t *section = arena->start + arena->used;
    arena->used += (size + 63) & -64;
    return section;
}

static uint8_t *allocate_data(void *context, uintptr_t size, unsigned alignment, unsigned id,
                              const char *name, LLVMBool is_read_only)
{
    (void)is_read_only;
    return allocate_code(context, size, alignment, id, name);
}

static LLVMBool finalize(void *context, char **error)
{
    (void)error;
    ((struct arena *)context)->finalized++;
    return false;
}

static void destroy(void *context)
{
    ((struct arena *)context)->live_at_end = live_count;
}

static void the_hosts_memory_manager_does_the_work(void **state)
{
    (void)state;
    struct arena arena = {.live_at_end = -1};
    int any_access = PROT_READ | PROT_WRITE | PROT_EXEC;
    arena.start = mmap(NULL, 4096, any_access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct engine engine = engine_mcjit(LLVMCreateSimpleMCJITMemoryManager(
        &arena, allocate_code, allocate_data, finalize, destroy));
    add_function(&engine, "mine");
    uint8_t *mine = engine_find(&engine, "mine");
    assert_in_range(mine - arena.start, 0, arena.used - 1);
    assert_named(mine, "mine");
    assert_int_equal(arena.finalized, 1);
    engine_free(&engine);
    assert_int_equal(arena.live_at_end, 0);
    munmap(arena.start, 4096);
}

static void no_jit_is_refused(void **state)
{
    (void)state;
    assert_int_equal(jb_llvm_attach(NULL), -EINVAL);
    assert_int_equal(jb_llvm_attach_layer(NULL), -EINVAL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(int argc, char **argv)
{
    linker = linker_named(argc > 1 ? argv[1] : NULL);
    jb_listener_add(listen, NULL, 0);
    const struct CMUnitTest any[] = {
        TEST(functions_of_every_linkage_are_announced),
        TEST(sections_of_one_name_are_told_apart),
        TEST(code_is_relocated_when_it_is_announced),
        TEST(concurrent_code_is_named_before_it_can_run),
        cmocka_unit_test(no_jit_is_refused),
    };
    const struct CMUnitTest orc[] = {
        TEST(removing_a_tracker_withdraws_only_its_code),
        TEST(transferred_code_goes_with_its_new_tracker),
        TEST(a_failed_link_announces_nothing),
    };
    const struct CMUnitTest mcjit[] = {cmocka_unit_test(the_hosts_memory_manager_does_the_work)};
    int failures = cmocka_run_group_tests(any, NULL, NULL);
    if (linker == MCJIT)
        return failures + cmocka_run_group_tests(mcjit, NULL, NULL);
    return failures + cmocka_run_group_tests(orc, NULL, NULL);
}
