#include "base/span.h"
#include "base/u64map.h"
#include "elf_fixture.h"
#include "formats/demangle.h"
#include "formats/elf/internal.h"

#include <dlfcn.h>
#include <sys/auxv.h>

static Dl_info loaded_libc(void)
{
    Dl_info info;
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    assert_true(dladdr(dlsym(libc, "getpid"), &info));
    dlclose(libc);
    return info;
}

static uint64_t key_of_symbol(uint64_t address, const char *name)
{
    name += starts_with(name, "__GI_") ? strlen("__GI_") : 0;
    for (; *name && *name != '@' && *name != '\n'; name++)
        address = hash_u64(address) + (uint8_t)*name;
    return address;
}

/* Both ends of each function must have a name that nm lists at its start. */
static size_t compare_with_nm(const char *path, const char *path_for_nm)
{
    AUTO(elf_file_close) struct elf_file *file = open_elf(path);
    AUTO(tool_close) FILE *nm = tool_open("nm -S '%s' | grep '^[^ ]* [^ ]* [TtWi] '", path_for_nm);
    AUTO(vec) VEC(struct native_symbol) functions = {0};
    CLEANUP(u64map_free) struct u64map listed = {0};
    for (char line[1024], *rest; fgets(line, sizeof line, nm);) {
        uint64_t address = strtoull(line, &rest, 16), size = strtoull(rest, &rest, 16);
        *u64map_slot(&listed, key_of_symbol(address, rest + strlen(" T "))) = 1;
        VEC_PUSH(functions, {.address = address, .size = size});
    }
    VEC_FOR (function, functions) {
        const char *name = name_at(file, function->address);
        if (!u64map_get(&listed, key_of_symbol(function->address, name)))
            fail_msg("%s: '%s' at %#lx", path, name, function->address);
        assert_string_equal(name_at(file, function->address + function->size - 1), name);
    }
    return functions.count;
}

TEST(functions_agree_with_nm)
{
    const char *paths[] = {FIXTURE("pie"),    FIXTURE("no_pie"),    FIXTURE("no_plt"),
                           FIXTURE("static"), FIXTURE("templates"), FIXTURE("library_32")};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_true(compare_with_nm(paths[i], paths[i]) >= 4);
}

TEST(libc_is_named_from_its_debug_package)
{
    const char *path = loaded_libc().dli_fname;
    AUTO(elf_file_close) struct elf_file *libc = open_elf(path);
    const char *id = elf_file_build_id(libc);
    AUTO(free) char *debug = xformat("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    assert_true(compare_with_nm(path, debug) > 3000);

    const char *known[] = {"malloc", "free", "read", "puts", "strchr", "memcmp", "_int_malloc"};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        assert_string_equal(name_at(libc, address_of(debug, known[i])), known[i]);
}

/* objdump calls an ifunc's entry *ABS*+0xRESOLVER@plt. */
static size_t compare_plt_with_objdump(const char *path)
{
    AUTO(elf_file_close) struct elf_file *file = open_elf(path);
    AUTO(tool_close)
    FILE *objdump =
        tool_open("objdump -d -j .plt -j .plt.sec -j .plt.got '%s' | grep '@plt>:$'", path);
    size_t count = 0;
    for (char line[1024], *label; fgets(line, sizeof line, objdump); count++) {
        uint64_t address = strtoull(line, &label, 16);
        label = strtok(label, " <@");
        const char *resolver = starts_with(label, "*ABS*+") ? strchr(label, '+') : NULL;
        AUTO(free)
        char *expected =
            xformat("%s@plt", resolver ? name_at(file, strtoull(resolver, NULL, 16)) : label);
        assert_string_equal(name_at(file, address), expected);
        assert_string_equal(name_at(file, address + 7), expected);
    }
    return count;
}

TEST(plt_entries_agree_with_objdump)
{
    assert_true(compare_plt_with_objdump(FIXTURE("pie")) >= 4);
    assert_true(compare_plt_with_objdump(FIXTURE("symbol_in_plt")) >= 4);
    assert_true(compare_plt_with_objdump(FIXTURE("no_pie")) >= 4);
    assert_true(compare_plt_with_objdump(FIXTURE("ibt")) >= 4);
    assert_true(compare_plt_with_objdump(FIXTURE("no_plt")) >= 1);
    assert_true(compare_plt_with_objdump(loaded_libc().dli_fname) >= 20);
}

static bool section_has_name(const char *path, const char *section_name, const char *name)
{
    AUTO(elf_file_close) struct elf_file *file = open_elf(path);
    struct elf_bytes section = elf_file_section(file, section_name);
    for (size_t i = 0; i < section.size; i++) {
        AUTO(free) char *readable = demangle_symbol(name_at(file, section.address + i));
        if (strcmp(readable ? readable : name_at(file, section.address + i), name) == 0)
            return true;
    }
    return false;
}

TEST(an_ifuncs_plt_entry_has_its_name_and_not_its_resolvers)
{
    assert_true(section_has_name(FIXTURE("pie"), ".plt", "chosen_at_load@plt"));
    assert_true(section_has_name(FIXTURE("static"), ".plt", "chosen_at_load@plt"));
    assert_true(section_has_name(FIXTURE("static"), ".plt", "strlen@plt"));
}

TEST(both_halves_of_an_ibt_plt_entry_are_named)
{
    assert_true(section_has_name(FIXTURE("ibt"), ".plt.sec", "puts@plt"));
    assert_true(section_has_name(FIXTURE("ibt"), ".plt", "puts@plt"));
}

TEST(compiled_templates_and_lambdas_are_readable)
{
    assert_true(section_has_name(FIXTURE("templates"), ".text", "shapes::Box<long>::area"));
    assert_true(
        section_has_name(FIXTURE("templates"), ".text", "main::{lambda(long)#1}::operator()"));
}

/* Checks the name and range of each 16-byte piece of assembly.S. */
static void check_pieces(const char *path, const char *const names[static 11])
{
    AUTO(elf_file_close) struct elf_file *file = open_elf(path);
    uint64_t address = address_of(FIXTURE("library"), "outer");
    for (size_t i = 0; i < 11; i++, address += 16) {
        assert_string_equal(name_at(file, address), names[i]);
        assert_string_equal(name_at(file, address + 15), names[i]);
        struct native_symbol symbol;
        if (elf_file_find_symbol(file, address + 8, &symbol))
            assert_true(symbol.address == address && symbol.size == 16);
    }
}

TEST(assembly_is_named_piece_by_piece)
{
    check_pieces(FIXTURE("library"),
                 (const char *[]){"outer", "inner", "outer", "", "unsized", "static_label",
                                  "unsized_with_cfi", "", "fetch", "internal", "versioned"});
}

TEST(stripped_code_never_takes_its_neighbours_name)
{
    check_pieces(FIXTURE("stripped"),
                 (const char *[]){"outer", "inner", "outer", "", "", "", "unsized_with_cfi", "",
                                  "fetch", "", "versioned"});
}

TEST(the_vdso_is_named)
{
    AUTO(elf_file_close) struct elf_file *vdso = elf_file_open_vdso();
    assert_non_null(vdso);
    assert_int_equal(elf_file_machine(vdso), EM_X86_64);
    void *handle = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    const uint8_t *code = dlsym(handle, "__vdso_clock_gettime");
    uint64_t address = (uintptr_t)code - getauxval(AT_SYSINFO_EHDR);
    assert_string_equal(name_at(vdso, address), "clock_gettime");
    dlclose(handle);
}

/* Whether the running kernel's vDSO has such stubs depends on how it was built. */
TEST(the_code_behind_a_vdsos_stub_has_the_stubs_name)
{
    uint64_t body = address_of(FIXTURE("library"), "stub_body");
    AUTO(elf_file_close) struct elf_file *file = open_elf(FIXTURE("stripped"));
    file->is_vdso = true;
    assert_string_equal(name_at(file, body - 1), "versioned");
    assert_string_equal(name_at(file, body), "stub");
    assert_string_equal(name_at(file, body + 15), "stub");
}

TEST_MAIN(cmocka_unit_test(functions_agree_with_nm),
          cmocka_unit_test(libc_is_named_from_its_debug_package),
          cmocka_unit_test(plt_entries_agree_with_objdump),
          cmocka_unit_test(an_ifuncs_plt_entry_has_its_name_and_not_its_resolvers),
          cmocka_unit_test(both_halves_of_an_ibt_plt_entry_are_named),
          cmocka_unit_test(compiled_templates_and_lambdas_are_readable),
          cmocka_unit_test(assembly_is_named_piece_by_piece),
          cmocka_unit_test(stripped_code_never_takes_its_neighbours_name),
          cmocka_unit_test(the_vdso_is_named),
          cmocka_unit_test(the_code_behind_a_vdsos_stub_has_the_stubs_name))
