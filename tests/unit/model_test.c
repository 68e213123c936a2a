/* Naming samples by the code that was at their address, in their process, at their moment. */
#include "unit.h"

#include "model/builder.h"
#include "model/timeline.h"

enum { PARENT, CHILD, MEMORY = 0, LIBRARY = 1 };

struct script {
    struct profile_builder *builder;
    struct event_sink *sink;
    uint32_t stacks;
};

static struct script begin(void)
{
    struct script script = {.builder = profile_builder_new()};
    script.sink = profile_builder_sink(script.builder);
    EMIT(script.sink, EVENT_PROCESS, 1, .process = {PARENT, 100, NO_ID, 0, "parent"});
    EMIT(script.sink, EVENT_MODULE, 0, .module = {MEMORY, MODULE_MEMORY, "//anon", ""});
    EMIT(script.sink, EVENT_MODULE, 0, .module = {LIBRARY, MODULE_NATIVE, "/lib/libx.so", ""});
    EMIT(script.sink, EVENT_SYMBOL, 0, .symbol = {LIBRARY, 0x10, 0x10, "_ZN1x6nativeEv"});
    EMIT(script.sink, EVENT_MAPPING, 1, .mapping = {PARENT, MEMORY, 0x1000, 0x1000, 0, false});
    return script;
}

static void load(struct script *script, uint32_t process, uint64_t time_ns, uint64_t address,
                 const char *name)
{
    EMIT(script->sink, EVENT_CODE_LOAD, time_ns, .load = {process, address, 0x40, .name = name});
}

static void map_line(struct script *script, uint64_t earliest_ns, uint64_t time_ns,
                     uint64_t address, const char *name)
{
    EMIT(script->sink, EVENT_CODE_LOAD, time_ns,
         .load = {PARENT, address, 0x40, name, true, .earliest_ns = earliest_ns});
}

/* Samples one stack at each of the times. */
static void sample(struct script *script, uint32_t process, uint64_t address, const uint64_t *times)
{
    EMIT(script->sink, EVENT_STACK, 0, .stack = {.address = process});
    EMIT(script->sink, EVENT_STACK, 0, .stack = {.parent = script->stacks + 1, .address = address});
    script->stacks += 2;
    for (; *times; times++)
        EMIT(script->sink, EVENT_SAMPLE, *times, .sample = {process, script->stacks, false, 0});
}
#define AT(...) ((const uint64_t[]){__VA_ARGS__, 0})

static const struct function *leaf_of(const struct profile *profile, const struct sample *taken)
{
    const struct frame *frame = &profile->frames.items[profile->stacks.items[taken->stack].frame];
    return &profile->functions.items[frame->function];
}

static struct profile *expect_leaves(struct script *script, const char *expected)
{
    struct profile *profile = profile_builder_finish(script->builder);
    AUTO(free) char *leaves = xstrdup("");
    VEC_FOR (taken, profile->samples) {
        AUTO(free) char *before = leaves;
        leaves = xformat("%s%s%s", before, *before ? "," : "", leaf_of(profile, taken)->name);
    }
    assert_string_equal(leaves, expected);
    return profile;
}

#define UNNAMED "[generated code at 0x1000]"

TEST(a_reused_address_is_named_by_the_moment_though_loads_come_late)
{
    struct script script = begin();
    sample(&script, PARENT, 0x1010, AT(5, 10, 19, 20, 15, 99));
    load(&script, PARENT, 20, 0x1000, "late");
    load(&script, PARENT, 10, 0x1000, "early");
    AUTO(profile_close)
    struct profile *profile = expect_leaves(&script, UNNAMED ",early,early,late,early,late");
    assert_string_equal(profile->codes.items[0].name, "early");
    assert_int_equal(profile_code_end_ns(profile, 0), 20);
    assert_int_equal(profile_code_end_ns(profile, 1), 0);
}

TEST(a_child_starts_with_its_parents_code_and_then_goes_its_own_way)
{
    struct script script = begin();
    load(&script, PARENT, 10, 0x1000, "before");
    EMIT(script.sink, EVENT_PROCESS, 20, .process = {CHILD, 101, PARENT, 0, "child"});
    load(&script, PARENT, 30, 0x1000, "parents");
    load(&script, CHILD, 50, 0x1000, "childs");
    sample(&script, CHILD, 0x1010, AT(25, 40, 60));
    sample(&script, PARENT, 0x1010, AT(25, 40, 60));
    profile_close(expect_leaves(&script, "before,before,childs,before,parents,parents"));
}

TEST(a_child_sees_later_code_in_memory_that_it_shares)
{
    struct script script = begin();
    EMIT(script.sink, EVENT_MAPPING, 2, .mapping = {PARENT, MEMORY, 0x1000, 0x1000, 0, true});
    EMIT(script.sink, EVENT_PROCESS, 20, .process = {CHILD, 101, PARENT, 0, "worker"});
    load(&script, PARENT, 30, 0x1000, "trace");
    sample(&script, CHILD, 0x1010, AT(25, 40));
    profile_close(expect_leaves(&script, UNNAMED ",trace"));
}

TEST(moved_code_keeps_its_name_and_unloaded_code_loses_it)
{
    struct script script = begin();
    load(&script, PARENT, 10, 0x1000, "f");
    EMIT(script.sink, EVENT_CODE_MOVE, 20, .move = {PARENT, 0x1000, 0x1100, 0x40});
    EMIT(script.sink, EVENT_CODE_MOVE, 30, .move = {PARENT, 0x1100, 0x1110, 0x40});
    EMIT(script.sink, EVENT_CODE_UNLOAD, 40, .unload = {PARENT, 0x1110, 0x40});
    sample(&script, PARENT, 0x1010, AT(15, 25));
    sample(&script, PARENT, 0x1120, AT(15, 25, 35, 45));
    AUTO(profile_close)
    struct profile *profile = expect_leaves(&script, "f," UNNAMED "," UNNAMED ",f,f," UNNAMED);
    assert_int_equal(profile_code_end_ns(profile, 0), 40);
}

TEST(announced_code_outranks_a_mapping_unless_a_library_came_later)
{
    struct script script = begin();
    load(&script, PARENT, 10, 0x1000, "f");
    EMIT(script.sink, EVENT_MAPPING, 20, .mapping = {PARENT, MEMORY, 0x1000, 0x2000, 0, false});
    EMIT(script.sink, EVENT_MAPPING, 30, .mapping = {PARENT, LIBRARY, 0x1000, 0x1000, 0, false});
    load(&script, PARENT, 40, 0x1000, "builtin");
    sample(&script, PARENT, 0x1010, AT(25, 35, 45));
    sample(&script, PARENT, 0x1800, AT(35));
    profile_close(expect_leaves(&script, "f,x::native,builtin,[libx.so]"));
}

TEST(a_live_map_names_code_that_ran_before_its_line_but_never_guesses_between_two)
{
    struct script script = begin();
    map_line(&script, 10, 20, 0x1000, "first");
    map_line(&script, 40, 50, 0x1000, "second");
    sample(&script, PARENT, 0x1010, AT(5, 39, 40, 49, 50));
    profile_close(expect_leaves(&script, "first,first,[replaced code],[replaced code],second"));
}

TEST(lines_for_one_address_that_left_a_buffer_together_name_no_earlier_sample)
{
    struct script script = begin();
    map_line(&script, 40, 50, 0x1000, "first");
    map_line(&script, 40, 50, 0x1000, "second");
    map_line(&script, 40, 50, 0x1100, "twice");
    map_line(&script, 40, 50, 0x1100, "twice");
    sample(&script, PARENT, 0x1010, AT(5, 50));
    sample(&script, PARENT, 0x1110, AT(5));
    profile_close(expect_leaves(&script, "[replaced code],second,twice"));
}

TEST(in_a_bare_map_the_later_line_wins_and_the_overlap_is_reported)
{
    struct script script = begin();
    map_line(&script, 0, 0, 0x1000, "first");
    map_line(&script, 0, 0, 0x1020, "second");
    sample(&script, PARENT, 0x1010, AT(5));
    sample(&script, PARENT, 0x1030, AT(5));
    AUTO(profile_close) struct profile *profile = expect_leaves(&script, "first,second");
    assert_int_equal(profile->notes.count, 1);
    assert_non_null(strstr(profile->notes.items[0].text, "overlap 1 "));
}

TEST(a_map_line_that_repeats_a_jitdump_cannot_bring_old_code_back)
{
    struct script script = begin();
    load(&script, PARENT, 10, 0x1000, "old");
    load(&script, PARENT, 20, 0x1000, "new");
    map_line(&script, 5, 30, 0x1000, "old");
    map_line(&script, 5, 30, 0x1100, "only_in_map");
    sample(&script, PARENT, 0x1010, AT(15, 25, 35));
    sample(&script, PARENT, 0x1110, AT(35));
    AUTO(profile_close) struct profile *profile = expect_leaves(&script, "old,new,new,only_in_map");
    assert_int_equal(profile->codes.count, 3);
}

TEST(after_lost_loads_no_earlier_name_is_trusted)
{
    struct script script = begin();
    load(&script, PARENT, 10, 0x1000, "maybe_replaced");
    load(&script, PARENT, 20, 0x1100, "last_good");
    EMIT(script.sink, EVENT_CODE_LOST, 0, .lost_process = NO_ID);
    load(&script, PARENT, 50, 0x1200, "after");
    sample(&script, PARENT, 0x1010, AT(15, 60));
    sample(&script, PARENT, 0x1210, AT(60));
    profile_close(expect_leaves(&script, "maybe_replaced," UNNAMED ",after"));
}

TEST(bodies_of_one_function_add_up_and_keep_their_tiers)
{
    struct script script = begin();
    load(&script, PARENT, 10, 0x1000, "JS:~hot /a.js:4:15");
    load(&script, PARENT, 10, 0x1100, "JS:*hot /a.js:4:15");
    sample(&script, PARENT, 0x1010, AT(20));
    sample(&script, PARENT, 0x1110, AT(20));
    AUTO(profile_close) struct profile *profile = expect_leaves(&script, "hot,hot");
    assert_ptr_equal(leaf_of(profile, &profile->samples.items[0]),
                     leaf_of(profile, &profile->samples.items[1]));
    assert_string_equal(profile->codes.items[0].tier, "interpreted");
    assert_string_equal(profile->codes.items[1].tier, "optimized");
}

TEST(a_timeline_agrees_with_a_search_of_every_entry)
{
    for (uint64_t round = 0, seed = 4; round < 200; round++) {
        CLEANUP(timeline_free) struct timeline timeline = {0};
        for (uint64_t left = random_below(&seed, 60); left; left--) {
            uint64_t start = random_below(&seed, 100), end = start + random_below(&seed, 30);
            timeline_add(&timeline,
                         (struct timeline_entry){start, end, random_below(&seed, 40), 0});
        }
        timeline_seal(&timeline);
        for (int query = 0; query < 300; query++) {
            uint64_t address = random_below(&seed, 135), time_ns = random_below(&seed, 45);
            struct timeline_neighbours expected = {0};
            VEC_FOR (entry, timeline.entries) {
                if (entry->start <= address && address < entry->end && entry->time_ns <= time_ns)
                    expected.current = entry;
                else if (entry->start <= address && address < entry->end && !expected.next)
                    expected.next = entry;
            }
            struct timeline_neighbours found = timeline_find(&timeline, address, time_ns);
            assert_memory_equal(&found, &expected, sizeof found);
        }
        AUTO(free) uint32_t *successors = timeline_successors(&timeline);
        const struct timeline_entry *entries = timeline.entries.items;
        for (uint32_t i = 0; i < timeline.entries.count; i++) {
            uint32_t next = i + 1;
            while (next < timeline.entries.count &&
                   (entries[next].end <= entries[i].start || entries[i].end <= entries[next].start))
                next++;
            assert_int_equal(successors[i], next < timeline.entries.count ? next : UINT32_MAX);
        }
    }
}

TEST_MAIN(
    cmocka_unit_test(a_reused_address_is_named_by_the_moment_though_loads_come_late),
    cmocka_unit_test(a_child_starts_with_its_parents_code_and_then_goes_its_own_way),
    cmocka_unit_test(a_child_sees_later_code_in_memory_that_it_shares),
    cmocka_unit_test(moved_code_keeps_its_name_and_unloaded_code_loses_it),
    cmocka_unit_test(announced_code_outranks_a_mapping_unless_a_library_came_later),
    cmocka_unit_test(a_live_map_names_code_that_ran_before_its_line_but_never_guesses_between_two),
    cmocka_unit_test(lines_for_one_address_that_left_a_buffer_together_name_no_earlier_sample),
    cmocka_unit_test(in_a_bare_map_the_later_line_wins_and_the_overlap_is_reported),
    cmocka_unit_test(a_map_line_that_repeats_a_jitdump_cannot_bring_old_code_back),
    cmocka_unit_test(after_lost_loads_no_earlier_name_is_trusted),
    cmocka_unit_test(bodies_of_one_function_add_up_and_keep_their_tiers),
    cmocka_unit_test(a_timeline_agrees_with_a_search_of_every_entry))
