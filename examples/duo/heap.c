/* A copying collector with two generations. An object that meets its second collection is promoted.
 * Objects never change, so none refers to a younger one, and there is no write barrier. */
#include "heap.h"

#include "thread.h"

#include <stdlib.h>
#include <string.h>

enum { NURSERY_BYTES = 256 << 10, WORD_BYTES = sizeof(int64_t) };

struct object {
    const struct type *type;
    struct object *copy;
    int64_t fields[];
};

struct space {
    char *bytes;
    bool *starts_object; /* For each word. */
    size_t used;
};

struct heap {
    struct space young, old;
    size_t survivor_bytes; /* The start of `young` has been through a collection. */
    size_t old_limit;      /* Past it, the next collection is major. */
};

struct collection {
    struct heap from; /* In a minor one, its `old` is empty. */
    struct jb_gc_run run;
};

static _Thread_local struct heap heap;

static struct space space_new(size_t size)
{
    return (struct space){.bytes = checked(malloc(size)),
                          .starts_object = checked(calloc(size / WORD_BYTES, sizeof(bool)))};
}

static void space_free(struct space *space)
{
    free(space->bytes);
    free(space->starts_object);
}

static size_t size_of(const struct type *type)
{
    return sizeof(struct object) + type->field_count * WORD_BYTES;
}

static struct object *object_at(const struct space *space, size_t offset)
{
    return (struct object *)(space->bytes + offset);
}

static struct object *find(const struct space *space, int64_t value)
{
    size_t offset = (uintptr_t)value - (uintptr_t)space->bytes;
    bool is_object = offset < space->used && offset % WORD_BYTES == 0 &&
                     space->starts_object[offset / WORD_BYTES];
    return is_object ? object_at(space, offset) : NULL;
}

static struct object *place(struct space *space, const struct type *type, const int64_t *fields)
{
    struct object *object = object_at(space, space->used);
    space->starts_object[space->used / WORD_BYTES] = true;
    space->used += size_of(type);
    *object = (struct object){.type = type};
    memcpy(object->fields, fields, type->field_count * WORD_BYTES);
    return object;
}

static enum jb_age age_in_nursery(const struct heap *from, const struct object *object)
{
    bool is_survivor = object < object_at(&from->young, from->survivor_bytes);
    return is_survivor ? JB_AGE_SURVIVOR : JB_AGE_FRESH;
}

static void keep_alive(struct collection *gc, int64_t *value)
{
    struct object *young = find(&gc->from.young, *value);
    struct object *object = young ? young : find(&gc->from.old, *value);
    if (!object)
        return;
    if (!object->copy) {
        enum jb_age age = young ? age_in_nursery(&gc->from, young) : JB_AGE_OLD;
        struct space *to = age == JB_AGE_FRESH ? &heap.young : &heap.old;
        object->copy = place(to, object->type, object->fields);
        *(age == JB_AGE_SURVIVOR ? &gc->run.promoted_bytes : &gc->run.kept_bytes) +=
            size_of(object->type);
    }
    *value = (intptr_t)object->copy;
}

/* Keeps all that the objects from `offset` on refer to, and so on. */
static void scan(struct collection *gc, const struct space *space, size_t offset)
{
    while (offset < space->used) {
        struct object *object = object_at(space, offset);
        for (unsigned i = 0; i < object->type->field_count; i++)
            keep_alive(gc, &object->fields[i]);
        offset += size_of(object->type);
    }
}

/* Frees a space that has been copied from, and reports its dead in one call for each kind. */
static void sweep(struct collection *gc, struct space *space)
{
    uint64_t dead[MAX_TYPES][JB_AGE_OLD + 1] = {0};
    for (size_t offset = 0; offset < space->used;) {
        const struct object *object = object_at(space, offset);
        enum jb_age age = space == &gc->from.old ? JB_AGE_OLD : age_in_nursery(&gc->from, object);
        dead[object->type->index][age] += !object->copy;
        offset += size_of(object->type);
    }
    for (unsigned i = 0; i < program.type_count; i++) {
        for (enum jb_age age = JB_AGE_FRESH; age <= JB_AGE_OLD; age++) {
            if (dead[i][age])
                jb_count_deallocations(program.types[i].id, age, dead[i][age]);
            gc->run.freed_bytes += dead[i][age] * size_of(&program.types[i]);
            self.counters.types[i].freed[age] += dead[i][age];
        }
    }
    space_free(space);
}

/* Room for twice the objects that may come, and for one more promotion past that limit. */
static struct space new_old_space(size_t most_bytes)
{
    return space_new(2 * most_bytes + 2 * NURSERY_BYTES);
}

static void collect(const int64_t *roots_end)
{
    jb_token token = jb_gc_begin();
    uint64_t start_ns = now_ns();
    bool is_major = heap.old.used > heap.old_limit;
    struct collection gc = {
        .from = heap, .run = {.size = sizeof gc.run, .kind = is_major ? JB_GC_MAJOR : JB_GC_MINOR}};
    if (is_major)
        heap.old = new_old_space(heap.old.used + heap.young.used);
    else
        gc.from.old = (struct space){0};
    heap.young = space_new(NURSERY_BYTES);

    size_t old_start = heap.old.used;
    for (int64_t *root = self.values; root < roots_end; root++)
        keep_alive(&gc, root);
    scan(&gc, &heap.young, 0);
    scan(&gc, &heap.old, old_start);
    sweep(&gc, &gc.from.young);
    sweep(&gc, &gc.from.old);
    heap.survivor_bytes = heap.young.used;
    if (is_major)
        heap.old_limit = 2 * heap.old.used + NURSERY_BYTES;

    ++*(is_major ? &self.counters.major_runs : &self.counters.minor_runs);
    self.counters.kept_bytes += gc.run.kept_bytes;
    self.counters.promoted_bytes += gc.run.promoted_bytes;
    self.counters.freed_bytes += gc.run.freed_bytes;
    self.counters.gc_ns += now_ns() - start_ns;
    jb_gc_end(token, &gc.run);
}

int64_t heap_allocate(const int64_t *operands, const struct node *node)
{
    const struct type *type = node->type;
    size_t size = size_of(type);
    if (!heap.young.bytes)
        heap = (struct heap){
            .young = space_new(NURSERY_BYTES), .old = new_old_space(0), .old_limit = NURSERY_BYTES};
    while (heap.young.used + size > NURSERY_BYTES)
        collect(operands + type->field_count);
    jb_count_allocation(type->id, size);
    self.counters.types[type->index].objects++;
    self.counters.types[type->index].bytes += size;
    return (intptr_t)place(&heap.young, type, operands);
}

int64_t heap_read_field(const int64_t *operands, const struct node *node)
{
    const struct object *young = find(&heap.young, *operands);
    const struct object *object = young ? young : find(&heap.old, *operands);
    if (!object || object->type != node->type)
        fail("%s:%u: .%s needs an object of type %s that this thread made", program.file,
             node->line, node->type->fields[node->value], node->type->name);
    return object->fields[node->value];
}

void heap_free(void)
{
    space_free(&heap.young);
    space_free(&heap.old);
}
