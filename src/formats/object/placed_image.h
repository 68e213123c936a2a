/* A copy of an ELF image in which sections have their addresses, and the debug information and
 * unwind rules are relocated. */
#pragma once

#include "formats/dwarf/reader.h"
#include "formats/object/object_code.h"
#include "lib/buffer.h"
#include "lib/unwind/cfi.h"

#include <gelf.h>

struct placed_section {
    uint64_t address, size, alignment;
    bool is_placed, is_code;
};

struct placed_image {
    Elf *elf;
    char *copy;
    bool is_relocatable;
    struct placed_section *sections; /* By index. */
    size_t section_count;
    Elf_Data *symbols, *symbol_sections;
    size_t symbol_count, symbol_names;
    struct jbi_table eh_frame, debug_frame;
    struct dwarf_sections dwarf;
    /* Sorted uint64_t offsets of the fields of `eh_frame` whose value the image does not give. */
    struct jbi_buffer unresolved;
    uint64_t budget;
};

/* Returns 0, -ENOEXEC or -ENOMEM. Close it in any case. */
int placed_image_open(struct placed_image *image, const struct object_code *object);
void placed_image_close(struct placed_image *image);

/* Returns the symbol's section, or NULL if it has no address here. Sets st_value to the address. */
const struct placed_section *placed_image_symbol(const struct placed_image *image, size_t index,
                                                 GElf_Sym *symbol);
