/* Native lines, inlined calls and bytes: from the frames of addresses, through a file, to stacks.
 */
#include "unit.h"

#include "base/clock.h"
#include "formats/jbp.h"
#include "model/builder.h"
#include "record/native/function_table.h"
#include "record/native/plan.h"

#include <sys/mman.h>

enum { BASE = 0x10000, SIZE = 0x10 };

struct script {
    int fd;
    struct jbp_writer *writer;
    struct event_sink *sink;
    uint32_t stacks;
};

static struct script begin(void)
{
    struct script script = {.fd = memfd_create("profile", MFD_CLOEXEC)};
    script.writer = jbp_writer_new(script.fd);
    script.sink = jbp_writer_sink(script.writer);
    EMIT(script.sink, EVENT_PROCESS, 1, .process = {0, 100, NO_ID, 0, "host"});
    EMIT(script.sink, EVENT_MODULE, 0, .module = {4, MODULE_NATIVE, "/lib/libx.so", ""});
    EMIT(script.sink, EVENT_MAPPING, 1, .mapping = {0, 4, BASE, 0x1000, 0, false});
    return script;
}

#define FRAMES(...)                                                                                \
    (struct source_frames)                                                                         \
    {                                                                                              \
        (const struct source_frame[]){__VA_ARGS__},                                                \
            COUNT_OF(((const struct source_frame[]){__VA_ARGS__}))                                 \
    }
#define FRAME(name, declared_in, declared_on, at_file, at_line)                                    \
    {                                                                                              \
        .function = (name), .function_file = (declared_in), .function_line = (declared_on),        \
        .file = (at_file), .line = (at_line)                                                       \
    }

static const uint8_t code_bytes[SIZE] = {0x55, 0x90, 0xc3};

/* The frames hold from the function's second byte on. */
static void function(struct script *script, uint64_t address, const char *symbol,
                     struct source_frames frames)
{
    EMIT(script->sink, EVENT_SYMBOL, 0, .symbol = {4, address, SIZE, symbol});
    CLEANUP(function_table_free) struct function_table table = {0};
    function_table_add(&table, 1, frames);
    struct code_load_event body = function_table_body(&table);
    body.address = address;
    body.size = SIZE;
    body.bytes = code_bytes;
    if (frames.count)
        EMIT(script->sink, EVENT_NATIVE_CODE, 0, .native = {4, body});
}

/* Outermost first, and ended by 0. */
static void sample(struct script *script, const uint64_t *addresses, uint32_t inferred_frames)
{
    EMIT(script->sink, EVENT_STACK, 0, .stack = {.address = 0});
    for (script->stacks++; *addresses; addresses++, script->stacks++)
        EMIT(script->sink, EVENT_STACK, 0,
             .stack = {.parent = script->stacks, .address = BASE + *addresses});
    EMIT(script->sink, EVENT_SAMPLE, NS_PER_MS * script->stacks,
         .sample = {0, script->stacks, false, inferred_frames});
}
#define AT(...) ((const uint64_t[]){__VA_ARGS__, 0})

static struct profile *finish(struct script *script)
{
    assert_int_equal(jbp_writer_finish(script->writer), 0);
    AUTO(free) char *path = xformat("/proc/self/fd/%d", script->fd);
    struct profile *profile = NULL;
    assert_null(profile_open(path, &profile));
    close(script->fd);
    return profile;
}

static const struct frame *leaf_of(const struct profile *profile, size_t index)
{
    return &profile->frames.items[profile->stacks.items[profile->samples.items[index].stack].frame];
}

/* Innermost first. */
static void assert_stack(const struct profile *profile, size_t index, const char *expected)
{
    AUTO(free) char *text = xstrdup("");
    for (uint32_t at = profile->samples.items[index].stack; at >= STACK_ROOT_COUNT;
         at = profile->stacks.items[at].parent) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[at].frame];
        AUTO(free) char *before = text;
        text = xformat("%s%s%s@%s:%u", before, *before ? " " : "",
                       profile->functions.items[frame->function].name, frame->file, frame->line);
    }
    assert_string_equal(text, expected);
}

TEST(inlined_calls_become_frames_and_lines_keep_their_files)
{
    struct script script = begin();
    function(&script, 0x100, "run",
             FRAMES(FRAME("_ZN2ns4leafEi", "leaf.h", 3, "leaf.h", 4),
                    FRAME("middle", "middle.h", 10, "middle.h", 12),
                    FRAME("run", "run.c", 20, "cases.inc", 700)));
    sample(&script, AT(0x105), 0);
    sample(&script, AT(0x100), 0);
    AUTO(profile_close) struct profile *profile = finish(&script);
    assert_stack(profile, 0, "ns::leaf@leaf.h:4 middle@middle.h:12 run@cases.inc:700");
    assert_stack(profile, 1, "run@run.c:0");

    const struct native_code *native = &profile->natives.items[leaf_of(profile, 0)->native];
    assert_string_equal(profile->modules.items[native->module].path, "/lib/libx.so");
    assert_int_equal(native->code.address, 0x100);
    assert_memory_equal(native->code.bytes, code_bytes, SIZE);
    assert_int_equal(profile_find_native(profile, native->module, 0x100 + SIZE), NO_ID);
}

TEST(a_function_is_one_as_a_clone_an_inlined_call_or_without_debug_information)
{
    struct script script = begin();
    function(&script, 0x100, "caller",
             FRAMES(FRAME("__libc_grab", "../x/grab.h", 5, "../x/grab.h", 6),
                    FRAME("caller", "a.c", 1, "a.c", 2)));
    function(&script, 0x200, "grab", FRAMES(FRAME("__libc_grab", "x/grab.h", 5, "x/grab.h", 7)));
    function(&script, 0x300, "grab.part.0",
             FRAMES(FRAME("__libc_grab", "./x/grab.h", 5, "./x/grab.h", 8)));
    function(&script, 0x400, "grab.cold", (struct source_frames){0});
    for (uint64_t address = 0x401; address > 0x100; address -= 0x100)
        sample(&script, AT(address), 0);
    sample(&script, AT(0x101), 0);
    AUTO(profile_close) struct profile *profile = finish(&script);
    VEC_FOR (taken, profile->samples)
        assert_int_equal(stack_function(profile, taken->stack), leaf_of(profile, 0)->function);
    assert_stack(profile, 4, "grab@x/grab.h:6 caller@a.c:2");
}

TEST(functions_that_share_only_a_name_or_only_their_code_stay_apart)
{
    struct script script = begin();
    function(&script, 0x100, "hash", FRAMES(FRAME("hash", "a.c", 1, "a.c", 2)));
    function(&script, 0x200, "hash", FRAMES(FRAME("hash", "b.c", 1, "b.c", 2)));
    function(&script, 0x300, "twin", FRAMES(FRAME("folded", "c.c", 1, "c.c", 2)));
    function(&script, 0x400, "caller",
             FRAMES(FRAME("folded", "c.c", 1, "c.c", 2), FRAME("caller", "c.c", 8, "c.c", 9)));
    function(&script, 0x500, "_ZN3BoxIiE3getEv", FRAMES(FRAME("get", "box.h", 1, "box.h", 2)));
    function(&script, 0x600, "of_longs",
             FRAMES(FRAME("get", "box.h", 1, "box.h", 2), FRAME("of_longs", "c.c", 11, "c.c", 12)));
    sample(&script, AT(0x101), 0);
    sample(&script, AT(0x201), 0);
    sample(&script, AT(0x401), 0);
    sample(&script, AT(0x601), 0);
    AUTO(profile_close) struct profile *profile = finish(&script);
    assert_int_not_equal(leaf_of(profile, 0)->function, leaf_of(profile, 1)->function);
    assert_stack(profile, 2, "folded@c.c:2 caller@c.c:9");
    assert_stack(profile, 3, "get@box.h:2 of_longs@c.c:12");
}

TEST(without_inlined_calls_the_machine_frames_keep_their_lines_and_marks)
{
    struct script script = begin();
    function(&script, 0x100, "outer",
             FRAMES(FRAME("a", "f.c", 1, "f.c", 2), FRAME("outer", "f.c", 5, "f.c", 6)));
    function(&script, 0x200, "inner",
             FRAMES(FRAME("b", "f.c", 11, "f.c", 12), FRAME("inner", "f.c", 15, "f.c", 16)));
    sample(&script, AT(0x101, 0x201), 1);
    AUTO(profile_close) struct profile *profile = finish(&script);
    assert_stack(profile, 0, "b@f.c:12 inner@f.c:16 a@f.c:2 outer@f.c:6");
    assert_int_equal(profile->inferred_frames.items[0], 2);
    profile_drop_inlined(profile);
    assert_stack(profile, 0, "inner@f.c:16 outer@f.c:6");
    assert_int_equal(profile->inferred_frames.items[0], 1);
}

static bool is_read(struct source_plan plan, uint64_t megabytes, bool is_packed, uint64_t self_ms)
{
    struct planned_binary binary = {
        {megabytes << 20, is_packed ? megabytes << 20 : 0}, 10, self_ms * NS_PER_MS};
    return source_plan_grant_ns(&plan, &binary) > 0;
}

TEST(a_binary_is_read_if_that_is_cheap_or_it_has_earned_it)
{
    struct source_plan second = source_plan_of_recording(DEBUG_INFO_AUTO, NS_PER_S);
    assert_true(is_read(second, 1, true, 0));
    assert_true(is_read(second, 900, false, 0)); /* Only ten of its units are needed. */
    assert_false(is_read(second, 8, true, 10));
    assert_true(is_read(second, 8, true, 900));

    struct source_plan hour = source_plan_of_recording(DEBUG_INFO_AUTO, 3600 * NS_PER_S);
    assert_true(is_read(hour, 8, true, 0));
    assert_false(is_read(hour, 300, true, 3600000)); /* It would take too much memory. */
    assert_true(is_read(source_plan_of_recording(DEBUG_INFO_ALL, 0), 300, true, 0));
    assert_false(is_read(source_plan_of_recording(DEBUG_INFO_NONE, NS_PER_S), 1, false, 900));
}

TEST(many_cheap_binaries_do_not_add_up_without_end)
{
    struct source_plan plan = source_plan_of_recording(DEBUG_INFO_AUTO, 0);
    size_t read = 0;
    for (int i = 0; i < 100; i++)
        read += source_plan_grant_ns(&plan, &(struct planned_binary){{1 << 20, 0}, 100, 0}) > 0;
    assert_in_range(read, 1, 8);
}

TEST_MAIN(
    cmocka_unit_test(inlined_calls_become_frames_and_lines_keep_their_files),
    cmocka_unit_test(a_function_is_one_as_a_clone_an_inlined_call_or_without_debug_information),
    cmocka_unit_test(functions_that_share_only_a_name_or_only_their_code_stay_apart),
    cmocka_unit_test(without_inlined_calls_the_machine_frames_keep_their_lines_and_marks),
    cmocka_unit_test(a_binary_is_read_if_that_is_cheap_or_it_has_earned_it),
    cmocka_unit_test(many_cheap_binaries_do_not_add_up_without_end))
