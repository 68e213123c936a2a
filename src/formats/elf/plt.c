/* Naming a PLT entry after the relocation of the GOT slot that it jumps through. */
#include "formats/elf/internal.h"
#include "formats/elf/stubs.h"

static struct elf_bytes section_holding(struct elf_file *file, uint64_t address)
{
    static const char *const names[PLT_SECTION_KINDS] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct elf_plt *plt = &file->plt;
    for (size_t i = 0; !plt->has_sections && i < PLT_SECTION_KINDS; i++) {
        struct elf_section section;
        if (elf_section_named(file, names[i], &section))
            plt->sections[i] = elf_section_raw_bytes(file, &section);
    }
    plt->has_sections = true;
    for (size_t i = 0; i < PLT_SECTION_KINDS; i++) {
        if (address - plt->sections[i].address < plt->sections[i].size)
            return plt->sections[i];
    }
    return (struct elf_bytes){0};
}

bool elf_plt_holds(struct elf_file *file, uint64_t address)
{
    return section_holding(file, address).data != NULL;
}

static Elf_Data *relocations_in(const struct elf_file *file, size_t section_index)
{
    struct elf_section section;
    bool is_for_loader = elf_section_at(file, section_index, &section) &&
                         section.header.sh_type == SHT_RELA && section.header.sh_flags & SHF_ALLOC;
    return is_for_loader ? elf_getdata(section.handle, NULL) : NULL;
}

static void index_slots(struct elf_file *file, const struct elf_stub_reader *reader,
                        size_t section_index)
{
    Elf_Data *relocations = relocations_in(file, section_index);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        uint32_t type = GELF_R_TYPE(relocation.r_info);
        if (type == reader->jump_slot_relocation || type == reader->global_data_relocation ||
            type == reader->ifunc_relocation)
            *u64map_slot(&file->plt.slots, relocation.r_offset) =
                key_of_pair((uint32_t)section_index, (uint32_t)i);
    }
}

/* Sections are indexed last to first, and only as needed: .rela.plt follows .rela.dyn, which is
 * far larger and seldom wanted. */
static bool relocation_of_slot(struct elf_file *file, const struct elf_stub_reader *reader,
                               uint64_t slot, GElf_Rela *relocation)
{
    size_t section_count;
    if (elf_getshdrnum(file->elf, &section_count) != 0)
        return false;
    uint64_t place;
    while (!(place = u64map_get(&file->plt.slots, slot)) &&
           file->plt.sections_indexed < section_count)
        index_slots(file, reader, section_count - ++file->plt.sections_indexed);
    return place && gelf_getrela(relocations_in(file, place >> 32), (int)place, relocation);
}

static bool relocation_of_entry(struct elf_file *file, const struct elf_stub_reader *reader,
                                struct plt_entry entry, GElf_Rela *relocation)
{
    if (entry.kind == PLT_JUMPS_THROUGH_SLOT)
        return relocation_of_slot(file, reader, entry.operand, relocation);
    struct elf_section section;
    return entry.kind == PLT_BINDS_RELOCATION && entry.operand <= INT32_MAX &&
           elf_section_named(file, ".rela.plt", &section) &&
           gelf_getrela(relocations_in(file, elf_ndxscn(section.handle)), (int)entry.operand,
                        relocation);
}

static struct span target_of(struct elf_file *file, const struct elf_stub_reader *reader,
                             const GElf_Rela *relocation)
{
    if (GELF_R_TYPE(relocation->r_info) == reader->ifunc_relocation)
        return elf_symbols_name_at(file, (uint64_t)relocation->r_addend);
    struct elf_symbol_table table = elf_symbol_table_dynamic(file);
    uint64_t index = GELF_R_SYM(relocation->r_info);
    GElf_Sym symbol;
    if (index >= table.count || !gelf_getsym(table.entries, (int)index, &symbol))
        return (struct span){0};
    return elf_symbol_name(&table, &symbol);
}

bool elf_plt_find_symbol(struct elf_file *file, uint64_t address, struct native_symbol *symbol)
{
    const struct elf_stub_reader *reader = elf_stub_reader_for(elf_file_machine(file));
    struct elf_bytes section = section_holding(file, address);
    if (!reader || !section.data)
        return false;
    size_t size = reader->plt_entry_size(section);
    size_t offset = (address - section.address) / size * size;
    struct elf_bytes entry = {section.data + offset, MIN(size, section.size - offset),
                              section.address + offset};
    GElf_Rela relocation;
    if (!relocation_of_entry(file, reader, reader->read_plt_entry(entry), &relocation))
        return false;
    struct span target = target_of(file, reader, &relocation);
    if (target.length == 0)
        return false;
    AUTO(free) char *name = xformat("%.*s@plt", (int)target.length, target.text);
    *symbol = (struct native_symbol){entry.address, entry.size,
                                     string_pool_add(&file->names, name, strlen(name))};
    return true;
}
