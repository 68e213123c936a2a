/* Reads the debugger's list as a debugger would, while code comes and goes at random. */
#include "unit.h"

#include <elf.h>
#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 3000, SLOT_BYTES = 48, BASE = 0x10000000, NAME_BYTES = 32 };

struct entry {
    const struct entry *next, *previous;
    const char *file;
    uint64_t size;
};

extern struct {
    uint32_t version, action;
    const struct entry *relevant, *first;
} descriptor __asm__("__jit_debug_descriptor");

static struct slot {
    int64_t id;
    char name[NAME_BYTES];
} slots[SLOTS];

static const void *address_of(size_t slot)
{
    return (const void *)(uintptr_t)(BASE + slot * SLOT_BYTES);
}

static size_t check_symbols(const char *file, const Elf64_Shdr *sections, const Elf64_Shdr *table)
{
    const Elf64_Sym *symbols = (const void *)(file + table->sh_offset);
    size_t count = table->sh_size / sizeof *symbols;
    for (const Elf64_Sym *symbol = symbols + 1; symbol < symbols + count; symbol++) {
        const struct slot *slot = &slots[(symbol->st_value - BASE) / SLOT_BYTES];
        const Elf64_Shdr *code = &sections[symbol->st_shndx];
        assert_true(slot->id > 0);
        assert_string_equal(file + sections[table->sh_link].sh_offset + symbol->st_name,
                            slot->name);
        assert_in_range(symbol->st_value, code->sh_addr,
                        code->sh_addr + code->sh_size - symbol->st_size);
    }
    return count - 1;
}

/* Returns the number of images. */
static size_t check_list(void)
{
    size_t images = 0, symbols = 0, live = 0;
    uint64_t end = 0;
    for (const struct entry *entry = descriptor.first; entry; entry = entry->next, images++) {
        assert_true(!entry->next || entry->next->previous == entry);
        const Elf64_Ehdr *header = (const void *)entry->file;
        const Elf64_Shdr *sections = (const void *)(entry->file + header->e_shoff);
        for (const Elf64_Shdr *at = sections; at < sections + header->e_shnum; at++) {
            if (at->sh_type == SHT_SYMTAB)
                symbols += check_symbols(entry->file, sections, at);
            if (at->sh_flags & SHF_ALLOC) {
                assert_true(at->sh_addr >= end);
                end = at->sh_addr + at->sh_size;
            }
        }
    }
    for (size_t i = 0; i < SLOTS; i++)
        live += slots[i].id > 0;
    assert_int_equal(symbols, live);
    return images;
}

static void load(size_t slot)
{
    static unsigned serial;
    snprintf(slots[slot].name, NAME_BYTES, "f%u", serial++);
    slots[slot].id = jb_code_load(slots[slot].name, address_of(slot), SLOT_BYTES - slot % 3, NULL);
    assert_true(slots[slot].id > 0);
}

static void change_at_random(uint64_t *seed, unsigned load_percent)
{
    size_t slot = random_below(seed, SLOTS), other = random_below(seed, SLOTS);
    struct slot was = slots[slot];
    if (random_below(seed, 100) < load_percent) {
        load(slot);
    } else if (was.id && random_below(seed, 4)) {
        assert_int_equal(jb_code_unload(was.id), 0);
        slots[slot].id = 0;
    } else if (was.id) {
        assert_int_equal(jb_code_move(was.id, address_of(other)), 0);
        slots[slot].id = 0;
        slots[other] = was;
    }
}

TEST(images_hold_just_the_live_code_and_never_overlap)
{
    assert_int_equal(jb_enable("gdb"), 0);
    uint64_t seed = 1;
    for (int round = 0; round < 1200; round++) {
        bool is_batch = round % 3 == 0;
        if (is_batch)
            jb_batch_begin();
        for (uint64_t left = is_batch ? random_below(&seed, 200) : 1; left; left--)
            change_at_random(&seed, round / 300 % 2 ? 0 : 70);
        if (is_batch)
            assert_int_equal(jb_batch_end(), 0);
        assert_in_range(check_list(), 2, 100);
    }
}

TEST(images_are_merged_and_leave_with_the_sink)
{
    assert_int_equal(jb_enable("gdb"), 0);
    for (size_t slot = 0; slot < SLOTS; slot++)
        load(slot);
    assert_in_range(check_list(), 2, SLOTS / 30);
    assert_int_equal(jb_disable("gdb"), 0);
    assert_null(descriptor.first->next->next);
    assert_int_equal(jb_enable("gdb"), 0);
    assert_in_range(check_list(), 2, SLOTS / 30);
}

TEST_MAIN(cmocka_unit_test(images_hold_just_the_live_code_and_never_overlap),
          cmocka_unit_test(images_are_merged_and_leave_with_the_sink))
