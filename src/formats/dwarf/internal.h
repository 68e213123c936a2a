/* What the parts of the DWARF reader share. */
#pragma once

#include "formats/dwarf/reader.h"
#include "formats/dwarf/rows.h"

#include <dwarf.h>

struct dwarf_file {
    struct dwarf_reader *reader;
    struct dwarf_sections sections;
    bool is_split;
    struct jbi_buffer units; /* struct unit_place: those met so far, sorted. */
    void *abbreviation_tables;
    struct dwarf_file *next;
};

struct dwarf_format {
    uint8_t version, address_size, offset_size;
};

/* The attributes that are read. */
enum attribute {
    ATTRIBUTE_IGNORED,
    ATTRIBUTE_NAME,
    ATTRIBUTE_LINKAGE_NAME,
    ATTRIBUTE_EXTERNAL,
    ATTRIBUTE_ORIGIN,
    ATTRIBUTE_SPECIFICATION,
    ATTRIBUTE_DECL_FILE,
    ATTRIBUTE_DECL_LINE,
    ATTRIBUTE_CALL_FILE,
    ATTRIBUTE_CALL_LINE,
    ATTRIBUTE_CALL_DISCRIMINATOR,
    ATTRIBUTE_LOW_PC,
    ATTRIBUTE_HIGH_PC,
    ATTRIBUTE_RANGES,
    ATTRIBUTE_LINES,
    ATTRIBUTE_LANGUAGE,
    ATTRIBUTE_DIRECTORY,
    ATTRIBUTE_ADDR_BASE,
    ATTRIBUTE_STR_OFFSETS_BASE,
    ATTRIBUTE_RNGLISTS_BASE,
    ATTRIBUTE_SPLIT_RANGES_BASE,
    ATTRIBUTE_SPLIT_NAME,
    ATTRIBUTE_SPLIT_ID,
    ATTRIBUTE_COUNT
};

enum value_kind {
    VALUE_NUMBER,
    VALUE_ADDRESS,
    VALUE_ADDRESS_INDEX,
    VALUE_RANGES_INDEX,
    VALUE_STRING, /* `number` points to it. */
    VALUE_STRING_OFFSET,
    VALUE_STRING_INDEX,
    VALUE_LINE_STRING_OFFSET,
    VALUE_SUPPLEMENT_STRING_OFFSET,
    VALUE_UNIT_REFERENCE,
    VALUE_FILE_REFERENCE,
    VALUE_SUPPLEMENT_REFERENCE,
    VALUE_OTHER,
};

struct value {
    uint64_t number;
    enum value_kind kind;
};

struct dwarf_entry {
    uint32_t tag; /* 0 ends a list of children. */
    bool has_children;
    uint32_t present; /* A bit for each of `values` that is set. */
    uint64_t offset;  /* In its unit. Only entry_read_at() and entry_follow() set it. */
    struct value values[ATTRIBUTE_COUNT];
};

static inline bool is_namespace_or_class(uint64_t tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type;
}

static inline bool entry_has(const struct dwarf_entry *entry, enum attribute attribute)
{
    return entry->present >> attribute & 1;
}

static inline uint64_t entry_number(const struct dwarf_entry *entry, enum attribute attribute,
                                    uint64_t fallback)
{
    return entry_has(entry, attribute) ? entry->values[attribute].number : fallback;
}

struct dwarf_unit {
    struct dwarf_file *file;
    struct dwarf_format format;
    uint64_t offset, end, abbreviations_offset, split_id;
    struct cursor entries; /* Over the whole unit, and at its root. */

    /* From the root. A split unit has its skeleton's addresses, lines and files. */
    bool has_read_root, has_root, is_c, is_cxx;
    const struct abbreviation_table *abbreviations;
    struct dwarf_unit *skeleton, *split;
    const char *directory, *split_name;
    uint64_t base_address, lines_offset;
    uint64_t addr_base, str_offsets_base, rnglists_base, split_ranges_base;

    bool has_read_scopes, has_read_files, has_read_lines, has_read_parents, has_read_copies;
    struct jbi_buffer scopes, functions, scope_boundaries;
    struct jbi_buffer parents, qualified_names, copies;
    struct jbi_buffer files;
    struct dwarf_lines lines;
};

static inline struct cursor section_at(const struct dwarf_file *file, enum dwarf_section section,
                                       uint64_t offset)
{
    struct cursor cursor = file->sections.of[section];
    cursor_seek(&cursor, offset);
    return cursor;
}

/* Nearly all are one byte. */
static inline uint64_t read_uleb(struct cursor *cursor)
{
    bool is_short = cursor_left(cursor) && cursor->data[cursor->pos] <= INT8_MAX;
    return is_short ? cursor->data[cursor->pos++] : cursor_uleb(cursor);
}

/* Of 0 to 8 bytes. */
static inline uint64_t read_integer(struct cursor *cursor, unsigned size)
{
    if (size == 4)
        return cursor_u32(cursor);
    if (size == 8)
        return cursor_u64(cursor);
    const uint8_t *bytes = cursor_take(cursor, size);
    bool is_big_endian = cursor->swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    uint64_t value = 0;
    for (unsigned i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[is_big_endian ? i : size - 1 - i];
    return value;
}

/* Takes a length and what it covers. The result counts its position from the length's start. */
static inline struct cursor take_contribution(struct cursor *section, uint8_t *offset_size)
{
    size_t start = section->pos;
    uint64_t length = cursor_u32(section);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (length == UINT32_MAX)
        length = cursor_u64(section);
    size_t skipped = section->pos - start;
    if (!cursor_take(section, length))
        return (struct cursor){.failed = true};
    return (struct cursor){section->data + start, skipped + length, skipped, false,
                           section->swapped};
}

static inline bool is_code_range(const struct dwarf_reader *reader, uint64_t start, uint64_t end)
{
    return reader->code_start <= start && start < reader->code_end && start < end;
}

/* values.c */

enum { VARIABLE_SIZE = -1 };
int form_size(const struct dwarf_format *format, uint64_t form);

/* A form that is not known makes the cursor fail. */
struct value value_read(struct cursor *cursor, const struct dwarf_format *format, uint64_t form);

/* UINT64_MAX if the table has no such item. */
uint64_t table_item(struct cursor table, uint64_t index, unsigned size);

/* NULL unless it is a string that is not empty. */
const char *value_string(const struct dwarf_unit *unit, struct value value);
const char *entry_string(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
                         enum attribute attribute);

/* UINT64_MAX, which is no code's, if it cannot be read. */
uint64_t value_address(const struct dwarf_unit *unit, struct value value);

/* entries.c */

/* NULL without memory. The file owns it. */
const struct abbreviation_table *abbreviations_of(const struct dwarf_unit *unit);
void abbreviations_free(struct dwarf_file *file);

/* Only units, functions and inlined calls have their attributes read; and namespaces and classes,
 * if names are qualified. False if it is damaged. */
bool entry_read(const struct dwarf_unit *unit, struct cursor *cursor, struct dwarf_entry *entry);

/* The same, but an entry without addresses has no attributes either. */
bool entry_read_if_code(const struct dwarf_unit *unit, struct cursor *cursor,
                        struct dwarf_entry *entry);

bool entry_read_at(const struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *entry);

enum { MAX_REFERENCES = 16 }; /* From an entry to the one that has its name. */

/* Reads the entry that this one completes. Returns its unit, or NULL. */
struct dwarf_unit *entry_follow(struct dwarf_unit *unit, struct dwarf_entry *entry);

/* Follows to the end, where the entry stands in its scopes. NULL if it is damaged. */
struct dwarf_unit *entry_declaration(struct dwarf_unit *unit, struct dwarf_entry *entry);

/* qualified_names.c */

/* Changes what it can of a function that has only a plain name. `offset` is that of its entry. */
void qualify_name(struct dwarf_unit *unit, uint64_t offset, struct dwarf_scope *function);
void qualified_names_free(struct dwarf_unit *unit);

/* units.c */

struct dwarf_file *file_new(struct dwarf_reader *reader, const struct dwarf_sections *sections);

/* These may give NULL. The first is for an offset at which a unit is known to start. */
struct dwarf_unit *unit_starting_at(struct dwarf_file *file, uint64_t offset);
struct dwarf_unit *unit_holding(struct dwarf_file *file, uint64_t offset);

/* Call it before anything else is read from a unit. */
bool unit_read_root(struct dwarf_unit *unit);

/* ranges.c: appends a struct ranked_range for each piece of the entry's code. */

void entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, uint32_t rank,
                  struct jbi_buffer *ranges);

/* line_header.c */

struct line_header {
    struct dwarf_format format;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; /* Of the opcodes from 1 on. */
    struct cursor names, program;
};

bool line_header_read(const struct dwarf_unit *unit, struct line_header *header);
void unit_files_free(struct dwarf_unit *unit);
