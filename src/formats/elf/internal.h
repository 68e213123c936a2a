/* What the parts of the ELF reader share. */
#pragma once

#include "base/file_view.h"
#include "base/intern.h"
#include "base/span.h"
#include "base/vec.h"
#include "formats/elf_file.h"
#include "lib/cursor.h"

#include <gelf.h>

enum { PLT_SECTION_KINDS = 4 };

struct elf_plt {
    bool has_sections;
    struct elf_bytes sections[PLT_SECTION_KINDS];
    struct u64map slots; /* The address of a GOT slot, to its relocation's section and index. */
    size_t sections_indexed;
};

struct elf_file {
    Elf *elf;
    const uint8_t *image; /* The whole file. */
    size_t image_size;
    struct file_view view;     /* Zeroed if the image is not a file's. */
    struct elf_file *original; /* Of a twin: it owns the view. */
    _Atomic size_t twin_count;
    bool is_vdso;
    char *path, *root, *build_id;
    GElf_Ehdr header;
    VEC(GElf_Phdr) segments;

    /* All of these are made on first use. */
    bool looked_for_debug_file;
    struct elf_file *debug_file, *embedded_debug_file;
    uint8_t *embedded_image;
    struct elf_symbols *symbols;
    struct elf_plt plt;
    struct u64map decompressed; /* Section index to buffer. */
    struct string_pool names;
};

struct address_range {
    uint64_t start, end;
};

/* file.c */

/* In hex, which the caller frees. */
char *elf_build_id_text(const void *id, size_t size);

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
struct cursor elf_file_cursor(const struct elf_file *file, struct elf_bytes bytes);

/* sections.c */

struct elf_section {
    Elf_Scn *handle; /* NULL before the first section. */
    GElf_Shdr header;
};

bool elf_section_next(const struct elf_file *file, struct elf_section *section);
bool elf_section_at(const struct elf_file *file, size_t index, struct elf_section *section);
bool elf_section_of_type(const struct elf_file *file, uint32_t type, struct elf_section *section);
bool elf_section_named(const struct elf_file *file, const char *name, struct elf_section *section);
struct elf_bytes elf_section_raw_bytes(const struct elf_file *file,
                                       const struct elf_section *section);

/* Decompressed. `file` may be NULL. */
struct elf_bytes elf_section_contents(struct elf_file *file, const char *name);

/* See struct elf_code_section. */
uint64_t elf_section_address(const struct elf_file *file, const struct elf_section *section);

/* From the first executable section to the end of the last. */
struct address_range elf_sections_span_of_code(const struct elf_file *file);

/* symbol_table.c */

struct elf_symbol_table {
    const struct elf_file *file;
    Elf_Data *entries;
    uint32_t count;
    struct elf_bytes strings;
};

/* Both give an empty table if there is none. */
struct elf_symbol_table elf_symbol_table_static(const struct elf_file *file);
struct elf_symbol_table elf_symbol_table_dynamic(const struct elf_file *file);

/* Without its version; empty if it is damaged. */
struct span elf_symbol_name(const struct elf_symbol_table *table, const GElf_Sym *symbol);

/* symbols.c */

/* The name of the function that starts exactly at `address`; empty if none does. */
struct span elf_symbols_name_at(struct elf_file *file, uint64_t address);
void elf_symbols_free(struct elf_symbols *symbols);

/* extents.c: where functions start and end, as their unwind tables have it. */

bool elf_extent_starting_at(const struct elf_file *file, uint64_t address,
                            struct address_range *extent);

/* UINT64_MAX if no function is known to start after `address`. */
uint64_t elf_extent_next_start(const struct elf_file *file, uint64_t address);

/* plt.c */

bool elf_plt_holds(struct elf_file *file, uint64_t address);
bool elf_plt_find_symbol(struct elf_file *file, uint64_t address, struct native_symbol *symbol);

/* debug_file.c: every result may be NULL. The first three belong to `file`. */

struct elf_file *debug_file_of(struct elf_file *file);

/* `file` itself, or its debug file. */
struct elf_file *debug_file_with_dwarf(struct elf_file *file);

/* The symbols that .gnu_debugdata holds. */
struct elf_file *debug_file_embedded_in(struct elf_file *file);

/* A relative `name` counts from the folder that `file` is in. */
struct elf_file *debug_file_open_near(const struct elf_file *file, const char *name);

/* The .dwp file that holds a binary's split DWARF. */
struct elf_file *debug_file_package_of(const struct elf_file *file);

/* The file into which dwz moved part of this one's DWARF. Sets `name` if there should be one. */
struct elf_file *debug_file_supplement_of(struct elf_file *file, const char **name);
