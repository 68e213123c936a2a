/* The header of a line table, and the paths of its files. */
#include "formats/dwarf/internal.h"

enum { MAX_COLUMNS = 16 };

struct source_file {
    const char *name, *directory; /* Either may be NULL. */
    char *path;                   /* Made on first use. */
    uint64_t directory_index;
};

bool line_header_read(const struct dwarf_unit *unit, struct line_header *header)
{
    if (unit->lines_offset == UINT64_MAX)
        return false;
    header->format = unit->format;
    struct cursor section = section_at(unit->file, DWARF_LINE, unit->lines_offset);
    struct cursor table = take_contribution(&section, &header->format.offset_size);
    uint16_t version = cursor_u16(&table);
    header->format.version = (uint8_t)version;
    if (version >= 5)
        cursor_take(&table, 2); /* The sizes of an address and a segment. */
    struct cursor fields = cursor_slice(&table, read_integer(&table, header->format.offset_size));
    header->instruction_size = cursor_u8(&fields);
    cursor_take(&fields, version >= 4 ? 2 : 1); /* Operations per instruction, and is_stmt. */
    header->line_base = (int8_t)cursor_u8(&fields);
    header->line_range = cursor_u8(&fields);
    header->opcode_base = cursor_u8(&fields);
    header->operand_counts = cursor_take(&fields, (uint64_t)header->opcode_base - 1);
    header->names = fields;
    header->program = table;
    bool is_sound = !fields.failed && version >= 2 && version <= 5 && header->line_range;
    unit->file->reader->met_damage |= !is_sound;
    return is_sound;
}

/* DWARF 5 describes the columns of a list before it. */
static void read_described_list(const struct dwarf_unit *unit, struct line_header *header,
                                struct jbi_buffer *list)
{
    struct cursor *names = &header->names;
    uint64_t contents[MAX_COLUMNS], forms[MAX_COLUMNS];
    size_t column_count = cursor_u8(names);
    if (column_count > MAX_COLUMNS) {
        names->failed = true;
        return;
    }
    for (size_t i = 0; i < column_count; i++) {
        contents[i] = cursor_uleb(names);
        forms[i] = cursor_uleb(names);
    }
    uint64_t count = cursor_uleb(names);
    names->failed |= count > cursor_left(names);
    for (; count && !names->failed; count--) {
        struct source_file file = {0};
        for (size_t i = 0; i < column_count; i++) {
            struct value value = value_read(names, &header->format, forms[i]);
            if (contents[i] == DW_LNCT_path)
                file.name = value_string(unit, value);
            else if (contents[i] == DW_LNCT_directory_index)
                file.directory_index = value.number;
        }
        if (!names->failed)
            jbi_buffer_put(list, &file, sizeof file);
    }
}

/* Before DWARF 5, lists count from 1. */
static void read_plain_list(struct cursor *names, bool has_files, struct jbi_buffer *list)
{
    ROW_PUSH(*list, struct source_file, 0);
    for (const char *name; (name = cursor_string(names)) && *name;) {
        ROW_PUSH(*list, struct source_file, .name = name,
                 .directory_index = has_files ? cursor_uleb(names) : 0);
        for (int unused = has_files ? 2 : 0; unused; unused--)
            cursor_uleb(names); /* Its time and size. */
    }
}

static void find_directories(struct jbi_buffer *files, const struct jbi_buffer *directories)
{
    for (size_t at = 0; at < files->size; at += sizeof(struct source_file)) {
        struct source_file *file = (struct source_file *)(files->data + at);
        if (file->directory_index < ROW_COUNT(*directories, struct source_file))
            file->directory = ROWS(*directories, struct source_file)[file->directory_index].name;
    }
}

static void read_files(struct dwarf_unit *unit)
{
    struct dwarf_reader *reader = unit->file->reader;
    struct line_header header = {0};
    unit->has_read_files = true;
    if (!line_header_read(unit, &header) || !budget_take(&reader->budget, header.names.len))
        return;
    struct jbi_buffer directories = {0};
    if (header.format.version >= 5) {
        read_described_list(unit, &header, &directories);
        read_described_list(unit, &header, &unit->files);
    } else {
        read_plain_list(&header.names, false, &directories);
        read_plain_list(&header.names, true, &unit->files);
    }
    find_directories(&unit->files, &directories);
    rows_shrink(&unit->files);
    reader->met_damage |= header.names.failed;
    reader->lacks_memory |= directories.failed || unit->files.failed;
    jbi_buffer_free(&directories);
}

static void append_part(struct jbi_buffer *path, const char *part, bool is_tidy)
{
    while (part && is_tidy && part[0] == '.' && (part[1] == '/' || !part[1]))
        part += part[1] ? 2 : 1;
    if (!part || !*part)
        return;
    if (*part == '/')
        path->size = 0;
    else if (path->size && path->data[path->size - 1] != '/')
        jbi_buffer_put_byte(path, '/');
    jbi_buffer_put(path, part, strlen(part));
}

static char *join_path(const struct dwarf_unit *unit, const struct source_file *file)
{
    struct dwarf_reader *reader = unit->file->reader;
    struct jbi_buffer path = {0};
    bool is_tidy = reader->tidies_paths;
    /* Directory 0 is that of the compilation itself. */
    bool is_below_unit = file->directory_index
                             ? !is_tidy || (unit->directory && *unit->directory == '/')
                             : !file->directory;
    append_part(&path, is_below_unit ? unit->directory : NULL, is_tidy);
    append_part(&path, file->directory, is_tidy);
    append_part(&path, file->name, is_tidy);
    jbi_buffer_put_byte(&path, '\0');
    reader->lacks_memory |= path.failed;
    /* A path is long beside the few bytes that describe it. */
    if (path.failed || !budget_take(&reader->budget, path.size / 8))
        jbi_buffer_free(&path);
    rows_shrink(&path);
    return (char *)path.data;
}

const char *dwarf_unit_path(struct dwarf_unit *unit, uint64_t file)
{
    unit = unit->skeleton ? unit->skeleton : unit;
    if (!unit->has_read_files && unit_read_root(unit))
        read_files(unit);
    if (file >= ROW_COUNT(unit->files, struct source_file))
        return NULL;
    struct source_file *found = &ROWS(unit->files, struct source_file)[file];
    if (!found->path && found->name && unit->file->reader->budget)
        found->path = join_path(unit, found);
    return found->path;
}

void unit_files_free(struct dwarf_unit *unit)
{
    for (size_t i = 0; i < ROW_COUNT(unit->files, struct source_file); i++)
        free(ROWS(unit->files, struct source_file)[i].path);
    jbi_buffer_free(&unit->files);
}
