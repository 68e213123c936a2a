/* An ELF core file of this processor, as the kernel or gdb's gcore writes it. */
#pragma once

#include "base/vec.h"
#include "formats/elf_file.h"

#include <sys/procfs.h>
#include <sys/user.h>

struct core_thread {
    int tid, signal;
    struct user_regs_struct registers;
    bool has_fault_address;
    uint64_t fault_address;
};

/* gcore has no segment at all for a mapped file whose contents it leaves out. */
struct core_segment {
    uint64_t address, size;
    bool is_executable;
    const uint8_t *data; /* The part at its start that the core has. */
    size_t data_size;
};

struct core_mapped_file {
    uint64_t address, size, file_offset;
    const char *path;
};

struct core_file {
    struct elf_file *elf;
    int pid;
    uid_t uid;
    char name[16], command[ELF_PRARGSZ];
    uint64_t written_realtime_ns;
    uint64_t vdso_address;
    uint64_t missing_bytes;             /* By how much it is cut short. */
    VEC(struct core_thread) threads;    /* At least one. Any that faulted is the first. */
    VEC(struct core_segment) segments;  /* By address, */
    VEC(struct core_mapped_file) files; /* as are these. */
};

/* Whether it is a regular file that starts like a core. */
bool core_file_is_at(const char *path);

/* The caller closes `core` after an error too. */
struct error *core_file_open(const char *path, struct core_file *core);
void core_file_close(struct core_file *core);

/* Each may be NULL. */
const struct core_segment *core_segment_at(const struct core_file *core, uint64_t address);
const struct core_mapped_file *core_mapped_file_at(const struct core_file *core, uint64_t address);

/* What the core has from `address` to the end of its segment. */
struct elf_bytes core_bytes_at(const struct core_file *core, uint64_t address);
