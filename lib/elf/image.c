#include "lib/elf/image.h"

#include "lib/eh_frame.h"
#include "lib/elf/dwarf.h"

#include <ctype.h>
#include <elf.h>

enum { PAGE_BYTES = 4096 };

/* The sections of code follow these, and the optional tables follow them. */
enum { SECTION_NONE, SECTION_STRINGS, SECTION_SYMBOLS, FIRST_CODE_SECTION };

struct writer {
    struct jbi_buffer *image;
    struct jbi_buffer headers, strings, symbols, symbol_sections, eh_frame;
    struct jbi_dwarf dwarf;
    bool pads_names;
};

static uint32_t add_string(struct writer *writer, const char *text)
{
    size_t offset = writer->strings.size;
    jbi_dwarf_put_string(&writer->strings, text);
    return (uint32_t)offset;
}

static size_t section_count(const struct writer *writer)
{
    return writer->headers.size / sizeof(Elf64_Shdr);
}

static void add_symbol(struct writer *writer, Elf64_Sym symbol, uint32_t section)
{
    uint32_t extended = section < SHN_LORESERVE ? 0 : section;
    symbol.st_shndx = extended ? SHN_XINDEX : (uint16_t)section;
    jbi_buffer_put(&writer->symbols, &symbol, sizeof symbol);
    jbi_buffer_put(&writer->symbol_sections, &extended, sizeof extended);
}

/* GDB tries Ada's decoding on every ELF symbol, so that `info symbol` has jitB as jit, a__b as a.b
 * and a.b as a[b]. It gives up if the result has a space or a capital. */
static bool looks_like_ada(const char *name)
{
    static const char capitals[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const char *suffix = name + strlen(name), *separator = strstr(name, "__");
    while (suffix > name && isalnum((unsigned char)suffix[-1]))
        suffix--;
    const char *capital = name + strcspn(name, capitals);
    if (strchr(name, ' ') || *name == '_' || capital == name)
        return false;
    return (separator && separator < capital) ||
           (suffix > name && strchr(".$", suffix[-1]) && suffix <= capital) ||
           (*capital && !capital[strspn(capital, "BKNTXbn")]);
}

static uint32_t add_symbol_name(struct writer *writer, const char *name)
{
    size_t offset = writer->strings.size;
    jbi_buffer_put(&writer->strings, name, strlen(name));
    jbi_dwarf_put_string(&writer->strings, writer->pads_names && looks_like_ada(name) ? " " : "");
    return (uint32_t)offset;
}

static void describe(struct writer *writer, const struct jbi_elf_function *function)
{
    Elf64_Sym symbol = {.st_name =
                            add_symbol_name(writer, jbi_description_name(function->description)),
                        .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                        .st_value = function->start,
                        .st_size = function->size};
    add_symbol(writer, symbol, (uint32_t)section_count(writer));
    jbi_dwarf_add(&writer->dwarf, function);
    jbi_eh_frame_place(&writer->eh_frame, function->description,
                       &(struct jbi_eh_frame_placement){.code_address = function->start,
                                                        .omits_terminator = true});
}

static bool continues_section(const struct jbi_elf_function *last,
                              const struct jbi_elf_function *next, bool bridges_gaps)
{
    uint64_t end = last->start + last->size;
    bool is_near = next->start / PAGE_BYTES - (end - 1) / PAGE_BYTES <= 1;
    return !last->bytes == !next->bytes && (end == next->start || (bridges_gaps && is_near));
}

static void add_code_section(struct writer *writer, uint32_t name,
                             const struct jbi_elf_function *functions, size_t count)
{
    const struct jbi_elf_function *last = &functions[count - 1];
    Elf64_Shdr header = {.sh_name = name,
                         .sh_type = last->bytes ? SHT_PROGBITS : SHT_NOBITS,
                         .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                         .sh_addr = functions->start,
                         .sh_offset = writer->image->size,
                         .sh_size = last->start + last->size - functions->start,
                         .sh_addralign = 1};
    uint8_t *bytes = last->bytes ? jbi_buffer_extend(writer->image, header.sh_size) : NULL;
    if (bytes)
        memset(bytes, 0, header.sh_size);
    for (const struct jbi_elf_function *function = functions; function <= last; function++) {
        describe(writer, function);
        if (bytes && function->bytes)
            memcpy(bytes + (function->start - header.sh_addr), function->bytes, function->size);
    }
    jbi_buffer_put(&writer->headers, &header, sizeof header);
}

/* Moves `contents` into the file, and completes its header. */
static Elf64_Shdr place(struct writer *writer, Elf64_Shdr header, struct jbi_buffer *contents)
{
    struct jbi_buffer *image = writer->image;
    jbi_buffer_align(image, sizeof(uint64_t));
    header.sh_offset = image->size;
    header.sh_size = contents->size;
    header.sh_addralign = 1;
    image->failed = image->failed || contents->failed || contents->size > INT32_MAX;
    jbi_buffer_put(image, contents->data, contents->size);
    jbi_buffer_free(contents);
    return header;
}

static void add_table(struct writer *writer, const char *name, Elf64_Shdr header,
                      struct jbi_buffer *contents)
{
    if (!contents->size && !contents->failed)
        return;
    header.sh_name = add_string(writer, name);
    header = place(writer, header, contents);
    jbi_buffer_put(&writer->headers, &header, sizeof header);
}

static void add_optional_tables(struct writer *writer)
{
    const Elf64_Shdr plain = {.sh_type = SHT_PROGBITS};
    struct jbi_buffer abbreviations = {0};
    if (writer->dwarf.info.size)
        jbi_dwarf_put_abbreviations(&abbreviations);
    if (writer->eh_frame.size)
        jbi_dwarf_put_number(&writer->eh_frame, 0, sizeof(uint32_t));
    if (section_count(writer) > SHN_LORESERVE)
        add_table(writer, ".symtab_shndx",
                  (Elf64_Shdr){.sh_type = SHT_SYMTAB_SHNDX,
                               .sh_link = SECTION_SYMBOLS,
                               .sh_entsize = sizeof(uint32_t)},
                  &writer->symbol_sections);
    jbi_buffer_free(&writer->symbol_sections);
    add_table(writer, ".eh_frame", plain, &writer->eh_frame);
    add_table(writer, ".debug_abbrev", plain, &abbreviations);
    add_table(writer, ".debug_info", plain, &writer->dwarf.info);
    add_table(writer, ".debug_line", plain, &writer->dwarf.line);
    add_table(writer, ".debug_ranges", plain, &writer->dwarf.ranges);
}

static void finish(struct writer *writer, uint16_t machine)
{
    size_t count = section_count(writer);
    bool is_count_extended = count >= SHN_LORESERVE;
    Elf64_Shdr first[FIRST_CODE_SECTION] = {{.sh_size = is_count_extended ? count : 0}};
    first[SECTION_SYMBOLS] = place(writer,
                                   (Elf64_Shdr){.sh_name = add_string(writer, ".symtab"),
                                                .sh_type = SHT_SYMTAB,
                                                .sh_link = SECTION_STRINGS,
                                                .sh_info = 1, /* The first global symbol. */
                                                .sh_entsize = sizeof(Elf64_Sym)},
                                   &writer->symbols);
    first[SECTION_STRINGS] =
        place(writer, (Elf64_Shdr){.sh_name = add_string(writer, ".strtab"), .sh_type = SHT_STRTAB},
              &writer->strings);
    if (!writer->headers.failed)
        memcpy(writer->headers.data, first, sizeof first);
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = machine ? machine : JBI_MACHINE,
        .e_version = EV_CURRENT,
        .e_shoff = place(writer, (Elf64_Shdr){0}, &writer->headers).sh_offset,
        .e_ehsize = sizeof header,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = is_count_extended ? 0 : (uint16_t)count,
        .e_shstrndx = SECTION_STRINGS};
    if (!writer->image->failed)
        memcpy(writer->image->data, &header, sizeof header);
}

void jbi_elf_write(struct jbi_buffer *image, const struct jbi_elf_function *functions, size_t count,
                   struct jbi_elf_options options)
{
    struct writer writer = {.image = image, .pads_names = options.pads_names};
    jbi_buffer_extend(image, sizeof(Elf64_Ehdr));
    jbi_buffer_extend(&writer.headers, FIRST_CODE_SECTION * sizeof(Elf64_Shdr));
    add_string(&writer, "");
    add_symbol(&writer, (Elf64_Sym){0}, SECTION_NONE);
    uint32_t name = add_string(&writer, ".text");
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count &&
               continues_section(&functions[end - 1], &functions[end], options.bridges_gaps))
            end++;
        add_code_section(&writer, name, &functions[first], end - first);
    }
    add_optional_tables(&writer);
    finish(&writer, options.machine);
}
