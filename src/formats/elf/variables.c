/* Where a binary keeps its variables. */
#include "formats/elf/internal.h"

uint64_t elf_file_find_variable(const struct elf_file *file, const char *name, bool is_exported)
{
    struct elf_symbol_table table =
        is_exported ? elf_symbol_table_dynamic(file) : elf_symbol_table_static(file);
    /* Nearly every file lacks it, and this tells so far sooner than its symbols would. */
    if (!table.count || !memmem(table.strings.data, table.strings.size, name, strlen(name)))
        return 0;
    GElf_Sym symbol;
    for (uint32_t i = 1; i < table.count && gelf_getsym(table.entries, (int)i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF)
            continue;
        struct span found = elf_symbol_name(&table, &symbol);
        if (found.length == strlen(name) && memcmp(found.text, name, found.length) == 0)
            return symbol.st_value;
    }
    return 0;
}

uint64_t elf_file_variables(const struct elf_file *file, uint64_t *address)
{
    struct address_range range = {0};
    VEC_FOR (segment, file->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            range = (struct address_range){segment->p_vaddr, segment->p_vaddr + segment->p_memsz};
    const GElf_Phdr *fixed = elf_file_segment(file, PT_GNU_RELRO);
    if (fixed)
        range.start = MAX(range.start, fixed->p_vaddr + fixed->p_memsz);
    *address = range.start;
    return range.end - MIN(range.start, range.end);
}
