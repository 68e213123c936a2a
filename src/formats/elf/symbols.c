/* From an address to the name of its function. Loading sorts addresses and reads no names: aliases
 * and symbols without a size are settled when someone asks about them. */
#include "base/file_view.h"
#include "base/sort.h"
#include "formats/elf/internal.h"
#include "formats/elf/range_index.h"
#include "formats/elf/stubs.h"
#include "formats/symbol_alias.h"

#include <xxhash.h>

/* The value of an indexed range is its table's number above its symbol's. */
enum { TABLE_SHIFT = 28 };
enum table_kind { TABLE_DYNAMIC, TABLE_OWN, TABLE_DEBUG, TABLE_KINDS };

/* A pass over a large table lets go of the pages behind it at such intervals. */
enum {
    RELEASE_STEP_BYTES = 512 << 10,
    RELEASE_STEP_SYMBOLS = RELEASE_STEP_BYTES / sizeof(GElf_Sym)
};

struct fetched_symbol {
    uint32_t value;
    GElf_Sym symbol;
    struct span name;
};

struct elf_symbols {
    struct elf_symbol_table tables[TABLE_KINDS];
    struct address_range code; /* Positions in the index count from its start. */
    struct range_index index;
    struct u64map by_name; /* From a hash to the value of a range. Made on first use. */
    VEC(struct fetched_symbol) fetched; /* By value. */
    bool lists_static_functions;
};

static struct address_range span_of_code(const struct elf_file *file)
{
    struct address_range code = {UINT64_MAX, 0};
    VEC_FOR (segment, file->segments) {
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            code.start = MIN(code.start, segment->p_vaddr);
            code.end = MAX(code.end, segment->p_vaddr + segment->p_memsz);
        }
    }
    if (!code.end) /* An object file, or an image that a JIT made. */
        code = elf_sections_span_of_code(file);
    if (code.end > code.start && code.end - code.start > UINT32_MAX)
        code.end = code.start + UINT32_MAX;
    return code;
}

static bool holds(struct address_range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

/* Empty unless the symbol is in an executable section. */
static struct address_range code_section_of(const struct elf_symbol_table *table,
                                            const GElf_Sym *symbol)
{
    struct elf_section section;
    if (!elf_section_at(table->file, symbol->st_shndx, &section) ||
        !(section.header.sh_flags & SHF_EXECINSTR))
        return (struct address_range){0};
    uint64_t start = elf_section_address(table->file, &section);
    return (struct address_range){start, start + section.header.sh_size};
}

/* In an object file, a symbol's value counts from its section. */
static bool read_symbol(const struct elf_symbol_table *table, uint32_t index, GElf_Sym *symbol)
{
    if (!gelf_getsym(table->entries, (int)index, symbol))
        return false;
    if (table->file->header.e_type == ET_REL) {
        struct address_range section = code_section_of(table, symbol);
        symbol->st_value = section.end ? section.start + symbol->st_value : 0;
    }
    return true;
}

static bool is_code_label(const struct elf_symbol_table *table, const GElf_Sym *symbol)
{
    if (!holds(code_section_of(table, symbol), symbol->st_value))
        return false;
    /* Assemblers' own labels, and the notes that the annobin plugin leaves. */
    struct span name = elf_symbol_name(table, symbol);
    return name.length && name.text[0] != '.' && name.text[0] != '$';
}

static void add_range(struct elf_symbols *symbols, uint64_t start, uint64_t size, uint32_t value)
{
    uint32_t position = (uint32_t)(start - symbols->code.start);
    uint32_t end = position + (uint32_t)MIN(size, symbols->code.end - start);
    VEC_PUSH(symbols->index.ranges, {.start = position, .end = end, .value = value});
}

/* The vDSO exports stubs that jump to its real, static functions. */
static void add_jump_target(struct elf_file *file, const GElf_Sym *stub, uint32_t value)
{
    const struct elf_stub_reader *reader = elf_stub_reader_for(elf_file_machine(file));
    struct elf_bytes code = elf_file_bytes_at(file, stub->st_value);
    code.size = MIN(code.size, stub->st_size);
    uint64_t target;
    struct address_range body;
    if (reader && reader->read_jump(code, &target) && holds(file->symbols->code, target) &&
        elf_extent_starting_at(file, target, &body))
        add_range(file->symbols, body.start, body.end - body.start, value);
}

static void release_pages(const struct elf_symbol_table *table)
{
    file_view_release_pages(table->file->image, table->file->image_size);
}

static void add_table(struct elf_file *file, enum table_kind kind, struct elf_symbol_table table)
{
    struct elf_symbols *symbols = file->symbols;
    symbols->tables[kind] = table;
    VEC_RESERVE(symbols->index.ranges, table.count);
    GElf_Sym symbol;
    for (uint32_t i = 1; i < table.count && read_symbol(&table, i, &symbol); i++) {
        if (i % RELEASE_STEP_SYMBOLS == 0)
            release_pages(&table);
        if (!holds(symbols->code, symbol.st_value) || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_shndx == SHN_ABS)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
        if (!is_function && !(type == STT_NOTYPE && is_code_label(&table, &symbol)))
            continue;
        uint32_t value = (uint32_t)kind << TABLE_SHIFT | i;
        add_range(symbols, symbol.st_value, symbol.st_size, value);
        if (kind != TABLE_DYNAMIC)
            symbols->lists_static_functions |= GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
        else if (file->is_vdso && !symbols->lists_static_functions)
            add_jump_target(file, &symbol, value);
    }
}

static struct elf_symbols *symbols_of(struct elf_file *file)
{
    if (file->symbols)
        return file->symbols;
    struct elf_symbols *symbols = file->symbols = xcalloc(1, sizeof *symbols);
    symbols->code = span_of_code(file);
    add_table(file, TABLE_OWN, elf_symbol_table_static(file));
    if (!symbols->lists_static_functions) {
        struct elf_symbol_table table = elf_symbol_table_static(debug_file_of(file));
        if (table.count == 0)
            table = elf_symbol_table_static(debug_file_embedded_in(file));
        add_table(file, TABLE_DEBUG, table);
    }
    add_table(file, TABLE_DYNAMIC, elf_symbol_table_dynamic(file));
    range_index_build(&symbols->index);
    return symbols;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
    if (!symbols)
        return;
    VEC_FREE(symbols->index.ranges);
    VEC_FREE(symbols->fetched);
    u64map_free(&symbols->by_name);
    free(symbols);
}

static struct span name_of_value(const struct elf_symbols *symbols, uint32_t value,
                                 GElf_Sym *symbol)
{
    size_t up_to = COUNT_UP_TO(symbols->fetched.items, symbols->fetched.count, .value, value);
    if (up_to && symbols->fetched.items[up_to - 1].value == value) {
        *symbol = symbols->fetched.items[up_to - 1].symbol;
        return symbols->fetched.items[up_to - 1].name;
    }
    const struct elf_symbol_table *table = &symbols->tables[value >> TABLE_SHIFT];
    return read_symbol(table, value % (1U << TABLE_SHIFT), symbol) ? elf_symbol_name(table, symbol)
                                                                   : (struct span){0};
}

struct choice {
    struct symbol_alias alias;
    const struct elf_symbol_table *table;
    GElf_Sym symbol;
};

/* The best name among the ranges of `match` that end at `end`. */
static struct choice choose_alias(const struct elf_symbols *symbols, struct range_match match,
                                  uint32_t end)
{
    struct choice best = {0};
    for (size_t i = 0; i < match.count; i++) {
        uint32_t value = match.first[i].value;
        struct choice next = {.table = &symbols->tables[value >> TABLE_SHIFT]};
        if (match.first[i].end != end)
            continue;
        struct span name = name_of_value(symbols, value, &next.symbol);
        int type = GELF_ST_TYPE(next.symbol.st_info), binding = GELF_ST_BIND(next.symbol.st_info);
        next.alias = (struct symbol_alias){.name = name,
                                           .is_ifunc = type == STT_GNU_IFUNC,
                                           .is_label = type == STT_NOTYPE,
                                           .is_local = binding == STB_LOCAL,
                                           .is_weak = binding == STB_WEAK};
        if (symbol_alias_is_better(&next.alias, &best.alias))
            best = next;
    }
    return best;
}

/* How far a symbol without a size surely reaches, the next symbol aside. */
static uint64_t reach_of_unsized(const struct elf_file *file, const struct choice *choice)
{
    uint64_t start = choice->symbol.st_value;
    if (file->symbols->lists_static_functions) {
        /* Even so, an object that was stripped before linking may follow. */
        uint64_t next_function = elf_extent_next_start(file, start);
        uint64_t section_end = code_section_of(choice->table, &choice->symbol).end;
        return MIN(next_function, section_end);
    }
    struct address_range extent;
    bool is_known = !choice->alias.is_label && elf_extent_starting_at(file, start, &extent);
    return is_known ? extent.end : start;
}

/* The name at `address`, or an empty one, and the addresses that have the same answer. */
static struct span find_name(struct elf_file *file, uint64_t address, struct address_range *same)
{
    const struct elf_symbols *symbols = symbols_of(file);
    if (!holds(symbols->code, address))
        return (struct span){0};
    uint64_t base = symbols->code.start;
    struct range_match match = range_index_find(&symbols->index, (uint32_t)(address - base));
    *same = (struct address_range){base + match.same_from, base + match.same_until};
    if (match.end)
        return choose_alias(symbols, match, match.end).alias.name;

    /* A label inside a function does not outlast it. */
    if (match.count == 0 || match.same_from > match.first->start)
        return (struct span){0};
    struct choice choice = choose_alias(symbols, match, match.first->start);
    uint64_t reach = choice.table ? reach_of_unsized(file, &choice) : 0;
    same->end = MIN(same->end, reach);
    return address < same->end ? choice.alias.name : (struct span){0};
}

struct span elf_symbols_name_at(struct elf_file *file, uint64_t address)
{
    struct address_range same = {0};
    struct span name = find_name(file, address, &same);
    return same.start == address ? name : (struct span){0};
}

static bool find_function(struct elf_file *file, uint64_t address, struct native_symbol *symbol)
{
    struct address_range same = {0};
    struct span name = find_name(file, address, &same);
    if (name.length == 0)
        return false;
    *symbol = (struct native_symbol){same.start, same.end - same.start,
                                     string_pool_add(&file->names, name.text, name.length)};
    return true;
}

bool elf_file_find_symbol(struct elf_file *file, uint64_t address, struct native_symbol *symbol)
{
    if (elf_file_has_changed(file))
        return false;
    /* Symbols do not count within a PLT: lld moves an ifunc's there, with its resolver's size. */
    bool found = elf_plt_holds(file, address) ? elf_plt_find_symbol(file, address, symbol)
                                              : find_function(file, address, symbol);
    return found && !elf_file_has_changed(file);
}

static void list_candidates(struct elf_symbols *symbols, const uint64_t *addresses, size_t count)
{
    const struct indexed_range *last = NULL;
    symbols->fetched.count = 0;
    for (const uint64_t *address = addresses; address < addresses + count; address++) {
        if (!holds(symbols->code, *address))
            continue;
        struct range_match match =
            range_index_find(&symbols->index, (uint32_t)(*address - symbols->code.start));
        for (size_t i = 0; match.first != last && i < match.count; i++)
            VEC_PUSH(symbols->fetched, {.value = match.first[i].value});
        last = match.first;
    }
}

void elf_file_fetch_symbols(struct elf_file *file, const uint64_t *addresses, size_t count)
{
    if (elf_file_has_changed(file))
        return;
    struct elf_symbols *symbols = symbols_of(file);
    list_candidates(symbols, addresses, count);
    VEC_SORT_BY(symbols->fetched, .value);
    uint32_t step = 0;
    VEC_FOR (fetched, symbols->fetched) {
        const struct elf_symbol_table *table = &symbols->tables[fetched->value >> TABLE_SHIFT];
        if (step != fetched->value / RELEASE_STEP_SYMBOLS)
            release_pages(table);
        step = fetched->value / RELEASE_STEP_SYMBOLS;
        read_symbol(table, fetched->value % (1U << TABLE_SHIFT), &fetched->symbol);
    }
    VEC_SORT_BY(symbols->fetched, .symbol.st_name);
    VEC_FOR (fetched, symbols->fetched) {
        const struct elf_symbol_table *table = &symbols->tables[fetched->value >> TABLE_SHIFT];
        if (step != fetched->symbol.st_name / RELEASE_STEP_BYTES)
            release_pages(table);
        step = fetched->symbol.st_name / RELEASE_STEP_BYTES;
        struct span name = elf_symbol_name(table, &fetched->symbol);
        fetched->name =
            (struct span){string_pool_add(&file->names, name.text, name.length), name.length};
    }
    VEC_SORT_BY(symbols->fetched, .value);
}

bool elf_file_find_function(struct elf_file *file, const char *name, uint64_t *address)
{
    struct elf_symbols *symbols = symbols_of(file);
    GElf_Sym symbol;
    if (!symbols->by_name.count) {
        VEC_FOR (range, symbols->index.ranges) {
            struct span own = name_of_value(symbols, range->value, &symbol);
            uint64_t *slot = u64map_slot(&symbols->by_name, XXH3_64bits(own.text, own.length));
            *slot = *slot ? *slot : range->value;
        }
    }
    uint64_t value = u64map_get(&symbols->by_name, XXH3_64bits(name, strlen(name)));
    struct span found = value ? name_of_value(symbols, (uint32_t)value, &symbol) : (struct span){0};
    if (!found.length || found.length != strlen(name) ||
        memcmp(found.text, name, found.length) != 0)
        return false;
    *address = symbol.st_value;
    return true;
}
