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
#define VM_TRACEINFO lua_upvalueindex(11)
#define VM_FUNCBC lua_upvalueindex(12)
enum { VM_UPVALUE_COUNT = 12 };

#define TRACE_TIER "optimized"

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
    bool has_run;      /* A trace may end at a function's header, to join that function's trace. */
};

/* The trace that is being compiled. */
struct recording {
    int trace;               /* 0 if none is, or if we have lost track of it. */
    int parent, parent_exit; /* The exit is -1 if it goes on after a call that ended its parent. */
    int first_opcode;
    uint64_t start_ns;
    struct place start, now;
    LIST_OF(struct frame) frames;
    LIST_OF(struct place) origins; /* For each IR instruction, the bytecode that made it. */
};

static inline bool is_side_trace(const struct recording *recording)
{
    return recording->parent > 0 && recording->parent_exit >= 0;
}

enum { SOURCE_SLOTS = 61 };

struct vm {
    struct recording recording;
    const struct raw_trace *current; /* See internals.h. Without it, jit.util is asked. */
    uint16_t modes[UINT8_MAX + 1];   /* By opcode: 1 more than its mode, once it has been seen. */
    LIST_OF(struct loaded_trace) traces; /* By number. */
    LIST_OF(int64_t) stub_ids;           /* By group. */
    bool counts_exits;
    struct vmdef *vmdef;
    struct source *sources[SOURCE_SLOTS];
};
