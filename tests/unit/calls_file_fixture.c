#include "calls_file_fixture.h"

#include "base/span.h"
#include "formats/calls_file.h"

#include <sys/mman.h>

struct made_file made_file_new(size_t size)
{
    struct jbi_calls_header *header =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(header, MAP_FAILED);
    *header = (struct jbi_calls_header){
        .magic = JBI_CALLS_MAGIC,
        .version = JBI_CALLS_VERSION,
        .pid = 100,
        .base = (uintptr_t)header,
        .end = sizeof *header,
        .budget_bytes = 64 << 20,
        .first = {FIRST_TICKS, FIRST_NS},
        .latest = {[1] = {FIRST_TICKS + 2000000, FIRST_NS + 1000000}},
        .latest_index = 1,
        .has_exited = 1,
        .program = "vm",
    };
    struct made_file file = {header, size};
    made_name(&file, MAIN, "main");
    made_name(&file, WORK, "work");
    made_name(&file, LEAF, "leaf");
    made_name(&file, PAIR, "Pair");
    return file;
}

void made_file_free(struct made_file *file)
{
    munmap(file->header, file->size);
}

void *made_chunk(struct made_file *file, uint32_t kind, const void *chunk, size_t size,
                 size_t extra)
{
    uint64_t offset = file->header->end, whole = roundup(size + extra, 8);
    assert_true(offset + whole <= file->size);
    struct jbi_chunk *copy = memcpy((char *)file->header + offset, chunk, size);
    *copy = (struct jbi_chunk){kind, (uint32_t)whole};
    __atomic_store_n(&file->header->end, offset + whole, __ATOMIC_RELEASE);
    return copy;
}

static void add_with_strings(struct made_file *file, uint32_t kind, const void *chunk, size_t size,
                             const char *first, const char *second)
{
    AUTO(free) char *whole = xmalloc(size + strlen(first) + strlen(second) + 2);
    memcpy(whole, chunk, size);
    char *end = stpcpy(stpcpy(whole + size, first) + 1, second) + 1;
    made_chunk(file, kind, whole, (size_t)(end - whole), 0);
}

void made_name(struct made_file *file, uint32_t id, const char *name)
{
    struct jbi_name_chunk chunk = {.id = id, .line = 10 * id};
    add_with_strings(file, JBI_CHUNK_NAME, &chunk, sizeof chunk, name, "app.duo");
}

void made_module(struct made_file *file, uint64_t bias, const char *path, const char *build_id)
{
    struct jbi_module_chunk chunk = {.start = bias, .end = bias + MADE_MODULE_BYTES, .bias = bias};
    add_with_strings(file, JBI_CHUNK_MODULE, &chunk, sizeof chunk, path, build_id);
}

void made_alias(struct made_file *file, uint64_t address, uint32_t function)
{
    struct jbi_alias_chunk chunk = {.address = address, .function = function};
    made_chunk(file, JBI_CHUNK_ALIAS, &chunk, sizeof chunk, 0);
}

struct made_tree made_tree(struct made_file *file, uint32_t thread, uint32_t mode)
{
    struct jbi_tree_chunk chunk = {
        .start_ns = FIRST_NS, .thread = thread, .tid = 100 + thread, .mode = mode, .name = "vm"};
    struct made_tree tree = {file,
                             .chunk = made_chunk(file, JBI_CHUNK_TREE, &chunk, sizeof chunk, 0)};
    tree.root = made_node(&tree, NULL, JBI_KEY(JBI_KEY_ROOT, 0), 0, 0);
    return tree;
}

struct jbi_node *made_node(struct made_tree *tree, const struct jbi_node *parent, uint64_t key,
                           uint64_t count, uint64_t ticks)
{
    if (!tree->room) {
        struct jbi_nodes_chunk chunk = {.tree = (uintptr_t)tree->chunk};
        uint64_t after = tree->file->header->end + sizeof chunk;
        uint64_t first = roundup(after, sizeof *tree->next);
        made_chunk(tree->file, JBI_CHUNK_NODES, &chunk, sizeof chunk,
                   first - after + NODES_PER_CHUNK * sizeof *tree->next);
        tree->next = (void *)((char *)tree->file->header + first);
        tree->room = NODES_PER_CHUNK;
    }
    tree->room--;
    struct jbi_node *node = tree->next++;
    node->parent = (uintptr_t)parent;
    node->ticks = ticks;
    node->counts[0] = count;
    __atomic_store_n(&node->key, key, __ATOMIC_RELEASE);
    return node;
}

struct jbi_gc_chunk *made_gc_run(struct made_tree *tree, uint64_t start_ns, uint64_t duration_ns)
{
    struct jbi_gc_chunk run = {
        {0}, (uintptr_t)tree->chunk, JB_GC_MAJOR, 1, start_ns, duration_ns, duration_ns, 10, 20,
        30};
    return made_chunk(tree->file, JBI_CHUNK_GC, &run, sizeof run, 0);
}

struct jbi_timeline_chunk *made_timeline(struct made_tree *tree, size_t capacity)
{
    struct jbi_timeline_chunk ring = {.tree = (uintptr_t)tree->chunk};
    return made_chunk(tree->file, JBI_CHUNK_TIMELINE, &ring, sizeof ring,
                      capacity * sizeof(struct jbi_timeline_entry));
}

void made_moment(struct jbi_timeline_chunk *ring, uint64_t ticks, const struct jbi_node *node)
{
    struct jbi_timeline_entry *entries = (void *)(ring + 1);
    size_t capacity = (ring->chunk.size - sizeof *ring) / sizeof *entries;
    entries[ring->count++ % capacity] = (struct jbi_timeline_entry){ticks, (uintptr_t)node};
}

void made_everything(struct made_file *file)
{
    made_module(file, 0x100000, "absent/library", "ab");
    made_alias(file, 0x1000, LEAF);
    for (uint32_t thread = 1; thread <= 2; thread++) {
        struct made_tree tree = made_tree(file, thread, thread);
        struct jbi_timeline_chunk *ring = made_timeline(&tree, 4);
        struct jbi_node *node = tree.root;
        for (uint64_t i = 0; i < 6; i++) {
            node = made_node(&tree, node, MAIN + i % 3, 1, 10);
            made_moment(ring, FIRST_TICKS + i, node);
        }
        made_node(&tree, node, JBI_KEY(JBI_KEY_ADDRESS, 0x1000), 1, 10);
        made_node(&tree, node, JBI_KEY(JBI_KEY_ADDRESS, 0x100010), 1, 10);
        made_node(&tree, node, JBI_KEY(JBI_KEY_ALLOCATION, PAIR), 1, 0);
        node = made_node(&tree, tree.root, JBI_KEY(JBI_KEY_FOLDED, 0), 0, 0);
        node = made_node(&tree, node, WORK, 1, 10);
        made_node(&tree, node, JBI_KEY(JBI_KEY_FOLDED_TOTAL, 0), 1, 0);
        made_gc_run(&tree, FIRST_NS, 5);
        tree.chunk->current = tree.chunk->origin = (uintptr_t)node;
        tree.chunk->last_ticks = FIRST_TICKS + 100;
    }
}

static const char *kept(struct tally *tally, const char *text)
{
    return arena_string(&tally->storage, text, strlen(text));
}

static void check_id(uint32_t id, size_t count)
{
    assert_true(id > 0 && id < count);
}

static void add_name(struct tally *tally, struct call_name_event name)
{
    check_id(name.id, tally->names.count + 1);
    VEC_GROW_TO(tally->names, name.id + 1);
    struct call_name_event *place = &tally->names.items[name.id];
    assert_true(!place->name || !*place->name);
    const char *frame = name.kind == CALL_NAME_GC ? "[gc]" : "[folded]";
    name.name = name.kind >= CALL_NAME_GC ? frame : kept(tally, name.name);
    name.file = kept(tally, name.file);
    name.library = kept(tally, name.library);
    *place = name;
}

static void add_path(struct tally *tally, struct call_path_event path)
{
    assert_int_equal(path.id, tally->paths.count);
    assert_true(path.parent < path.id && path.thread < tally->threads.count);
    if (path.parent) {
        check_id(path.name, tally->names.count);
        assert_int_not_equal(tally->names.items[path.name].kind, CALL_NAME_TYPE);
        assert_int_equal(path.thread, tally->paths.items[path.parent].path.thread);
    }
    VEC_PUSH(tally->paths, (struct tallied_path){.path = path});
}

static void add_counts(struct tally *tally, const struct call_counts_event *gain)
{
    check_id(gain->path, tally->paths.count);
    struct call_counts_event *sum = &tally->paths.items[gain->path].counts;
    for (size_t i = 0; i < CALL_HOW_COUNT; i++)
        sum->entries[i] += gain->entries[i];
    sum->self_ns += gain->self_ns;
    sum->overhead_ns += gain->overhead_ns;
    sum->osr_count += gain->osr_count;
    sum->deoptimization_count += gain->deoptimization_count;
}

static void add_other(struct tally *tally, struct event event)
{
    if (event.kind == EVENT_NOTE)
        event.note.text = kept(tally, event.note.text);
    if (event.kind == EVENT_CALL_MOMENT)
        check_id(event.innermost_path, tally->paths.count);
    if (event.kind == EVENT_FOLDED_TOTAL) {
        check_id(event.folded_total.name, tally->names.count);
        assert_true(event.folded_total.open_ns <= event.folded_total.folded_ns);
    }
    if (event.kind == EVENT_ALLOCATIONS) {
        check_id(event.allocations.path, tally->paths.count);
        check_id(event.allocations.type, tally->names.count);
        assert_int_equal(tally->names.items[event.allocations.type].kind, CALL_NAME_TYPE);
    }
    VEC_PUSH(tally->others, event);
}

static void add_event(struct event_sink *sink, const struct event *event)
{
    struct tally *tally = (struct tally *)sink;
    tally->event_count++;
    if (event->kind == EVENT_CALL_NAME) {
        add_name(tally, event->call_name);
    } else if (event->kind == EVENT_CALL_PATH) {
        add_path(tally, event->call_path);
    } else if (event->kind == EVENT_CALL_COUNTS) {
        add_counts(tally, &event->call_counts);
    } else if (event->kind == EVENT_THREAD) {
        VEC_GROW_TO(tally->threads, event->thread.id + 1);
        VEC_GROW_TO(tally->thread_names, event->thread.id + 1);
        tally->thread_names.items[event->thread.id] = kept(tally, event->thread.name);
    } else if (event->kind == EVENT_CALL_THREAD) {
        assert_true(event->call_thread.thread < tally->threads.count);
        assert_true(event->call_thread.origin < tally->paths.count);
        tally->threads.items[event->call_thread.thread] = event->call_thread;
    } else if (event->kind == EVENT_END) {
        tally->end_ns = event->time_ns;
    } else if (event->kind != EVENT_RECORDING && event->kind != EVENT_PROCESS) {
        add_other(tally, *event);
    }
}

static uint32_t announce_thread(struct calls_owner *owner, const struct calls_thread *thread,
                                uint32_t id)
{
    id = id == NO_ID ? (uint32_t)CONTAINER_OF(owner, struct tally, owner)->threads.count : id;
    EMIT(owner->sink, EVENT_THREAD, 0, .thread = {id, owner->process, thread->tid, thread->name});
    return id;
}

struct tally *tally_new(void)
{
    struct tally *tally = xcalloc(1, sizeof *tally);
    tally->sink.emit = add_event;
    tally->owner =
        (struct calls_owner){&tally->sink, &tally->numbering, .announce_thread = announce_thread};
    VEC_GROW_TO(tally->names, 1);
    VEC_GROW_TO(tally->paths, 1);
    return tally;
}

void tally_free(struct tally *tally)
{
    VEC_FREE(tally->names);
    VEC_FREE(tally->paths);
    VEC_FREE(tally->thread_names);
    VEC_FREE(tally->threads);
    VEC_FREE(tally->others);
    arena_free(&tally->storage);
    free(tally);
}

struct tally *tally_of_file(const struct made_file *file, const char *path)
{
    struct tally *tally = tally_new();
    struct source_file source = {path, (const uint8_t *)file->header, file->size};
    assert_null(calls_format.read(&source, &tally->sink));
    return tally;
}

static bool has_frames(const struct tally *tally, struct call_path_event path, struct span frames)
{
    for (; path.parent; path = tally->paths.items[path.parent].path) {
        const char *separator = memrchr(frames.text, ';', frames.length);
        const char *name = tally->names.items[path.name].name;
        struct span last =
            span_between(separator ? separator + 1 : frames.text, frames.text + frames.length);
        if (last.length != strlen(name) || memcmp(last.text, name, last.length) != 0)
            return false;
        frames.length -= last.length + (separator != NULL);
    }
    return !frames.length;
}

const struct tallied_path *tally_path(const struct tally *tally, const char *frames)
{
    VEC_FOR (path, tally->paths)
        if (path->path.id && has_frames(tally, path->path, span_of(frames)))
            return path;
    fail_msg("there is no path %s", frames);
    abort();
}

uint64_t tally_entries(const struct tally *tally)
{
    uint64_t sum = 0;
    VEC_FOR (path, tally->paths)
        for (size_t i = 0; i < CALL_HOW_COUNT; i++)
            sum += path->counts.entries[i];
    return sum;
}

const struct event *tally_event(const struct tally *tally, enum event_kind kind, size_t index)
{
    VEC_FOR (event, tally->others)
        if (event->kind == kind && index-- == 0)
            return event;
    return NULL;
}

size_t tally_notes(const struct tally *tally, const char *text)
{
    size_t count = 0;
    VEC_FOR (event, tally->others)
        count += event->kind == EVENT_NOTE && strstr(event->note.text, text);
    return count;
}
