/* A body's bytes over time, from what was announced and what was read from the process. */
#include "unit.h"

#include "base/clock.h"
#include "model/builder.h"
#include "model/code_bytes.h"

#include <elf.h>

enum { START = 0x1000, SIZE = 32 };

#define EMITTED "abcdefghijklmnopqrstuvwxyz012345"
#define BYTES(text) ((const uint8_t *)(text))

struct script {
    struct profile_builder *builder;
    struct event_sink *sink;
    uint64_t read_ms;
    struct profile *profile;
};

static void script_free(struct script *script)
{
    profile_close(script->profile);
}

static void load(struct script *script, uint64_t ms, const char *name, const char *bytes)
{
    EMIT(script->sink, EVENT_CODE_LOAD, ms * NS_PER_MS,
         .load = {0, START, SIZE, name, .bytes = BYTES(bytes)});
}

/* One body, loaded at 1 ms. */
#define SCRIPT(variable, name, bytes)                                                              \
    CLEANUP(script_free) struct script variable = begin(name, bytes)

static struct script begin(const char *name, const char *bytes)
{
    struct script script = {.builder = profile_builder_new(), .read_ms = 1};
    script.sink = profile_builder_sink(script.builder);
    EMIT(script.sink, EVENT_PROCESS, 1, .process = {0, 100, NO_ID, EM_X86_64, "jit"});
    EMIT(script.sink, EVENT_STACK, 0, .stack = {.address = 0});
    EMIT(script.sink, EVENT_STACK, 0, .stack = {.parent = 1, .address = START + 4});
    load(&script, 1, name, bytes);
    return script;
}

static void sample(struct script *script, uint64_t ms)
{
    EMIT(script->sink, EVENT_SAMPLE, ms * NS_PER_MS, .sample = {.stack = 2});
}

static void patch(struct script *script, uint64_t ms, uint64_t offset, const char *bytes)
{
    EMIT(script->sink, EVENT_CODE_PATCH, ms * NS_PER_MS,
         .patch = {0, START + offset, bytes ? strlen(bytes) : 2, BYTES(bytes)});
}

static void see(struct script *script, uint64_t ms, uint64_t offset, const char *bytes)
{
    EMIT(script->sink, EVENT_CODE_READ, ms * NS_PER_MS,
         .read = {0, START, offset, strlen(bytes), BYTES(bytes), .age_ns = (ms - 1) * NS_PER_MS,
                  .unread_ns = (ms - script->read_ms) * NS_PER_MS});
    script->read_ms = ms;
}

static const struct profile *profile_of(struct script *script)
{
    if (!script->profile)
        script->profile = profile_builder_finish(script->builder);
    return script->profile;
}

/* `expected` is how the bytes start, with '?' for an unknown one. */
static void expect(struct code_image image, enum code_trust trust, const char *expected)
{
    AUTO(free) char *text = xcalloc(image.size + 1, 1);
    for (size_t i = 0; image.bytes && i < MIN(image.size, strlen(expected)); i++)
        text[i] = (char)(image.is_unknown && image.is_unknown[i] ? '?' : image.bytes[i]);
    assert_string_equal(text, expected);
    assert_int_equal(image.trust, trust);
    assert_true(image.bytes ? trust >= CODE_ANNOUNCED : image.caveat != NULL);
    code_image_free(&image);
}

static struct code_image at(struct script *script, uint64_t ms)
{
    return code_bytes_at(profile_of(script), 0, ms * NS_PER_MS);
}

TEST(a_silent_change_is_dated_between_two_readings)
{
    SCRIPT(script, "f", EMITTED);
    see(&script, 10, 0, "");
    see(&script, 20, 2, "CdE");
    expect(at(&script, 19), CODE_READ, "abcdef");
    expect(at(&script, 20), CODE_READ, "abCdEf");
    struct code_patches changes = code_bytes_changes(script.profile, 0);
    assert_int_equal(changes.count, 1);
    assert_true(changes.items->is_seen && changes.items->earliest_ns == 10 * NS_PER_MS);
}

TEST(an_announced_patch_is_not_seen_again_even_if_it_was_read_first)
{
    SCRIPT(script, "f", EMITTED);
    see(&script, 10, 0, "A");
    patch(&script, 11, 0, "A");
    patch(&script, 15, 1, "B");
    see(&script, 20, 1, "B");
    expect(at(&script, 20), CODE_READ, "ABc");
    assert_int_equal(script.profile->patches.count, 2);
    assert_false(script.profile->patches.items[0].is_seen);
}

TEST(a_patch_without_bytes_is_unknown_until_it_is_read)
{
    SCRIPT(script, "f", EMITTED);
    patch(&script, 5, 1, NULL);
    see(&script, 10, 1, "B");
    expect(at(&script, 5), CODE_ANNOUNCED, "a??d");
    expect(at(&script, 10), CODE_READ, "aBcd");
}

TEST(what_a_patch_overwrote_before_the_first_reading_is_unknown)
{
    SCRIPT(script, "f", NULL);
    patch(&script, 5, 1, "b");
    see(&script, 10, 0, EMITTED);
    expect(code_bytes_emitted(profile_of(&script), 0), CODE_READ, "a?c");
    expect(at(&script, 5), CODE_READ, EMITTED);
}

TEST(a_successor_that_is_announced_late_is_no_patch)
{
    SCRIPT(script, "f", EMITTED);
    see(&script, 10, 0, "");
    see(&script, 20, 0, "X");
    load(&script, 900, "g", NULL);
    see(&script, 910, 1, "Y");
    expect(at(&script, 1000), CODE_READ, EMITTED);
}

TEST(a_rewrite_counts_only_if_the_body_runs_again)
{
    for (int runs_again = 0; runs_again < 2; runs_again++) {
        SCRIPT(script, "f", EMITTED);
        see(&script, 10, 0, "");
        see(&script, 20, 0, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        sample(&script, runs_again ? 21 : 19);
        expect(at(&script, 30), CODE_READ, runs_again ? "ABC" : "abc");
    }
}

TEST(as_it_ran_is_the_state_with_most_samples)
{
    SCRIPT(script, "f", EMITTED);
    patch(&script, 10, 0, "1");
    patch(&script, 20, 0, "2");
    const uint64_t times_ms[] = {5, 11, 12, 21};
    for (size_t i = 0; i < COUNT_OF(times_ms); i++)
        sample(&script, times_ms[i]);
    assert_int_equal(code_bytes_running_ns(profile_of(&script), 0), 10 * NS_PER_MS);
}

TEST(faked_bytes_are_withheld_until_real_ones_are_read)
{
    static const char zeros[SIZE];
    const char *fakes[][2] = {{"julia_f_1", zeros}, {"py::f:/a.py", EMITTED}};
    for (size_t i = 0; i < COUNT_OF(fakes); i++) {
        SCRIPT(bare, fakes[i][0], fakes[i][1]);
        expect(at(&bare, 5), CODE_FAKED, "");
        SCRIPT(recorded, fakes[i][0], fakes[i][1]);
        see(&recorded, 10, 0, "ABCDEFGHIJKLMNOPQRSTUVWXYZ012345");
        expect(at(&recorded, 5), CODE_READ, "ABC");
        assert_int_equal(recorded.profile->patches.count, 0);
    }
    SCRIPT(real, "py::f:/a.py", "\x55\x48\x89\xe5" EMITTED);
    expect(at(&real, 5), CODE_ANNOUNCED, "\x55");
}

TEST(an_address_that_was_announced_blank_is_unknown)
{
    SCRIPT(script, "f", "P\x48\xb8\0\0\0\0\0\0\0\0" EMITTED);
    expect(at(&script, 5), CODE_ANNOUNCED, "P\x48\xb8????????a");
}

TEST(windows_join_and_follow_time)
{
    SCRIPT(script, "f", NULL);
    EMIT(script.sink, EVENT_CODE_WINDOW, NS_PER_S, .bytes = {0, 0x2002, 2, BYTES("cd")});
    EMIT(script.sink, EVENT_CODE_WINDOW, NS_PER_S, .bytes = {0, 0x2000, 2, BYTES("ab")});
    EMIT(script.sink, EVENT_CODE_WINDOW, 3 * NS_PER_S, .bytes = {0, 0x2002, 2, BYTES("CD")});
    const struct profile *profile = profile_of(&script);
    expect(code_bytes_around(profile, 0, 0x2003, 0), CODE_READ, "abcd");
    expect(code_bytes_around(profile, 0, 0x2000, 4 * NS_PER_S), CODE_READ, "abCD");
    expect(code_bytes_around(profile, 0, 0x2004, 0), CODE_ABSENT, "");
}

TEST(windows_give_the_bytes_of_code_that_was_announced_too_late_to_read)
{
    SCRIPT(script, "f", NULL);
    EMIT(script.sink, EVENT_CODE_WINDOW, 6 * NS_PER_MS, .bytes = {0, START - 1, 4, BYTES("_abc")});
    sample(&script, 5);
    expect(at(&script, 5), CODE_READ, "abc??");
}

TEST(huge_bodies_are_not_searched_for_windows_byte_by_byte)
{
    enum { BODIES = 100 };
    SCRIPT(script, "f", NULL);
    uint64_t address = 0, began_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (uint32_t i = 0; i < BODIES; i++) {
        address += MAX_KEPT_CODE_BYTES;
        EMIT(script.sink, EVENT_CODE_LOAD, 2 * NS_PER_MS,
             .load = {0, address, MAX_KEPT_CODE_BYTES, .name = "g"});
        EMIT(script.sink, EVENT_STACK, 0, .stack = {.parent = 1, .address = address});
        EMIT(script.sink, EVENT_SAMPLE, 5 * NS_PER_MS, .sample = {.stack = 3 + i});
    }
    EMIT(script.sink, EVENT_CODE_WINDOW, 6 * NS_PER_MS, .bytes = {0, START, 1, BYTES("a")});
    EMIT(script.sink, EVENT_CODE_WINDOW, 6 * NS_PER_MS, .bytes = {0, START + 2, 2, BYTES("cd")});
    sample(&script, 5);
    expect(at(&script, 5), CODE_READ, "a?cd?");
    assert_in_range(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began_ns, 0, NS_PER_S);
}

TEST_MAIN(cmocka_unit_test(huge_bodies_are_not_searched_for_windows_byte_by_byte),
          cmocka_unit_test(a_silent_change_is_dated_between_two_readings),
          cmocka_unit_test(an_announced_patch_is_not_seen_again_even_if_it_was_read_first),
          cmocka_unit_test(a_patch_without_bytes_is_unknown_until_it_is_read),
          cmocka_unit_test(what_a_patch_overwrote_before_the_first_reading_is_unknown),
          cmocka_unit_test(a_successor_that_is_announced_late_is_no_patch),
          cmocka_unit_test(a_rewrite_counts_only_if_the_body_runs_again),
          cmocka_unit_test(as_it_ran_is_the_state_with_most_samples),
          cmocka_unit_test(faked_bytes_are_withheld_until_real_ones_are_read),
          cmocka_unit_test(an_address_that_was_announced_blank_is_unknown),
          cmocka_unit_test(windows_join_and_follow_time),
          cmocka_unit_test(windows_give_the_bytes_of_code_that_was_announced_too_late_to_read))
