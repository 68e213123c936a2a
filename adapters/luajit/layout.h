/* Which part of a trace's x86-64 code comes from where. LuaJIT keeps no such table, but it lays
 * instructions out in the order of the IR, and each guard jumps to the stub of its exit. */
#pragma once

#include "adapters/luajit/ir.h"

enum { STUBS_PER_GROUP = 32, MAX_STUB_GROUPS = 16, STUB_BYTES = 4, STUB_GROUP_BYTES = 133 };

struct machine_code {
    const uint8_t *start;
    uint32_t size, loop_offset;
    uintptr_t stub_groups[MAX_STUB_GROUPS];
    uint32_t stub_group_count;
};

/* It ends where the next begins. */
struct stretch {
    uint32_t offset;
    struct place place;
};

struct layout {
    LIST_OF(struct stretch) stretches;
};

/* Gives at least one stretch, or false if memory has run out. The caller frees the list. */
bool layout_find(const struct recording *recording, const struct ir *ir,
                 const struct machine_code *code, struct layout *layout);
