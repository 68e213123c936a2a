#include "unwind/tables.h"

bool tables_find(const struct address_space *space, uint64_t address, struct table_entry *entry)
{
    const struct mapping *mapping = address_space_mapping_at(space, address);
    if (!mapping)
        return false;
    entry->address = mapping_module_address(mapping, address);
    if (binary_find_fde(mapping->binary, entry->address, &entry->fde))
        return true;
    const struct live_code *code = address_space_code_at(space, address);
    if (!code)
        return false;
    entry->address = address - code->moved_by;
    return jbi_cfi_scan(&code->unwind_table, entry->address, &entry->fde);
}
