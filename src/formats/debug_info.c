/* Finds the DWARF of an ELF file, wherever the build put it, and answers from it. */
#include "formats/debug_info.h"

#include "formats/dwarf/reader.h"
#include "formats/elf/internal.h"
#include "formats/object/placed_image.h"

#include <stdio.h>

struct debug_info {
    struct elf_file *file;
    bool keeps_plain_names, has_started, looked_for_package, is_unreadable;
    struct dwarf_reader reader;
    struct placed_image relocated; /* For an object file. */
    struct elf_file *package;
    VEC(struct elf_file *) opened;
    VEC(struct source_frame) frames;
    char *missing; /* The first file that was not found. */
};

struct debug_info *debug_info_open(struct elf_file *file)
{
    struct debug_info *info = xcalloc(1, sizeof *info);
    info->file = file;
    return info;
}

struct debug_info *debug_info_open_plain(struct elf_file *file)
{
    struct debug_info *info = debug_info_open(file);
    info->keeps_plain_names = true;
    return info;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    dwarf_reader_free(&info->reader);
    VEC_FOR (file, info->opened)
        elf_file_close(*file);
    placed_image_close(&info->relocated);
    VEC_FREE(info->opened);
    VEC_FREE(info->frames);
    free(info->missing);
    free(info);
}

static struct dwarf_sections sections_of(struct elf_file *file, const char *suffix)
{
    struct dwarf_sections sections;
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        char name[sizeof ".debug_str_offsets.dwo"];
        snprintf(name, sizeof name, ".debug_%s%s", dwarf_section_names[i],
                 i == DWARF_CU_INDEX ? "" : suffix);
        sections.of[i] = elf_file_cursor(file, elf_section_contents(file, name));
    }
    return sections;
}

static struct elf_file *keep(struct debug_info *info, struct elf_file *file)
{
    if (file)
        VEC_PUSH(info->opened, file);
    return file;
}

static void note_missing(struct debug_info *info, const char *name)
{
    if (!info->missing)
        info->missing = xstrdup(name);
}

static bool join(struct dwarf_unit *skeleton, struct elf_file *file)
{
    if (!file)
        return false;
    struct dwarf_sections sections = sections_of(file, ".dwo");
    return dwarf_unit_join(skeleton, &sections);
}

static void find_split_unit(struct dwarf_reader *reader, struct dwarf_unit *skeleton,
                            const char *name, const char *directory)
{
    struct debug_info *info = CONTAINER_OF(reader, struct debug_info, reader);
    if (!info->looked_for_package)
        info->package = keep(info, debug_file_package_of(info->file));
    info->looked_for_package = true;
    if (join(skeleton, info->package))
        return;
    AUTO(free)
    char *as_built = *name == '/' || !directory ? xstrdup(name) : xformat("%s/%s", directory, name);
    /* The build tree may have moved, or the files may have been put beside the binary. */
    const char *const places[] = {as_built, name, file_name_of(name)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (join(skeleton, keep(info, debug_file_open_near(info->file, places[i]))))
            return;
    }
    note_missing(info, as_built);
}

static uint64_t place_section(void *file, size_t index, const char *name)
{
    (void)name;
    struct elf_section section;
    return elf_section_at(file, index, &section) ? elf_section_address(file, &section) : 0;
}

static struct dwarf_sections relocated_sections_of(struct debug_info *info, struct elf_file *holder)
{
    struct object_code object = {.image = holder->image,
                                 .image_size = holder->image_size,
                                 .section_address = place_section,
                                 .context = info->file};
    bool is_whole = placed_image_open(&info->relocated, &object) == 0;
    return is_whole ? info->relocated.dwarf : (struct dwarf_sections){0};
}

static void start(struct debug_info *info)
{
    info->has_started = true;
    struct elf_file *holder = debug_file_with_dwarf(info->file);
    if (!holder)
        return;
    struct address_range code = elf_sections_span_of_code(info->file);
    info->reader = (struct dwarf_reader){.code_start = code.start,
                                         .code_end = code.end,
                                         .qualifies_names = !info->keeps_plain_names,
                                         .find_split_unit = find_split_unit};
    const char *name = NULL;
    struct elf_file *supplement = keep(info, debug_file_supplement_of(holder, &name));
    if (name && !supplement)
        note_missing(info, name);
    struct dwarf_sections sections = elf_file_type(holder) == ET_REL
                                         ? relocated_sections_of(info, holder)
                                         : sections_of(holder, ""),
                          shared;
    info->is_unreadable |= !sections.of[DWARF_INFO].len;
    if (supplement)
        shared = sections_of(supplement, "");
    dwarf_reader_start(&info->reader, &sections, supplement ? &shared : NULL);
}

/* GCC spells types and lambdas unlike a demangler, so a symbol is the only name that a function's
 * inlined calls can share with its own code. */
static const char *symbol_of_copy(struct debug_info *info, struct dwarf_unit *unit, uint32_t number)
{
    struct dwarf_copy copy = dwarf_unit_copy_of(unit, number);
    struct native_symbol symbol;
    return copy.plain_name && elf_file_find_symbol(info->file, copy.address, &symbol) &&
                   dwarf_copy_fits(copy, symbol.name)
               ? symbol.name
               : NULL;
}

static void add_frames(struct debug_info *info, struct dwarf_unit *unit, uint64_t address)
{
    const struct dwarf_row *row = dwarf_unit_row_at(unit, address);
    struct source_frame frame = {0};
    if (row)
        frame = (struct source_frame){.file = dwarf_unit_path(unit, row->file),
                                      .line = row->line,
                                      .discriminator = row->discriminator};
    uint32_t number = dwarf_unit_scope_at(unit, address);
    if (row && !number)
        VEC_PUSH(info->frames, frame);
    while (number) {
        struct dwarf_scope scope = dwarf_unit_scope(unit, number);
        bool wants_symbol = scope.caller && scope.may_lack_linkage_name && !info->keeps_plain_names;
        const char *symbol = wants_symbol ? symbol_of_copy(info, unit, number) : NULL;
        frame.function = symbol ? symbol : scope.name;
        frame.function_file = scope.file;
        frame.function_line = scope.line;
        frame.may_lack_linkage_name = scope.may_lack_linkage_name;
        VEC_PUSH(info->frames, frame);
        frame = (struct source_frame){.file = scope.call_file,
                                      .line = scope.call_line,
                                      .discriminator = scope.call_discriminator};
        number = scope.caller;
    }
}

struct source_frames debug_info_find(struct debug_info *info, uint64_t address)
{
    if (!info->has_started)
        start(info);
    info->frames.count = 0;
    struct dwarf_unit *unit = dwarf_unit_of_address(&info->reader, address);
    if (unit)
        add_frames(info, unit, address);
    if (info->reader.lacks_memory)
        must_allocate(NULL);
    return (struct source_frames){info->frames.items, info->frames.count};
}

/* The table of sections comes last, so it is the first thing to go. */
static bool is_cut_short(const struct elf_file *file)
{
    const GElf_Ehdr *header = &file->header;
    return header->e_shoff > file->image_size ||
           (uint64_t)header->e_shnum * header->e_shentsize > file->image_size - header->e_shoff;
}

struct error *debug_info_shortfall(const struct debug_info *info)
{
    const char *path = info->file->path;
    if (is_cut_short(info->file))
        return error_suggest(
            error_new("%s is cut short: it ends before its table of sections does", path),
            "copy or build it again");
    if (info->missing)
        return error_suggest(
            error_new("%s keeps part of its debug information in %s, which is missing or from "
                      "another build",
                      path, info->missing),
            "put that file there or beside the binary; names and inlined calls are in it");
    if (info->is_unreadable)
        return error_suggest(error_new("cannot read the debug information of %s", path),
                             "if it is compressed, try 'objcopy --decompress-debug-sections'");
    if (info->reader.met_damage || (info->reader.main && !info->reader.budget))
        return error_new("%s has damaged debug information, which was skipped", path);
    return NULL;
}
