/* The calls file: the call trees of one process, in shared memory that the process counts in. It is
 * whole at every moment, so it can be read live or after a kill. Integers are the writer's own.
 *
 * A header is followed by chunks. Places are addresses in the writer: subtract `base` for the
 * offset. Counters only grow, but for those that say otherwise. See docs/library-formats.md. */
#pragma once

#include <stdint.h>

#define JBI_CALLS_MAGIC "JBCALLS"
enum { JBI_CALLS_VERSION = 1, JBI_COST_UNITS_PER_TICK = 256 };

/* The host's own file is $JITBEACON_DIR/jitbeacon-PID.calls, or PID-N if that is taken. A
 * recorder's is named JBI_RECORDER_PREFIX PID[-N].calls in its directory, or failing that is a
 * memfd named JBI_RECORDER_PREFIX "memory.calls". If a recorder may be watching, the first byte of
 * either is also mapped as executable, so that it is noticed. */
#define JBI_CALLS_SUFFIX ".calls"

/* A recorder sets this to a list as in $JITBEACON, such as "timed,timeline". */
#define JBI_TRACE_VARIABLE "JITBEACON_TRACE"
#define JBI_BUDGET_VARIABLE "JITBEACON_CALLS_BUDGET" /* In MiB. */

/* The registry's `calls_switch`. 0 is off. To ask from outside, replace 0 or JBI_SWITCH_UNREAD by a
 * mode with JBI_SWITCH_FROM_OUTSIDE and a serial that is new to the process; write 0 to end it. The
 * next traced call opens a fresh memfd. */
enum {
    JBI_SWITCH_CALLS = 1, /* One of these two is set. */
    JBI_SWITCH_TIMED = 2,
    JBI_SWITCH_TIMELINE = 4, /* With JBI_SWITCH_TIMED. */
    JBI_SWITCH_FROM_OUTSIDE = 8,
    JBI_SWITCH_UNREAD = 16, /* Alone: the environment has not been read yet. */
    JBI_SWITCH_SERIAL_SHIFT = 8,
};

/* One moment on both clocks. */
struct jbi_calls_moment {
    uint64_t ticks, time_ns; /* CLOCK_MONOTONIC */
};

struct jbi_calls_header {
    char magic[8];
    uint32_t version, machine, pid;
    int32_t error; /* The errno value that kept the file from growing, or 0. */
    uint64_t base;
    uint64_t end; /* The offset after the last whole chunk. Stored after it. */
    uint64_t budget_bytes;
    uint64_t realtime_ns; /* The calendar time of `first`. */
    /* Together they give the ticks' rate. `latest[latest_index]` is whole, and replaced now and
     * then. */
    struct jbi_calls_moment first, latest[2];
    uint32_t latest_index;
    uint32_t has_exited; /* `latest` is when the process ended in good order. */
    /* What tracing itself adds to the ticks of a call, and to its caller's, in 1/256 of a tick. */
    uint32_t callee_cost, caller_cost;
    uint64_t paused_ticks;    /* How long it has been switched off, up to the last switch on. */
    uint64_t paused_at_ticks; /* When the host switched it off, or 0 while it is on. */
    uint32_t late_starts;     /* How often it came on after calls may have begun untraced. */
    uint32_t unused;
    char program[16];
    uint8_t reserved[40];
};

enum jbi_chunk_kind {
    JBI_CHUNK_NAME = 1,
    JBI_CHUNK_MODULE,
    JBI_CHUNK_ALIAS,
    JBI_CHUNK_TREE,
    JBI_CHUNK_NODES,
    JBI_CHUNK_GC,
    JBI_CHUNK_TIMELINE,
};

/* Every chunk starts with this. A reader skips the kinds that it does not know. */
struct jbi_chunk {
    uint32_t kind, size; /* The size is the whole chunk's, and a multiple of 8. */
};

/* A function or a type; their ids do not overlap. The name and the file follow, each with a NUL. It
 * is written before any node that has its id. */
struct jbi_name_chunk {
    struct jbi_chunk chunk;
    uint32_t id, line;
};

/* A binary that holds an address that was entered. Its path and its build id in hex follow, each
 * with a NUL. It replaces any earlier one in its range: a binary that is unloaded is written again
 * at addresses that no process has, and its nodes' keys move there first. */
struct jbi_module_chunk {
    struct jbi_chunk chunk;
    uint64_t start, end, bias; /* Its own address is ours minus the bias. */
};

/* An address in announced code is in this function; with 0, it no longer is. The latest for an
 * address holds, since the nodes of code that goes get its function as their key. */
struct jbi_alias_chunk {
    struct jbi_chunk chunk;
    uint64_t address, function;
};

/* A key's kind is in its top byte; the rest is an id or an address. */
enum jbi_key_kind {
    JBI_KEY_FUNCTION,   /* counts: entries, by enum jb_how. */
    JBI_KEY_ADDRESS,    /* The same. */
    JBI_KEY_ALLOCATION, /* Of a type, in its parent. counts: objects, bytes, objects avoided. */
    JBI_KEY_EVENTS,     /* In its parent. counts: on-stack replacements, deoptimisations. */
    JBI_KEY_GC,         /* A frame. counts[0]: entries. */
    JBI_KEY_FREED,      /* Of a type, under the root. counts: objects, by enum jb_age. */
    JBI_KEY_ROOT,       /* It has no parent. Its ticks were spent outside any call. */
    /* A frame under the root. Its children stand for calls whose path had no room, whoever made
     * them, and the counters that had no room. No call is under those children. */
    JBI_KEY_FOLDED,
    /* A child of one of those. While its parent's function was open anywhere on the stack, the
     * children of JBI_KEY_FOLDED got `ticks` (modulo 2^64), plus, if counts[0] is not 0, the sum of
     * all their ticks. These two counters also shrink. */
    JBI_KEY_FOLDED_TOTAL,
};

enum { JBI_KEY_KIND_SHIFT = 56 };
#define JBI_KEY(kind, value) ((uint64_t)(kind) << JBI_KEY_KIND_SHIFT | (uint64_t)(value))

/* The same as struct jb_call_node. A parent lies before its children in the file. Two children of
 * one parent may stand for the same function. */
struct jbi_node {
    uint64_t key; /* 0 while it is unused. Stored last. */
    uint64_t parent;
    uint64_t ticks; /* Spent while it was the innermost. Take a negative value as 0. */
    uint64_t counts[4];
    uint64_t anchor; /* If its function is also above it: the nearest node above of which that is
                        not so. */
};

/* Nodes fill the rest, from the next multiple of 64 in the file, and are used in order. The first
 * of a tree is its root. */
struct jbi_nodes_chunk {
    struct jbi_chunk chunk;
    uint64_t tree;
};

static inline uint64_t jbi_first_node_offset(uint64_t chunk_offset)
{
    return (chunk_offset + sizeof(struct jbi_nodes_chunk) + sizeof(struct jbi_node) - 1) &
           -sizeof(struct jbi_node);
}

/* One thread in one mode. A thread that changes mode goes on in a new tree with the same `thread`.
 */
struct jbi_tree_chunk {
    struct jbi_chunk chunk;
    uint64_t current;          /* The innermost node, or 0 after the end. */
    uint64_t last_ticks;       /* If timed: the time since then is `current`'s, but for pauses. */
    uint64_t paused_ticks;     /* The header's, at that moment. */
    uint64_t start_ns, end_ns; /* The end is 0 until then. */
    uint64_t origin;           /* The node that started the thread, or 0. */
    uint32_t thread, tid;      /* `thread` counts from 1. A tid can be used again. */
    uint32_t mode;             /* JBI_SWITCH_ bits. */
    /* Not 0 for a tree that this many threads used in turn, because the budget was spent. */
    uint32_t sharer_count;
    uint64_t skipped_leaves, stale_leaves;
    uint64_t folded_recursions; /* Calls counted at an outer call of the same function. */
    uint64_t lost_calls;        /* Not counted at all, for lack of memory or disk. */
    uint64_t own_ticks;         /* If timed: spent in the library, and given to no node. */
    char name[64];              /* It may change. */
};

/* A run; or, past the limit of runs, the sum of `count` of one kind, which goes on growing. */
struct jbi_gc_chunk {
    struct jbi_chunk chunk;
    uint64_t tree;
    uint64_t kind; /* enum jb_gc_kind, or 0. */
    uint64_t count, start_ns, duration_ns, longest_ns;
    uint64_t kept_bytes, promoted_bytes, freed_bytes;
};

struct jbi_timeline_entry {
    uint64_t ticks, node; /* From then on it was the innermost. */
};

/* A ring of entries fills the rest. Entry n is at n modulo their number. */
struct jbi_timeline_chunk {
    struct jbi_chunk chunk;
    uint64_t tree;
    uint64_t count; /* Of all that were written. Stored after each. */
};
