/* Reads what DWARF 2 to 5 says about code: functions, inlined calls and lines. A unit is read when
 * it is first asked about, into compact tables; libdw's would take twice the memory.
 *
 * A library that JITs link compiles this folder too, so it needs only lib/, opens no file, never
 * prints or aborts, and trusts no byte. Strings last as long as the reader and the sections. */
#pragma once

#include "formats/dwarf/boundaries.h"
#include "lib/cursor.h"

enum dwarf_section {
    DWARF_INFO,
    DWARF_ABBREV,
    DWARF_STR,
    DWARF_STR_OFFSETS,
    DWARF_RNGLISTS,
    DWARF_RANGES,
    DWARF_ADDR,
    DWARF_LINE,
    DWARF_LINE_STR,
    DWARF_ARANGES,
    DWARF_CU_INDEX,
    DWARF_SECTION_COUNT
};

/* What follows ".debug_". */
extern const char *const dwarf_section_names[DWARF_SECTION_COUNT];

struct dwarf_sections {
    struct cursor of[DWARF_SECTION_COUNT];
};

struct dwarf_unit;

struct dwarf_reader {
    /* The caller sets these, and zeroes the rest. */
    uint64_t code_start, code_end; /* What starts outside was discarded by the linker. */
    bool tidies_paths;             /* Leaves out "./", and a relative directory of compilation. */
    bool qualifies_names;          /* Of C++ functions without a linkage name: adds their scopes. */
    /* Optional. Offers files to dwarf_unit_join(), until one fits. `directory` may be NULL. */
    void (*find_split_unit)(struct dwarf_reader *reader, struct dwarf_unit *skeleton,
                            const char *name, const char *directory);

    uint64_t budget; /* Grows with each section that is added. */
    bool lacks_memory, met_damage;
    size_t qualified_bytes;

    struct dwarf_file *main, *supplement, *files;
    enum { INDEXED_NOTHING, INDEXED_ARANGES, INDEXED_ALL_UNITS } indexed;
    struct jbi_buffer unit_offsets, unit_boundaries;
};

/* `supplement` is the file into which dwz moved what several share, or NULL. */
void dwarf_reader_start(struct dwarf_reader *reader, const struct dwarf_sections *sections,
                        const struct dwarf_sections *supplement);
void dwarf_reader_free(struct dwarf_reader *reader);

/* Both may give NULL. `previous` is NULL for the first unit. */
struct dwarf_unit *dwarf_next_unit(struct dwarf_reader *reader, const struct dwarf_unit *previous);
struct dwarf_unit *dwarf_unit_of_address(struct dwarf_reader *reader, uint64_t address);

/* Gives a skeleton its entries, if they are in this .dwo or .dwp file. */
bool dwarf_unit_join(struct dwarf_unit *skeleton, const struct dwarf_sections *sections);

/* A function that has code, or one inlined call. Those of a unit are numbered from 1. */
struct dwarf_scope {
    const char *name; /* The linkage name if there is one. May be NULL, as may the files. */
    const char *file, *call_file;
    uint32_t line, call_line, call_discriminator;
    uint32_t caller;            /* A lower number; 0 for a function. */
    bool may_lack_linkage_name; /* `name` is a plain one, in a language other than C. */
};

/* Appends a struct ranked_range for each range of each scope, with its number as the rank. Returns
 * the number of scopes. Use either this, once, or dwarf_unit_scope_at(). */
uint32_t dwarf_unit_read_scopes(struct dwarf_unit *unit, struct jbi_buffer *ranges);

/* The number of the innermost scope, or 0. */
uint32_t dwarf_unit_scope_at(struct dwarf_unit *unit, uint64_t address);
struct dwarf_scope dwarf_unit_scope(struct dwarf_unit *unit, uint32_t number);

/* The copy of an inlined function that was not inlined. */
struct dwarf_copy {
    uint64_t address;
    const char *plain_name; /* NULL if the unit has no such copy. */
};

struct dwarf_copy dwarf_unit_copy_of(struct dwarf_unit *unit, uint32_t number);

/* Whether the C++ symbol at its address can be its own, rather than one that a linker folded it
 * into. */
bool dwarf_copy_fits(struct dwarf_copy copy, const char *symbol);

/* Holds up to the next row. */
struct dwarf_row {
    uint32_t offset; /* From the start of its sequence. */
    uint32_t file, line, discriminator;
};

struct dwarf_sequence {
    uint64_t start, end;
    size_t first_row, row_count;
};

struct dwarf_lines {
    struct jbi_buffer sequences; /* Sorted. */
    struct jbi_buffer rows;
};

const struct dwarf_lines *dwarf_unit_lines(struct dwarf_unit *unit);

/* Both may give NULL. */
const struct dwarf_row *dwarf_unit_row_at(struct dwarf_unit *unit, uint64_t address);
const char *dwarf_unit_path(struct dwarf_unit *unit, uint64_t file);
