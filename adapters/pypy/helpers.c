#include "adapters/pypy/helpers.h"

#include "adapters/pypy/text.h"
#include "lib/crash/memory.h"

#include <jitbeacon/jitbeacon.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_PIECES = 64, MAX_PATCH_BYTES = 16 };

/* The log has no names for them, but they are always generated in this order. */
static const char *const names[] = {
    "guard_failure",
    "guard_failure",
    "write_barrier",
    "write_barrier",
    "write_barrier",
    "grow_frame",
    "guard_failure",
    "guard_failure",
    "write_barrier",
    "write_barrier",
    "propagate_exception",
    "allocate",
    "allocate",
    "allocate",
    "allocate",
    "conditional_call",
    "conditional_call",
    "conditional_call",
    "conditional_call",
    "stack_check",
};

static struct piece {
    uintptr_t start;
    size_t size;
} pieces[MAX_PIECES];
static size_t piece_count;

/* "CODE_DUMP @7f02ee965000 +0  48894D48" */
void helpers_read_dump(const char *line)
{
    const char *address = after(line, "CODE_DUMP @");
    if (!address || piece_count == MAX_PIECES)
        return;
    struct piece piece = {strtoull(address, NULL, 16), strlen(strrchr(line, ' ') + 1) / 2};
    if (piece.size > MAX_PATCH_BYTES)
        pieces[piece_count++] = piece;
}

void helper_announce(const char *name, uintptr_t start, size_t size)
{
    char whole_name[64];
    snprintf(whole_name, sizeof whole_name, OWN_CODE_PREFIX "%s", name);
    jb_code_load(whole_name, (const void *)start, size,
                 &(struct jb_code_opts){.size = sizeof(struct jb_code_opts), .tier = "stub"});
}

/* On x86-64, the first helper starts by storing rcx, and the last is the stack check. */
static size_t size_of_helpers_at(const uint8_t *bytes, size_t size)
{
    enum { STACK_CHECK_BYTES = 60 };
    static const uint8_t store_rcx[] = {0x48, 0x89, 0x4d}, jump_to_r11[] = {0x41, 0xff, 0xe3},
                         pass_sp[] = {0x48, 0x89, 0xe7, 0x48, 0x83, 0xec, 0x08, 0x49, 0xbb};
    if (size < STACK_CHECK_BYTES || memcmp(bytes, store_rcx, sizeof store_rcx) != 0)
        return 0;
    const uint8_t *check = memmem(bytes, size - STACK_CHECK_BYTES, pass_sp, sizeof pass_sp);
    size_t end = check ? (size_t)(check - bytes) + STACK_CHECK_BYTES : 0;
    return end && memcmp(bytes + end - sizeof jump_to_r11, jump_to_r11, sizeof jump_to_r11) == 0
               ? end
               : 0;
}

/* A .pth file has started the JIT before we came. The helpers open its first block of memory. */
static void find_helpers_before(uintptr_t first_trace)
{
    enum { BLOCK_BYTES = 1 << 20 };
    struct search {
        struct jbi_memory memory;
        uint8_t bytes[2 * JBI_PAGE_BYTES];
    } *search = calloc(1, sizeof *search);
    if (!search)
        return;
    jbi_memory_open(&search->memory);
    uintptr_t page = first_trace - first_trace % JBI_PAGE_BYTES;
    for (; first_trace - page < BLOCK_BYTES; page -= JBI_PAGE_BYTES) {
        size_t got =
            jbi_memory_read_some(&search->memory, page, search->bytes, sizeof search->bytes);
        size_t size = size_of_helpers_at(search->bytes, got);
        if (size)
            helper_announce("helper", page, size);
        if (size || !got)
            break;
    }
    jbi_memory_close(&search->memory);
    free(search);
}

void helpers_announce(struct extent first_trace)
{
    size_t count = 0;
    while (count < piece_count && pieces[count].start != first_trace.base)
        count++;
    if (count == 0)
        find_helpers_before(first_trace.base);
    bool is_known_set = count == sizeof names / sizeof *names;
    for (size_t i = 0; i < count; i++)
        helper_announce(is_known_set ? names[i] : "helper", pieces[i].start, pieces[i].size);
}
