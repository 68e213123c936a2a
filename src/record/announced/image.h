/* One ELF image from a GDB JIT list, read into the descriptions of its functions. */
#pragma once

#include "base/range_map.h"
#include "base/vec.h"
#include "lib/description.h"
#include "record/announced/gdb_entries.h"

struct image_function {
    uint64_t address;
    uint32_t size;
    bool has_name;         /* Otherwise it serves only the unwinder. */
    uint32_t *description; /* NULL once the profile has it. */
};

/* A forked child shares its parent's. */
struct image {
    struct shared shared;
    uint32_t process; /* That read it. */
    uint32_t list;    /* Its index among the process's. */
    uint64_t entry, file, file_size, fingerprint;
    uint8_t *bytes; /* Until it is parsed. */
    VEC(struct image_function) functions;
    bool has_names;
    char *better_name;   /* For its one function, or NULL. */
    const char *problem; /* Why some of its code has no name, or NULL. */

    /* It was registered at some time between these two. */
    uint64_t earliest_ns, read_ns;
    bool took_a_place;         /* Of an image that may have been there after `earliest_ns`. */
    uint64_t shortest_life_ns; /* Its own, or that of another image of its time. */
    uint64_t early_samples;    /* From before `read_ns`. */
    uint64_t vouched_samples;  /* From between two checks. */
    uint64_t check_count;      /* How often it was found again. */
};

/* The caller holds the result, and checks that the entry did not change meanwhile. */
struct image *image_copy(struct target_memory *memory, uint64_t address,
                         const struct gdb_entry *entry);

/* One that is libjitbeacon's, or is no ELF file, has no functions. */
void image_parse(struct image *image);

/* Whether images that live so long could come and go unseen between two looks. */
static inline bool image_is_brief(uint64_t life_ns, uint64_t between_looks_ns)
{
    return life_ns / 2 < between_looks_ns;
}

static inline struct jbi_description image_description(const struct image_function *function)
{
    const uint32_t *words = function->description;
    return (struct jbi_description){words, words[JBI_AT_SIZE / sizeof *words]};
}
