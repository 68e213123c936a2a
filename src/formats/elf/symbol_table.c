/* Locating .symtab and .dynsym, the latter also in a file without section headers. */
#include "formats/elf/internal.h"

enum { MAX_NAME_BYTES = 1 << 16, MAX_SYMBOLS = 1 << 28 };

static struct elf_symbol_table table_of(const struct elf_file *file, Elf_Data *entries,
                                        struct elf_bytes strings)
{
    if (!entries || entries->d_type != ELF_T_SYM || !entries->d_buf || !strings.data)
        return (struct elf_symbol_table){0};
    size_t count = entries->d_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
    return (struct elf_symbol_table){file, entries, (uint32_t)MIN(count, MAX_SYMBOLS), strings};
}

static struct elf_symbol_table table_in_section(const struct elf_file *file, uint32_t type)
{
    struct elf_section entries, strings;
    if (!file || !elf_section_of_type(file, type, &entries) ||
        !elf_section_at(file, entries.header.sh_link, &strings) ||
        strings.header.sh_type != SHT_STRTAB)
        return (struct elf_symbol_table){0};
    return table_of(file, elf_getdata(entries.handle, NULL), elf_section_raw_bytes(file, &strings));
}

/* What a tag of the dynamic segment points to. */
static struct elf_bytes dynamic_bytes(const struct elf_file *file, Elf_Data *dynamic, int64_t tag)
{
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(dynamic, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag == tag)
            return elf_file_bytes_at(file, entry.d_un.d_ptr);
    }
    return (struct elf_bytes){0};
}

/* A GNU hash table does not state it: the last symbol is the one that ends the last chain. */
static uint64_t count_in_gnu_hash(const struct elf_file *file, struct elf_bytes bytes)
{
    struct cursor table = elf_file_cursor(file, bytes);
    uint32_t bucket_count = cursor_u32(&table), first_hashed = cursor_u32(&table);
    uint32_t filter_words = cursor_u32(&table);
    cursor_u32(&table); /* The filter's shift. */
    cursor_take(&table, gelf_fsize(file->elf, ELF_T_ADDR, filter_words, EV_CURRENT));
    uint64_t last = 0;
    for (uint32_t i = 0; i < bucket_count && !table.failed; i++) {
        uint32_t chain_start = cursor_u32(&table);
        last = MAX(last, chain_start);
    }
    if (last < first_hashed)
        return 0;
    cursor_take(&table, (last - first_hashed) * sizeof(uint32_t));
    while (!(cursor_u32(&table) & 1) && !table.failed)
        last++;
    return table.failed ? 0 : last + 1;
}

static uint64_t count_dynamic_symbols(const struct elf_file *file, Elf_Data *dynamic)
{
    struct cursor hash = elf_file_cursor(file, dynamic_bytes(file, dynamic, DT_HASH));
    cursor_u32(&hash); /* The number of buckets. */
    uint32_t count = cursor_u32(&hash);
    return count ? count : count_in_gnu_hash(file, dynamic_bytes(file, dynamic, DT_GNU_HASH));
}

static Elf_Data *entries_in(const struct elf_file *file, struct elf_bytes bytes, uint64_t count,
                            Elf_Type type)
{
    size_t entry_size = gelf_fsize(file->elf, type, 1, EV_CURRENT);
    size_t size = MIN(count, bytes.size / entry_size) * entry_size;
    return size ? elf_getdata_rawchunk(file->elf, bytes.data - file->image, size, type) : NULL;
}

struct elf_symbol_table elf_symbol_table_static(const struct elf_file *file)
{
    return table_in_section(file, SHT_SYMTAB);
}

struct elf_symbol_table elf_symbol_table_dynamic(const struct elf_file *file)
{
    struct elf_symbol_table table = table_in_section(file, SHT_DYNSYM);
    const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
    if (table.count || !segment)
        return table;
    uint64_t tag_count = segment->p_filesz / gelf_fsize(file->elf, ELF_T_DYN, 1, EV_CURRENT);
    Elf_Data *dynamic =
        entries_in(file, elf_file_bytes_at(file, segment->p_vaddr), tag_count, ELF_T_DYN);
    Elf_Data *entries = entries_in(file, dynamic_bytes(file, dynamic, DT_SYMTAB),
                                   count_dynamic_symbols(file, dynamic), ELF_T_SYM);
    return table_of(file, entries, dynamic_bytes(file, dynamic, DT_STRTAB));
}

struct span elf_symbol_name(const struct elf_symbol_table *table, const GElf_Sym *symbol)
{
    struct cursor strings = cursor_over(
        table->strings.data, MIN(table->strings.size, (size_t)symbol->st_name + MAX_NAME_BYTES));
    cursor_seek(&strings, symbol->st_name);
    const char *name = cursor_string(&strings);
    if (starts_with(name, "__GI_")) /* glibc's alias for calls from within itself. */
        name += strlen("__GI_");
    return (struct span){name, strcspn(name, "@")};
}
