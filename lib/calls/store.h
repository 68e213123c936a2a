/* A calls file (file_format.h) and its mapping. Only the lock's holder may call these. */
#pragma once

#include "lib/calls/file_format.h"
#include "lib/files.h"

#include <stddef.h>

enum jbi_store_place { JBI_STORE_OWN, JBI_STORE_RECORDERS, JBI_STORE_MEMORY };

struct jbi_store {
    struct jbi_calls_header *header;
    uint64_t budget;
    uint64_t spent; /* The file, and what its trees take beside it. Anyone may read it. */
    /* Nothing more is added to it, and it goes when its last thread has left. Anyone may read it.
     */
    bool is_retired;
    enum jbi_store_place place;
    uint32_t serial, user_count;
    uint32_t thread_count, gc_count;
    struct jbi_tree *spare_trees;

    struct jbi_file file;
    void *marker;
    uint64_t end, allocated, mapped;
};

/* The opener is its first user. */
int jbi_store_open(enum jbi_store_place place, struct jbi_store **result);

/* Makes it private memory of zeros: after a fork, the file is the parent's. */
void jbi_store_disown(struct jbi_store *store);

void jbi_store_close(struct jbi_store *store);

/* Returns the zeroed chunk, which readers see after jbi_store_publish; or NULL. */
void *jbi_store_add(struct jbi_store *store, enum jbi_chunk_kind kind, size_t size);
void jbi_store_publish(struct jbi_store *store);

/* The same for a chunk that ends with two strings. */
void *jbi_store_add_with_texts(struct jbi_store *store, enum jbi_chunk_kind kind, size_t size,
                               const char *first, const char *second);

/* Writes a function's or a type's name, unless the file has it. */
bool jbi_store_add_name(struct jbi_store *store, uint32_t id);

static inline void jbi_store_spend(struct jbi_store *store, int64_t bytes)
{
    __atomic_store_n(&store->spent, store->spent + (uint64_t)bytes, __ATOMIC_RELAXED);
}

/* For anyone: whether so many eighths of the budget are spent. */
static inline bool jbi_store_has_spent(const struct jbi_store *store, unsigned eighths)
{
    return __atomic_load_n(&store->spent, __ATOMIC_RELAXED) >= store->budget / 8 * eighths;
}
