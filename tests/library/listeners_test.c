#include "support.h"

#include <pthread.h>

enum { LOG_BYTES = 512 };

static void log_event(const struct jb_event *event, void *log)
{
    static const char *const kinds[] = {"", "load", "move", "patch", "unload"};
    snprintf(strchr(log, 0), 64, "%s %s %lx,", kinds[event->kind], event->name,
             (uintptr_t)event->start + event->patch_offset);
}

TEST(a_listener_hears_of_live_code_and_then_of_each_change)
{
    char all[LOG_BYTES] = "", no_patches[LOG_BYTES] = "";
    int64_t gone = jb_code_load("gone", at(0x300), 16, NULL);
    int64_t a = jb_code_load("a", at(0x200), 16, NULL);
    jb_code_unload(gone);
    jb_code_load("b", at(0x100), 16, NULL);
    int64_t first = jb_listener_add(log_event, all, JB_WANT_PATCHES);
    int64_t second = jb_listener_add(log_event, no_patches, JB_WANT_LINES);
    assert_int_equal(jb_wanted(), JB_WANT_PATCHES | JB_WANT_LINES);
    jb_code_patch(a, 4, "x", 1);
    jb_code_move(a, at(0x108));
    assert_int_equal(jb_listener_remove(second), 0);
    jb_code_unload(a);
    assert_int_equal(jb_listener_remove(first), 0);
    assert_int_equal(jb_wanted(), 0);
    assert_string_equal(all,
                        "load a 200,load b 100,patch a 204,unload b 100,move a 108,unload a 108,");
    assert_string_equal(no_patches, "load a 200,load b 100,unload b 100,move a 108,");
}

static void log_jit(const struct jb_event *event, void *log)
{
    const struct jb_jit_event *jit = event->jit;
    if (jit)
        snprintf(strchr(log, 0), 64, "%u '%s' %s %d,", jit->kind, event->name,
                 jit->reason ? jit->reason : "-", jit->parent != 0);
}

#define REPORT(...) jb_jit_report(&(struct jb_jit_event){sizeof(struct jb_jit_event), __VA_ARGS__})

TEST(jit_events_are_checked_and_reach_those_who_want_them)
{
    char wanted[LOG_BYTES] = "", unwanted[LOG_BYTES] = "";
    int64_t loop = jb_code_load("loop", at(0x100), 64, NULL);
    int64_t bridge = jb_code_load("bridge", at(0x200), 16, NULL);
    int64_t first = jb_listener_add(log_jit, wanted, JB_WANT_EVENTS);
    int64_t second = jb_listener_add(log_jit, unwanted, JB_WANT_PATCHES);
    assert_int_equal(REPORT(.kind = JB_JIT_ABORTED, .name = "f", .reason = "long"), 0);
    assert_int_equal(
        REPORT(.kind = JB_JIT_BRIDGE_ATTACHED, .code = bridge, .parent = loop, .offset = 63), 0);
    assert_int_equal(
        REPORT(.kind = JB_JIT_BRIDGE_ATTACHED, .code = bridge, .parent = loop, .offset = 64),
        -EINVAL);
    assert_int_equal(REPORT(.kind = JB_JIT_GUARD_FAILED, .code = bridge, .offset = 16), -EINVAL);
    assert_int_equal(REPORT(.kind = JB_JIT_ABORTED), -EINVAL);
    assert_int_equal(REPORT(.kind = JB_JIT_EXECUTED + 1, .code = loop), -EINVAL);
    assert_int_equal(jb_jit_report(NULL), -EINVAL);
    jb_code_unload(loop);
    assert_int_equal(REPORT(.kind = JB_JIT_FREED, .code = loop), -ENOENT);
    assert_int_equal(REPORT(.kind = JB_JIT_BRIDGE_ATTACHED, .code = bridge, .parent = loop), 0);
    assert_string_equal(wanted, "2 '' long 0,4 'bridge' - 1,4 'bridge' - 0,");
    assert_string_equal(unwanted, "");
    jb_listener_remove(first);
    jb_listener_remove(second);
    jb_code_unload(bridge);
}

static void log_details(const struct jb_event *event, void *log)
{
    const struct jb_code_opts *details = event->details;
    for (size_t i = 0; i < details->line_count; i++)
        snprintf(strchr(log, 0), 32, "%s:%u,", details->lines[i].file, details->lines[i].line);
    for (size_t i = 0; i < details->note_count; i++)
        snprintf(strchr(log, 0), 32, "%s,", details->notes[i].text);
}

TEST(a_listener_gets_the_tables_that_it_wants_in_order)
{
    const struct jb_line lines[] = {{8, 2, "b.c", 0}, {0, 1, NULL, 0}};
    const struct jb_note notes[] = {{4, "second"}, {4, "third"}, {0, "first"}};
    int64_t id = jb_code_load(
        "f", at(0x100), 16,
        OPTS(.file = "a.c", .lines = lines, .line_count = 2, .notes = notes, .note_count = 3));
    char log[LOG_BYTES] = "";
    jb_listener_remove(jb_listener_add(log_details, log, 0));
    jb_listener_remove(jb_listener_add(log_details, log, JB_WANT_NOTES));
    jb_listener_remove(jb_listener_add(log_details, log, JB_WANT_LINES));
    assert_string_equal(log, "first,second,third,a.c:1,b.c:2,");
    jb_code_unload(id);
}

static void call_back_in(const struct jb_event *event, void *call_count)
{
    CHECK(is_named(event->start, event->name) && jb_wanted() == JB_WANT_NOTES);
    CHECK(jb_code_load("inner", at(0x500), 1, NULL) == -EDEADLK);
    CHECK(jb_code_unload(event->id) == -EDEADLK && jb_enable("journal") == -EDEADLK);
    errno = EPIPE;
    ++*(int *)call_count;
}

TEST(a_listener_may_ask_but_not_announce_and_cannot_spoil_errno)
{
    int call_count = 0;
    int64_t listener = jb_listener_add(call_back_in, &call_count, JB_WANT_NOTES);
    errno = EDOM;
    assert_int_equal(jb_code_unload(jb_code_load("f", at(0x100), 16, NULL)), 0);
    assert_int_equal(errno, EDOM);
    assert_int_equal(call_count, 2);
    jb_listener_remove(listener);
}

static void pass_a_cancellation_point(const struct jb_event *event, void *context)
{
    (void)event, (void)context;
    pthread_testcancel();
}

static void *announce_while_cancelled(void *id)
{
    pthread_cancel(pthread_self());
    *(int64_t *)id = jb_code_load("f", at(0x100), 16, NULL);
    pthread_testcancel();
    return NULL;
}

static void cancel_an_announcer(void)
{
    int64_t id = 0;
    pthread_t thread;
    void *result = NULL;
    CHECK(jb_listener_add(pass_a_cancellation_point, NULL, 0) > 0);
    CHECK(pthread_create(&thread, NULL, announce_while_cancelled, &id) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    CHECK(id > 0 && jb_code_unload(id) == 0);
}

TEST(a_cancelled_thread_finishes_its_call_first)
{
    assert_int_equal(run_in_child(cancel_an_announcer), 0);
}

TEST_MAIN(cmocka_unit_test(a_listener_hears_of_live_code_and_then_of_each_change),
          cmocka_unit_test(jit_events_are_checked_and_reach_those_who_want_them),
          cmocka_unit_test(a_listener_gets_the_tables_that_it_wants_in_order),
          cmocka_unit_test(a_listener_may_ask_but_not_announce_and_cannot_spoil_errno),
          cmocka_unit_test(a_cancelled_thread_finishes_its_call_first))
