#include "elf_fixture.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Opens a fixture as /app/library of a process whose root is `root`. */
static bool names_static_function(const char *fixture, const char *root)
{
    AUTO(elf_file_close)
    struct elf_file *file = elf_file_open(open(fixture, O_RDONLY), "/app/library", root);
    const char *found = name_at(file, address_of(FIXTURE("library"), "static_function"));
    if (*found)
        assert_string_equal(found, "static_function");
    return *found;
}

static bool is_found_at(const char *fixture, const char *place, const char *debug_file)
{
    AUTO(scratch_free) char *root = scratch_new();
    free(scratch_copy(root, place, debug_file));
    return names_static_function(fixture, root);
}

TEST(a_debug_link_is_followed_to_each_usual_place_unless_stale)
{
    const char *fixtures[] = {FIXTURE("linked"), FIXTURE("linked_by_crc")};
    const char *places[] = {"app/library.debug", "app/.debug/library.debug",
                            "usr/lib/debug/app/library.debug"};
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        for (size_t j = 0; j < COUNT_OF(places); j++) {
            assert_true(is_found_at(fixtures[i], places[j], FIXTURE("library.debug")));
            assert_false(is_found_at(fixtures[i], places[j], FIXTURE("other.debug")));
        }
    }
}

TEST(a_build_id_is_looked_up_under_the_processs_root_and_verified)
{
    AUTO(elf_file_close) struct elf_file *file = open_elf(FIXTURE("stripped"));
    const char *id = elf_file_build_id(file);
    AUTO(free) char *place = xformat("usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    assert_true(is_found_at(FIXTURE("stripped"), place, FIXTURE("library.debug")));
    assert_false(is_found_at(FIXTURE("stripped"), place, FIXTURE("other.debug")));
}

TEST(the_search_goes_on_past_a_fifo_and_past_the_stripped_file_itself)
{
    AUTO(scratch_free) char *root = scratch_new();
    free(scratch_copy(root, "app/.debug/library.debug", FIXTURE("linked")));
    free(scratch_copy(root, "usr/lib/debug/app/library.debug", FIXTURE("library.debug")));
    AUTO(free) char *fifo = xformat("%s/app/library.debug", root);
    assert_int_equal(mkfifo(fifo, 0600), 0);
    assert_true(names_static_function(FIXTURE("linked"), root));
}

TEST(embedded_symbols_are_read)
{
    assert_true(names_static_function(FIXTURE("embedded"), ""));
}

TEST(a_compressed_section_of_the_debug_file_equals_the_original)
{
    AUTO(elf_file_close) struct elf_file *original = open_elf(FIXTURE("library"));
    AUTO(elf_file_close) struct elf_file *linked = open_elf(FIXTURE("linked"));
    struct elf_bytes expected = elf_file_section(original, ".debug_info");
    struct elf_bytes found = elf_file_section(linked, ".debug_info");
    assert_true(found.size > 0 && found.size == expected.size);
    assert_memory_equal(found.data, expected.data, found.size);
    assert_null(elf_file_section(linked, ".absent").data);
}

TEST_MAIN(cmocka_unit_test(a_debug_link_is_followed_to_each_usual_place_unless_stale),
          cmocka_unit_test(a_build_id_is_looked_up_under_the_processs_root_and_verified),
          cmocka_unit_test(the_search_goes_on_past_a_fifo_and_past_the_stripped_file_itself),
          cmocka_unit_test(embedded_symbols_are_read),
          cmocka_unit_test(a_compressed_section_of_the_debug_file_equals_the_original))
