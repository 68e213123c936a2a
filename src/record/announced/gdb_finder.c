#include "record/announced/gdb_finder.h"

#include "record/process.h"

#include <elf.h>

#define DESCRIPTOR_NAME "__jit_debug_descriptor"

enum {
    MAX_LISTS = 64,
    MAX_SCANNED_BYTES = 4 << 20, /* Of each binary. */
    SCAN_SHARE = 100,            /* Scanning takes at most one part in this many of our time. */
    SCANS_PER_LIFETIME = 4,
};

static void add_list(struct recorded_process *process, uint64_t address)
{
    struct gdb_finder *finder = &process->announcements.gdb.finder;
    VEC_FOR (list, finder->lists)
        if (list->address == address)
            return;
    if (finder->lists.count < MAX_LISTS)
        VEC_PUSH(finder->lists, (struct gdb_list){.address = address});
}

static uint64_t bias_of(const struct mapping *mapping)
{
    return mapping->address - mapping->module_address;
}

static bool find_by_name(struct recorded_process *process, const struct mapping *mapping,
                         bool is_exported)
{
    const struct binary *binary = mapping->binary;
    /* Holds the address plus 1. */
    uint64_t *known =
        u64map_slot(&process->session->gdb_descriptors, key_of_pair(binary->id, is_exported));
    if (!*known)
        *known = 1 + elf_file_find_variable(binary->elf, DESCRIPTOR_NAME, is_exported);
    if (*known > 1)
        add_list(process, bias_of(mapping) + *known - 1);
    return *known > 1;
}

void gdb_finder_take_mapping(struct recorded_process *process, const struct mapping *mapping)
{
    if (!mapping->binary->elf)
        return;
    process->announcements.gdb.finder.has_new_modules = true;
    if (find_by_name(process, mapping, true))
        process->session->haste_ns = MAX(process->session->haste_ns, mapping->time_ns);
}

/* A version of 1 that is followed by a list whose first entry holds an ELF file is no accident. */
static bool is_descriptor(struct target_memory *memory, const struct gdb_descriptor *descriptor)
{
    enum { LOWEST_ADDRESS = 1 << 16 };
    struct gdb_entry entry;
    char magic[SELFMAG];
    return descriptor->version == GDB_VERSION && descriptor->action <= GDB_UNREGISTER &&
           (!descriptor->relevant || descriptor->relevant >= LOWEST_ADDRESS) &&
           descriptor->first >= LOWEST_ADDRESS && descriptor->first % sizeof(uint64_t) == 0 &&
           gdb_read_entry(memory, descriptor->first, &entry) && !entry.previous &&
           entry.file_size >= sizeof(Elf64_Ehdr) && entry.file_size <= UINT32_MAX &&
           target_read_exactly(memory, entry.file, magic, sizeof magic) &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* For a stripped binary that does not export it. */
static void find_by_contents(struct recorded_process *process, const struct mapping *mapping)
{
    uint64_t start, size = MIN(elf_file_variables(mapping->binary->elf, &start), MAX_SCANNED_BYTES);
    start = (bias_of(mapping) + start) / sizeof(uint64_t) * sizeof(uint64_t);
    AUTO(free) uint8_t *bytes = xmalloc(size + 1);
    size = process->memory->read(process->memory, start, bytes, size);
    struct gdb_descriptor descriptor;
    for (size_t at = 0; at + sizeof descriptor <= size; at += sizeof(uint64_t)) {
        memcpy(&descriptor, bytes + at, sizeof descriptor);
        if (is_descriptor(process->memory, &descriptor))
            add_list(process, start + at);
    }
}

static void find_by_any_symbol(struct recorded_process *process, const struct mapping *mapping)
{
    find_by_name(process, mapping, false);
}

static void for_each_binary(struct recorded_process *process,
                            void (*find)(struct recorded_process *, const struct mapping *))
{
    const struct range_map *mappings = &process->space.mappings;
    const struct binary *last = NULL;
    for (const struct range *range = range_map_next(mappings, 0); range;
         range = range_map_next(mappings, range->end)) {
        const struct mapping *mapping = (const struct mapping *)range->value;
        if (!mapping->binary->elf || mapping->binary == last)
            continue;
        last = mapping->binary;
        find(process, mapping);
    }
}

void gdb_finder_search(struct recorded_process *process, uint64_t time_ns)
{
    struct gdb_finder *finder = &process->announcements.gdb.finder;
    bool is_recording = process->session->is_recording;
    if (!process->has_generated_code)
        return;
    if (finder->has_new_modules)
        for_each_binary(process, find_by_any_symbol);
    finder->has_new_modules = false;
    /* A scan takes milliseconds, and a short program may not last that long: known lists go first.
     */
    bool has_unread_list = finder->offered_count < finder->lists.count;
    finder->offered_count = finder->lists.count;
    if (!finder->has_cause_to_scan || time_ns < finder->next_scan_ns ||
        (has_unread_list && is_recording))
        return;
    uint64_t began_ns = now_ns();
    for_each_binary(process, find_by_contents);
    finder->has_cause_to_scan = false;
    if (is_recording)
        finder->next_scan_ns =
            time_ns + MAX((now_ns() - began_ns) * SCAN_SHARE,
                          MIN((time_ns - process->start_ns) / SCANS_PER_LIFETIME, 2 * NS_PER_S));
}
