/* Copies of a process's machine code, a page at a time, with the rules that were read from them.
 * Nobody need announce that code has changed: a page is compared with the process's again, and a
 * change drops its rules. */
#pragma once

#include "unwind/address_space.h"
#include "unwind/target_memory.h"

enum { CODE_PAGE_BYTES = 4096 };

struct code_page {
    uint64_t checked_ns, previous_check_ns;
    uint64_t changed_ns; /* When we last found that code on it had been overwritten. */
    uint8_t *old_bytes;  /* What it held until then, while a sample may still be of that. */
    bool is_readable;
    struct u64map rules; /* By address. */
    uint8_t bytes[CODE_PAGE_BYTES];
};

/* Whether what ran at that time may have been the page's old bytes. */
bool code_page_may_be_newer(const struct code_page *page, uint64_t time_ns);

/* Zeroed but for its first two members, it is empty. */
struct code_cache {
    const struct address_space *space;
    struct target_memory *memory;
    uint64_t time_ns;      /* Pages are brought up to this time before they are read. */
    bool shows_old_bytes;  /* Reading gives what was there at `time_ns`, if that differs. */
    uint64_t change_count; /* Of all pages. */
    struct u64map pages, rules;
    struct u64map callees, callee_pages; /* What callee.c has found, by address; and where. */
    struct u64map fruitless_tables; /* By first entry: how often a jump table led to no return. */
};

void code_cache_clear(struct code_cache *cache);

/* The pages of this range are read anew, and what they held is taken never to have run. */
void code_cache_forget(struct code_cache *cache, uint64_t address, uint64_t size);

/* The page of `address`, as it was at `fresh_ns` or later. It lives until the cache is cleared. */
struct code_page *code_cache_page(struct code_cache *cache, uint64_t address, uint64_t fresh_ns);

/* Returns how many bytes it could copy. A binary's come from its file if the process has gone. */
size_t code_cache_read(struct code_cache *cache, uint64_t address, uint8_t *to, size_t size);

/* The cache's own copy of a rule. It lives until the cache is cleared. */
const struct jbi_rule *code_cache_keep_rule(struct code_cache *cache, const struct jbi_rule *rule);

void code_cache_learn(struct code_cache *cache, uint64_t address, const struct jbi_rule *rule);
const struct jbi_rule *code_cache_recall(struct code_cache *cache, uint64_t address);
