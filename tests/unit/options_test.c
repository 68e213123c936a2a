#include "unit.h"

#include "cli/values.h"
#include "report/top_rows.h"

typedef struct error *value_parser(const struct option_spec *option, const char *text);

static bool accepts(value_parser *parse, const char *text, void *target)
{
    AUTO(error_free)
    struct error *error = parse(&(struct option_spec){.target = target, .max = 1000}, text);
    return !error;
}

TEST(times_take_a_unit_or_are_seconds)
{
    uint64_t ns;
    assert_true(accepts(value_time, "1.5", &ns) && ns == 1500000000);
    assert_true(accepts(value_time, ".3s", &ns) && ns == 300000000);
    assert_true(accepts(value_time, "200ms", &ns) && ns == 200000000);
    assert_true(accepts(value_time, "0", &ns) && !accepts(value_duration, "0", &ns));
    const char *bad[] = {"",    "s",   "-1",  " 1",  "1,5", "1.2.3",
                         "1e3", "0x1", "nan", "inf", "1h2", "."};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(accepts(value_time, bad[i], &ns));
    assert_false(accepts(value_time, "99999999999999999999", &ns));
}

TEST(counts_are_whole_and_in_range)
{
    uint32_t count;
    size_t limit;
    assert_true(accepts(value_count, "1000", &count) && count == 1000);
    const char *bad[] = {"", "0", "1001", "-1", "+1", "9x", "1.0", "18446744073709551617"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(accepts(value_count, bad[i], &count));
    assert_true(accepts(value_limit, "all", &limit) && limit == NO_LIMIT);
    assert_false(accepts(value_limit, "-1", &limit));
}

TEST(options_mix_with_operands_unless_those_are_a_program)
{
    const char *output = NULL;
    const struct option_spec options[] = {{"output", 'o', "F", "", value_text, .target = &output},
                                          {0}};
    struct parsed_arguments parsed;
    char *mixed[] = {"export", "in", "-oout", "--", "-o", NULL};
    assert_null(options_parse(options, false, 5, mixed, &parsed));
    assert_string_equal(output, "out");
    assert_int_equal(parsed.operand_count, 2);
    assert_string_equal(parsed.operands[0], "in");
    assert_string_equal(parsed.operands[1], "-o");

    char *program[] = {"record", "--output=ours", "cc", "-o", "theirs", "--help", NULL};
    assert_null(options_parse(options, true, 6, program, &parsed));
    assert_string_equal(output, "ours");
    assert_true(parsed.operand_count == 4 && !parsed.wants_help && !parsed.operands[4]);
}

TEST_MAIN(cmocka_unit_test(times_take_a_unit_or_are_seconds),
          cmocka_unit_test(counts_are_whole_and_in_range),
          cmocka_unit_test(options_mix_with_operands_unless_those_are_a_program))
