#include "unwind/code_cache.h"

#include "base/clock.h"

#include <xxhash.h>

/* If a page was last seen long ago and the sample has reached us promptly, a change that we find
 * now came before the sample. On a busy machine it may be as old as our last look. */
#define RECENT_NS (100 * NS_PER_MS)
#define PROMPT_NS (40 * NS_PER_MS)

bool code_page_may_be_newer(const struct code_page *page, uint64_t time_ns)
{
    return page->old_bytes && (time_ns <= page->changed_ns ||
                               page->checked_ns - page->previous_check_ns > CLOSE_WATCH_NS);
}

static void free_values(struct u64map *map)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(map, &at));)
        free((void *)entry->value);
    u64map_free(map);
}

static void forget_callees(struct code_cache *cache)
{
    u64map_free(&cache->callees);
    u64map_free(&cache->callee_pages);
}

void code_cache_clear(struct code_cache *cache)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&cache->pages, &at));) {
        struct code_page *page = (struct code_page *)entry->value;
        u64map_free(&page->rules);
        free(page->old_bytes);
    }
    free_values(&cache->pages);
    free_values(&cache->rules);
    forget_callees(cache);
    u64map_free(&cache->fruitless_tables);
}

/* Code that is written into unused room replaces nothing. */
static bool overwrites_code(const uint8_t *old, const uint8_t *now)
{
    enum { TRAP = 0xcc };
    if (memcmp(old, now, CODE_PAGE_BYTES) == 0)
        return false;
    for (size_t i = 0; i < CODE_PAGE_BYTES; i++)
        if (old[i] != now[i] && old[i] != 0 && old[i] != TRAP)
            return true;
    return false;
}

static bool is_blank(const uint8_t *page)
{
    return !page[0] && memcmp(page, page + 1, CODE_PAGE_BYTES - 1) == 0;
}

static void refresh(struct code_cache *cache, struct code_page *page, uint64_t start)
{
    uint8_t bytes[CODE_PAGE_BYTES];
    page->previous_check_ns = page->checked_ns;
    page->checked_ns = cache->memory->is_frozen ? UINT64_MAX : now_ns();
    /* If it has gone or been wiped since, our copy is the best account of what ran. */
    if (cache->memory->read(cache->memory, start, bytes, sizeof bytes) != sizeof bytes ||
        (page->is_readable && is_blank(bytes)))
        return;
    if (page->checked_ns - page->changed_ns > RESTLESS_NS)
        free(TAKE(page->old_bytes));
    if (page->is_readable && overwrites_code(page->bytes, bytes)) {
        u64map_free(&page->rules);
        page->changed_ns = page->checked_ns;
        free(TAKE(page->old_bytes));
        if (page->checked_ns - page->previous_check_ns < RECENT_NS ||
            page->checked_ns - cache->time_ns > PROMPT_NS)
            page->old_bytes = xmemdup(page->bytes, sizeof page->bytes);
        cache->change_count++;
        if (u64map_get(&cache->callee_pages, start))
            forget_callees(cache);
    }
    page->is_readable = true;
    memcpy(page->bytes, bytes, sizeof bytes);
}

void code_cache_forget(struct code_cache *cache, uint64_t address, uint64_t size)
{
    for (uint64_t number = address / CODE_PAGE_BYTES;
         number <= (address + size - 1) / CODE_PAGE_BYTES; number++) {
        struct code_page *page = u64map_get_pointer(&cache->pages, number);
        if (!page || !page->checked_ns)
            continue;
        u64map_free(&page->rules);
        page->checked_ns = 0;
        page->is_readable = false;
        cache->change_count++;
        if (u64map_get(&cache->callee_pages, number * CODE_PAGE_BYTES))
            forget_callees(cache);
    }
}

struct code_page *code_cache_page(struct code_cache *cache, uint64_t address, uint64_t fresh_ns)
{
    uint64_t *slot = u64map_slot(&cache->pages, address / CODE_PAGE_BYTES);
    if (!*slot)
        *slot = (uintptr_t)xcalloc(1, sizeof(struct code_page));
    struct code_page *page = (struct code_page *)*slot;
    if (!page->checked_ns || page->checked_ns < fresh_ns)
        refresh(cache, page, address - address % CODE_PAGE_BYTES);
    return page;
}

static size_t read_file(const struct code_cache *cache, uint64_t address, uint8_t *to, size_t size)
{
    const struct mapping *mapping = address_space_mapping_at(cache->space, address);
    if (!mapping || !mapping->binary->elf)
        return 0;
    struct elf_bytes bytes =
        elf_file_bytes_at(mapping->binary->elf, mapping_module_address(mapping, address));
    size = bytes.data ? MIN(size, bytes.size) : 0;
    if (size)
        memcpy(to, bytes.data, size);
    return size;
}

size_t code_cache_read(struct code_cache *cache, uint64_t address, uint8_t *to, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const struct code_page *page = code_cache_page(cache, address + done, cache->time_ns);
        if (!page->is_readable)
            return done + read_file(cache, address + done, to + done, size - done);
        bool is_old = cache->shows_old_bytes && code_page_may_be_newer(page, cache->time_ns);
        size_t offset = (address + done) % CODE_PAGE_BYTES;
        size_t length = MIN(size - done, CODE_PAGE_BYTES - offset);
        memcpy(to + done, (is_old ? page->old_bytes : page->bytes) + offset, length);
        done += length;
    }
    return done;
}

const struct jbi_rule *code_cache_keep_rule(struct code_cache *cache, const struct jbi_rule *rule)
{
    size_t size = offsetof(struct jbi_rule, terms) + rule->term_count * sizeof *rule->terms;
    for (uint64_t key = XXH3_64bits(rule, size);; key++) {
        uint64_t *slot = u64map_slot(&cache->rules, key);
        if (!*slot)
            *slot = (uintptr_t)xmemdup(rule, sizeof *rule);
        if (memcmp((const void *)*slot, rule, size) == 0)
            return (const struct jbi_rule *)*slot;
    }
}

void code_cache_learn(struct code_cache *cache, uint64_t address, const struct jbi_rule *rule)
{
    if (!cache->shows_old_bytes)
        u64map_set_pointer(&code_cache_page(cache, address, 0)->rules, address,
                           code_cache_keep_rule(cache, rule));
}

const struct jbi_rule *code_cache_recall(struct code_cache *cache, uint64_t address)
{
    if (cache->shows_old_bytes)
        return NULL;
    return u64map_get_pointer(&code_cache_page(cache, address, cache->time_ns)->rules, address);
}
