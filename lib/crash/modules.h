/* The program and its libraries, found without the loader's help, since that takes locks. */
#pragma once

#include "lib/crash/memory.h"
#include "lib/unwind/cfi.h"

enum {
    JBI_KEPT_MODULES = 64,
    JBI_MAX_LINKED_MODULES = 4096,
    JBI_MODULE_PATH_BYTES = 512,
    JBI_MAX_EXPORTS = 1 << 18,
};

struct jbi_module {
    uint64_t start, end, bias;
    uint64_t code_start, code_end;
    uint64_t header;      /* Where its program headers are. */
    uint64_t fingerprint; /* Tells it from another that is later loaded in its place. */
    uint64_t checked_epoch;
    uint64_t dynamic, eh_frame_hdr;
    struct jbi_table bare_eh_frame; /* A static program has no .eh_frame_hdr. */
    uint32_t header_count;
    bool has_exports; /* Whether these are set. */
    uint32_t first_export, export_count;
    char path[JBI_MODULE_PATH_BYTES];
};

struct jbi_modules {
    struct jbi_memory *memory;
    struct jbi_module program, kept[JBI_KEPT_MODULES];
    unsigned loaded_count;
    /* A copy of the loader's list. */
    uint64_t linked_epoch;
    unsigned linked_count, pages_to_search;
    struct jbi_link {
        uint64_t bias, path;
    } linked[JBI_MAX_LINKED_MODULES];
    uint8_t entry_bytes[64 << 10];
    /* Each module's are sorted when one is first asked for: a large library has 50,000. */
    uint32_t export_count;
    struct jbi_export {
        uint32_t start, size; /* From the module's start. */
        uint32_t name, is_weak;
    } exports[JBI_MAX_EXPORTS];
};

/* NULL if there is none. Valid until the next call. */
struct jbi_module *jbi_module_at(struct jbi_modules *modules, uint64_t address);

/* The value of an entry in the dynamic section, or 0. */
uint64_t jbi_module_dynamic(struct jbi_memory *memory, const struct jbi_module *module,
                            int64_t tag);

/* The same, for one that points into the module. */
uint64_t jbi_module_table(struct jbi_memory *memory, const struct jbi_module *module, int64_t tag);

/* The entry is valid until the next call. */
bool jbi_module_fde(struct jbi_modules *modules, const struct jbi_module *module, uint64_t address,
                    struct jbi_fde *fde);

/* Looks for an .eh_frame in a segment of a static program. Its size is 0 if there is none. */
struct jbi_table jbi_find_bare_eh_frame(uint64_t segment, uint64_t size);

struct jbi_symbol {
    uint64_t start, name; /* Addresses, or 0. */
};

/* The exported function that holds the address. */
struct jbi_symbol jbi_module_symbol(struct jbi_modules *modules, struct jbi_module *module,
                                    uint64_t address);
