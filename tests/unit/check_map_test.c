/* Each rule for perf maps, on the smallest file that breaks it. */
#include "check_fixture.h"
#include "unit.h"

#define A "7f0000100000 20 first\n"
#define B "7f0000100020 20 second\n"

#define assert_faults(text, wanted)                                                                \
    do {                                                                                           \
        AUTO(free)                                                                                 \
        char *found_ =                                                                             \
            faults_in(check_map, (struct source_file){"/dev/stdin", (const uint8_t *)(text),       \
                                                      sizeof(text) - 1});                          \
        assert_string_equal(found_, wanted);                                                       \
    } while (0)

TEST(what_perf_reads_well_passes)
{
    assert_faults(A "\n" B "0x00007F0000001000 0x0000000000000040 int a.b(int, long)\n"
                    "7f0000002000 8 f  \n7f0000003000 8 gr\xc3\xbc\xc3\x9f 7f0000003000 x y\n",
                  "");
}

TEST(lines_that_are_no_entries_are_errors_if_they_seem_meant_as_such)
{
    assert_faults(A "7f00001000G0 20 name\n1ffffffffffffffff 20 name\n", "bad-entry@2 bad-entry@3");
    assert_faults("Address Size Name\n# comment\n" A, "stray-text@1 stray-text@2");
    assert_faults("name 7f0000100000 20\n", "bad-entry@1");
    assert_faults(A "[jit] " B "# " B, "bad-entry@2 stray-text@3");
    assert_faults("\n\n", "no-code");
}

TEST(line_ends_and_starts_must_be_perfs)
{
    assert_faults("\xef\xbb\xbf" A "\0\0" B, "line-prefix@1 line-prefix@2");
    assert_faults(A "7f0000100020 20 second", "no-newline@2");
    assert_faults("7f0000100000 20 first\r\n", "crlf@1");
    assert_faults("7f0000100000 20 first\r7f0000100020 20 second\r", "joined-lines@1");
    assert_faults("7f0000100000 20 first" B, "joined-lines@1");
}

TEST(other_separators_are_only_remarked_on)
{
    assert_faults("7f0000100000\t20\tfirst\n7f0000100020,20,second\n", "separator@1 separator@2");
    assert_faults(" " A "7f0000100020 20  second\n", "separator@1 separator@2");
}

TEST(names_must_be_long_enough_and_printable)
{
    assert_faults("7f0000100000 20 fn\n7f0000100020 20\n", "short-name@1 short-name@2");
    assert_faults("7f0000100000 20 a\033[1m\n", "name-control@1");
    assert_faults("7f0000100000 20 caf\xe9\n", "name-encoding@1");
    assert_faults("7f0000100000 20 _ZN1a1bEv\n7f0000100020 20 _Zone\n", "mangled@1");
}

TEST(ranges_must_be_those_of_code)
{
    assert_faults("7f0000100000 0 empty\n", "zero-size@1");
    assert_faults("fffffffffffffffe 20 wraps\n40 20 offset\n", "range@1 range@2");
    assert_faults("139637977776128 20 decimal\n20000000 20000020 end\n", "range@1 range@2");
}

TEST(an_overlap_is_reported_on_the_later_line)
{
    assert_faults(B "7f0000100010 20 third\n", "overlap@2");
    assert_faults(A A "7f0000100010 20 first\n", "repeated-entry@2 repeated-entry@3");
    assert_faults(A "7f0000100008 8 first\n", "overlap@2");
}

TEST(decimal_sizes_are_told_from_hex_that_has_no_letters)
{
#define TEN(size)                                                                                  \
    "10000 " size " fn0\n10020 " size " fn1\n10040 " size " fn2\n10060 " size " fn3\n10080 " size  \
    " fn4\n"                                                                                       \
    "100a0 " size " fn5\n100c0 " size " fn6\n100e0 " size " fn7\n10100 " size " fn8\n10120 " size  \
    " fn9\n"
    assert_faults(TEN("32"), "decimal");
    assert_faults(TEN("20"), "");
    assert_faults(TEN("40"), "overlap@2 overlap@3");
}

TEST(a_map_in_another_place_is_remarked_on)
{
    AUTO(free)
    char *found = faults_in(check_map,
                            (struct source_file){"/var/perf-1.map", (const uint8_t *)A, strlen(A)});
    assert_string_equal(found, "map-renamed");
}

TEST_MAIN(cmocka_unit_test(what_perf_reads_well_passes),
          cmocka_unit_test(lines_that_are_no_entries_are_errors_if_they_seem_meant_as_such),
          cmocka_unit_test(line_ends_and_starts_must_be_perfs),
          cmocka_unit_test(other_separators_are_only_remarked_on),
          cmocka_unit_test(names_must_be_long_enough_and_printable),
          cmocka_unit_test(ranges_must_be_those_of_code),
          cmocka_unit_test(an_overlap_is_reported_on_the_later_line),
          cmocka_unit_test(decimal_sizes_are_told_from_hex_that_has_no_letters),
          cmocka_unit_test(a_map_in_another_place_is_remarked_on))
