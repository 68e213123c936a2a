/* Our reader of call frame tables, beside libdw's, on the C library. */
#include "unit.h"

#include "unwind/binary.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gnu/libc-version.h>

static struct binary *open_libc(struct binaries *binaries)
{
    Dl_info info;
    assert_true(dladdr(gnu_get_libc_version(), &info));
    return binaries_get(binaries, &(struct mapped_file){.path = info.dli_fname, .build_id = ""}, "",
                        getpid());
}

static struct jbi_table frames_of(struct binary *binary)
{
    struct elf_bytes bytes = elf_file_section(binary->elf, ".eh_frame");
    return (struct jbi_table){.data = bytes.data, .size = bytes.size, .address = bytes.address};
}

/* Compares the plain cases: a register plus an offset, and registers saved in the frame. */
static bool compare_with_libdw(Dwarf_CFI *cfi, uint64_t address, const struct jbi_rule *rule)
{
    AUTO(free) Dwarf_Frame *frame = NULL;
    Dwarf_Op *ops, room[3];
    size_t count;
    assert_int_equal(dwarf_cfi_addrframe(cfi, address, &frame), 0);
    assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
    if (count != 1 || ops[0].atom != DW_OP_bregx || rule->kind != JBI_RULE_CALL)
        return false;
    assert_int_equal(rule->cfa.base, ops[0].number);
    assert_int_equal(rule->cfa.offset, (int64_t)ops[0].number2);
    size_t saved = 0;
    for (int number = 0; number < JBI_REGISTER_COUNT; number++) {
        assert_int_equal(dwarf_frame_register(frame, number, room, &ops, &count), 0);
        if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
            continue;
        saved++;
        for (size_t i = 0; i < rule->term_count; i++)
            saved -= rule->terms[i].target == number && rule->terms[i].is_loaded &&
                     rule->terms[i].offset == (int64_t)ops[1].number;
    }
    assert_int_equal(saved, 0);
    return true;
}

TEST(rules_agree_with_libdw_throughout_the_c_library)
{
    CLEANUP(binaries_free) struct binaries binaries = {0};
    struct binary *libc = open_libc(&binaries);
    AUTO(close) int fd = open(libc->path, O_RDONLY);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    struct jbi_table frames = frames_of(libc);
    struct jbi_fde listed, found;
    size_t tried = 0, compared = 0, outermost = 0, signal_frames = 0;
    for (size_t offset = 0; jbi_cfi_next(&frames, &offset, &listed);) {
        for (uint64_t address = listed.start; address < listed.end; address += 7, tried++) {
            struct jbi_rule rule;
            assert_true(binary_find_fde(libc, address, &found));
            assert_true(found.start == listed.start && found.end == listed.end);
            assert_true(jbi_cfi_rule(&found, address, &rule));
            compared += compare_with_libdw(cfi, address, &rule);
            outermost += rule.kind == JBI_RULE_OUTERMOST;
            signal_frames += rule.kind == JBI_RULE_SIGNAL && rule.term_count == JBI_REGISTER_COUNT;
        }
    }
    assert_true(tried > 100000 && compared > tried * 99 / 100 && outermost && signal_frames);
    dwarf_cfi_end(cfi);
    elf_end(elf);
}

TEST(a_plt_entry_has_a_deeper_frame_after_its_push)
{
    /* rsp + 8 + ((rip & 15) >= 11) * 8, as linkers write it. */
    static const uint8_t plt[] = {0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22};
    for (uint64_t address = 0x1020; address < 0x1030; address++) {
        struct jbi_term term;
        assert_true(jbi_cfi_expression(cursor_over(plt, sizeof plt), address, false, &term));
        assert_true(term.base == JBI_SP && !term.is_loaded);
        assert_int_equal(term.offset, address < 0x102b ? 8 : 16);
    }
}

TEST(a_damaged_table_gives_only_rules_that_are_safe_to_apply)
{
    enum { BYTES = 4096 };
    CLEANUP(binaries_free) struct binaries binaries = {0};
    struct jbi_table original = frames_of(open_libc(&binaries));
    size_t rules = 0;
    for (uint64_t round = 0, seed = 7; round < 2000; round++) {
        AUTO(free) uint8_t *copy = xmemdup(original.data, BYTES);
        for (int i = 0; i < 40; i++)
            copy[random_below(&seed, BYTES)] = (uint8_t)random_below(&seed, 256);
        struct jbi_table table = {.data = copy, .size = BYTES, .address = original.address};
        struct jbi_fde fde;
        struct jbi_rule rule;
        for (size_t offset = 0; jbi_cfi_next(&table, &offset, &fde);) {
            if (!jbi_cfi_rule(&fde, fde.end - 1, &rule))
                continue;
            rules++;
            assert_true(rule.cfa.base < JBI_REGISTER_COUNT &&
                        rule.term_count <= JBI_REGISTER_COUNT);
            for (size_t i = 0; i < rule.term_count; i++)
                assert_true(rule.terms[i].target < JBI_REGISTER_COUNT &&
                            (rule.terms[i].base < JBI_REGISTER_COUNT ||
                             rule.terms[i].base == JBI_BASE_CFA));
        }
    }
    assert_true(rules > 10000);
}

TEST_MAIN(cmocka_unit_test(rules_agree_with_libdw_throughout_the_c_library),
          cmocka_unit_test(a_plt_entry_has_a_deeper_frame_after_its_push),
          cmocka_unit_test(a_damaged_table_gives_only_rules_that_are_safe_to_apply))
