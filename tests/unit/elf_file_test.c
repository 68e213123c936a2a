#include "base/file.h"
#include "elf_fixture.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

static struct elf_file *open_bytes(const void *bytes, size_t size)
{
    int fd = memfd_create("fixture", MFD_CLOEXEC);
    assert_int_equal(file_write_all(fd, bytes, size), 0);
    return elf_file_open(fd, "/absent/fixture", "");
}

TEST(opening_keeps_no_descriptor)
{
    const char *paths[] = {FIXTURE("pie"), TESTS_SOURCE_DIR "/fixtures/library.c", "/dev/null"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        int fd = open(paths[i], O_RDONLY);
        AUTO(elf_file_close) struct elf_file *file = elf_file_open(fd, paths[i], "");
        assert_int_equal(file != NULL, i == 0);
        assert_int_equal(fcntl(fd, F_GETFD), -1);
    }
}

TEST(headers_agree_with_binutils)
{
    const char *path = FIXTURE("no_pie");
    AUTO(elf_file_close) struct elf_file *file = open_elf(path);
    tool_close(tool_open("readelf -n '%s' | grep 'Build ID: %s$'", path, elf_file_build_id(file)));
    assert_int_equal(elf_file_entry_point(file), address_of(path, "_start"));

    struct elf_bytes table = elf_file_eh_frame_hdr(file);
    struct elf_bytes section = elf_file_section(file, ".eh_frame_hdr");
    assert_true(table.data && table.data == section.data && table.size == section.size);
    assert_ptr_equal(elf_file_bytes_at(file, table.address + 4).data, table.data + 4);
    assert_null(elf_file_bytes_at(file, 0).data);

    uint64_t address = 0;
    assert_true(elf_file_address_of_offset(file, 0x1000, &address));
    assert_int_equal(address, 0x401000);
    assert_false(elf_file_address_of_offset(file, 1 << 30, &address));
}

TEST(exported_names_survive_the_loss_of_section_headers)
{
    const char *paths[] = {FIXTURE("library"), FIXTURE("library_sysv")};
    const char *names[] = {"exported_function", "calls_chosen", "outer", "inner", "fetch"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        size_t size;
        AUTO(free) Elf64_Ehdr *header = (void *)file_read_text(paths[i], &size);
        AUTO(elf_file_close) struct elf_file *whole = open_bytes(header, size);
        AUTO(elf_file_close) struct elf_file *cut = open_bytes(header, header->e_shoff);
        header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
        AUTO(elf_file_close) struct elf_file *bare = open_bytes(header, size);
        assert_string_equal(elf_file_build_id(bare), elf_file_build_id(whole));
        for (size_t j = 0; j < COUNT_OF(names); j++) {
            uint64_t address = address_of(paths[i], names[j]);
            assert_string_equal(name_at(cut, address), names[j]);
            assert_string_equal(name_at(bare, address), names[j]);
        }
        assert_string_equal(name_at(bare, address_of(paths[i], "static_function")), "");
    }
}

TEST(a_file_truncated_while_open_reads_as_zeros)
{
    AUTO(scratch_free) char *directory = scratch_new();
    AUTO(free) char *path = scratch_copy(directory, "program", FIXTURE("static"));
    uint64_t address = address_of(path, "main");
    AUTO(elf_file_close) struct elf_file *file = open_elf(path);
    const char *name = name_at(file, address);
    struct elf_bytes code = elf_file_bytes_at(file, address);
    assert_int_equal(truncate(path, 0), 0);
    assert_int_equal(code.data[0], 0);
    assert_true(elf_file_has_changed(file));
    assert_string_equal(name_at(file, address), "");
    assert_string_equal(name, "main");
}

TEST(a_file_overwritten_while_open_gives_no_names_from_its_successor)
{
    AUTO(scratch_free) char *directory = scratch_new();
    AUTO(free) char *path = scratch_copy(directory, "library", FIXTURE("library"));
    AUTO(elf_file_close) struct elf_file *file = open_elf(path);
    assert_false(elf_file_has_changed(file));
    tool_close(tool_open("cat '%s' > '%s'", FIXTURE("library_sysv"), path));
    assert_string_equal(name_at(file, address_of(path, "outer")), "");
}

/* Returns how many names it found. */
static size_t use_everything(struct elf_file *file)
{
    size_t named = 0;
    for (uint64_t address = 0x1000; address < 0x1300; address += 24)
        named += *name_at(file, address) != '\0';
    struct elf_bytes all[] = {elf_file_eh_frame_hdr(file), elf_file_bytes_at(file, 0x1000),
                              elf_file_section(file, ".debug_info")};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        free(xmemdup(all[i].data, all[i].size));
    return named;
}

TEST(corrupt_files_are_survived)
{
    const char *paths[] = {FIXTURE("ibt"),      FIXTURE("library"),       FIXTURE("library_32"),
                           FIXTURE("embedded"), FIXTURE("library.debug"), FIXTURE("linked")};
    uint64_t seed = 1;
    size_t named = 0;
    for (size_t round = 0; round < 6000; round++) {
        size_t size;
        AUTO(free) char *bytes = file_read_text(paths[round % COUNT_OF(paths)], &size);
        for (uint64_t n = 1 + random_below(&seed, 24); n > 0; n--) {
            /* The headers and tables are at the two ends. */
            size_t reach = 64U << random_below(&seed, 8);
            size_t at = random_below(&seed, MIN(size, reach));
            at = random_below(&seed, 2) ? at : size - 1 - at;
            bytes[at] = (char)(random_below(&seed, 4) ? random_below(&seed, 256) : 0xff);
        }
        if (random_below(&seed, 8) == 0)
            size = random_below(&seed, size);
        AUTO(elf_file_close) struct elf_file *file = open_bytes(bytes, size);
        named += file ? use_everything(file) : 0;
    }
    assert_true(named > 1000);
}

TEST_MAIN(cmocka_unit_test(opening_keeps_no_descriptor),
          cmocka_unit_test(headers_agree_with_binutils),
          cmocka_unit_test(exported_names_survive_the_loss_of_section_headers),
          cmocka_unit_test(a_file_truncated_while_open_reads_as_zeros),
          cmocka_unit_test(a_file_overwritten_while_open_gives_no_names_from_its_successor),
          cmocka_unit_test(corrupt_files_are_survived))
