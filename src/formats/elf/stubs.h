/* The little machine code that naming has to read: PLT entries and the vDSO's stubs. */
#pragma once

#include "formats/elf_file.h"

struct plt_entry {
    enum { PLT_UNKNOWN, PLT_JUMPS_THROUGH_SLOT, PLT_BINDS_RELOCATION } kind;
    uint64_t operand; /* The GOT slot's address, or the index in .rela.plt. */
};

struct elf_stub_reader {
    uint16_t machine;
    uint32_t jump_slot_relocation, global_data_relocation, ifunc_relocation;
    size_t (*plt_entry_size)(struct elf_bytes section);
    struct plt_entry (*read_plt_entry)(struct elf_bytes entry);
    /* Whether `function` does nothing but jump elsewhere. */
    bool (*read_jump)(struct elf_bytes function, uint64_t *target);
};

extern const struct elf_stub_reader elf_stubs_x86_64;

/* NULL for a processor that has no reader. */
static inline const struct elf_stub_reader *elf_stub_reader_for(uint16_t machine)
{
    return machine == elf_stubs_x86_64.machine ? &elf_stubs_x86_64 : NULL;
}
