/* Files, and the headers and roots of their units. */
#include "formats/dwarf/internal.h"

enum { WORK_PER_BYTE = 16 };

const char *const dwarf_section_names[DWARF_SECTION_COUNT] = {
    [DWARF_INFO] = "info",         [DWARF_ABBREV] = "abbrev",
    [DWARF_STR] = "str",           [DWARF_STR_OFFSETS] = "str_offsets",
    [DWARF_RNGLISTS] = "rnglists", [DWARF_RANGES] = "ranges",
    [DWARF_ADDR] = "addr",         [DWARF_LINE] = "line",
    [DWARF_LINE_STR] = "line_str", [DWARF_ARANGES] = "aranges",
    [DWARF_CU_INDEX] = "cu_index"};

struct unit_place {
    uint64_t offset;
    struct dwarf_unit *unit;
};

static void cut_after_last_string(struct cursor *strings)
{
    const uint8_t *last = strings->len ? memrchr(strings->data, 0, strings->len) : NULL;
    strings->len = last ? (size_t)(last - strings->data) + 1 : 0;
}

struct dwarf_file *file_new(struct dwarf_reader *reader, const struct dwarf_sections *sections)
{
    struct dwarf_file *file = malloc(sizeof *file);
    reader->lacks_memory |= !file;
    if (!file)
        return NULL;
    *file = (struct dwarf_file){.reader = reader, .sections = *sections, .next = reader->files};
    reader->files = file;
    cut_after_last_string(&file->sections.of[DWARF_STR]);
    cut_after_last_string(&file->sections.of[DWARF_LINE_STR]);
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
        reader->budget += i == DWARF_STR ? 0 : WORK_PER_BYTE * sections->of[i].len;
    return file;
}

void dwarf_reader_start(struct dwarf_reader *reader, const struct dwarf_sections *sections,
                        const struct dwarf_sections *supplement)
{
    reader->main = file_new(reader, sections);
    reader->supplement = supplement ? file_new(reader, supplement) : NULL;
}

static void unit_free(struct dwarf_unit *unit)
{
    unit_files_free(unit);
    qualified_names_free(unit);
    jbi_buffer_free(&unit->copies);
    jbi_buffer_free(&unit->scopes);
    jbi_buffer_free(&unit->functions);
    jbi_buffer_free(&unit->scope_boundaries);
    jbi_buffer_free(&unit->lines.sequences);
    jbi_buffer_free(&unit->lines.rows);
    free(unit);
}

void dwarf_reader_free(struct dwarf_reader *reader)
{
    for (struct dwarf_file *file; (file = reader->files);) {
        reader->files = file->next;
        for (size_t i = 0; i < ROW_COUNT(file->units, struct unit_place); i++)
            unit_free(ROWS(file->units, struct unit_place)[i].unit);
        jbi_buffer_free(&file->units);
        abbreviations_free(file);
        free(file);
    }
    jbi_buffer_free(&reader->unit_offsets);
    jbi_buffer_free(&reader->unit_boundaries);
}

/* False if it has no sound length. Otherwise a unit that cannot be read has no entries. */
static bool read_header(struct dwarf_unit *unit)
{
    struct dwarf_format *format = &unit->format;
    struct cursor section = section_at(unit->file, DWARF_INFO, unit->offset);
    struct cursor header = take_contribution(&section, &format->offset_size);
    unit->end = section.pos;
    uint16_t version = cursor_u16(&header);
    uint8_t type = version >= 5 ? cursor_u8(&header) : DW_UT_compile;
    if (version >= 5)
        format->address_size = cursor_u8(&header);
    unit->abbreviations_offset = read_integer(&header, format->offset_size);
    if (version < 5)
        format->address_size = cursor_u8(&header);
    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        unit->split_id = cursor_u64(&header);
    else if (type == DW_UT_type || type == DW_UT_split_type)
        cursor_take(&header, sizeof(uint64_t) + format->offset_size);
    format->version = (uint8_t)version;
    header.failed |= version < 2 || version > 5 || !format->address_size ||
                     format->address_size > sizeof(uint64_t);
    unit->entries = header;
    return !section.failed;
}

struct dwarf_unit *unit_starting_at(struct dwarf_file *file, uint64_t offset)
{
    size_t count = ROW_COUNT(file->units, struct unit_place);
    size_t at = rows_search(&file->units, sizeof(struct unit_place), offset);
    if (at < count && ROWS(file->units, struct unit_place)[at].offset == offset)
        return ROWS(file->units, struct unit_place)[at].unit;
    if (offset >= file->sections.of[DWARF_INFO].len)
        return NULL;
    struct dwarf_unit header = {.file = file, .offset = offset};
    if (!read_header(&header)) {
        file->reader->met_damage = true;
        return NULL;
    }
    struct dwarf_unit *unit = malloc(sizeof *unit);
    if (!unit || !jbi_buffer_extend(&file->units, sizeof(struct unit_place))) {
        free(unit);
        file->reader->lacks_memory = true;
        return NULL;
    }
    *unit = header;
    struct unit_place *place = &ROWS(file->units, struct unit_place)[at];
    memmove(place + 1, place, (count - at) * sizeof *place);
    *place = (struct unit_place){offset, unit};
    return unit;
}

struct dwarf_unit *unit_holding(struct dwarf_file *file, uint64_t offset)
{
    const struct unit_place *nearest = rows_last_up_to(&file->units, sizeof *nearest, offset);
    struct dwarf_unit *unit = nearest ? nearest->unit : unit_starting_at(file, 0);
    while (unit && unit->end <= offset)
        unit = unit_starting_at(file, unit->end);
    return unit;
}

struct dwarf_unit *dwarf_next_unit(struct dwarf_reader *reader, const struct dwarf_unit *previous)
{
    return reader->main ? unit_starting_at(reader->main, previous ? previous->end : 0) : NULL;
}

bool unit_read_root(struct dwarf_unit *unit)
{
    if (unit->has_read_root)
        return unit->has_root;
    unit->has_read_root = true;
    struct cursor cursor = unit->entries;
    struct dwarf_entry root;
    unit->has_root = !cursor.failed && (unit->abbreviations = abbreviations_of(unit)) &&
                     entry_read(unit, &cursor, &root);
    if (!unit->has_root) {
        unit->file->reader->met_damage = true;
        return false;
    }
    /* A split unit's tables start right after their headers. */
    bool has_headers = unit->file->is_split && unit->format.version >= 5;
    uint64_t length_size = unit->format.offset_size == 8 ? 12 : 4;
    unit->str_offsets_base =
        entry_number(&root, ATTRIBUTE_STR_OFFSETS_BASE, has_headers ? length_size + 4 : 0);
    unit->rnglists_base =
        entry_number(&root, ATTRIBUTE_RNGLISTS_BASE, has_headers ? length_size + 8 : 0);
    unit->addr_base = entry_number(&root, ATTRIBUTE_ADDR_BASE, 0);
    unit->split_ranges_base = entry_number(&root, ATTRIBUTE_SPLIT_RANGES_BASE, 0);
    unit->split_id = entry_number(&root, ATTRIBUTE_SPLIT_ID, unit->split_id);
    uint64_t language = entry_number(&root, ATTRIBUTE_LANGUAGE, 0);
    unit->is_c = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
                 language == DW_LANG_C11;
    unit->is_cxx = language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
                   language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
    unit->lines_offset = entry_number(&root, ATTRIBUTE_LINES, UINT64_MAX);
    unit->directory = entry_string(unit, &root, ATTRIBUTE_DIRECTORY);
    unit->split_name = entry_string(unit, &root, ATTRIBUTE_SPLIT_NAME);
    if (entry_has(&root, ATTRIBUTE_LOW_PC))
        unit->base_address = value_address(unit, root.values[ATTRIBUTE_LOW_PC]);
    return true;
}
