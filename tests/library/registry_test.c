/* The registry against a plain array. No code is mapped at any of these addresses. */
#include "support.h"

enum { SLOTS = 300, STEPS = 20000, MAX_NAME_BYTES = 700, MAX_DEPTH = 4 };

struct function {
    int64_t id; /* 0 if the slot is free. */
    uint64_t start, size;
    unsigned depth; /* Of the calls that are inlined in its second half. */
    char name[MAX_NAME_BYTES];
};

static struct function model[SLOTS];
static uint64_t seed;
static long listeners_count;

static uint64_t below(uint64_t limit)
{
    return random_below(&seed, limit);
}

static uint64_t clustered(void)
{
    return 0x7f0000000000 + below(1 << 14);
}

static uint64_t aligned(void)
{
    return 0x7f0000ff0000 + 16 * below(1 << 14);
}

/* The same low bits in many regions. */
static uint64_t aliased(void)
{
    return (1 + below(8)) << (28 + 4 * below(8)) | below(1 << 12);
}

static uint64_t sparse(void)
{
    return 1 + (below(UINT64_MAX) >> below(64));
}

static uint64_t extreme(void)
{
    uint64_t edge = below(2) ? 0 : UINT64_C(1) << below(64);
    return edge + below(512) - 256;
}

static const struct function *owner_of(uint64_t address)
{
    for (const struct function *function = model; function < model + SLOTS; function++)
        if (function->id && address - function->start < function->size)
            return function;
    return NULL;
}

static void check_address(uint64_t address)
{
    static const char *const callees[MAX_DEPTH] = {"a", "b", "c", "d"};
    struct jb_frame frames[MAX_DEPTH + 1];
    char text[2 * MAX_NAME_BYTES];
    const struct function *owner = owner_of(address);
    int count = jb_lookup(at(address), frames, MAX_DEPTH + 1, text, sizeof text);
    unsigned depth = owner && address - owner->start >= owner->size / 2 ? owner->depth : 0;
    assert_int_equal(count, owner ? depth + 1 : 0);
    for (unsigned i = 0; owner && i <= depth; i++) {
        assert_string_equal(frames[i].name, i < depth ? callees[depth - 1 - i] : owner->name);
        assert_int_equal(frames[i].code, owner->id);
        assert_ptr_equal(frames[i].start, at(owner->start));
        assert_int_equal(frames[i].flags, JB_FRAME_GENERATED | (i < depth ? JB_FRAME_INLINED : 0));
        assert_int_equal(frames[i].line, !owner->depth ? 0 : !depth ? 1 : i ? 10 + depth - i : 2);
    }
}

static void check_edges(uint64_t start, uint64_t size)
{
    check_address(start - 1);
    check_address(start);
    check_address(start + below(size));
    check_address(start + size - 1);
    check_address(start + size);
}

static bool is_range(uint64_t start, uint64_t size)
{
    return start && size <= UINT64_MAX - start;
}

static void settle(struct function *function, uint64_t start)
{
    function->start = start;
    for (struct function *other = model; other < model + SLOTS; other++) {
        if (other == function || !other->id || other->start >= start + function->size ||
            start >= other->start + other->size)
            continue;
        assert_int_equal(jb_code_unload(other->id), -ENOENT);
        other->id = 0;
    }
}

static void load(struct function *function, uint64_t start)
{
    static const struct jb_inline inlines[MAX_DEPTH] = {{.name = "a", .call_line = 10},
                                                        {"b", NULL, 0, 1, 11},
                                                        {"c", NULL, 0, 2, 12},
                                                        {"d", NULL, 0, 3, 13}};
    function->size = 1 + below(UINT64_C(1) << (below(50) ? below(9) : below(32)));
    function->depth = below(2) ? 0 : (unsigned)below(MAX_DEPTH + 1);
    size_t length = below(below(10) ? 40 : MAX_NAME_BYTES);
    for (size_t i = 0; i < length; i++)
        function->name[i] = (char)(1 + below(255));
    function->name[length] = '\0';
    uint32_t half = (uint32_t)(function->size / 2);
    struct jb_line lines[] = {{half, 2, NULL, function->depth}, {0, 1, NULL, 0}};
    int64_t id = jb_code_load(function->name, at(start), function->size,
                              function->depth ? OPTS(.lines = lines, .line_count = half ? 2 : 1,
                                                     .inlines = inlines, .inline_count = MAX_DEPTH)
                                              : NULL);
    assert_true(is_range(start, function->size) ? id > 0 : id == -EINVAL);
    if (id > 0) {
        function->id = id;
        settle(function, start);
    }
}

static void count_live(const struct jb_event *event, void *context)
{
    (void)context;
    listeners_count += (event->kind == JB_EVENT_LOAD) - (event->kind == JB_EVENT_UNLOAD);
}

static void follow_the_model(uint64_t (*place)(void))
{
    int64_t listener = jb_listener_add(count_live, NULL, 0);
    for (int step = 0; step < STEPS; step++) {
        struct function *function = &model[below(SLOTS)];
        uint64_t old_start = function->start, start = place();
        if (!function->id) {
            load(function, start);
        } else if (below(2)) {
            assert_int_equal(jb_code_unload(function->id), 0);
            assert_int_equal(jb_code_move(function->id, at(1)), -ENOENT);
            function->id = 0;
        } else {
            start = below(4) ? start : old_start + below(17) - 8;
            bool is_valid = is_range(start, function->size);
            assert_int_equal(jb_code_move(function->id, at(start)), is_valid ? 0 : -EINVAL);
            settle(function, is_valid ? start : old_start);
        }
        check_edges(function->start, function->size);
        check_address(old_start);
        check_address(place());
    }
    for (struct function *function = model; function < model + SLOTS; function++) {
        if (function->id) {
            check_edges(function->start, function->size);
            assert_int_equal(jb_code_unload(function->id), 0);
        }
        function->id = 0;
    }
    assert_int_equal(listeners_count, 0);
    assert_int_equal(jb_listener_remove(listener), 0);
}

#define MODEL_TEST(place)                                                                          \
    TEST(lookups_follow_the_model_at_##place##_addresses)                                          \
    {                                                                                              \
        follow_the_model(place);                                                                   \
    }

MODEL_TEST(clustered)
MODEL_TEST(aligned)
MODEL_TEST(aliased)
MODEL_TEST(sparse)
MODEL_TEST(extreme)

static int64_t load_with_inlines(void)
{
    const struct jb_inline inlines[] = {{"middle", "middle.h", 20, 0, 5},
                                        {"inner", NULL, 30, 1, 21}};
    const struct jb_line lines[] = {{8, 31, NULL, 2}, {4, 3, "other.c", 0}};
    return jb_code_load("the_outer_function", at(0x1000), 16,
                        OPTS(.tier = "optimized", .file = "outer.c", .lines = lines,
                             .line_count = 2, .inlines = inlines, .inline_count = 2));
}

TEST(each_inlined_frame_has_its_own_file_and_line)
{
    int64_t id = load_with_inlines();
    struct jb_frame frames[4];
    char text[256], seen[256] = "";
    for (uint64_t address = 0x1000; address <= 0x1008; address += 4)
        for (int i = 0, count = jb_lookup(at(address), frames, 4, text, sizeof text); i < count;
             i++)
            snprintf(strchr(seen, 0), 50, "%s %s:%u,", frames[i].name, frames[i].file,
                     frames[i].line);
    assert_string_equal(seen, "the_outer_function outer.c:0,the_outer_function other.c:3,"
                              "inner middle.h:31,middle middle.h:21,the_outer_function outer.c:5,");
    assert_string_equal(frames[2].tier, "optimized");
    jb_code_unload(id);
}

static void assert_starts(const char *whole, const char *part)
{
    assert_int_equal(strncmp(whole, part, strlen(part)), 0);
}

TEST(short_buffers_cut_the_answer_and_keep_the_announced_function)
{
    int64_t id = load_with_inlines();
    for (size_t frame_count = 1; frame_count <= 3; frame_count++) {
        for (size_t size = 0; size < 80; size++) {
            struct jb_frame frames[4] = {0};
            char text[81];
            memset(text, '#', sizeof text);
            assert_int_equal(jb_lookup(at(0x1008), frames, frame_count, size ? text : NULL, size),
                             frame_count);
            const struct jb_frame *last = &frames[frame_count - 1];
            assert_true(text[size] == '#' && !last[1].name && last->line == 5);
            assert_int_equal(strlen(last->name), size > 18 ? 18 : size ? size - 1 : 0);
            assert_starts("the_outer_function", last->name);
            assert_starts("outer.c", last->file);
            assert_starts("optimized", last->tier);
            assert_starts(frame_count > 1 ? "inner" : "the_outer_function", frames[0].name);
        }
    }
    jb_code_unload(id);
}

TEST_MAIN(cmocka_unit_test(lookups_follow_the_model_at_clustered_addresses),
          cmocka_unit_test(lookups_follow_the_model_at_aligned_addresses),
          cmocka_unit_test(lookups_follow_the_model_at_aliased_addresses),
          cmocka_unit_test(lookups_follow_the_model_at_sparse_addresses),
          cmocka_unit_test(lookups_follow_the_model_at_extreme_addresses),
          cmocka_unit_test(each_inlined_frame_has_its_own_file_and_line),
          cmocka_unit_test(short_buffers_cut_the_answer_and_keep_the_announced_function))
