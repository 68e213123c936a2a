#include "adapters/ruby/blocks.h"

#include "adapters/ruby/units.h"

#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LABEL_BYTES = 256, MAX_PATH_BYTES = 1024 };
enum { MAX_ENTRY_BYTES = 128, SMALLEST_PAGE_BYTES = 4096, YJIT_PAGE_BYTES = 16384 };

struct method {
    char label[MAX_LABEL_BYTES], path[MAX_PATH_BYTES];
    uint32_t first_line;
};

struct block {
    uintptr_t start, end;
    struct method method;
    const char *tier;
    bool is_whole_method;
    int64_t id; /* 0 until it is loaded. */
};

static _Thread_local struct method noted;
static struct block previous;

static void copy_text(char *to, size_t capacity, const char *from)
{
    size_t length = strnlen(from, capacity - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

static void set_method(struct method *method, const char *label, const char *path,
                       uint32_t first_line)
{
    copy_text(method->label, sizeof method->label, label);
    copy_text(method->path, sizeof method->path, path);
    method->first_line = first_line;
}

void blocks_note_method(const char *label, const char *path, uint32_t first_line)
{
    set_method(&noted, label, path, first_line);
}

/* FNV-1a. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
    while (*text++);
    return hash;
}

static void report(const struct block *block, int64_t replaced)
{
    const struct method *method = &block->method;
    if (block->is_whole_method && !replaced)
        units_report_function(block->id);
    else
        units_report_block(
            hash_text(hash_text(0xcbf29ce484222325, method->label) + method->first_line,
                      method->path),
            block->id, (const void *)block->start, replaced);
}

static void load(struct block *block)
{
    const struct jb_code_opts opts = {
        .size = sizeof opts,
        .tier = block->tier,
        .file = block->method.path[0] ? block->method.path : NULL,
        .line = block->method.first_line,
    };
    /* Only a frame that has no name starts with a bracket, so #[] is written as Ruby's docs do. */
    char name[MAX_LABEL_BYTES + 1] = "#";
    copy_text(name + (block->method.label[0] == '['), MAX_LABEL_BYTES, block->method.label);
    int64_t replaced = block->id;
    block->id = jb_code_load(name, (const void *)block->start, block->end - block->start, &opts);
    if (block->id > 0 && strcmp(block->tier, "stub") != 0 && jb_wanted() & JB_WANT_EVENTS)
        report(block, replaced);
}

/* "label@file:line", or from Ruby 3.3 "Class#label", where the class may be the caller's. */
static void read_name(char *text, bool is_zjit, struct block *block)
{
    char *at = strchr(text, '@'), *colon = strrchr(text, ':'), *hash = strrchr(text, '#');
    const char *file = "";
    uint32_t line = 0;
    if (at && colon > at) {
        at += at[1] == '@'; /* The unary operators are called "-@" and "+@". */
        line = (uint32_t)strtoul(colon + 1, NULL, 10);
        *at = *colon = '\0';
        file = at + 1;
    } else if (hash) {
        text = hash + 1;
    } else {
        block->tier = "stub";
    }
    /* A YJIT that gives the file itself has not asked for the label. */
    if ((is_zjit || !file[0]) && strcmp(text, noted.label) == 0)
        set_method(&block->method, text, noted.path, noted.first_line);
    else
        set_method(&block->method, text[0] ? text : "(anonymous)", file, line);
}

/* YJIT says nothing of the code by which C enters a method. It lies just before the first block,
 * and has the only pushes of r13, r12 and rbx there. */
static uintptr_t start_of_entry(uintptr_t block_start)
{
    static const char pushes[] = "\x41\x55\x41\x54\x53";
    uintptr_t gap = previous.end;
    if (block_start - gap > MAX_ENTRY_BYTES)
        gap = block_start - block_start % SMALLEST_PAGE_BYTES;
    if (block_start - gap > MAX_ENTRY_BYTES)
        return block_start;
    const void *entry = memmem((const void *)gap, block_start - gap, pushes, sizeof pushes - 1);
    return entry ? (uintptr_t)entry : block_start;
}

/* The code by which methods return to C or call the compiler is made first of all, in one piece.
 * Each entry loads its address. It ends where the page is still filled with an invalid opcode. */
static void announce_yjit_stubs(uintptr_t entry, uintptr_t entry_end)
{
    static const char load_rax[] = "\x48\xb8", pops[] = "\x5b\x41\x5c\x41\x5d\xc3";
    static const char filling[] = "\x1e\x1e\x1e\x1e\x1e\x1e\x1e\x1e";
    const char *instruction =
        memmem((const void *)entry, entry_end - entry, load_rax, strlen(load_rax));
    uintptr_t start;
    if (!instruction)
        return;
    memcpy(&start, instruction + strlen(load_rax), sizeof start);
    if (start - entry > YJIT_PAGE_BYTES || start % SMALLEST_PAGE_BYTES != 0 ||
        memcmp((const void *)start, pops, strlen(pops)) != 0)
        return;
    const void *end = memmem((const void *)start, SMALLEST_PAGE_BYTES, filling, strlen(filling));
    if (end)
        load(&(struct block){start, (uintptr_t)end, {.label = "YJIT stubs"}, .tier = "stub"});
}

void blocks_announce(char *line)
{
    static const char yjit[] = " [JIT] ", zjit[] = " zjit::";
    struct block block = {.tier = "optimized"};
    block.start = strtoull(line, &line, 16);
    block.end = block.start + strtoull(line, &line, 16);
    if (block.end <= block.start)
        return;
    if (strncmp(line, yjit, strlen(yjit)) == 0) {
        read_name(line + strlen(yjit), false, &block);
        uintptr_t body = block.start;
        block.start = start_of_entry(body);
        if (!previous.end)
            announce_yjit_stubs(block.start, body);
    } else if (strncmp(line, zjit, strlen(zjit)) == 0) {
        read_name(line + strlen(zjit), true, &block);
        block.is_whole_method = true;
    } else {
        return;
    }
    /* A block may take the place of the jump that led to it. The code before that stays in use. */
    if (block.start > previous.start && block.start < previous.end) {
        previous.end = block.start;
        load(&previous);
    } else if (block.start == previous.start) {
        block.id = previous.id; /* That was only a jump, within the same method. */
    }
    load(&block);
    previous = block;
}

void blocks_announce_zjit_entry(const void *entry)
{
    static const char pop_rbp_and_return[] = "\x5d\xc3";
    size_t room = SMALLEST_PAGE_BYTES - (uintptr_t)entry % SMALLEST_PAGE_BYTES;
    const char *last = memmem(entry, room < MAX_ENTRY_BYTES ? room : MAX_ENTRY_BYTES,
                              pop_rbp_and_return, strlen(pop_rbp_and_return));
    if (last)
        load(&(struct block){.start = (uintptr_t)entry,
                             .end = (uintptr_t)last + strlen(pop_rbp_and_return),
                             .method.label = "ZJIT entry trampoline",
                             .tier = "stub"});
}
