/* LLVM's libunwind. It keeps one array of all FDEs, which each removal goes through. Since version
 * 14, all that were added under one section's address are removed in one pass. */
#include "lib/unwinders/unwinder.h"

#include <stdlib.h>

typedef void entry_function(const void *entry);

static bool add_one(struct jbi_unwinder *unwinder, struct jbi_code_table *table)
{
    JBI_FOR_EACH_FDE (fde, table)
        JBI_CALL(entry_function, &unwinder->symbols, JBI_LLVM_ADD_FDE)(fde);
    return true;
}

static void remove_one(struct jbi_unwinder *unwinder, struct jbi_code_table *table)
{
    JBI_FOR_EACH_FDE (fde, table)
        JBI_CALL(entry_function, &unwinder->symbols, JBI_LLVM_REMOVE_FDE)(fde);
}

/* A group's section is one unused CIE, whose 64-bit length makes it end where a table starts. So
 * tables that lie anywhere are added under the same address. */
struct __attribute__((packed)) section {
    uint32_t has_wide_length;
    uint64_t length;
    uint32_t id;
    uint8_t rest[8]; /* The version, no augmentation, two alignments and the return column. */
};

static void extend(const struct jbi_symbols *symbols, void *registration,
                   struct jbi_code_table *table)
{
    /* Version 14 runs on past a terminator, but all stop at a CIE of version 0. */
    table->entries[table->size] = JBI_TABLE_END_BYTES - sizeof(uint32_t);
    struct section *section = registration;
    uintptr_t after_length = (uintptr_t)section + offsetof(struct section, id);
    *section =
        (struct section){UINT32_MAX, (uintptr_t)table->entries - after_length, 0, {1, 0, 1, 1}};
    JBI_CALL(entry_function, symbols, JBI_LLVM_ADD_SECTION)(section);
}

static void *publish(const struct jbi_symbols *symbols, const struct jbi_member *members,
                     size_t count)
{
    struct section *section = malloc(sizeof *section);
    for (size_t i = 0; section && i < count; i++)
        extend(symbols, section, members[i].table);
    return section;
}

static void withdraw(const struct jbi_symbols *symbols, void *section)
{
    JBI_CALL(entry_function, symbols, JBI_LLVM_REMOVE_SECTION)(section);
    free(section);
}

/* The array has its own copy of the range, but the entry is parsed at each use. */
static void blank(struct jbi_placed_fde *fde)
{
    __atomic_store_n(&fde->cie_distance, 0, __ATOMIC_RELAXED);
}

static const struct jbi_group_methods section_methods = {
    .publish = publish, .withdraw = withdraw, .extend = extend, .blank = blank, .tidy_limit = 4096};

bool jbi_llvm_start(struct jbi_unwinder *unwinder)
{
    void *const *at = unwinder->symbols.at;
    if (at[JBI_LLVM_ADD_SECTION] && at[JBI_LLVM_REMOVE_SECTION])
        unwinder->groups.methods = &section_methods;
    unwinder->add = add_one;
    unwinder->remove = remove_one;
    return at[JBI_LLVM_REMOVE_FDE] != NULL;
}
