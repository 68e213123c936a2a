/* A native binary as a profiler needs it: where it is loaded, how to unwind it, what is in it.
 * One thread at a time may use it, and must not block SIGBUS (see base/file_view.h). */
#pragma once

#include "base/error.h"

struct elf_file;

/* Takes over `fd`, and closes it before it returns. Opening reads only the headers. `path` is the
 * file's name in the process that mapped it, and `root` is how we reach that process's root
 * directory ("" for our own); both serve to find separate debug files. NULL if it is not ELF. */
struct elf_file *elf_file_open(int fd, const char *path, const char *root);

/* The vDSO of this process, which is that of every process of our word size. May be NULL. */
struct elf_file *elf_file_open_vdso(void);

/* A file, or the start of one, that is in memory for as long as it is open. NULL if it is not ELF.
 */
struct elf_file *elf_file_open_image(const void *image, size_t size, const char *path);

/* The same file, for another thread to use. Either may be closed first. May be NULL. */
struct elf_file *elf_file_twin(struct elf_file *file);

void elf_file_close(struct elf_file *file);
DEFINE_AUTO(struct elf_file *, elf_file_close)

/* Whether it was truncated or overwritten since it was opened. Its bytes can then still be read,
 * as zeros or the new contents, but it gives no more sections or symbols. */
bool elf_file_has_changed(const struct elf_file *file);

/* Stops the pages that have been read from counting as our memory, until they are read again. */
void elf_file_release_pages(const struct elf_file *file);

uint16_t elf_file_machine(const struct elf_file *file);
uint16_t elf_file_type(const struct elf_file *file);
unsigned elf_file_address_bits(const struct elf_file *file);

/* In hex, or "". */
const char *elf_file_build_id(const struct elf_file *file);

uint64_t elf_file_entry_point(const struct elf_file *file);

/* The file's own address for an executable mapping that starts at `file_offset`. */
bool elf_file_address_of_offset(const struct elf_file *file, uint64_t file_offset,
                                uint64_t *address);

/* Whether a mapping of this part of the file is one of an executable segment. */
bool elf_file_has_code_at(const struct elf_file *file, uint64_t file_offset, uint64_t size);

/* Bytes of the file, valid until it is closed, with the file's own address for them. */
struct elf_bytes {
    const uint8_t *data; /* NULL if there are none. */
    size_t size;
    uint64_t address;
};

/* From `address` to the end of the segment that holds it. */
struct elf_bytes elf_file_bytes_at(const struct elf_file *file, uint64_t address);

/* The PT_GNU_EH_FRAME segment. */
struct elf_bytes elf_file_eh_frame_hdr(const struct elf_file *file);

/* A section by name, decompressed, from the file or else from its separate debug file. */
struct elf_bytes elf_file_section(struct elf_file *file, const char *name);

/* The sections of an object file all start at 0, so their offsets in it serve as addresses. */
struct elf_code_section {
    uint64_t address, size;
};

/* The first of this name that is not empty; with NULL, the first with code. */
bool elf_file_find_section(const struct elf_file *file, const char *name,
                           struct elf_code_section *found);

/* The file's own address of a variable that it defines, or 0. */
uint64_t elf_file_find_variable(const struct elf_file *file, const char *name, bool is_exported);

/* Where the variables that stay writable start. Returns how many bytes they take. */
uint64_t elf_file_variables(const struct elf_file *file, uint64_t *address);

struct native_symbol {
    /* Every address in this range has this name. It is the whole function, unless another symbol
     * lies within that. */
    uint64_t address, size;
    const char *name; /* Mangled. Valid until its file or table is closed. */
};

/* The function that holds `address`. The first call reads the symbol tables, the separate debug
 * file's among them. An address between functions has none. */
bool elf_file_find_symbol(struct elf_file *file, uint64_t address, struct native_symbol *symbol);

/* Prepares for finding the symbols at these sorted addresses, in one pass over the tables. Taken
 * one by one, they would bring most of a large binary's tables into memory. */
void elf_file_fetch_symbols(struct elf_file *file, const uint64_t *addresses, size_t count);

/* The address of the function with this mangled name. */
bool elf_file_find_function(struct elf_file *file, const char *name, uint64_t *address);
