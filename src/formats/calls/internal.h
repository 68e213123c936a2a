/* What the parts of the calls reader share. Every place here is an offset in the file. */
#pragma once

#include "base/range_map.h"
#include "base/u64map.h"
#include "base/vec.h"
#include "formats/calls/reader.h"
#include "lib/calls/file_format.h"

/* No count or time in nanoseconds gets here in years, so one that does is damage. */
#define CALLS_FIGURE_LIMIT (UINT64_C(1) << 58)

struct call_node {
    struct call_node *parent;
    uint32_t path; /* Its own if it is a frame, or else its parent's. 0 if it was skipped. */
    uint32_t name;
    uint8_t kind; /* enum jbi_key_kind */
    bool has_bad_figure;
    uint64_t child_entries;
    /* As far as they have been emitted. */
    uint64_t counts[4], ticks, self_ns, overhead_ns;
    uint64_t skipped_ticks, skipped_cost; /* See calls_reader_skip. */
};

struct node_block {
    uint64_t offset; /* Of its first node. */
    uint32_t tree;
    uint32_t capacity, used_count, known_count;
    struct call_node *nodes;
};

struct call_tree {
    uint64_t offset;
    uint32_t thread; /* An index in `threads`. */
    uint32_t root_path;
    bool is_timed;
    uint64_t own_ticks;    /* Those that have been sent or skipped. */
    uint64_t folded_ticks; /* Of the children of its JBI_KEY_FOLDED. */
};

struct tree_thread {
    uint32_t id;
    VEC(uint32_t) trees;
    char name[sizeof((struct jbi_tree_chunk){0}).name + 1];
    struct call_thread_event told, skipped;
};

struct gc_record {
    uint64_t offset;
    struct gc_event told;
};

struct timeline_ring {
    uint64_t offset, capacity;
    uint32_t tree;
};

struct calls_damage {
    uint64_t first_offset; /* Of the bytes that were skipped. */
    uint64_t skipped_bytes, skipped_nodes, bad_figures, missing_names;
};

struct calls_reader {
    struct calls_owner *owner;
    struct event_sink *sink;
    char *label;

    /* These are replaced by each call. */
    const uint8_t *data;
    size_t size;
    struct jbi_calls_header header;
    struct jbi_calls_moment latest;
    double ns_per_tick; /* 0 if it is not known. */
    bool is_last;
    struct jbi_calls_moment calibration;
    uint64_t since_ns; /* See calls_reader_skip. */

    uint64_t scanned_to;
    VEC(struct call_tree) trees;
    VEC(struct tree_thread) threads;
    struct u64map tree_at, thread_numbered; /* To an index plus 1. */
    VEC(struct node_block) blocks;          /* In the file's order. */
    VEC(uint32_t) unfilled_blocks;
    VEC(struct gc_record) gc_records;
    size_t told_gc_count;
    VEC(struct timeline_ring) timelines;

    struct u64map name_chunks; /* From the writer's id to an offset. */
    struct u64map names;       /* From a key to our id. */
    struct u64map aliases;     /* From an address to the writer's id. */
    struct u64map homeless;    /* From an address that nothing has named yet to our id. */
    struct range_map binaries;

    uint64_t end_ns; /* Set by calls_reader_finish. */
    uint64_t folded_calls;
    struct calls_damage damage;
};

static inline bool calls_is_frame(unsigned kind)
{
    return kind == JBI_KEY_FUNCTION || kind == JBI_KEY_ADDRESS || kind == JBI_KEY_GC ||
           kind == JBI_KEY_ROOT || kind == JBI_KEY_FOLDED;
}

/* Copies whole words in order, so that none is torn. What the file lacks reads as 0. */
static inline void calls_load(const struct calls_reader *reader, uint64_t offset, void *to,
                              size_t size)
{
    if (offset > reader->size || size > reader->size - offset) {
        memset(to, 0, size);
        return;
    }
    const uint64_t *words = (const void *)(reader->data + offset);
    for (size_t i = 0; i < size / sizeof *words; i++) {
        uint64_t word = __atomic_load_n(&words[i], __ATOMIC_ACQUIRE);
        memcpy((char *)to + i * sizeof word, &word, sizeof word);
    }
}

static inline uint64_t calls_word(const struct calls_reader *reader, uint64_t offset)
{
    uint64_t word;
    calls_load(reader, offset, &word, sizeof word);
    return word;
}

/* Raises `*told` to `now`, and returns by how much. */
static inline uint64_t calls_advance(uint64_t *told, uint64_t now)
{
    uint64_t growth = now > *told ? now - *told : 0;
    *told += growth;
    return growth;
}

/* header.c */
struct error *calls_load_header(struct calls_reader *reader, const uint8_t *data, size_t size);
uint64_t calls_duration_ns(const struct calls_reader *reader, double ticks);
uint64_t calls_time_at(const struct calls_reader *reader, uint64_t ticks);
uint64_t calls_ticks_at(const struct calls_reader *reader, uint64_t time_ns);

/* chunks.c. Returns false if some lie past the bytes that we have. */
bool calls_scan_chunks(struct calls_reader *reader);

/* names.c. A name with an id of 0 gets a new one. */
uint32_t calls_emit_name(struct calls_reader *reader, struct call_name_event name);
uint32_t calls_name_of(struct calls_reader *reader, uint64_t key);
void calls_set_alias(struct calls_reader *reader, uint64_t address, uint64_t function);

/* binaries.c. A chunk that is damaged gives false, and an address in no binary gives 0. */
bool calls_add_binary(struct calls_reader *reader, uint64_t offset, size_t size);
uint32_t calls_name_in_binary(struct calls_reader *reader, uint64_t address);

/* nodes.c */
void calls_find_nodes(struct calls_reader *reader);
/* The frame at this address of the writer's, in this tree or with NO_ID in any; or NULL. */
struct call_node *calls_frame_at(const struct calls_reader *reader, uint64_t address,
                                 uint32_t tree);

/* counts.c */
void calls_emit_counts(struct calls_reader *reader);
void calls_skip_times(struct calls_reader *reader, uint64_t end_ticks);
void calls_credit_open_calls(struct calls_reader *reader, uint64_t end_ticks);
void calls_emit_folded_totals(struct calls_reader *reader);

/* threads.c */
void calls_add_tree(struct calls_reader *reader, uint64_t offset);
struct jbi_tree_chunk calls_load_tree(const struct calls_reader *reader,
                                      const struct call_tree *tree);
/* `process_end_ns` is 0 unless the process is known to have ended. */
void calls_emit_threads(struct calls_reader *reader, uint64_t process_end_ns);

/* history.c */
void calls_emit_gc_runs(struct calls_reader *reader);
void calls_emit_timelines(struct calls_reader *reader);

/* notes.c */
bool calls_file_is_damaged(const struct calls_reader *reader);
void calls_emit_notes(struct calls_reader *reader, enum calls_ending ending);
