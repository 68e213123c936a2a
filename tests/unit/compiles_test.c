#include "scene.h"

#include "report/code/code.h"

enum { SLOT = 0x1000 };

/* Each load is a millisecond after the last, and at an address that its time gives. */
static uint64_t load_as(struct scene *scene, struct code_load_event load)
{
    scene->time_ns += NS_PER_MS;
    load.address = load.address ? load.address : scene->time_ns / NS_PER_MS * SLOT;
    load.size = load.size ? load.size : 64;
    EMIT(scene->sink, EVENT_CODE_LOAD, scene->time_ns, .load = load);
    return load.address;
}

#define LOAD(scene, ...) load_as(scene, (struct code_load_event){__VA_ARGS__})

static void load_many(struct scene *scene, const char *name, int count)
{
    while (count--)
        LOAD(scene, .name = name);
}

static void report_as(struct scene *scene, struct jit_event event)
{
    const char **texts[] = {&event.name, &event.file, &event.tier, &event.reason};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = *texts[i] ? *texts[i] : "";
    EMIT(scene->sink, EVENT_JIT, scene->time_ns, .jit = event);
}

#define TELL(scene, ...) report_as(scene, (struct jit_event){__VA_ARGS__})

static const struct code_details traced = {.tier = "optimized", .file = "a.py", .line = 3};

/* Its first half is on line 4, and its second on line 9. */
static uint64_t load_trace(struct scene *scene, const char *name, enum jb_unit unit,
                           uint64_t number)
{
    static const struct source_line lines[] = {{0, 4, "a.py"}, {32, 9, "a.py"}};
    uint64_t address =
        LOAD(scene, .name = name, .details = &traced, .lines = lines, .line_count = 2);
    TELL(scene, .kind = JB_JIT_COMPILED, .address = address, .unit = unit, .number = number,
         .guard_count = 2, .operation_count = 10, .duration_ns = NS_PER_MS);
    return address;
}

static uint64_t load_bridge(struct scene *scene, uint64_t parent, uint32_t offset, uint64_t number)
{
    uint64_t address = load_trace(scene, "f", JB_UNIT_BRIDGE, number);
    TELL(scene, .kind = JB_JIT_BRIDGE_ATTACHED, .address = address, .parent_address = parent,
         .offset = offset, .guard = number);
    return address;
}

static const char *print_as(struct scene *scene, struct code_options options)
{
    assert_null(code_report_print(scene_profile(scene), &options, scene_start_printing(scene)));
    return scene_printed(scene);
}

#define PRINT(scene, ...) print_as(scene, (struct code_options){__VA_ARGS__})

/* The values of some keys: "1 a, 2 b" for two rows. */
#define ASSERT_JSON(scene, which, expected, ...)                                                   \
    assert_json(scene, which, expected, (const char *[]){__VA_ARGS__, NULL})

static void assert_json(struct scene *scene, enum code_view view, const char *expected,
                        const char *const *keys)
{
    PRINT(scene, .view = view, .is_json = true);
    json_t *rows = scene_printed_json(scene);
    AUTO(vec) text_buffer seen = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        for (const char *const *key = keys; *key; key++) {
            json_t *value = json_object_get(json_array_get(rows, i), *key);
            assert_non_null(value);
            AUTO(free) char *text = json_dumps(value, JSON_ENCODE_ANY);
            text_append(&seen, span_of(key != keys ? " " : i ? ", " : ""));
            text_append(&seen, span_of(json_is_string(value) ? json_string_value(value) : text));
        }
    }
    assert_string_equal(text_end(&seen), expected);
}

static void assert_findings(struct scene *scene, const char *expected)
{
    ASSERT_JSON(scene, CODE_FINDINGS, expected, "kind", "function", "count");
}

TEST(only_real_compiles_count)
{
    SCENE(scene);
    static const char *const names[] = {
        "Builtin:Add",      "BytecodeHandler:Ldar",    "JS:~f /a.js:1:1",
        "JS:o*f /a.js:1:1", "[JIT] m@a.rb:4",          "[JIT] m@a.rb:5",
        "TRACE-1$p$6",      "void [A] B::f()[PreJIT]", "void [A] B::f()[OptimizedTier1OSR]",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        LOAD(&scene, .name = names[i]);
    ASSERT_JSON(&scene, CODE_LOADS,
                "stub false, interpreter false, trampoline false, function true, function false, "
                "part false, trace false, precompiled false, function true",
                "unit", "is_osr");
    const char *text = PRINT(&scene, .view = CODE_DEFAULT);
    assert_contains(text, "4 compiles of 4 functions, 2 for on-stack replacement");
    assert_null(strstr(text, "Builtin"));
    assert_null(strstr(text, "Bridges"));
}

TEST(hotspots_blobs_are_stubs_whatever_they_are_called)
{
    SCENE(scene);
    LOAD(&scene, .name = "ic_miss_stub");
    LOAD(&scene, .name = "Interpreter");
    LOAD(&scene, .name = "int A.f(int)");
    LOAD(&scene, .process = 1, .name = "ic_miss_stub");
    ASSERT_JSON(&scene, CODE_LOADS, "stub, interpreter, function, function", "unit");
}

TEST(a_repeated_line_a_move_and_inherited_code_are_no_compiles)
{
    SCENE(scene);
    for (int i = 0; i < 2; i++)
        LOAD(&scene, .name = "mapped", .address = SLOT, .is_undated = true);
    uint64_t address = LOAD(&scene, .name = "shared");
    EMIT(scene.sink, EVENT_PROCESS, scene.time_ns + 1, .process = {2, 300, 0, 0, "forked"});
    LOAD(&scene, .process = 2, .name = "shared", .address = address);
    EMIT(scene.sink, EVENT_CODE_MOVE, scene.time_ns + 1, .move = {0, address, 2 * address, 64});
    ASSERT_JSON(&scene, CODE_FUNCTIONS, "mapped 2 1 64, shared 2 1 64", "function", "loads",
                "compiles", "size");
}

TEST(the_same_code_again_and_again_is_a_deoptimization_loop)
{
    SCENE(scene);
    load_many(&scene, "JS:*looping /a.js:1:1", 9);
    load_many(&scene, "JS:*nearly /a.js:2:1", 8);
    for (uint64_t size = 100; size < 120; size++)
        LOAD(&scene, .name = "JS:+settling /a.js:3:1", .size = size);
    for (uint64_t size = 100; size < 150; size++)
        LOAD(&scene, .name = "JS:+restless /a.js:4:1", .size = size);
    assert_findings(&scene, "deoptimization_loop restless 50, deoptimization_loop looping 9");
}

TEST(routine_recompiles_are_no_finding)
{
    SCENE(scene);
    for (uint32_t i = 0; i < 60; i++) {
        EMIT(scene.sink, EVENT_PROCESS, scene.time_ns, .process = {i + 2, i + 300, NO_ID, 0, "p"});
        LOAD(&scene, .process = i + 2, .name = "JS:*once_each /a.js:1:1");
    }
    static const char *const names[] = {
        "JS:o*osr /a.js:2:1",
        "JS:~evaled :1:1",
        "JS:*evaled :1:1",
        "JS:^worker /a.js:3:1",
        "JS:*worker /a.js:3:1",
        "RegExp:a+",
        "evalexpr_2_4",
        "julia_f_57",
        "f(a.raku:5)",
        "TRACE-1$p$6",
        "[JIT] m@a.rb:4",
        "py::f:/a.py",
        "void [A] B::f(!!0)[OptimizedTier1]",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        load_many(&scene, names[i], 60);
    load_many(&scene, "void [A] B::made_anew()[Optimized]", 60);
    assert_findings(&scene, "recompile_loop B::made_anew() 60");
}

TEST(hot_code_in_a_low_tier_is_found_where_there_is_a_higher_one)
{
    SCENE(scene);
    scene_sample(&scene, "JS:^stuck /a.js:1:1", 200);
    scene_sample(&scene, "JS:^stuck /a.js:1:1|Builtins_Add_Baseline", 500);
    scene_sample(&scene, "JS:~slow /a.js:2:1|BytecodeHandler:Ldar", 600);
    scene_sample(&scene, "JS:^brief /a.js:3:1", 400);
    scene_sample(&scene, "JS:^promoted /a.js:4:1", 600);
    LOAD(&scene, .name = "JS:*promoted /a.js:4:1");
    scene_sample(&scene, "JS:~waits /a.js:5:1|Builtin:ArraySort", 600);
    scene_sample(&scene, "chain:hot_a/3", 600);
    scene_sample(&scene, "py::f:/a.py", 600);
    assert_findings(&scene, "low_tier stuck 700, low_tier slow 600");
}

TEST(events_give_findings_with_their_commonest_reason)
{
    SCENE(scene);
    TELL(&scene, .kind = JB_JIT_ABORTED, .name = "f", .reason = "rare", .count = 3);
    TELL(&scene, .kind = JB_JIT_ABORTED, .name = "f", .reason = "too long\033", .count = 7);
    for (uint32_t process = 0; process < 2; process++)
        TELL(&scene, .process = process, .kind = JB_JIT_ABORTED, .name = "g", .count = 9);
    TELL(&scene, .kind = JB_JIT_DEOPTIMIZED, .name = "h", .reason = "map", .count = 20);
    assert_findings(&scene, "deoptimization_loop h 20, repeated_aborts f 10");
    const char *text = PRINT(&scene, .name = "f");
    assert_contains(text, "10 aborts, 7 for \"too long\\x1b\". It was never compiled.");
    assert_contains(text, "     7  0.000s  0.000s  too long\\x1b\n     3  0.000s  0.000s  rare");
}

#define ABORT(scene, function, times)                                                              \
    TELL(scene, .kind = JB_JIT_ABORTED, .name = (function), .file = "a.py", .line = 3,             \
         .count = (times))

TEST(scattered_aborts_between_compiles_are_a_warm_up)
{
    SCENE(scene);
    for (uint64_t i = 0; i < 5; i++) {
        ABORT(&scene, "recursive", 3);
        load_trace(&scene, "recursive", JB_UNIT_LOOP, i);
        ABORT(&scene, "unlucky", 4);
        load_trace(&scene, "unlucky", JB_UNIT_LOOP, 10 + i);
        load_trace(&scene, "blacklisted", JB_UNIT_LOOP, 20 + i);
    }
    ABORT(&scene, "blacklisted", 10);
    assert_findings(&scene, "repeated_aborts unlucky 20, repeated_aborts blacklisted 10");
}

TEST(aborts_are_no_trouble_if_compiled_code_takes_the_time)
{
    for (unsigned interpreted = 10; interpreted <= 11; interpreted++) {
        SCENE(scene);
        scene_sample(&scene, "f", 100 - interpreted);
        scene_sample(&scene, "BytecodeHandler:Ldar", interpreted);
        load_trace(&scene, "g", JB_UNIT_LOOP, 1);
        ABORT(&scene, "g", 30);
        assert_findings(&scene, interpreted == 10 ? "" : "repeated_aborts g 30");
    }
}

TEST(a_chain_of_bridges_from_one_line_is_found)
{
    SCENE(scene);
    uint64_t tip = load_trace(&scene, "f", JB_UNIT_LOOP, 1);
    for (uint64_t i = 0; i < 19; i++)
        tip = load_bridge(&scene, tip, i < 10 ? 8 : 40, i + 2);
    assert_findings(&scene, "many_bridges f 10");
    assert_contains(PRINT(&scene, .view = CODE_FINDINGS),
                    "10 bridges leave from a.py:4, in loop 1.");
}

static void trace_a_loop(struct scene *scene)
{
    uint64_t loop = load_trace(scene, "f", JB_UNIT_LOOP, 1);
    uint64_t late = load_bridge(scene, loop, 40, 2);
    load_bridge(scene, loop, 8, 3);
    load_bridge(scene, late, 8, 4);
    uint64_t part = LOAD(scene, .name = "f", .details = &traced);
    TELL(scene, .kind = JB_JIT_COMPILED, .address = part, .unit = JB_UNIT_PART, .number = 2);
    TELL(scene, .kind = JB_JIT_INLINED, .address = part, .name = "helper");
    TELL(scene, .kind = JB_JIT_EXECUTED, .address = loop, .count = 5);
    TELL(scene, .kind = JB_JIT_EXECUTED, .address = loop, .count = 70, .guard = 1);
    TELL(scene, .kind = JB_JIT_EXECUTED, .address = late, .count = 0);
    TELL(scene, .kind = JB_JIT_FREED, .address = late, .reason = "flushed");
    EMIT(scene->sink, EVENT_CODE_UNLOAD, scene->time_ns + 1, .unload = {0, late, 64});
    EMIT(scene->sink, EVENT_CODE_UNLOAD, scene->time_ns + 2, .unload = {0, loop, 64});
}

TEST(a_story_has_bridges_under_their_guards_and_each_units_fate)
{
    SCENE(scene);
    trace_a_loop(&scene);
    const char *text = PRINT(&scene, .name = "a.py:3");
    assert_contains(text,
                    "1 loop, 3 bridges, 8 guards, 40 operations, 5 executions, 70 iterations");
    assert_contains(text, "0.001s  loop 1       unloaded at 0.005s  ");
    assert_contains(text, "\n0.003s  |-bridge 3   ");
    assert_contains(text, "\n0.002s  `-bridge 2   freed at 0.005s: flushed  a.py:9         128");
    assert_contains(text, "\n0.004s   `-bridge 4  ");
    assert_true(strstr(text, "bridge 3") < strstr(text, "bridge 2"));
    assert_contains(PRINT(&scene, .view = CODE_LOADS, .name = "a.py:3"), "bridge 4");
    assert_contains(PRINT(&scene, .name = "helper"), "Inlined in  Units  Place\nf               1");
}

TEST(json_is_flat_and_tells_none_from_unknown)
{
    SCENE(scene);
    trace_a_loop(&scene);
    ASSERT_JSON(&scene, CODE_LOADS,
                "loop null 2 5, bridge 0 1 0, bridge 0 0 null, bridge 1 0 null, part 1 0 null",
                "unit", "parent", "bridges", "executions");
    ASSERT_JSON(&scene, CODE_FUNCTIONS, "f 4 4000000 0, helper 0 null 1", "function", "compiles",
                "compile_ns", "inlinings");
    ASSERT_JSON(&scene, CODE_TIERS, "optimized 5 1 3", "tier", "loads", "loops", "bridges");
    ASSERT_JSON(&scene, CODE_TIMELINE,
                "compiled 0, compiled 1, compiled 2, compiled 3, loaded 4, inlined 4, executed 0, "
                "executed 0, executed 1, freed 1, unloaded 0",
                "event", "id");
}

/* Events of every kind, about any code or none, in any order. */
TEST(every_view_takes_any_events)
{
    static const char *const names[] = {"f", "g", "JS:*f /a.js:1:1", "[JIT] m@a.rb:4", "Builtin:A"};
    for (uint64_t seed = 0; seed < 40; seed++) {
        SCENE(scene);
        uint64_t addresses[16] = {LOAD(&scene, .name = "f")};
        for (uint64_t step = 0; step < 200; step++) {
            uint64_t r = hash_u64(seed * 1000 + step + 1);
            if (r % 4 == 0)
                addresses[(r >> 8) % 16] = LOAD(&scene, .name = names[(r >> 16) % COUNT_OF(names)]);
            TELL(&scene, .kind = (r >> 20) % 10, .unit = (r >> 24) % 5,
                 .address = addresses[(r >> 8) % 16], .parent_address = addresses[(r >> 32) % 16],
                 .name = r >> 36 & 1 ? "g" : "", .offset = (r >> 40) % 64, .number = (r >> 48) % 4,
                 .count = r >> 52 & 1 ? UINT64_MAX : 1);
        }
        for (enum code_view view = 0; view <= CODE_EVENTS; view++) {
            assert_true(*PRINT(&scene, .view = view));
            assert_true(*PRINT(&scene, .view = view, .name = "f"));
            PRINT(&scene, .view = view, .is_json = true);
            assert_true(json_is_array(scene_printed_json(&scene)));
        }
    }
}

TEST_MAIN(cmocka_unit_test(only_real_compiles_count),
          cmocka_unit_test(hotspots_blobs_are_stubs_whatever_they_are_called),
          cmocka_unit_test(a_repeated_line_a_move_and_inherited_code_are_no_compiles),
          cmocka_unit_test(the_same_code_again_and_again_is_a_deoptimization_loop),
          cmocka_unit_test(routine_recompiles_are_no_finding),
          cmocka_unit_test(hot_code_in_a_low_tier_is_found_where_there_is_a_higher_one),
          cmocka_unit_test(events_give_findings_with_their_commonest_reason),
          cmocka_unit_test(scattered_aborts_between_compiles_are_a_warm_up),
          cmocka_unit_test(aborts_are_no_trouble_if_compiled_code_takes_the_time),
          cmocka_unit_test(a_chain_of_bridges_from_one_line_is_found),
          cmocka_unit_test(a_story_has_bridges_under_their_guards_and_each_units_fate),
          cmocka_unit_test(json_is_flat_and_tells_none_from_unknown),
          cmocka_unit_test(every_view_takes_any_events))
