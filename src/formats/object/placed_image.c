#include "formats/object/placed_image.h"

#include "formats/dwarf/rows.h"

#include <errno.h>
#include <pthread.h>

enum { WORK_PER_BYTE = 16 };

/* Those that debug information and unwind rules use. */
static const struct relocation_kind {
    uint16_t machine;
    uint32_t type;
    uint8_t size;
    bool is_signed, is_relative;
} relocation_kinds[] = {
    {EM_X86_64, R_X86_64_32, 4, false, false},      {EM_X86_64, R_X86_64_64, 8, false, false},
    {EM_X86_64, R_X86_64_32S, 4, true, false},      {EM_X86_64, R_X86_64_PC32, 4, true, true},
    {EM_X86_64, R_X86_64_PC64, 8, true, true},      {EM_AARCH64, R_AARCH64_ABS32, 4, false, false},
    {EM_AARCH64, R_AARCH64_ABS64, 8, false, false}, {EM_AARCH64, R_AARCH64_PREL32, 4, true, true},
    {EM_AARCH64, R_AARCH64_PREL64, 8, true, true},  {0},
};

/* What only the opening needs. */
struct placing {
    struct placed_image *image;
    const struct object_code *object;
    GElf_Ehdr header;
    size_t section_names, eh_frame_index;
    uint64_t first_code_address;
};

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *name_of(const struct placing *placing, const GElf_Shdr *header)
{
    const char *name = elf_strptr(placing->image->elf, placing->section_names, header->sh_name);
    return name ? name : "";
}

static struct jbi_table table_of(Elf_Scn *section, uint64_t address, bool is_debug_frame)
{
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf)
        return (struct jbi_table){0};
    return (struct jbi_table){data->d_buf, data->d_size, address, is_debug_frame, 0};
}

static void use_symbols(struct placed_image *image, Elf_Scn *section, const GElf_Shdr *header)
{
    image->symbols = elf_getdata(section, NULL);
    image->symbol_count = image->symbols ? image->symbols->d_size / sizeof(Elf64_Sym) : 0;
    image->symbol_names = header->sh_link;
}

static void use_dwarf(struct placed_image *image, Elf_Scn *section, const char *name)
{
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        if (strcmp(name, dwarf_section_names[i]) == 0) {
            struct jbi_table table = table_of(section, 0, false);
            image->dwarf.of[i] = cursor_over(table.data, table.size);
        }
    }
}

static struct placed_section place(const struct placing *placing, size_t index, const char *name,
                                   const GElf_Shdr *header)
{
    const struct object_code *object = placing->object;
    /* Even if a linker loaded it, what refers to a debug section wants an offset. */
    if (!(header->sh_flags & (SHF_ALLOC | SHF_EXECINSTR)))
        return (struct placed_section){.size = header->sh_size, .is_placed = true};
    uint64_t address = placing->image->is_relocatable && object->section_address
                           ? object->section_address(object->context, index, name)
                           : header->sh_addr;
    bool is_placed = address && address + header->sh_size >= address;
    return (struct placed_section){address, header->sh_size, header->sh_addralign, is_placed,
                                   is_placed && header->sh_flags & SHF_EXECINSTR};
}

static void place_sections(struct placing *placing)
{
    struct placed_image *image = placing->image;
    for (size_t index = 1; index < image->section_count; index++) {
        Elf_Scn *section = elf_getscn(image->elf, index);
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        const char *name = name_of(placing, &header);
        if (header.sh_flags & SHF_COMPRESSED) /* It could claim any size. */
            continue;
        const struct placed_section *placed = &image->sections[index];
        image->sections[index] = place(placing, index, name, &header);
        if (placed->is_code && !placing->first_code_address)
            placing->first_code_address = placed->address;
        if (header.sh_type == SHT_SYMTAB || (header.sh_type == SHT_DYNSYM && !image->symbols)) {
            use_symbols(image, section, &header);
        } else if (header.sh_type == SHT_SYMTAB_SHNDX) {
            image->symbol_sections = elf_getdata(section, NULL);
        } else if (strcmp(name, ".eh_frame") == 0) {
            image->eh_frame = table_of(section, placed->address, false);
            placing->eh_frame_index = index;
        } else if (strcmp(name, ".debug_frame") == 0) {
            image->debug_frame = table_of(section, 0, true);
        } else if (starts_with(name, ".debug_") && !(header.sh_flags & SHF_GROUP)) {
            use_dwarf(image, section, name + strlen(".debug_"));
        }
    }
    image->eh_frame.text_address = placing->first_code_address;
    /* Any address will do from which the code is within reach. */
    if (!image->eh_frame.address && image->is_relocatable)
        image->eh_frame.address = placing->first_code_address;
}

const struct placed_section *placed_image_symbol(const struct placed_image *image, size_t index,
                                                 GElf_Sym *symbol)
{
    Elf32_Word section_index = 0;
    if (index >= image->symbol_count || !gelf_getsymshndx(image->symbols, image->symbol_sections,
                                                          (int)index, symbol, &section_index))
        return NULL;
    if (symbol->st_shndx < SHN_LORESERVE)
        section_index = symbol->st_shndx;
    if (section_index >= image->section_count || !image->sections[section_index].is_placed)
        return NULL;
    const struct placed_section *section = &image->sections[section_index];
    /* Not every JIT writes the kind of value that the type of its image calls for. */
    bool could_be_offset = symbol->st_value <= section->size;
    bool could_be_address = symbol->st_value - section->address <= section->size;
    if (could_be_offset != could_be_address ? could_be_offset : image->is_relocatable)
        symbol->st_value += section->address;
    return section;
}

/* A field whose value is not known is left as it is. */
static bool apply(const struct placing *placing, const GElf_Rela *relocation, Elf_Data *target,
                  uint64_t target_address)
{
    const struct relocation_kind *kind = relocation_kinds;
    while (kind->size && (kind->type != GELF_R_TYPE(relocation->r_info) ||
                          kind->machine != placing->header.e_machine))
        kind++;
    GElf_Sym symbol;
    if (!kind->size || relocation->r_offset > target->d_size ||
        kind->size > target->d_size - relocation->r_offset ||
        !placed_image_symbol(placing->image, GELF_R_SYM(relocation->r_info), &symbol))
        return false;
    uint64_t value = symbol.st_value + (uint64_t)relocation->r_addend;
    if (kind->is_relative)
        value -= target_address + relocation->r_offset;
    if (kind->size == 4 && value != (kind->is_signed ? (uint64_t)(int32_t)value : (uint32_t)value))
        return false;
    memcpy((char *)target->d_buf + relocation->r_offset, &value, kind->size);
    return true;
}

/* libelf trusts headers that it has once checked, and reads them in place. */
static bool overlaps_headers(const struct placing *placing, const GElf_Shdr *header)
{
    uint64_t start = placing->header.e_shoff;
    uint64_t end = start + placing->image->section_count * sizeof(Elf64_Shdr);
    return header->sh_offset < sizeof(Elf64_Ehdr) ||
           (header->sh_offset < end && start < header->sh_offset + header->sh_size);
}

static void relocate(const struct placing *placing, Elf_Scn *section, size_t target_index)
{
    struct placed_image *image = placing->image;
    Elf_Scn *target_section = elf_getscn(image->elf, target_index);
    bool is_eh_frame = target_index == placing->eh_frame_index;
    GElf_Shdr header;
    if (!target_index || !gelf_getshdr(target_section, &header) ||
        !(is_eh_frame || starts_with(name_of(placing, &header), ".debug_")) ||
        overlaps_headers(placing, &header))
        return;
    Elf_Data *relocations = elf_getdata(section, NULL), *target = elf_getdata(target_section, NULL);
    if (!relocations || !target || !target->d_buf ||
        !budget_take(&image->budget, relocations->d_size))
        return;
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
        if (!apply(placing, &relocation, target, is_eh_frame ? image->eh_frame.address : 0) &&
            is_eh_frame)
            ROW_PUSH(image->unresolved, uint64_t, relocation.r_offset);
}

static bool read_header(struct placing *placing)
{
    Elf *elf = placing->image->elf;
    const GElf_Ehdr *header = &placing->header;
    return elf && gelf_getehdr(elf, &placing->header) && header->e_ident[EI_CLASS] == ELFCLASS64 &&
           header->e_ident[EI_DATA] == ELFDATA2LSB &&
           (header->e_type == ET_REL || header->e_type == ET_DYN || header->e_type == ET_EXEC) &&
           elf_getshdrnum(elf, &placing->image->section_count) == 0 &&
           placing->image->section_count && elf_getshdrstrndx(elf, &placing->section_names) == 0;
}

int placed_image_open(struct placed_image *image, const struct object_code *object)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *image = (struct placed_image){.budget = (uint64_t)object->image_size * WORK_PER_BYTE};
    if (object->image_size < sizeof(Elf64_Ehdr) || memcmp(object->image, ELFMAG, SELFMAG))
        return -ENOEXEC;
    /* The NUL ends a last string that has none. */
    if (!(image->copy = malloc(object->image_size + 1)))
        return -ENOMEM;
    memcpy(image->copy, object->image, object->image_size);
    image->copy[object->image_size] = '\0';
    pthread_once(&once, start_libelf);
    image->elf = elf_memory(image->copy, object->image_size);
    struct placing placing = {.image = image, .object = object};
    if (!read_header(&placing))
        return -ENOEXEC;
    if (!(image->sections = calloc(image->section_count, sizeof *image->sections)))
        return -ENOMEM;
    image->is_relocatable = placing.header.e_type == ET_REL;
    place_sections(&placing);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (image->is_relocatable && gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
            relocate(&placing, section, header.sh_info);
    rows_sort(&image->unresolved, sizeof(uint64_t), rows_by_key);
    return image->unresolved.failed ? -ENOMEM : 0;
}

void placed_image_close(struct placed_image *image)
{
    elf_end(image->elf);
    free(image->copy);
    free(image->sections);
    jbi_buffer_free(&image->unresolved);
}
