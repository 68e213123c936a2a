#include "adapters/pypy/early_helpers.h"

#include "lib/crash/memory.h"

#include <stdlib.h>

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

/* The helpers open the JIT's first block of memory. */
void early_helpers_load(struct pypy_output *output, uint64_t first_trace)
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
            pypy_helper_load(output, "helper", page, size, NULL);
        if (size || !got)
            break;
    }
    jbi_memory_close(&search->memory);
    free(search);
}
