#include "adapters/pypy/helpers.h"

#include "adapters/pypy/text.h"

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

void helpers_announce(struct extent first_trace)
{
    size_t count = 0;
    while (count < piece_count && pieces[count].start != first_trace.base)
        count++;
    bool is_known_set = count == sizeof names / sizeof *names;
    for (size_t i = 0; i < count; i++)
        helper_announce(is_known_set ? names[i] : "helper", pieces[i].start, pieces[i].size);
}
