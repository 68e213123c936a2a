/* From an address to its source, in a native binary or in any source of generated code. */
#pragma once

#include "formats/debug_info.h"
#include "model/profile.h"

struct symbolizer {
    /* Valid until the next call; the strings, until it is closed. */
    struct source_frames (*find)(struct symbolizer *symbolizer, uint64_t address);
    /* The address of a function. */
    bool (*find_name)(struct symbolizer *symbolizer, const char *name, uint64_t *address);
    /* What the lookups so far had to do without, as a warning for the user; or NULL. */
    struct error *(*shortfall)(struct symbolizer *symbolizer);
    void (*close)(struct symbolizer *symbolizer);
    unsigned address_bits;
};

static inline void symbolizer_close(struct symbolizer *symbolizer)
{
    symbolizer->close(symbolizer);
}
DEFINE_AUTO(struct symbolizer *, symbolizer_close)

/* NULL unless `path` is an ELF program, library or object. */
struct elf_file *symbolizer_open_binary(const char *path);

/* With a `section`, addresses count from its start. `file` must outlive the result. */
struct error *symbolizer_of_binary(struct elf_file *file, const char *section,
                                   struct symbolizer **symbolizer);

#define LAST_LOADED UINT64_MAX

struct code_query {
    uint32_t pid; /* 0: whichever process has code there, if they all agree. */
    /* After the profile's start, or LAST_LOADED: the last code that was there, even if it left. */
    uint64_t elapsed_ns;
    bool wants_function_names; /* Rather than all that the runtime announced. */
};

/* `profile` must outlive the result. */
struct error *symbolizer_of_profile(struct profile *profile, struct code_query query,
                                    struct symbolizer **symbolizer);
