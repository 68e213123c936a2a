/* Unwind rules, from what a JIT gives to what an unwinder reads at each offset. */
#include "unit.h"

#include "lib/eh_frame.h"
#include "lib/eh_frame/writer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PUSH(at, reg)                                                                              \
    {                                                                                              \
        at, JB_UNWIND_PUSH, JB_##reg, 0                                                            \
    }
#define POP(at, reg)                                                                               \
    {                                                                                              \
        at, JB_UNWIND_POP, JB_##reg, 0                                                             \
    }
#define STEP(at, op, reg, value)                                                                   \
    {                                                                                              \
        at, JB_UNWIND_##op, JB_##reg, value                                                        \
    }

static const uint64_t code = 0x7f1234560000;

static int place(struct jbi_buffer *placed, uint64_t start, uint32_t size, struct jb_code_opts opts,
                 struct jbi_eh_frame_placement placement)
{
    struct jbi_buffer block = {0};
    int rc = jbi_description_build(&block, "f", start, size, &opts);
    placed->size = 0;
    if (rc == 0)
        jbi_eh_frame_place(
            placed, (struct jbi_description){(void *)block.data, (uint32_t)block.size}, &placement);
    jbi_buffer_free(&block);
    return rc;
}

/* Such as "7+16 3@16": the CFA is register 7 plus 16, and register 3 is saved 16 below it. */
static const char *rule_at(const struct jbi_buffer *placed, uint64_t table_address,
                           uint64_t address)
{
    static char text[128];
    struct jbi_table table = {.data = placed->data, .size = placed->size, .address = table_address};
    struct jbi_fde fde;
    struct jbi_rule rule;
    if (!jbi_cfi_scan(&table, address, &fde) || !jbi_cfi_rule(&fde, address, &rule))
        return "none";
    assert_int_equal(rule.terms[0].offset, -8);
    char *end = text + snprintf(text, 16, "%d%+d", rule.cfa.base, rule.cfa.offset);
    for (unsigned i = 1; i < rule.term_count; i++)
        end += snprintf(end, 16, " %d@%d", rule.terms[i].target, -rule.terms[i].offset);
    return text;
}

/* A step, and the rule from its offset on. */
struct row {
    struct jb_unwind_step step;
    const char *rule;
};

static void check_every_offset(const struct row *rows, size_t count)
{
    struct jb_unwind_step steps[32];
    for (size_t i = 0; i < count; i++)
        steps[i] = rows[i].step;
    uint32_t size = steps[count - 1].offset + 1;
    struct jbi_buffer placed = {0};
    for (int is_relative = 0; is_relative < 2; is_relative++) {
        struct jbi_eh_frame_placement at = {code / 2, is_relative, code / 2 + 0x100000, false};
        struct jb_code_opts opts = {.unwind_steps = steps, .unwind_step_count = count};
        assert_int_equal(place(&placed, code, size, opts, at), 0);
        const char *expected = "7+8";
        for (size_t offset = 0, next = 0; offset <= size; offset++) {
            while (next < count && steps[next].offset == offset)
                expected = rows[next++].rule;
            assert_string_equal(rule_at(&placed, at.table_address, at.code_address + offset),
                                offset < size ? expected : "none");
        }
    }
    jbi_buffer_free(&placed);
}

TEST(a_frame_without_a_frame_pointer_is_right_at_every_offset)
{
    const struct row rows[] = {
        {PUSH(1, RBX), "7+16 3@16"},
        {PUSH(2, RAX), "7+24 3@16"},
        {STEP(9, ALLOCATE, RAX, 1000), "7+1024 3@16"},
        {STEP(80, SAVE, R12, 8), "7+1024 3@16 12@1016"},
        {PUSH(81, RBX), "7+1032 3@16 12@1016"},
        {POP(400, RBX), "7+1024 3@16 12@1016"},
        {STEP(70000, ALLOCATE, RAX, -1008), "7+16 3@16"},
        {POP(70001, RBX), "7+8"},
    };
    check_every_offset(rows, COUNT(rows));
}

TEST(a_frame_pointer_and_two_epilogues_are_right_at_every_offset)
{
    const struct row rows[] = {
        {PUSH(1, RBP), "7+16 6@16"},
        {STEP(4, SET_FRAME, RBP, 0), "6+16 6@16"},
        {PUSH(6, R15), "6+16 6@16 15@24"},
        {PUSH(7, RBP), "6+16 6@16 15@24"},
        {POP(8, RBP), "6+16 6@16 15@24"},
        {STEP(20, REMEMBER, RAX, 0), "6+16 6@16 15@24"},
        {STEP(24, RESET_SP, RAX, -8), "6+16 6@16 15@24"},
        {POP(26, R15), "6+16 6@16"},
        {POP(27, RBP), "7+8"},
        {STEP(28, RECALL, RAX, 0), "6+16 6@16 15@24"},
        {STEP(40, RESET_SP, RAX, 0), NULL},
        {POP(40, RBP), "7+8"},
    };
    check_every_offset(rows, COUNT(rows));
}

TEST(slots_and_a_frame_register_may_lie_outside_the_frame)
{
    const struct row rows[] = {
        {STEP(5, SAVE, RBX, 16), "7+8 3@-8"},
        {STEP(10, SAVE, R12, -16), "7+8 3@-8 12@24"},
        {PUSH(11, RBP), "7+16 3@-8 6@16 12@24"},
        {STEP(19, SET_FRAME, RBP, 128), "6-112 3@-8 6@16 12@24"},
        {POP(30, RBP), "7+8 3@-8 12@24"},
    };
    check_every_offset(rows, COUNT(rows));
}

TEST(steps_that_make_no_sense_are_refused)
{
    const struct jb_unwind_step cases[][2] = {
        {PUSH(2, RBX), POP(1, RBX)},
        {PUSH(1, RBX), POP(17, RBX)},
        {POP(1, RBX), PUSH(2, RBX)},
        {PUSH(1, RBX), POP(2, RSP)},
        {PUSH(1, RBX), {2, 0, 0, 0}},
        {PUSH(1, RBX), {2, JB_UNWIND_PUSH, 16, 0}},
        {PUSH(1, RBX), STEP(2, ALLOCATE, RAX, -16)},
        {PUSH(1, RBX), STEP(2, ALLOCATE, RAX, INT32_MAX)},
        {PUSH(1, RBX), STEP(2, SAVE, R12, 0)},
        {PUSH(1, RBX), STEP(2, SAVE, R12, 8)},
        {PUSH(1, RBX), STEP(2, SET_FRAME, RSP, 0)},
        {PUSH(1, RBX), STEP(2, RESET_SP, RAX, 0)},
        {PUSH(1, RBX), STEP(2, RECALL, RAX, 0)},
    };
    struct jbi_buffer placed = {0};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(
            place(&placed, code, 16,
                  (struct jb_code_opts){.unwind_steps = cases[i], .unwind_step_count = 2},
                  (struct jbi_eh_frame_placement){0}),
            -EINVAL);
}

/* Function i has 16 bytes, and from its second a CFA of sp + 16 + 8i. */
static void write_section(struct jbi_buffer *section, uint64_t start, size_t count)
{
    static const uint8_t entry[] = {CFA_DEF_CFA, JBI_SP, 8, CFA_OFFSET | JBI_PC, 1};
    struct jbi_eh_writer writer = {.buffer = section};
    section->size = 0;
    for (size_t i = 0; i < count; i++, start += 16) {
        jbi_eh_begin_fde(&writer,
                         &(struct jbi_fde){.start = start,
                                           .end = start + 16,
                                           .initial_instructions = cursor_over(entry, sizeof entry),
                                           .code_alignment = 1,
                                           .data_alignment = -8,
                                           .return_register = JBI_PC,
                                           .is_signal_frame = true,
                                           .personality = {0x1234, true, true},
                                           .lsda = {0x5678, true, false}});
        jbi_buffer_put_byte(section, CFA_SET_LOC);
        jbi_buffer_put(section, &(uint64_t){start + 1}, sizeof start);
        jbi_buffer_put_byte(section, CFA_DEF_CFA_OFFSET);
        jbi_buffer_put_uleb(section, 16 + 8 * i);
        jbi_eh_end_fde(&writer);
    }
    jbi_eh_end_table(&writer);
}

static int place_section(struct jbi_buffer *placed, const void *section, size_t size,
                         uint64_t start)
{
    return place(placed, start, 32,
                 (struct jb_code_opts){.eh_frame = section, .eh_frame_size = size},
                 (struct jbi_eh_frame_placement){.code_address = 0x1000});
}

TEST(each_code_gets_its_own_entries_of_a_section_whose_memory_is_reused)
{
    struct jbi_buffer section = {0}, placed = {0};
    uint64_t seed = 1;
    for (uint64_t start = code; start < code + 64; start += 16) {
        write_section(&section, start, 1000);
        for (int round = 0; round < 50; round++) {
            uint64_t i = random_below(&seed, 999);
            assert_int_equal(place_section(&placed, section.data, section.size, start + 16 * i), 0);
            assert_string_equal(rule_at(&placed, 0, 0xfff), "none");
            assert_string_equal(rule_at(&placed, 0, 0x1000), "7+8");
            assert_int_equal(strtol(rule_at(&placed, 0, 0x1001) + 1, NULL, 10), 16 + 8 * i);
            assert_int_equal(strtol(rule_at(&placed, 0, 0x101f) + 1, NULL, 10), 24 + 8 * i);
            assert_string_equal(rule_at(&placed, 0, 0x1020), "none");
        }
    }
    struct jbi_fde fde;
    assert_true(
        jbi_cfi_scan(&(struct jbi_table){.data = placed.data, .size = placed.size}, 0x1000, &fde));
    assert_true(fde.is_signal_frame && fde.personality.is_indirect && !fde.lsda.is_indirect);
    assert_true(fde.personality.address == 0x1234 && fde.lsda.address == 0x5678);
    jbi_buffer_free(&section);
    jbi_buffer_free(&placed);
}

TEST(a_damaged_section_is_refused_or_read_within_its_bounds)
{
    struct jbi_buffer section = {0}, placed = {0};
    write_section(&section, code, 2);
    assert_int_equal(place_section(&placed, section.data, section.size - 4, code), 0);
    assert_int_equal(place_section(&placed, section.data, section.size - 5, code), -EINVAL);
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t size = round % 2 ? section.size : 1 + random_below(&seed, section.size);
        uint8_t *copy = malloc(size);
        assert_non_null(copy);
        memcpy(copy, section.data, size);
        copy[random_below(&seed, size)] = (uint8_t)random_below(&seed, 256);
        int rc = place_section(&placed, copy, size, code);
        assert_true(rc == 0 || rc == -EINVAL);
        free(copy);
    }
    section.data[section.size - 5] = CFA_RESTORE_STATE;
    assert_int_equal(place_section(&placed, section.data, section.size, code), -EINVAL);
    jbi_buffer_free(&section);
    jbi_buffer_free(&placed);
}

static void note_rule(const struct jb_event *event, void *rule)
{
    struct jbi_buffer table = {.data = (uint8_t *)(uintptr_t)event->details->eh_frame,
                               .size = event->details->eh_frame_size};
    *(const char **)rule = rule_at(&table, 0, (uintptr_t)event->start);
}

TEST(a_listener_gets_the_rules_at_the_codes_present_address)
{
    static const char memory[32];
    const char *rule = "";
    int64_t listener = jb_listener_add(note_rule, &rule, JB_WANT_UNWIND);
    struct jb_code_opts opts = {.size = sizeof opts, .flags = JB_CODE_FRAMELESS};
    int64_t id = jb_code_load("f", memory, 16, &opts);
    assert_string_equal(rule, "7+8");
    rule = "";
    assert_int_equal(jb_code_move(id, memory + 16), 0);
    assert_string_equal(rule, "7+8");
    assert_int_equal(jb_listener_remove(listener), 0);
}

TEST_MAIN(cmocka_unit_test(a_frame_without_a_frame_pointer_is_right_at_every_offset),
          cmocka_unit_test(a_frame_pointer_and_two_epilogues_are_right_at_every_offset),
          cmocka_unit_test(slots_and_a_frame_register_may_lie_outside_the_frame),
          cmocka_unit_test(steps_that_make_no_sense_are_refused),
          cmocka_unit_test(each_code_gets_its_own_entries_of_a_section_whose_memory_is_reused),
          cmocka_unit_test(a_damaged_section_is_refused_or_read_within_its_bounds),
          cmocka_unit_test(a_listener_gets_the_rules_at_the_codes_present_address))
