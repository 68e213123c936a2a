#include "record/announced/registry.h"

#include "base/sort.h"
#include "lib/budget.h"
#include "lib/note.h"
#include "lib/registry/pool.h"

#include <elf.h>
#include <fcntl.h>

enum {
    MAX_SEGMENTS = 256,
    MAX_NOTE_BYTES = 1 << 20, /* Of a module. */
    MAX_COPIES = 1024,
    MAX_ENTRIES = 1 << 26,
    MAX_SIZE_CLASS = 127,
    ENTRIES_AT_ONCE = 1 << 13,
    MAX_SHARED_BYTES = 4 << 20,
    WINDOW_BYTES = 256 << 10,
    MAX_GAP_BYTES = 8 << 10, /* Reading over this much costs less than another system call. */
};

#define MAX_COPIED_BYTES ((uint64_t)4 << 30)

static void search_notes(struct target_memory *memory, uint64_t address, const Elf64_Phdr *segment,
                         uint64_t *budget, registry_addresses *found)
{
    size_t size = MIN(segment->p_filesz, *budget);
    *budget -= size;
    AUTO(free) uint8_t *bytes = xmalloc(size);
    struct cursor notes = cursor_over(bytes, memory->read(memory, address, bytes, size));
    for (uint64_t registry; found->count < MAX_COPIES &&
                            (registry = jbi_note_next_registry(&notes, address, segment->p_align));)
        VEC_PUSH(*found, registry);
}

void registry_find_in_module(struct target_memory *memory, uint64_t module,
                             registry_addresses *found)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!target_read_exactly(memory, module, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > MAX_SEGMENTS ||
        !target_read_exactly(memory, module + header.e_phoff, segments,
                             header.e_phnum * sizeof *segments))
        return;
    const Elf64_Phdr *end = segments + header.e_phnum, *first = segments;
    while (first < end && first->p_type != PT_LOAD)
        first++;
    uint64_t budget = MAX_NOTE_BYTES;
    for (const Elf64_Phdr *segment = segments; first < end && segment < end; segment++)
        if (segment->p_type == PT_NOTE)
            search_notes(memory, module - (first->p_vaddr - first->p_offset) + segment->p_vaddr,
                         segment, &budget, found);
}

bool registry_read_header(struct target_memory *memory, uint64_t address,
                          struct jbi_registry *header)
{
    return target_read_exactly(memory, address, header, sizeof *header) &&
           header->magic == JBI_REGISTRY_MAGIC;
}

/* Reads entries from `index` on, in one call. Returns how many. */
static uint32_t read_entries(struct target_memory *memory, const struct jbi_pool *pool,
                             uint32_t index, struct jbi_entry to[static ENTRIES_AT_ONCE])
{
    struct jbi_pool_place place = jbi_pool_place(index);
    uint32_t in_chunk = ((uint32_t)JBI_FIRST_CHUNK_ITEMS << place.chunk) - place.item;
    size_t count = MIN(MIN(in_chunk, pool->count - index), ENTRIES_AT_ONCE);
    uint64_t address = (uintptr_t)pool->chunks[place.chunk] + place.item * sizeof *to;
    return (uint32_t)(memory->read(memory, address, to, count * sizeof *to) / sizeof *to);
}

struct wanted_block {
    uint64_t address;
    uint32_t size, index;
};

typedef VEC(struct wanted_block) wanted_blocks;

/* The size is 0 if the entry makes no sense. */
static struct wanted_block block_of(const struct jbi_entry *entry, uint32_t index)
{
    struct wanted_block block = {jbi_entry_description_address(entry->description), 0, index};
    if (entry->description >> JBI_CLASS_SHIFT <= MAX_SIZE_CLASS &&
        entry->start + entry->size > entry->start)
        block.size = jbi_block_bounds(entry->description).size;
    if (block.size > JBI_MAX_DESCRIPTION_BYTES || block.size <= JBI_AT_NAME)
        block.size = 0;
    return block;
}

/* From the first block to the end of the last that is near enough to be read with it. */
static size_t span_of_neighbours(const struct wanted_block *first, const struct wanted_block *end)
{
    uint64_t span = first->size;
    for (const struct wanted_block *block = first + 1; block < end; block++) {
        uint64_t offset = block->address - first->address;
        if (offset > span + MAX_GAP_BYTES || offset + block->size > WINDOW_BYTES)
            break;
        span = MAX(span, offset + block->size);
    }
    return span;
}

static void copy_descriptions(struct target_memory *memory, wanted_blocks *blocks,
                              struct registry_copy *copy)
{
    VEC_SORT_BY(*blocks, .address);
    AUTO(vec) VEC(uint8_t) window = {0};
    uint64_t window_address = 0, copied = 0, copied_end = 0;
    /* Entries share a block only if it was reused while they were being read, which is rare. */
    uint64_t sharing_budget = MAX_SHARED_BYTES;
    VEC_FOR (block, *blocks) {
        bool is_shared = block->address < copied_end;
        if (is_shared && !budget_take(&sharing_budget, block->size))
            continue;
        if ((copied += block->size) > MAX_COPIED_BYTES)
            break;
        if (block->address + block->size > window_address + window.count) {
            size_t span = span_of_neighbours(block, blocks->items + blocks->count);
            window.count = 0;
            VEC_RESERVE(window, span);
            window.count = memory->read(memory, block->address, window.items, span);
            window_address = block->address;
        }
        struct cursor bytes = cursor_over(window.items, window.count);
        cursor_seek(&bytes, block->address - window_address);
        struct cursor size_word = bytes;
        uint32_t size = cursor_u32(&size_word);
        const uint8_t *words = cursor_take(&bytes, size);
        if (words && size > JBI_AT_NAME && size <= block->size && size % sizeof size == 0) {
            copy->descriptions[block->index] = arena_copy(&copy->storage, words, size);
            copied_end = MAX(copied_end, block->address + size);
            sharing_budget += is_shared ? 0 : size;
        }
    }
}

/* A description counts only if its entry is the same afterwards as it was before. */
static void drop_changed(struct target_memory *memory, const struct jbi_pool *pool,
                         const bool *is_wanted, struct registry_copy *copy)
{
    AUTO(free) struct jbi_entry *again = xcalloc(ENTRIES_AT_ONCE, sizeof *again);
    uint32_t first = 0, count = 0;
    for (uint32_t index = 0; index < copy->entries.count; index++) {
        if (!is_wanted[index])
            continue;
        if (index - first >= count)
            count = read_entries(memory, pool, first = index, again);
        struct jbi_entry *entry = &copy->entries.items[index];
        bool has_changed = !count || memcmp(entry, &again[index - first], sizeof *entry) != 0;
        if (has_changed || !copy->descriptions[index]) {
            ++*(has_changed ? &copy->changed_count : &copy->damaged_count);
            copy->descriptions[index] = NULL;
            *entry = (struct jbi_entry){0};
        }
    }
}

void registry_copy(struct target_memory *memory, const struct jbi_registry *header,
                   bool (*is_new)(const void *context, uint32_t index,
                                  const struct jbi_entry *entry),
                   const void *context, struct registry_copy *copy)
{
    *copy = (struct registry_copy){0};
    const struct jbi_pool *pool = &header->entries;
    for (uint32_t got = 1; got && copy->entries.count < MIN(pool->count, MAX_ENTRIES);) {
        VEC_RESERVE(copy->entries, ENTRIES_AT_ONCE);
        got = read_entries(memory, pool, (uint32_t)copy->entries.count,
                           copy->entries.items + copy->entries.count);
        copy->entries.count += got;
    }
    copy->damaged_count = pool->count - copy->entries.count;
    copy->descriptions = xcalloc(copy->entries.count, sizeof *copy->descriptions);

    AUTO(vec) wanted_blocks blocks = {0};
    AUTO(free) bool *is_wanted = xcalloc(copy->entries.count, sizeof *is_wanted);
    for (uint32_t index = 0; index < copy->entries.count; index++) {
        const struct jbi_entry *entry = &copy->entries.items[index];
        is_wanted[index] = registry_entry_is_live(entry) && is_new(context, index, entry);
        struct wanted_block block = block_of(entry, index);
        if (is_wanted[index] && block.size)
            VEC_PUSH(blocks, block);
    }
    copy_descriptions(memory, &blocks, copy);
    drop_changed(memory, pool, is_wanted, copy);
}

void registry_copy_free(struct registry_copy *copy)
{
    VEC_FREE(copy->entries);
    free(copy->descriptions);
    arena_free(&copy->storage);
}

/* The descriptor stays with one address space, so an exec cannot come between check and write. */
bool registry_set_word(int pid, uint64_t address, size_t offset, uint32_t old, uint32_t wanted)
{
    AUTO(free) char *path = xformat("/proc/%d/mem", pid);
    AUTO(close) int fd = open(path, O_RDWR | O_CLOEXEC);
    struct jbi_registry header;
    return fd >= 0 && pread(fd, &header, sizeof header, (off_t)address) == sizeof header &&
           header.magic == JBI_REGISTRY_MAGIC &&
           memcmp((char *)&header + offset, &old, sizeof old) == 0 &&
           pwrite(fd, &wanted, sizeof wanted, (off_t)(address + offset)) == sizeof wanted;
}
