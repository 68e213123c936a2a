/* What the adapter keeps for one Lua state. All of its C functions have the same upvalues. */
#pragma once

#include "adapters/luajit/lua_api.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define VM_STATE lua_upvalueindex(1)     /* The struct vm. */
#define VM_FUNCTIONS lua_upvalueindex(2) /* The function of each frame that has been recorded. */
#define VM_FACTS lua_upvalueindex(3)     /* By function, weakly: its name and lines. */
#define VM_ATTACH lua_upvalueindex(4)    /* The real jit.attach. */
#define VM_CHAIN lua_upvalueindex(5)     /* Makes one event handler of two. */
/* Functions of jit.util. */
#define VM_FUNCINFO lua_upvalueindex(6)
#define VM_TRACEIR lua_upvalueindex(7)
#define VM_TRACESNAP lua_upvalueindex(8)
#define VM_TRACEMC lua_upvalueindex(9)
#define VM_TRACEEXITSTUB lua_upvalueindex(10)
enum { VM_UPVALUE_COUNT = 10 };

#define LIST_OF(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        uint32_t count, capacity;                                                                  \
    }

/* Makes room for one more item. False if memory has run out. */
#define LIST_MAKE_ROOM(list)                                                                       \
    ((list).count < (list).capacity ||                                                             \
     list_grow((void **)&(list).items, &(list).capacity, sizeof *(list).items))
#define LIST_ADD(list, ...)                                                                        \
    (LIST_MAKE_ROOM(list) && ((list).items[(list).count++] = (__VA_ARGS__), true))

static inline bool list_grow(void **items, uint32_t *capacity, size_t item_size)
{
    uint32_t larger = *capacity ? 2 * *capacity : 64;
    void *moved = reallocarray(*items, larger, item_size);
    if (!moved)
        return false;
    *items = moved;
    *capacity = larger;
    return true;
}

enum { NO_FRAME = -1 };

/* A bytecode in one of the trace's frames. */
struct place {
    int32_t frame, pc;
};

/* One activation of a Lua function. A caller comes before its callees. */
struct frame {
    const void *function;
    struct place call; /* With NO_FRAME if the trace did not see the call. */
    int32_t depth;     /* As LuaJIT counts it. */
};

/* The trace that is being compiled. */
struct recording {
    int trace; /* 0 if none is, or if we have lost track of it. */
    int parent, parent_exit;
    struct place start, now;
    LIST_OF(struct frame) frames;
    LIST_OF(struct place) origins; /* For each IR instruction, the bytecode that made it. */
};

enum { SOURCE_SLOTS = 61 };

struct vm {
    struct recording recording;
    LIST_OF(int64_t) code_ids;
    uint32_t announced_stub_groups;
    struct source *sources[SOURCE_SLOTS];
};
