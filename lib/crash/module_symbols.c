/* A module's exported symbols. */
#include "lib/crash/modules.h"

static uint32_t word_at(struct jbi_memory *memory, uint64_t table, uint64_t index)
{
    uint32_t word;
    return jbi_memory_read(memory, table + index * sizeof word, &word, sizeof word) ? word : 0;
}

/* Only the hash tables tell how many there are. */
static uint32_t count_symbols(struct jbi_memory *memory, const struct jbi_module *module)
{
    uint64_t table = jbi_module_table(memory, module, DT_HASH);
    if (table)
        return word_at(memory, table, 1);
    table = jbi_module_table(memory, module, DT_GNU_HASH);
    uint32_t bucket_count = word_at(memory, table, 0), first = word_at(memory, table, 1), last = 0;
    uint64_t buckets = 4 + 2 * (uint64_t)word_at(memory, table, 2);
    if (bucket_count > module->end - module->start)
        return 0;
    for (uint32_t i = bucket_count; i > 0 && !last; i--)
        last = word_at(memory, table, buckets + i - 1);
    if (last < first)
        return first;
    /* An odd hash ends the last bucket's chain. */
    for (uint32_t hash;
         (hash = word_at(memory, table, buckets + bucket_count + last - first)) && hash % 2 == 0;)
        last++;
    return last + 1;
}

static unsigned count_underscores(struct jbi_memory *memory, uint64_t name)
{
    char start[4];
    jbi_memory_read_string(memory, name, start, sizeof start);
    return (unsigned)strspn(start, "_");
}

static void sift_down(struct jbi_export *heap, size_t at, size_t count)
{
    struct jbi_export sinking = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].start > heap[child].start;
        if (heap[child].start <= sinking.start)
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

/* qsort may allocate. */
static void sort_by_start(struct jbi_export *exports, size_t count)
{
    for (size_t i = count / 2; i-- > 0;)
        sift_down(exports, i, count);
    while (count-- > 1) {
        struct jbi_export highest = exports[0];
        exports[0] = exports[count];
        exports[count] = highest;
        sift_down(exports, 0, count);
    }
}

static void list_exports(struct jbi_modules *modules, struct jbi_module *module)
{
    struct jbi_memory *memory = modules->memory;
    uint64_t symbols = jbi_module_table(memory, module, DT_SYMTAB);
    uint32_t count = count_symbols(memory, module);
    if (count > JBI_MAX_EXPORTS - modules->export_count) {
        modules->export_count = 0;
        modules->program.has_exports = false;
        for (size_t i = 0; i < JBI_KEPT_MODULES; i++)
            modules->kept[i].has_exports = false;
    }
    module->first_export = modules->export_count;
    Elf64_Sym symbol;
    for (uint32_t i = 0;
         i < count && modules->export_count < JBI_MAX_EXPORTS &&
         jbi_memory_read(memory, symbols + i * sizeof symbol, &symbol, sizeof symbol);
         i++) {
        uint64_t start = module->bias + symbol.st_value;
        if (symbol.st_size && symbol.st_shndx != SHN_UNDEF &&
            ELF64_ST_TYPE(symbol.st_info) != STT_TLS && start >= module->code_start &&
            start < module->code_end && start - module->start <= UINT32_MAX)
            modules->exports[modules->export_count++] =
                (struct jbi_export){(uint32_t)(start - module->start), (uint32_t)symbol.st_size,
                                    symbol.st_name, ELF64_ST_BIND(symbol.st_info) == STB_WEAK};
    }
    module->export_count = modules->export_count - module->first_export;
    module->has_exports = true;
    sort_by_start(modules->exports + module->first_export, module->export_count);
}

struct jbi_symbol jbi_module_symbol(struct jbi_modules *modules, struct jbi_module *module,
                                    uint64_t address)
{
    if (!module->has_exports)
        list_exports(modules, module);
    const struct jbi_export *exports = modules->exports + module->first_export;
    uint64_t offset = address - module->start;
    size_t after = 0;
    for (size_t high = module->export_count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (exports[middle].start <= offset)
            after = middle + 1;
        else
            high = middle;
    }
    struct jbi_symbol best = {0};
    unsigned best_rank = UINT32_MAX;
    uint64_t names = jbi_module_table(modules->memory, module, DT_STRTAB);
    for (size_t i = after; i-- > 0 && exports[i].start == exports[after - 1].start;) {
        if (offset - exports[i].start >= exports[i].size)
            continue;
        /* Of a function's aliases, the one that people write: raise, not gsignal or __raise. */
        uint64_t name = names + exports[i].name;
        unsigned rank = 2 * count_underscores(modules->memory, name) + exports[i].is_weak;
        if (rank < best_rank) {
            best = (struct jbi_symbol){module->start + exports[i].start, name};
            best_rank = rank;
        }
    }
    return best;
}
