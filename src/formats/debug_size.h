/* How much debug information a binary has, told from section headers alone. */
#pragma once

#include "formats/elf_file.h"

/* The bytes that finding source lines may read, and those of them that must first be unpacked. */
struct debug_size {
    uint64_t all, packed;
};

/* Its own, or else its separate debug file's, which stays open from then on. */
struct debug_size debug_size_of(struct elf_file *file);
