#include "base/file.h"
#include "formats/kernel_symbols.h"
#include "unit.h"

#include <string.h>
#include <sys/mman.h>

#define CORE UINT64_C(0xffffffff81000000)
#define MODULES UINT64_C(0xffffffffc0000000)

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
                              "ffffffff81000000 T _stext\n"
                              "ffffffff81000000 t startup\n"
                              "ffffffff81000100 T __sched_text_start\n"
                              "ffffffff81000100 T __pfx___schedule\n"
                              "ffffffff81000110 t __schedule\n"
                              "ffffffff81003000 T __memcpy\n"
                              "ffffffff81003000 T memcpy\n"
                              "ffffffff81003100 T _etext\n"
                              "ffffffff81200000 D some_data\n"
                              "ffffffffc0002000 t second\t[disk]\n"
                              "ffffffffc0000000 t first\t[disk]\n"
                              "ffffffffc0008000 d table\t[disk]\n"
                              "ffffffffc0020000 t bpf_prog_b\t[bpf]\n"
                              "ffffffffc0010000 t bpf_prog_a\t[bpf]\n";

struct expectation {
    uint64_t address;
    const char *name;
};

static void check(const char *text, const struct expectation *expected, size_t count)
{
    AUTO(close) int fd = memfd_create("kallsyms", MFD_CLOEXEC);
    assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
    AUTO(free) char *path = xformat("/proc/self/fd/%d", fd);
    /* The answers must not depend on how much has been read, so each gets to be the first. */
    for (size_t first = 0; first < count; first++) {
        struct kernel_symbols *symbols = kernel_symbols_open(path);
        for (size_t i = 0; i < count; i++) {
            struct expectation next = expected[(first + i) % count];
            struct native_symbol symbol;
            bool found = kernel_symbols_find(symbols, next.address, &symbol);
            assert_string_equal(found ? symbol.name : "", next.name);
            assert_true(!found || next.address - symbol.address < symbol.size);
        }
        kernel_symbols_close(symbols);
    }
}

TEST(only_addresses_in_text_are_named)
{
    static const struct expectation expected[] = {
        {CORE - 1, ""},
        {CORE, "startup"},
        {CORE + 0x2fff, "__schedule"},
        {CORE + 0x3000, "memcpy"},
        {CORE + 0x3100, ""},
        {CORE + 0x200008, ""},
        {MODULES + 0x1fff, "first"},
        {MODULES + 0x2010, "second"},
        {MODULES + 0x3000, ""},
        {MODULES + 0x8000, ""},
        {MODULES + 0x10040, "bpf_prog_a"},
        {MODULES + 0x18000, ""},
        {MODULES + 0x20000, "bpf_prog_b"},
        {UINT64_MAX, ""},
    };
    check(listing, expected, COUNT_OF(expected));
}

TEST(hidden_addresses_give_no_names)
{
    static const struct expectation expected[] = {{0, ""}, {CORE, ""}};
    check("0000000000000000 T _stext\n0000000000000000 t startup\n", expected, COUNT_OF(expected));
    check("", expected, COUNT_OF(expected));
}

TEST(reading_stops_after_the_address)
{
    /* With the pipe's writing end open, reading to the end would block until the alarm. */
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(file_write_all(ends[1], listing, strlen(listing)), 0);
    AUTO(free) char *path = xformat("/proc/self/fd/%d", ends[0]);
    struct kernel_symbols *symbols = kernel_symbols_open(path);
    struct native_symbol symbol;
    alarm(60);
    assert_true(kernel_symbols_find(symbols, CORE + 0x3000, &symbol));
    alarm(0);
    assert_string_equal(symbol.name, "memcpy");
    kernel_symbols_close(symbols);
    close(ends[0]);
    close(ends[1]);
}

TEST_MAIN(cmocka_unit_test(only_addresses_in_text_are_named),
          cmocka_unit_test(hidden_addresses_give_no_names),
          cmocka_unit_test(reading_stops_after_the_address))
