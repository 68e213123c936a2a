/* Whatever backs executable memory: a native binary with its unwind tables, or plain memory. */
#pragma once

#include "base/intern.h"
#include "base/vec.h"
#include "formats/elf_file.h"
#include "formats/event.h"
#include "lib/unwind/cfi.h"

struct binary {
    uint32_t id; /* Counts from 0. */
    enum module_kind kind;
    char *path;
    struct elf_file *elf; /* NULL if it is no ELF file, or cannot be read. */
    struct binary_tables *tables;
    bool is_put_away; /* Its file is closed until it is mapped again. */
};

/* How the kernel describes a mapped file. */
struct mapped_file {
    const char *path;
    uint64_t inode;       /* 0 if unknown. */
    const char *build_id; /* In hex, or "". */
    uint64_t start, end;  /* Where it is mapped, if that is known. */
    uint64_t mapped_ns;   /* A time at which it was mapped, or 0. */
};

/* Each binary is opened once, however many processes map it. A zeroed set is empty. */
struct binaries {
    VEC(struct binary *) all;
    struct u64map by_identity;
};

/* `root` is how we reach the root directory of process `pid`. */
struct binary *binaries_get(struct binaries *binaries, const struct mapped_file *file,
                            const char *root, int pid);
struct binary *binaries_get_kernel(struct binaries *binaries);

/* NULL unless `location` is the very file that was mapped: a newer one would give wrong names. */
struct binary *binaries_get_at(struct binaries *binaries, const struct mapped_file *file,
                               const char *location, const char *root);

/* One that is known only by its path. */
struct binary *binaries_get_absent(struct binaries *binaries, const char *path,
                                   enum module_kind kind);

/* Whether the kernel's name for a mapping is one that it gives to plain memory. */
bool binary_path_is_of_memory(const char *path);

/* Takes over `elf`, which may be NULL, to stand for "[vdso]" instead of ours. Call it first. */
void binaries_set_vdso(struct binaries *binaries, struct elf_file *elf);

/* For one that no process has mapped any more. */
void binary_put_away(struct binary *binary);

void binaries_free(struct binaries *binaries);

/* The unwind entry that covers one of the binary's own addresses. */
bool binary_find_fde(struct binary *binary, uint64_t address, struct jbi_fde *fde);
