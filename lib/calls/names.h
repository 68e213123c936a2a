/* The functions and types that calls are counted under. Ids count from 1. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct jbi_name {
    const char *name, *file;
    uint32_t line, hash;
    uint32_t store_serial; /* Of the last store that it was written to. */
    bool is_type;
};

/* For the lock's holder. Returns the id, or an error. */
int64_t jbi_name_intern(const char *name, const char *file, uint32_t line, bool is_type);

/* For anyone. NULL if there is no such id. */
struct jbi_name *jbi_name_at(uint64_t id);

uint64_t jbi_hash_bytes(uint64_t hash, const char *bytes, size_t size);
uint64_t jbi_hash_text(uint64_t hash, const char *text);
