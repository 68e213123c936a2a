/* The library's own reading of machine code, beside Zydis and the unwind tables, on the C library.
 */
#include "unit.h"

#include "lib/crash/outline.h"

#include <Zydis/Zydis.h>
#include <gnu/libc-version.h>
#include <stdlib.h>

struct tally {
    unsigned instructions, undecoded, misread, compared, unreached, wrong;
};

static void check_frame(struct jbi_sites *sites, const struct jbi_fde *fde, uint64_t address,
                        struct tally *tally)
{
    struct jbi_rule truth;
    struct jbi_reading reading;
    struct jbi_frame frame = {.registers.value[JBI_PC] = address, .is_at_return = true};
    sites->follower.steps_left = UINT32_MAX;
    jbi_follow(&sites->follower, fde->start, fde->end, &frame, &reading);
    if (!jbi_cfi_rule(fde, address - 1, &truth) || !reading.has_rule ||
        reading.rule.cfa.base != truth.cfa.base) {
        tally->unreached += !reading.has_rule;
        return;
    }
    tally->compared++;
    tally->wrong += reading.rule.cfa.offset != truth.cfa.offset;
}

static void check_function(struct jbi_sites *sites, const struct jbi_fde *fde, struct tally *tally)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct jbi_rule first;
    bool starts_empty = jbi_cfi_rule(fde, fde->start, &first) && first.cfa.base == JBI_SP &&
                        first.cfa.offset == sizeof(uint64_t);
    ZydisDecodedInstruction truth;
    for (uint64_t at = fde->start; ZYAN_SUCCESS(
             ZydisDecoderDecodeInstruction(&decoder, NULL, (void *)at, fde->end - at, &truth));
         at += truth.length) {
        struct jbi_instruction ours = jbi_arch_decode((const uint8_t *)at, fde->end - at, at);
        bool is_call = truth.mnemonic == ZYDIS_MNEMONIC_CALL;
        tally->instructions++;
        if (ours.flow == JBI_FLOW_UNKNOWN)
            tally->undecoded++;
        else if (ours.length != truth.length || is_call != (ours.flow == JBI_FLOW_CALL))
            tally->misread++;
        if (is_call && starts_empty)
            check_frame(sites, fde, at + truth.length, tally);
    }
}

TEST(reading_code_agrees_with_zydis_and_with_the_tables)
{
    struct jbi_sites *sites = calloc(1, sizeof *sites);
    jbi_sites_open(sites);
    struct jbi_module libc = *jbi_module_at(&sites->modules, (uintptr_t)gnu_get_libc_version);
    struct tally tally = {0};
    struct jbi_fde fde;
    for (uint64_t address = libc.code_start; address < libc.code_end; address++) {
        if (jbi_module_fde(&sites->modules, &libc, address, &fde)) {
            if (!fde.is_signal_frame)
                check_function(sites, &fde, &tally);
            address = fde.end - 1;
        }
    }
    jbi_sites_close(sites);
    free(sites);
    print_message("%u instructions, %u undecoded; %u calls, %u wrong, %u more without a rule\n",
                  tally.instructions, tally.undecoded, tally.compared, tally.wrong,
                  tally.unreached);
    assert_true(tally.instructions > 100000 && tally.compared > 5000);
    assert_int_equal(tally.misread, 0);
    assert_in_range(tally.undecoded, 0, tally.instructions / 10000);
    assert_in_range(tally.wrong + tally.unreached, 0, tally.compared / 200);
}

TEST(an_outline_says_only_what_is_true_of_the_stack)
{
    enum { DEPTH = 5000 };
    static uint64_t truth[DEPTH];
    static struct jbi_outline outline;
    for (uint64_t round = 1, seed = 1; round <= 100; round++) {
        outline.row_count = outline.frame_count = 0;
        for (size_t i = 0, period = 0; i < DEPTH; i++) {
            if (!random_below(&seed, round))
                period = random_below(&seed, 40);
            truth[i] = period && period <= i ? truth[i - period] : random_below(&seed, 9);
            jbi_outline_add(&outline, (struct jbi_stop){.address = truth[i]});
        }
        uint32_t next = 0, plain_rows = 0;
        for (const struct jbi_outline_row *row = outline.rows;
             row < outline.rows + outline.row_count; row++) {
            assert_true(row->number >= next);
            plain_rows = row->number == next ? plain_rows : 0;
            assert_true(row->period <= plain_rows);
            assert_int_equal(row->stop.address, truth[row->number]);
            next = row->number + (row->period ? row->period * row->repeats : 1);
            for (uint32_t i = row->number; i < next; i++)
                assert_int_equal(truth[i], truth[i - row->period]);
            plain_rows = row->period ? 0 : plain_rows + 1;
        }
        assert_true(outline.rows[0].number == 0 && next == DEPTH);
    }
}

TEST_MAIN(cmocka_unit_test(reading_code_agrees_with_zydis_and_with_the_tables),
          cmocka_unit_test(an_outline_says_only_what_is_true_of_the_stack))
