/* One session is run again and again, each time in a fresh child and with a later allocation
 * failing. */
#include "failing.h"
#include "support.h"

enum { FUNCTIONS = 300, SPACING = 128, NOTHING_FAILED = 77 };

static uint8_t *code;
static const char *sink;

static bool has_worked(int64_t rc)
{
    CHECK(errno == EDOM && (rc >= 0 || (rc == -ENOMEM && has_failed)));
    return rc >= 0;
}

static int64_t load(size_t index)
{
    static char long_text[70 << 10];
    memset(long_text, 'x', sizeof long_text - 1);
    const struct jb_inline call = {.name = "callee"};
    const struct jb_line lines[] = {{8, 2, "b.c", 1}, {0, 1, NULL, 0}};
    const struct jb_note note = {0, index == 200 ? long_text : "note"};
    const struct jb_unwind_step step = {4, JB_UNWIND_ALLOCATE, 0, 16};
    int64_t id = jb_code_load("f", code + index * SPACING, 16,
                              OPTS(.file = "a.c", .lines = lines, .line_count = 2, .inlines = &call,
                                   .inline_count = 1, .notes = &note, .note_count = 1,
                                   .unwind_steps = &step, .unwind_step_count = 1));
    CHECK(is_named(code + index * SPACING, has_worked(id) ? "f" : NULL));
    return id;
}

static void count_live(const struct jb_event *event, void *count)
{
    *(long *)count += (event->kind == JB_EVENT_LOAD) - (event->kind == JB_EVENT_UNLOAD);
}

static void take_snapshots(const int64_t *ids)
{
    size_t live_count = 0;
    for (size_t i = 0; i < FUNCTIONS; i++)
        live_count += ids[i] > 0;
    struct jb_snapshot *whole, *changes;
    if (has_worked(jb_snapshot_take(NULL, &whole)))
        CHECK(whole->unit_count == live_count);
    has_worked(jb_jit_report(
        &(struct jb_jit_event){sizeof(struct jb_jit_event), JB_JIT_ABORTED, .name = "g"}));
    if (has_worked(jb_snapshot_take(whole, &changes)) && whole)
        CHECK(changes->totals.aborts == 1 && changes->unit_count == 0);
    jb_snapshot_free(whole);
    jb_snapshot_free(changes);
}

static void run_session(void)
{
    static int64_t ids[FUNCTIONS];
    long live_count = 0;
    is_armed = true;
    errno = EDOM;
    ids[0] = load(0);
    has_worked(jb_enable(sink));
    has_worked(jb_listener_add(count_live, &live_count, ~0U));
    for (size_t i = 1; i < FUNCTIONS; i++)
        ids[i] = load(i);
    jb_batch_begin();
    for (size_t i = 0; i < FUNCTIONS; i++) {
        const uint8_t *from = code + i * SPACING, *to = from + 32;
        if (ids[i] < 0)
            continue;
        bool has_moved = has_worked(jb_code_move(ids[i], to));
        CHECK(is_named(has_moved ? to : from, "f") && is_named(has_moved ? from : to, NULL));
    }
    has_worked(jb_batch_end());
    has_worked(jb_sink_status(sink));
    if (strcmp(sink, "stats") == 0)
        take_snapshots(ids);
    for (size_t i = 0; i < FUNCTIONS; i++)
        CHECK(ids[i] < 0 || jb_code_unload(ids[i]) == 0);
    CHECK(live_count == 0);

    is_armed = false;
    CHECK(load(0) > 0 && jb_enable(sink) == 0);
    _exit(has_failed ? 0 : NOTHING_FAILED);
}

/* Every one of the first hundred, and then ever fewer: by then a sink is repeating itself. */
static void fail_each_allocation(const char *name, bool is_for_good)
{
    sink = name;
    keeps_failing = is_for_good;
    int status = 0;
    for (allocations_left = 0; (status = run_in_child(run_session)) == 0;)
        allocations_left += SLOWDOWN > 1 ? 1 + 2 * allocations_left
                                         : 1 + allocations_left / 100 * allocations_left / 4;
    if (status != NOTHING_FAILED || allocations_left < 10)
        fail_msg("status %d with %s, at allocation %ld", status, sink, allocations_left);
}

TEST(a_failed_allocation_gives_an_error_and_leaves_all_else_right)
{
    static const char *const sinks[] = {"journal", "jitdump", "perfmap", "gdb", "unwind", "stats"};
    code = map_code(FUNCTIONS * SPACING);
    for (size_t i = 0; i < 2 * sizeof sinks / sizeof *sinks; i++) {
        enter_scratch_directory();
        fail_each_allocation(sinks[i / 2], i % 2);
        leave_scratch_directory();
    }
}

TEST_MAIN(cmocka_unit_test(a_failed_allocation_gives_an_error_and_leaves_all_else_right))
