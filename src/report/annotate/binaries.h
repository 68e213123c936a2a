/* The binaries of a profile as files on this machine, where those are the ones that ran. */
#pragma once

#include "formats/debug_info.h"
#include "model/profile.h"

struct module_file {
    struct elf_file *elf; /* NULL if there is a problem. */
    char *problem;
    struct debug_info *debug_info;
    struct u64map imports; /* By the address of its slot, the name of each imported symbol. */
    bool has_imports;
};

struct module_files {
    const struct profile *profile;
    const char *root; /* See elf_file_open. */
    bool is_live;     /* The files are in use now, so even one with no build id is the right one. */
    VEC(struct module_file) files;
};

struct module_file *module_file_of(struct module_files *files, uint32_t module);
void module_files_free(struct module_files *files);

/* The symbol whose address the dynamic linker stores at `slot`, or NULL. */
const char *module_file_import_at(struct module_file *file, uint64_t slot);

/* Passes on each function in the symbol tables that has `part` in its mangled name. */
void module_file_search(struct module_file *file, const char *part,
                        void (*receive)(void *context, const struct native_symbol *symbol),
                        void *context);
