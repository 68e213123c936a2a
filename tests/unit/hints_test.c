#include "runtimes/lookahead.h"
#include "runtimes/row.h"
#include "unit.h"

#include <stdio.h>
#include <sys/stat.h>

#define STRINGS(...) ((char *const[]){__VA_ARGS__, NULL})

static struct hints *hints_for(char *const *environment)
{
    struct hints *hints = hints_new("/bin/true", STRINGS("true"), environment);
    runtimes_add_hints(hints);
    return hints;
}

static const char *value(const struct hints *hints, const char *name)
{
    return environment_value(hints_environment(hints), name);
}

static char *write_in(const char *directory, const char *name, const char *text)
{
    char *path = xformat("%s/%s", directory, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    return path;
}

TEST(the_directory_is_private_and_goes_with_all_in_it)
{
    struct hints *hints = hints_for(STRINGS("TMPDIR=/no/such/directory"));
    AUTO(free) char *directory = xstrdup(hints_directory(hints));
    struct stat status;
    assert_int_equal(stat(directory, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    AUTO(free) char *inside = write_in(directory, "dotnet/jit-1.dump", "");
    AUTO(free) char *beside = xformat("%s2/jit-1.dump", directory);
    AUTO(free) char *above = xformat("%s/../jit-1.dump", directory);
    assert_true(hints_own_path(hints, inside));
    assert_false(hints_own_path(hints, beside) || hints_own_path(hints, above));
    hints_free(hints);
    assert_int_equal(access(directory, F_OK), -1);
}

TEST(a_link_in_the_directory_is_not_followed)
{
    AUTO(hints_free) struct hints *other = hints_for(NULL);
    AUTO(free) char *kept = write_in(hints_directory(other), "kept", "");
    struct hints *hints = hints_for(NULL);
    AUTO(free) char *link = xformat("%s/link", hints_directory(hints));
    assert_int_equal(symlink(hints_directory(other), link), 0);
    hints_free(hints);
    assert_int_equal(access(kept, F_OK), 0);
}

TEST(the_users_own_switches_are_left_alone)
{
    AUTO(hints_free)
    struct hints *hints = hints_for(STRINGS("COMPlus_PerfMapEnabled=0", "ENABLE_JITPROFILING=0",
                                            "MVM_JIT_PERF_MAP=1", "ERL_FLAGS=+JPperf map"));
    assert_null(value(hints, "DOTNET_PerfMapEnabled"));
    assert_null(value(hints, "ERL_OTP25_FLAGS"));
    assert_null(value(hints, "JITDUMPDIR"));
    assert_string_equal(value(hints, "ENABLE_JITPROFILING"), "0");
    assert_string_equal(value(hints, "MVM_JIT_PERF_MAP"), "1");
}

TEST(php_scans_what_it_would_have_and_then_our_directory)
{
    static const struct {
        char *variable;
        const char *before_ours;
    } cases[] = {{"A=", ":"}, {"PHP_INI_SCAN_DIR=/x", "/x:"}, {"PHP_INI_SCAN_DIR=", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(hints_free) struct hints *hints = hints_for(STRINGS(cases[i].variable));
        AUTO(free) char *wanted = xformat("%s%s/php", cases[i].before_ours, hints_directory(hints));
        assert_string_equal(value(hints, "PHP_INI_SCAN_DIR"), wanted);
    }
}

/* No adapters lie beside this test. */
TEST(without_adapters_node_and_python_get_no_hints)
{
    AUTO(hints_free) struct hints *hints = hints_for(NULL);
    assert_null(value(hints, "NODE_OPTIONS"));
    assert_null(value(hints, "PYTHONPATH"));
    assert_non_null(value(hints, "MVM_JIT_PERF_MAP"));
}

TEST(an_erlang_built_without_its_jit_gets_no_flags)
{
    AUTO(hints_free) struct hints *scratch = hints_for(NULL);
    const char *root = hints_directory(scratch);
    free(hints_make_subdirectory(scratch, "bin"));
    free(hints_make_subdirectory(scratch, "erts-14"));
    free(hints_make_subdirectory(scratch, "erts-14/bin"));
    AUTO(free) char *erl = write_in(root, "bin/erl", "");
    assert_int_equal(chmod(erl, 0700), 0);
    AUTO(free) char *path = xformat("PATH=%s/bin", root);
    for (int has_jit = 0; has_jit <= 1; has_jit++) {
        free(write_in(root, "erts-14/bin/beam.smp", has_jit ? "beamasm_init" : "process_main"));
        AUTO(hints_free) struct hints *hints = hints_for(STRINGS(path));
        assert_int_equal(value(hints, "ERL_OTP26_FLAGS") != NULL, has_jit);
    }
}

TEST(a_file_is_ours_only_while_our_switch_reaches_its_writer)
{
    AUTO(hints_free) struct hints *hints = hints_for(NULL);
    AUTO(free) char *path = xformat("%s/dotnet/jit-1.dump", hints_directory(hints));
    struct announcement_file file = {.path = path, .environment = hints_environment(hints)};
    assert_true(runtime_wrote_for_us(&dotnet_runtime, hints, &file));
    file.environment = STRINGS("DOTNET_PerfMapEnabled=2");
    assert_false(runtime_wrote_for_us(&dotnet_runtime, hints, &file));
    file.environment = hints_environment(hints);
    assert_true(runtime_wrote_for_us(&cpython_runtime, hints, &file)); /* It may host .NET. */
    file.path = "/tmp/jit-1.dump";
    assert_false(runtime_wrote_for_us(NULL, hints, &file));
}

TEST(a_word_is_found_whole_in_a_file_that_the_command_names)
{
    AUTO(hints_free) struct hints *scratch = hints_for(NULL);
    AUTO(free) char *script = write_in(hints_directory(scratch), "run.sh", "x --one-more --two\n");
    AUTO(free) char *pipe = xformat("%s/pipe", hints_directory(scratch));
    assert_int_equal(mkfifo(pipe, 0600), 0);
    AUTO(hints_free) struct hints *hints = hints_new("/bin/sh", STRINGS("sh", pipe, script), NULL);
    assert_true(lookahead_finds(hints, LIST("--two")));
    assert_false(lookahead_finds(hints, LIST("--one")));
}

TEST_MAIN(cmocka_unit_test(the_directory_is_private_and_goes_with_all_in_it),
          cmocka_unit_test(a_link_in_the_directory_is_not_followed),
          cmocka_unit_test(the_users_own_switches_are_left_alone),
          cmocka_unit_test(php_scans_what_it_would_have_and_then_our_directory),
          cmocka_unit_test(without_adapters_node_and_python_get_no_hints),
          cmocka_unit_test(an_erlang_built_without_its_jit_gets_no_flags),
          cmocka_unit_test(a_file_is_ours_only_while_our_switch_reaches_its_writer),
          cmocka_unit_test(a_word_is_found_whole_in_a_file_that_the_command_names))
