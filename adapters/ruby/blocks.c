#include "adapters/ruby/blocks.h"

#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LABEL_BYTES = 256, MAX_PATH_BYTES = 1024 };
enum { MAX_ENTRY_BYTES = 128, SMALLEST_PAGE_BYTES = 4096 };

struct method {
    char label[MAX_LABEL_BYTES], path[MAX_PATH_BYTES];
    uint32_t first_line;
};

struct block {
    uintptr_t start, end;
    struct method method;
    uint32_t line;
    const char *tier;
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

static void load(const struct block *block)
{
    const struct jb_code_opts opts = {
        .size = sizeof opts,
        .tier = block->tier,
        .file = block->method.path[0] ? block->method.path : NULL,
        .line = block->method.first_line,
        .lines = &(struct jb_line){.line = block->line},
        .line_count = block->line > 0,
    };
    /* Only a frame that has no name starts with a bracket, so #[] is written as Ruby's docs do. */
    char name[MAX_LABEL_BYTES + 1] = "#";
    copy_text(name + (block->method.label[0] == '['), MAX_LABEL_BYTES, block->method.label);
    jb_code_load(name, (const void *)block->start, block->end - block->start, &opts);
}

/* "label@file:line", or from Ruby 3.3 "Class#label", where the class may be the caller's. */
static void read_name(char *text, struct block *block)
{
    char *at = strchr(text, '@'), *colon = strrchr(text, ':'), *hash = strrchr(text, '#');
    const char *file = "";
    if (at && colon > at) {
        at += at[1] == '@'; /* The unary operators are called "-@" and "+@". */
        block->line = (uint32_t)strtoul(colon + 1, NULL, 10);
        *at = *colon = '\0';
        file = at + 1;
    } else if (hash) {
        text = hash + 1;
    } else {
        block->tier = "stub";
    }
    if (strcmp(text, noted.label) == 0)
        set_method(&block->method, text, noted.path, noted.first_line);
    else
        set_method(&block->method, text[0] ? text : "(anonymous)", file, 0);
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

void blocks_announce(char *line)
{
    static const char yjit[] = " [JIT] ", zjit[] = " zjit::";
    struct block block = {.tier = "optimized"};
    block.start = strtoull(line, &line, 16);
    block.end = block.start + strtoull(line, &line, 16);
    if (block.end <= block.start)
        return;
    if (strncmp(line, yjit, strlen(yjit)) == 0) {
        read_name(line + strlen(yjit), &block);
        block.start = start_of_entry(block.start);
    } else if (strncmp(line, zjit, strlen(zjit)) == 0) {
        read_name(line + strlen(zjit), &block);
        block.line = 0; /* It compiles whole methods, and gives their first line. */
    } else {
        return;
    }
    /* A block may take the place of the jump that led to it. The code before that stays in use. */
    if (block.start > previous.start && block.start < previous.end) {
        previous.end = block.start;
        load(&previous);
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
