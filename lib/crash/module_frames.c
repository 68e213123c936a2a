/* A module's unwind table. It is read by copying: a library can be closed, or its file cut short,
 * while we look. */
#include "lib/crash/modules.h"
#include "lib/unwind/cfi_search.h"

struct search_table {
    struct jbi_memory *memory;
    uint64_t rows;
};

static bool fetch_search_row(void *source, uint64_t index, struct jbi_search_row *row)
{
    const struct search_table *table = source;
    return jbi_memory_read(table->memory, table->rows + index * sizeof *row, row, sizeof *row);
}

static uint64_t search_entry(struct jbi_memory *memory, uint64_t table, uint64_t address)
{
    static const uint8_t usual[] = {JBI_SEARCH_HEADER_START};
    struct jbi_search_header header;
    if (!jbi_memory_read(memory, table, &header, sizeof header) ||
        memcmp(&header, usual, sizeof usual))
        return 0;
    return jbi_search_rows(table, header.count, address, fetch_search_row,
                           &(struct search_table){memory, table + sizeof header});
}

/* Returns its size, or 0. */
static size_t copy_entry(struct jbi_memory *memory, uint64_t address, uint8_t *to, size_t capacity)
{
    uint32_t length;
    if (!jbi_memory_read(memory, address, &length, sizeof length))
        return 0;
    size_t size = sizeof length + length;
    return length >= sizeof length && size <= capacity && jbi_memory_read(memory, address, to, size)
               ? size
               : 0;
}

bool jbi_module_fde(struct jbi_modules *modules, const struct jbi_module *module, uint64_t address,
                    struct jbi_fde *fde)
{
    if (!module->eh_frame_hdr)
        return jbi_cfi_scan(&module->bare_eh_frame, address, fde);
    /* Makes a table of two entries, in which the function's seems to lie at its real address. */
    struct jbi_memory *memory = modules->memory;
    uint8_t *bytes = modules->entry_bytes;
    uint64_t entry = search_entry(memory, module->eh_frame_hdr, address);
    uint32_t to_cie;
    if (!entry || !jbi_memory_read(memory, entry + sizeof to_cie, &to_cie, sizeof to_cie))
        return false;
    size_t capacity = sizeof modules->entry_bytes;
    size_t cie_size = copy_entry(memory, entry + sizeof to_cie - to_cie, bytes, capacity);
    size_t fde_size = copy_entry(memory, entry, bytes + cie_size, capacity - cie_size);
    if (!cie_size || !fde_size)
        return false;
    to_cie = (uint32_t)(cie_size + sizeof to_cie);
    memcpy(bytes + to_cie, &to_cie, sizeof to_cie);
    struct jbi_table table = {bytes, cie_size + fde_size, .address = entry - cie_size};
    return jbi_cfi_scan(&table, address, fde);
}

struct jbi_table jbi_find_bare_eh_frame(uint64_t segment, uint64_t size)
{
    /* The section starts with a CIE, from which entries lead without a break to this function's. */
    static const char after_length[] = "\0\0\0\0\1z";
    const size_t needed = sizeof(uint32_t) + sizeof after_length;
    for (uint64_t at = segment - segment % 4; at + needed <= segment + size; at += 4) {
        struct jbi_table table = {(const uint8_t *)at, segment + size - at, .address = at};
        struct jbi_fde fde;
        if (memcmp(table.data + sizeof(uint32_t), after_length, sizeof after_length - 1) == 0 &&
            jbi_cfi_scan(&table, (uintptr_t)jbi_find_bare_eh_frame, &fde))
            return table;
    }
    return (struct jbi_table){0};
}
