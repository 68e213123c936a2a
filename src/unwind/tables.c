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

bool tables_find_ended_rule(const struct address_space *space, uint64_t address, uint64_t time_ns,
                            struct jbi_rule *rule)
{
    const struct live_code *code = address_space_ended_code_at(space, address, time_ns);
    struct jbi_fde fde;
    return code && jbi_cfi_scan(&code->unwind_table, address - code->moved_by, &fde) &&
           jbi_cfi_rule(&fde, address - code->moved_by, rule);
}
