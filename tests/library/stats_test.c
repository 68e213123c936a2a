#include "support.h"

#include <sys/resource.h>

#define REPORT(...)                                                                                \
    CHECK(jb_jit_report(                                                                           \
              &(struct jb_jit_event){.size = sizeof(struct jb_jit_event), __VA_ARGS__}) == 0)

enum { MAX_FUNCTIONS = 16384, MAX_EVENTS = 1024, MAX_GONE = 4096, MAX_TEXT = 4095 };

static const void *place(size_t index)
{
    return at(0x10000 + index * 256);
}

static struct jb_snapshot *take(const struct jb_snapshot *earlier)
{
    struct jb_snapshot *snapshot;
    CHECK(jb_snapshot_take(earlier, &snapshot) == 0);
    return snapshot;
}

/* Replaces it with the changes since. */
static void advance(struct jb_snapshot **snapshot)
{
    struct jb_snapshot *changes = take(*snapshot);
    jb_snapshot_free(*snapshot);
    *snapshot = changes;
}

static const struct jb_function_stats *find(const struct jb_snapshot *snapshot, const char *name)
{
    const struct jb_function_stats *function;
    for (size_t i = 0; (function = jb_snapshot_function(snapshot, i)); i++)
        if (strcmp(function->name, name) == 0)
            break;
    return function;
}

static void add(struct jb_totals *totals, const struct jb_totals *more)
{
    for (size_t i = 0; i < sizeof *totals / sizeof(uint64_t); i++)
        ((uint64_t *)totals)[i] += ((const uint64_t *)more)[i];
}

static bool is_same(const struct jb_totals *a, const struct jb_totals *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static bool adds_up(const struct jb_snapshot *snapshot)
{
    struct jb_totals sum = {0};
    for (size_t i = 0; i < snapshot->function_count; i++)
        add(&sum, &jb_snapshot_function(snapshot, i)->totals);
    return is_same(&sum, &snapshot->totals);
}

/* Each runs in a child, to start with a library that has seen nothing. */
#define FRESH_TEST(name)                                                                           \
    static void name##_body(void);                                                                 \
    TEST(name)                                                                                     \
    {                                                                                              \
        assert_int_equal(run_in_child(name##_body), 0);                                            \
    }                                                                                              \
    static void name##_body(void)

FRESH_TEST(the_first_snapshot_switches_it_on_and_has_the_live_code)
{
    CHECK(jb_code_unload(jb_code_load("dead", place(0), 8, NULL)) == 0);
    int64_t id = jb_code_load("f", place(1), 16, OPTS(.file = "a.py", .line = 3, .tier = "hot"));
    CHECK(jb_sink_status("stats") == 0 && jb_snapshot_take(NULL, NULL) == -EINVAL);
    struct jb_snapshot *snapshot = take(NULL);
    CHECK(jb_sink_status("stats") == 1 && jb_wanted() == JB_WANT_EVENTS);
    CHECK(jb_code_unload(id) == 0 && jb_disable("stats") == 0);
    const struct jb_unit_stats *unit = jb_snapshot_unit(snapshot, 0);
    CHECK(snapshot->totals.compiles == 1 && !jb_snapshot_unit(snapshot, 1));
    CHECK(unit->code == id && unit->start == place(1) && unit->size == 16 && unit->line == 3);
    CHECK(!strcmp(unit->name, "f") && !strcmp(unit->file, "a.py") && !strcmp(unit->tier, "hot"));
    advance(&snapshot);
    CHECK(snapshot->flags == JB_SNAPSHOT_ALL_UNITS && !snapshot->unit_count);
    CHECK(!snapshot->totals.compiles);
}

FRESH_TEST(parts_stubs_and_turns_of_a_loop_are_not_counted_as_more)
{
    CHECK(jb_enable("stats") == 0);
    int64_t loop = jb_code_load("f", place(0), 100, OPTS(.file = "a.py"));
    int64_t part = jb_code_load("f", place(1), 20, OPTS(.file = "a.py"));
    int64_t bridge = jb_code_load("f", place(2), 3, OPTS(.file = "a.py"));
    CHECK(jb_code_load("stub", place(3), 1000, OPTS(.tier = "stub")) > 0);
    REPORT(JB_JIT_COMPILED, JB_UNIT_LOOP, loop, .guard_count = 4, .duration_ns = 9);
    REPORT(JB_JIT_COMPILED, JB_UNIT_PART, part);
    REPORT(JB_JIT_BRIDGE_ATTACHED, .code = bridge, .parent = loop);
    REPORT(JB_JIT_EXECUTED, .code = loop, .count = 7);
    REPORT(JB_JIT_EXECUTED, .code = loop, .count = 500, .guard = 1);
    REPORT(JB_JIT_ABORTED, .name = "f", .file = "a.py", .reason = "too long");
    REPORT(JB_JIT_FREED, .code = loop, .reason = "cold");
    CHECK(jb_code_unload(loop) == 0 && jb_code_unload(part) == 0);
    struct jb_snapshot *snapshot = take(NULL);
    CHECK(is_same(&snapshot->totals, &(struct jb_totals){2, 1, 1, 4, 0, 1123, 9, 1, 0, 0, 1, 7}));
    CHECK(adds_up(snapshot) && !strcmp(find(snapshot, "f")->last_reason, "too long"));
    CHECK(jb_snapshot_unit(snapshot, 1)->parent == loop && find(snapshot, "f")->live_units == 1);
    const struct jb_jit_event *last = &jb_snapshot_event(snapshot, 6)->jit;
    CHECK(!strcmp(last->name, "f") && !strcmp(last->reason, "cold") && last->code == loop);
}

FRESH_TEST(past_each_limit_the_totals_are_still_exact)
{
    enum { COUNT = MAX_FUNCTIONS + MAX_GONE + 1 };
    static int64_t ids[COUNT];
    struct jb_snapshot *changes = take(NULL);
    for (size_t i = 0; i < COUNT; i++) {
        char name[32];
        snprintf(name, sizeof name, "f%zu", i);
        ids[i] = jb_code_load(name, place(i), 8, NULL);
        REPORT(JB_JIT_ABORTED, .name = "busy", .count = i + 1);
    }
    advance(&changes);
    CHECK(changes->flags == JB_SNAPSHOT_HAS_OTHERS && changes->function_count == MAX_FUNCTIONS + 1);
    CHECK(changes->totals.compiles == COUNT && changes->unit_count == COUNT && adds_up(changes));
    CHECK(find(changes, "busy")->totals.aborts == (uint64_t)COUNT * (COUNT + 1) / 2);
    CHECK(!find(changes, "f0") && find(changes, "[others]")->live_units == MAX_GONE + 2);
    CHECK(changes->event_count == MAX_EVENTS && changes->missed_events == COUNT - MAX_EVENTS);
    CHECK(jb_snapshot_event(changes, MAX_EVENTS - 1)->jit.count == COUNT);

    REPORT(JB_JIT_EXECUTED, .code = ids[0], .count = 5);
    advance(&changes);
    CHECK(is_same(&find(changes, "f0")->totals, &(struct jb_totals){.executions = 5}));
    CHECK(changes->unit_count == 1 && changes->function_count == 2 && adds_up(changes));

    for (size_t i = 0; i <= MAX_GONE; i++)
        CHECK(jb_code_unload(ids[i]) == 0);
    advance(&changes);
    CHECK(changes->flags & JB_SNAPSHOT_ALL_UNITS && changes->unit_count == MAX_FUNCTIONS);
    CHECK(find(changes, "[others]")->totals.frees == MAX_GONE + 1 && adds_up(changes));
}

FRESH_TEST(long_names_are_cut_between_characters_and_kept_apart)
{
    static char name[20001];
    for (size_t i = 0; i + 1 < sizeof name; i++)
        name[i] = "\xc3\xa9"[i % 2];
    CHECK(jb_enable("stats") == 0);
    for (int i = 0; i < 200; i++) {
        name[sizeof name - 2] = (char)('a' + i % 2);
        REPORT(JB_JIT_ABORTED, .name = name, .file = name, .tier = name, .reason = name);
    }
    struct jb_snapshot *snapshot = take(NULL);
    const struct jb_function_stats *function = jb_snapshot_function(snapshot, 0);
    CHECK(snapshot->function_count == 2 && function->totals.aborts == 100);
    CHECK(strlen(function->name) == MAX_TEXT - 1 && !memcmp(function->name, name, MAX_TEXT - 1));
}

static struct jb_snapshot *before_fork;

static void abort_in_child(void)
{
    REPORT(JB_JIT_ABORTED, .name = "child");
    CHECK(take(NULL)->totals.aborts == 2 && take(before_fork)->function_count == 1);
}

FRESH_TEST(a_child_carries_on_by_itself_even_where_no_file_may_grow)
{
    CHECK(jb_enable("stats") == 0);
    REPORT(JB_JIT_ABORTED, .name = "parent");
    before_fork = take(NULL);
    CHECK(run_in_child(abort_in_child) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
    CHECK(run_in_child(abort_in_child) == 0 && take(NULL)->totals.aborts == 1);
}

enum { NAMES = 200, PLACES = 64, FOLLOWERS = 3 };

struct state {
    struct jb_totals functions[NAMES], totals;
    struct {
        int64_t code;
        uint64_t name, unit, guards, executions;
    } units[PLACES];
    uint64_t event_count;
};

static void count(struct state *state, uint64_t name, struct jb_totals more)
{
    add(&state->functions[name], &more);
    add(&state->totals, &more);
}

static void act(struct state *state, uint64_t *seed)
{
    size_t index = random_below(seed, PLACES);
    __typeof__(*state->units) *unit = &state->units[index];
    uint64_t number = random_below(seed, NAMES), amount = 1 + random_below(seed, 50);
    uint64_t choice = unit->code ? random_below(seed, 5) : 0;
    char name[80];
    snprintf(name, sizeof name, "%0*d", (int)(number % 70), (int)number);
    if (choice <= 1 && unit->code) {
        count(state, unit->name, (struct jb_totals){.frees = unit->unit != JB_UNIT_PART});
        CHECK(choice == 0 || jb_code_unload(unit->code) == 0);
        memset(unit, 0, sizeof *unit);
    }
    if (choice == 0) {
        unit->code = jb_code_load(name, place(index), amount, NULL);
        unit->name = number;
        count(state, number, (struct jb_totals){.compiles = 1, .code_bytes = amount});
    } else if (choice == 2) {
        uint64_t kind = random_below(seed, JB_UNIT_PART + 1), old = unit->unit;
        REPORT(JB_JIT_COMPILED, (uint32_t)kind, unit->code, .guard_count = (uint32_t)amount);
        count(state, unit->name,
              (struct jb_totals){(uint64_t)(kind != JB_UNIT_PART) - (old != JB_UNIT_PART),
                                 (uint64_t)(kind == JB_UNIT_LOOP) - (old == JB_UNIT_LOOP),
                                 (uint64_t)(kind == JB_UNIT_BRIDGE) - (old == JB_UNIT_BRIDGE),
                                 .guards = amount - unit->guards});
        unit->unit = kind;
        unit->guards = amount;
    } else if (choice == 3) {
        REPORT(JB_JIT_EXECUTED, .code = unit->code, .count = amount);
        count(state, unit->name, (struct jb_totals){.executions = amount});
        unit->executions += amount;
    } else if (choice == 4) {
        REPORT(JB_JIT_ABORTED, .name = name, .reason = name + strlen(name) / 2);
        count(state, number, (struct jb_totals){.aborts = 1});
    }
    state->event_count += choice >= 2;
}

static void apply(struct state *state, const struct jb_snapshot *changes)
{
    for (size_t i = 0; i < changes->gone_count; i++) {
        size_t index = 0;
        while (state->units[index].code != changes->gone[i])
            CHECK(++index < PLACES);
        memset(&state->units[index], 0, sizeof *state->units);
    }
    const struct jb_unit_stats *unit;
    for (size_t i = 0; (unit = jb_snapshot_unit(changes, i)); i++)
        state->units[((uintptr_t)unit->start - (uintptr_t)place(0)) / 256] =
            (__typeof__(*state->units)){unit->code, strtoull(unit->name, NULL, 10), unit->unit,
                                        unit->guards, unit->executions};
    const struct jb_function_stats *function;
    for (size_t i = 0; (function = jb_snapshot_function(changes, i)); i++)
        add(&state->functions[strtoull(function->name, NULL, 10)], &function->totals);
    add(&state->totals, &changes->totals);
    state->event_count += changes->event_count + changes->missed_events;
}

/* Not in a child, so that leaks are found. It comes last. */
TEST(a_snapshot_and_its_changes_add_up_to_what_happened)
{
    static struct state truth, followed[FOLLOWERS], whole;
    struct jb_snapshot *latest[FOLLOWERS] = {0};
    uint64_t seed = 9;
    assert_int_equal(jb_enable("stats"), 0);
    for (int step = 0; step < 30000; step++) {
        act(&truth, &seed);
        for (int i = 0; i < FOLLOWERS; i++) {
            if (random_below(&seed, 3U << 4 * i))
                continue;
            advance(&latest[i]);
            apply(&followed[i], latest[i]);
            assert_true(memcmp(&followed[i], &truth, sizeof truth) == 0);
        }
    }
    struct jb_snapshot *snapshot = take(NULL);
    apply(&whole, snapshot);
    assert_memory_equal(&whole, &truth, sizeof truth);
    advance(&snapshot);
    assert_int_equal(snapshot->unit_count + snapshot->function_count + snapshot->event_count, 0);
    jb_snapshot_free(snapshot);
    for (int i = 0; i < FOLLOWERS; i++)
        jb_snapshot_free(latest[i]);
}

TEST_MAIN(cmocka_unit_test(the_first_snapshot_switches_it_on_and_has_the_live_code),
          cmocka_unit_test(parts_stubs_and_turns_of_a_loop_are_not_counted_as_more),
          cmocka_unit_test(past_each_limit_the_totals_are_still_exact),
          cmocka_unit_test(long_names_are_cut_between_characters_and_kept_apart),
          cmocka_unit_test(a_child_carries_on_by_itself_even_where_no_file_may_grow),
          cmocka_unit_test(a_snapshot_and_its_changes_add_up_to_what_happened))
