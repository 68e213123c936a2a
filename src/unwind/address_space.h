/* What is executable in one process right now: its mappings, and the code announced in them. */
#pragma once

#include "base/range_map.h"
#include "unwind/binary.h"

struct mapping {
    struct shared shared;
    struct binary *binary;
    uint64_t address, size, module_address, time_ns;
    bool is_shared;
};

struct live_code {
    struct shared shared;
    uint64_t address, size, time_ns;
    struct jbi_table unwind_table; /* Its addresses are `moved_by` lower than the code's. */
    uint64_t moved_by, load_ns;    /* A move renews `time_ns`, but not this. */
    uint8_t *bytes;                /* As announced, while they are kept. */
    struct shared *image;          /* Held. The debuggers' image that told of it, or NULL. */
    struct shared *watched; /* Held. What the recorder knows of its bytes, once it is sampled. */
    uint32_t function_key;  /* The same for all bodies of a function, if `bytes` were kept. */
    uint16_t patch_count;
    bool is_nameless; /* Only its unwind rules are known. */
    bool is_dated;    /* It came at exactly `time_ns`. */
    bool is_undated_replacement;
    bool is_from_library;
    bool has_frame_pointer_at_calls; /* Its calling convention demands one. */
};

struct reuse {
    struct shared shared;
    uint64_t time_ns;         /* When other code last came to the range, or 0 if none has. */
    uint64_t earlier_load_ns; /* Of the code that was there before that. */
    uint64_t last_load_ns;
};

enum { SPACE_REGION_BYTES = 64 << 10, SPACE_REGIONS = 256 };

/* A zeroed one is empty. */
struct address_space {
    struct range_map mappings, code;
    struct range_map reuses; /* Of struct reuse, for ranges whose code has ended lately. */
    size_t reuse_count;
    struct range_map ended; /* Code with an unwind table that has been unloaded lately. */
    size_t ended_count;
    uint64_t last_end_ns;
    uint64_t version; /* Changes whenever any address may have a new meaning. */
    uint64_t
        region_versions[SPACE_REGIONS]; /* Of each region's last change. Many share an entry. */
};

static inline bool address_space_is_same_at(const struct address_space *space, uint64_t address,
                                            uint64_t since_version)
{
    return space->region_versions[address / SPACE_REGION_BYTES % SPACE_REGIONS] <= since_version;
}

/* Starts `child`, which is empty, with all that `parent` has. */
void address_space_fork(struct address_space *child, const struct address_space *parent);
void address_space_free(struct address_space *space);

void address_space_map(struct address_space *space, struct mapping mapping);

/* Takes EVENT_CODE_LOAD, _MOVE and _UNLOAD. Returns the code that is now in the event's range. */
struct live_code *address_space_change_code(struct address_space *space, const struct event *event);

/* Each may be NULL. */
struct mapping *address_space_mapping_at(const struct address_space *space, uint64_t address);
struct live_code *address_space_code_at(const struct address_space *space, uint64_t address);

/* NULL unless announced code has taken the place of other code there since `time_ns`. */
const struct reuse *address_space_reuse_since(const struct address_space *space, uint64_t address,
                                              uint64_t time_ns);

/* The code that was there at `time_ns`, if it has an unwind table and has been unloaded since. */
const struct live_code *address_space_ended_code_at(const struct address_space *space,
                                                    uint64_t address, uint64_t time_ns);

static inline uint64_t mapping_module_address(const struct mapping *mapping, uint64_t address)
{
    return address - mapping->address + mapping->module_address;
}

/* Frees its copy of the announced bytes. */
void live_code_drop_bytes(struct live_code *code);
