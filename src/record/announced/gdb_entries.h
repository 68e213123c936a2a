/* Reads the list of the GDB JIT interface in another process or in a core. Nothing in it is
 * trusted, and its writer is never made to wait. */
#pragma once

#include "unwind/target_memory.h"

enum { GDB_VERSION = 1, GDB_REGISTER = 1, GDB_UNREGISTER = 2 };

struct gdb_descriptor {
    uint32_t version, action;
    uint64_t relevant, first;
};

struct gdb_entry {
    uint64_t next, previous;
    uint64_t file, file_size;
};

struct gdb_list {
    uint64_t address;
    struct gdb_descriptor seen; /* At the last look. */
    bool lacks_back_links;      /* Debuggers do without them, so some JITs do. */
};

/* False if the process has gone, or the library has. */
bool gdb_read_descriptor(struct target_memory *memory, uint64_t address,
                         struct gdb_descriptor *descriptor);
bool gdb_read_entry(struct target_memory *memory, uint64_t address, struct gdb_entry *entry);

/* Whether the entry at `address` is in the list now, however long that is. Reads it, too. */
bool gdb_is_linked(struct target_memory *memory, const struct gdb_list *list, uint64_t address,
                   struct gdb_entry *entry);

/* Tells apart the files that an allocator puts at one address in turn. Of a large file it covers
 * the two ends, where the names and addresses are. 0 if it cannot be read. */
uint64_t gdb_read_fingerprint(struct target_memory *memory, const struct gdb_entry *entry);
uint64_t gdb_fingerprint_of(const uint8_t *file, size_t size);
