/* The bounds of functions whose symbols have no size, from the search table in .eh_frame_hdr. */
#include "formats/elf/internal.h"

#include <dwarf.h>

enum { ROW_BYTES = 8 };

struct search_table {
    struct cursor rows;
    uint64_t base;
    size_t count;
};

struct search_row {
    uint64_t function, description;
};

/* Empty unless it has the one layout that linkers write. */
static struct search_table search_table_of(const struct elf_file *file)
{
    static const uint8_t layout[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                     DW_EH_PE_datarel | DW_EH_PE_sdata4};
    struct elf_bytes bytes = elf_file_eh_frame_hdr(file);
    struct cursor header = elf_file_cursor(file, bytes);
    const uint8_t *found_layout = cursor_take(&header, sizeof layout);
    cursor_u32(&header); /* Where .eh_frame is. */
    uint64_t count = cursor_u32(&header);
    struct cursor rows = cursor_slice(&header, count * ROW_BYTES);
    if (!found_layout || rows.failed || memcmp(found_layout, layout, sizeof layout) != 0)
        return (struct search_table){0};
    return (struct search_table){rows, bytes.address, count};
}

static uint64_t read_relative(struct cursor *cursor, uint64_t base)
{
    return base + (uint64_t)(int32_t)cursor_u32(cursor);
}

/* The first row at or after `address`; its function is UINT64_MAX if there is none. */
static struct search_row first_row_from(const struct elf_file *file, uint64_t address)
{
    struct search_table table = search_table_of(file);
    struct search_row row = {.function = UINT64_MAX};
    for (size_t low = 0, high = table.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        cursor_seek(&table.rows, middle * ROW_BYTES);
        uint64_t function = read_relative(&table.rows, table.base);
        if (function < address) {
            low = middle + 1;
        } else {
            high = middle;
            row = (struct search_row){function, read_relative(&table.rows, table.base)};
        }
    }
    return row;
}

bool elf_extent_starting_at(const struct elf_file *file, uint64_t address,
                            struct address_range *extent)
{
    struct search_row row = first_row_from(file, address);
    if (row.function != address)
        return false;
    struct cursor fde = elf_file_cursor(file, elf_file_bytes_at(file, row.description));
    cursor_take(&fde, 2 * sizeof(uint32_t)); /* Its length and its CIE. */
    /* If the start agrees, the encoding is the usual one, and the CIE need not be read. */
    uint64_t start = read_relative(&fde, row.description + fde.pos);
    *extent = (struct address_range){start, start + cursor_u32(&fde)};
    return !fde.failed && start == address;
}

uint64_t elf_extent_next_start(const struct elf_file *file, uint64_t address)
{
    return first_row_from(file, address + 1).function;
}
