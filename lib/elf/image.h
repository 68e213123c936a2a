/* An ELF file that describes generated code: symbols, DWARF and .eh_frame, at absolute addresses.
 */
#pragma once

#include "lib/description.h"

struct jbi_elf_function {
    uint64_t start;
    uint32_t size;
    struct jbi_description description;
    const uint8_t *bytes; /* `size` of them, or NULL. */
};

/* With more functions than this in all, a section for each would slow the debuggers down. */
enum { JBI_ELF_MANY_FUNCTIONS = 256 };

struct jbi_elf_options {
    uint16_t machine; /* ELF's EM_ value; 0 for this processor. */
    /* Neighbours share a section unless a whole page, which may be someone else's, lies between. */
    bool bridges_gaps;
    /* A symbol that GDB would decode as Ada gets a space at its end. DWARF has the exact name. */
    bool pads_names;
};

/* Appends the file to an empty buffer, and sets its `failed` if memory or DWARF's 32-bit offsets
 * run out. The functions are in order of address and do not overlap. */
void jbi_elf_write(struct jbi_buffer *image, const struct jbi_elf_function *functions, size_t count,
                   struct jbi_elf_options options);
