/* Builds calls files by hand, and sums up what a reader makes of them. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "formats/calls/reader.h"
#include "lib/calls/file_format.h"
#include "unit.h"

/* The clock starts at these, and a tick is half a nanosecond. */
enum { FIRST_TICKS = 1000000, FIRST_NS = 5000000 };

/* Its places are its real addresses, as the library's are. */
struct made_file {
    struct jbi_calls_header *header;
    size_t size;
};

enum { MAIN = 1, WORK, LEAF, PAIR }; /* The ids of "main", "work", "leaf" and the type "Pair". */

/* It has those names, and its process exited 1 ms after the start. */
struct made_file made_file_new(size_t size);
void made_file_free(struct made_file *file);

#define MADE_FILE(name) CLEANUP(made_file_free) struct made_file name = made_file_new(1 << 16)

/* Appends a copy of a chunk's fixed part, and `extra` bytes of room. */
void *made_chunk(struct made_file *file, uint32_t kind, const void *chunk, size_t size,
                 size_t extra);
void made_name(struct made_file *file, uint32_t id, const char *name);
void made_module(struct made_file *file, uint64_t bias, const char *path, const char *build_id);
void made_alias(struct made_file *file, uint64_t address, uint32_t function);

enum { NODES_PER_CHUNK = 7, MADE_MODULE_BYTES = 1 << 20 };

struct made_tree {
    struct made_file *file;
    struct jbi_tree_chunk *chunk;
    struct jbi_node *root, *next;
    size_t room;
};

/* Its tid is 100 more than its number. */
struct made_tree made_tree(struct made_file *file, uint32_t thread, uint32_t mode);
struct jbi_node *made_node(struct made_tree *tree, const struct jbi_node *parent, uint64_t key,
                           uint64_t count, uint64_t ticks);

struct jbi_gc_chunk *made_gc_run(struct made_tree *tree, uint64_t start_ns, uint64_t duration_ns);
struct jbi_timeline_chunk *made_timeline(struct made_tree *tree, size_t capacity);
void made_moment(struct jbi_timeline_chunk *ring, uint64_t ticks, const struct jbi_node *node);

/* Two threads that have every kind of chunk and node, and 18 calls in all. */
void made_everything(struct made_file *file);

struct tallied_path {
    struct call_path_event path;
    struct call_counts_event counts;
};

/* A sink that fails the test if an event breaks the rules of call_event.h. */
struct tally {
    struct event_sink sink;
    struct calls_owner owner; /* For readers that the test drives itself. */
    struct calls_numbering numbering;
    VEC(struct call_name_event) names; /* At their ids, as the paths are. */
    VEC(struct tallied_path) paths;
    VEC(const char *) thread_names;
    VEC(struct call_thread_event) threads;
    VEC(struct event) others; /* The other events of calls, and notes. */
    size_t event_count;
    uint64_t end_ns;
    struct arena storage;
};

struct tally *tally_new(void);
void tally_free(struct tally *tally);
DEFINE_AUTO(struct tally *, tally_free)

/* Reads the file as a source at `path`, which must succeed. */
struct tally *tally_of_file(const struct made_file *file, const char *path);

#define TALLY(name, file) AUTO(tally_free) struct tally *name = tally_of_file(&(file), "x.calls")

/* The first path with these frames, as in "main;work". Fails the test if there is none. */
const struct tallied_path *tally_path(const struct tally *tally, const char *frames);
uint64_t tally_entries(const struct tally *tally);

/* One of `others`, counting from 0; or NULL. */
const struct event *tally_event(const struct tally *tally, enum event_kind kind, size_t index);
size_t tally_notes(const struct tally *tally, const char *text);
