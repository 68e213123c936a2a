#include "unit.h"

#include "base/text.h"
#include "report/figure.h"
#include "report/shorten.h"

#include <jansson.h>

static void assert_gives(char *made, const char *expected)
{
    assert_string_equal(made, expected);
    free(made);
}

TEST(controls_overrides_and_bad_bytes_are_spelled_out)
{
    assert_gives(text_printable("größe 関数"), "größe 関数");
    assert_gives(text_printable("a\n\033[2J\x7f"), "a\\n\\x1b[2J\\x7f");
    assert_gives(text_printable("\xc2\x9b \xe2\x80\xa8"), "\\u009b \\u2028");
    assert_gives(text_printable((const char[]){'\xe2', '\x80', '\xae', 0}), "\\u202e");
    assert_gives(text_printable("\xc0\xaf \xed\xa0\x80 \xe2\x82"),
                 "\\xc0\\xaf \\xed\\xa0\\x80 \\xe2\\x82");
    assert_gives(text_valid_utf8("a\n\xff"), "a\n\uFFFD");
}

TEST(any_bytes_become_valid_and_fit_any_width)
{
    static const uint8_t bytes[] = {'a',  '(',  ')',  '<',  '>',  ':',  '/',  0x1b, 0x80, 0x81,
                                    0x90, 0x9b, 0xa0, 0xc2, 0xcc, 0xe4, 0xed, 0xf0, 0xf4, 0xf8};
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char raw[24] = {0};
        for (size_t i = random_below(&seed, sizeof raw); i--;)
            raw[i] = (char)bytes[random_below(&seed, sizeof bytes)];
        size_t width = 1 + random_below(&seed, 30);
        AUTO(free) char *valid = text_valid_utf8(raw), *printable = text_printable(raw);
        AUTO(free) char *name = shorten_name(printable, width, "…");
        AUTO(free) char *path = shorten_path(printable, width, "…");
        assert_true(text_width(name) <= width && text_width(path) <= width);
        assert_gives(text_printable(printable), printable);
        json_t *all = json_pack("[ssss]", valid, printable, name, path);
        assert_non_null(all);
        json_decref(all);
    }
}

TEST(width_counts_columns)
{
    assert_int_equal(text_width("関数e\u0301"), 5);
    assert_int_equal(text_head("関数", 3).length, strlen("関"));
    assert_string_equal(text_tail("関数", 3), "数");
    assert_string_equal(text_tail("e\u0301x", 1), "x");
}

TEST(names_lose_what_says_least)
{
    assert_gives(shorten_name("Map<K, V>::get(const K &)", 18, "…"), "Map<K, V>::get(…)");
    assert_gives(shorten_name("Map<K, V>::get(const K &)", 15, "…"), "Map<…>::get(…)");
    assert_gives(shorten_name("v8::internal::Scanner::Next", 18, "…"), "…::Scanner::Next");
    assert_gives(shorten_name("checkExpressionWithContext", 13, "…"), "che…thContext");
    assert_gives(shorten_path("/srv/demo/lib/app.js:12", 17, "…"), "…/lib/app.js:12");
    assert_gives(shorten_path("/srv/demo/lib/app.js:12", 9, "…"), "app.js:12");
}

TEST(shell_words_are_quoted_only_if_needed)
{
    assert_gives(text_shell_word("out/a-1.jbp"), "out/a-1.jbp");
    assert_gives(text_shell_word("it's $x"), "'it'\\''s $x'");
    assert_gives(text_shell_word(""), "''");
}

TEST(figures_do_not_round_to_all_or_nothing)
{
    assert_string_equal(figure_percent(99999, 100000).text, "99.9%");
    assert_string_equal(figure_percent(1, 100000).text, "<0.1%");
    assert_string_equal(figure_percent(7, 7).text, "100.0%");
    assert_string_equal(figure_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(figure_duration(999900000).text, "1.00s");
    assert_string_equal(figure_bytes(1536).text, "1.5 KiB");
}

TEST_MAIN(cmocka_unit_test(controls_overrides_and_bad_bytes_are_spelled_out),
          cmocka_unit_test(any_bytes_become_valid_and_fit_any_width),
          cmocka_unit_test(width_counts_columns), cmocka_unit_test(names_lose_what_says_least),
          cmocka_unit_test(shell_words_are_quoted_only_if_needed),
          cmocka_unit_test(figures_do_not_round_to_all_or_nothing))
