#include "record/announced/gdb_entries.h"

#include <xxhash.h>

enum { END_BYTES = 8 << 10 };

bool gdb_read_descriptor(struct target_memory *memory, uint64_t address,
                         struct gdb_descriptor *descriptor)
{
    return target_read_exactly(memory, address, descriptor, sizeof *descriptor) &&
           descriptor->version == GDB_VERSION;
}

bool gdb_read_entry(struct target_memory *memory, uint64_t address, struct gdb_entry *entry)
{
    return address && target_read_exactly(memory, address, entry, sizeof *entry);
}

static bool is_linked_now(struct target_memory *memory, const struct gdb_list *list,
                          uint64_t address, struct gdb_entry *entry)
{
    struct gdb_descriptor descriptor;
    struct gdb_entry other;
    if (!gdb_read_entry(memory, address, entry))
        return false;
    if (gdb_read_entry(memory, entry->previous, &other)) {
        /* The entry between the two may be half-way in or out. */
        if (other.next == address ||
            (gdb_read_entry(memory, other.next, &other) && other.next == address))
            return true;
    }
    if (!gdb_read_descriptor(memory, list->address, &descriptor))
        return false;
    if (descriptor.first == address ||
        (gdb_read_entry(memory, descriptor.first, &other) && other.next == address))
        return true;
    return list->lacks_back_links &&
           (descriptor.relevant != address || descriptor.action != GDB_UNREGISTER);
}

bool gdb_is_linked(struct target_memory *memory, const struct gdb_list *list, uint64_t address,
                   struct gdb_entry *entry)
{
    enum { ATTEMPTS = 2 }; /* A neighbour may be freed between two of our reads. */
    for (int i = 0; i < ATTEMPTS; i++)
        if (is_linked_now(memory, list, address, entry))
            return true;
    return false;
}

uint64_t gdb_fingerprint_of(const uint8_t *file, size_t size)
{
    size_t end_size = MIN(size, END_BYTES);
    return XXH3_64bits_withSeed(file + size - end_size, end_size, XXH3_64bits(file, end_size)) | 1;
}

uint64_t gdb_read_fingerprint(struct target_memory *memory, const struct gdb_entry *entry)
{
    uint8_t ends[2 * END_BYTES];
    size_t size = MIN(entry->file_size, sizeof ends);
    bool is_read = size == entry->file_size
                       ? target_read_exactly(memory, entry->file, ends, size)
                       : target_read_exactly(memory, entry->file, ends, END_BYTES) &&
                             target_read_exactly(memory, entry->file + entry->file_size - END_BYTES,
                                                 ends + END_BYTES, END_BYTES);
    return is_read ? gdb_fingerprint_of(ends, size) : 0;
}
