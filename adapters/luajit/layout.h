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

struct exit_jump {
    uint32_t start, end, exit;
};

struct layout {
    LIST_OF(struct stretch) stretches;
    LIST_OF(struct exit_jump) jumps;
};

/* Gives at least one stretch, and each instruction its offset; or false if memory has run out.
 * Either way, `layout` is to be released. */
bool layout_find(const struct recording *recording, struct ir *ir, const struct machine_code *code,
                 struct layout *layout);
void layout_release(struct layout *layout);

/* Moves `jump`, which starts as zero, to the next one that goes to `target`. It sets no exit. */
bool layout_next_jump_to(const uint8_t *code, uint32_t size, const void *target,
                         struct exit_jump *jump);
