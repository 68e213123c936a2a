/* What becomes of a trace once it is announced: its exits are taken and patched, and it is freed.
 */
#pragma once

#include "adapters/luajit/layout.h"

/* One load. It ends where the next begins. */
struct loaded_part {
    int64_t id;
    uint32_t offset;
};

struct loaded_trace {
    const uint8_t *start;
    uint32_t size, part_count; /* 0 if there is no such trace. */
    struct loaded_part *parts;
    struct exit_counts *exits;
};

/* Keeps the trace of vm->recording, takes over its parts, and attaches it to its parent. */
void loaded_add(struct vm *vm, struct loaded_trace trace, const struct ir *ir,
                const struct layout *layout);

void loaded_count_exit(struct vm *vm, int trace, int exit);

/* Does nothing if there is no such trace. `reason` may be NULL. */
void loaded_remove(struct vm *vm, int trace, const char *reason);

/* Also the stubs of the exits. LuaJIT frees its machine code only all at once. */
void loaded_remove_all(struct vm *vm, const char *reason);
