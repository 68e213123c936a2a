/* Memory is read a little after the sample. What is there then is what ran, unless a collection has
 * ended in between: nothing else frees code, and no code is made while one is under way. */
#include "record/sbcl/watch.h"

#include "lib/cursor.h"
#include "record/process.h"
#include "record/sbcl/lisp_code.h"

enum variable {
    IS_COLLECTING, /* It comes first, and rules out other programs. */
    COLLECTIONS_BEFORE_2_4,
    COLLECTIONS,
    NEXT_COLLECTION,
    PACKAGES,
    ROUTINES,
    FOREIGN_CALLS,
    VARIABLE_COUNT,
};

static const char *const variable_names[VARIABLE_COUNT] = {
    [COLLECTIONS_BEFORE_2_4] = "n_gcs",
    [COLLECTIONS] = "n_lisp_gcs",
    [IS_COLLECTING] = "gc_active_p",
    [NEXT_COLLECTION] = "auto_gc_trigger",
    [PACKAGES] = "lisp_package_vector",
    [ROUTINES] = "asm_routines_start",
    [FOREIGN_CALLS] = "ALIEN_LINKAGE_TABLE_SPACE_START",
};

struct collector {
    uint32_t count;
    uint8_t is_active;
    uint64_t trigger; /* Set anew at the end of each collection. */
};

struct known_code {
    struct shared shared;
    struct lisp_mark mark;
    uint64_t loaded_ns;
    uint64_t alive_ns; /* See calm_at. */
    bool is_permanent;
};

struct sbcl_watch {
    bool is_sbcl, is_understood, is_gone, knows_new_code, reuses_addresses;
    uint64_t variables[VARIABLE_COUNT];
    struct lisp_image image;
    struct collector collector;
    uint64_t calm_ns, looked_ns; /* No collection has ended between these. */
    uint64_t forgotten_ns;       /* The latest time of an unload. */
    struct range_map known;
    struct u64map misses; /* How often an address has been met with no Lisp code at it. */
};

static void look_at_collector(struct sbcl_watch *watch)
{
    const struct lisp_heap *heap = &watch->image.heap;
    struct collector was = watch->collector, now = {0};
    watch->is_gone =
        !lisp_read(heap, watch->variables[IS_COLLECTING], &now.is_active, sizeof now.is_active) ||
        !lisp_read(heap, watch->variables[COLLECTIONS], &now.count, sizeof now.count) ||
        !lisp_read(heap, watch->variables[NEXT_COLLECTION], &now.trigger, sizeof now.trigger);
    if (watch->is_gone)
        return;
    bool has_begun = !was.is_active && now.is_active && now.count - was.count <= 1;
    bool is_same = was.is_active == now.is_active && was.count == now.count;
    /* The first collection is part of starting up. */
    bool may_have_ended = now.count > !watch->knows_new_code &&
                          (was.trigger != now.trigger || !(has_begun || is_same));
    if (may_have_ended && !heap->memory->is_frozen)
        watch->calm_ns = now_ns();
    watch->collector = now;
    watch->looked_ns = now_ns();
}

/* Freed code lies in its place until new code overwrites it, which takes no further collection. So
 * only a sample since the last one shows that code is alive, and will be until the next. Returns
 * `calm_ns` for such a sample, or else 0. */
static uint64_t calm_at(const struct sbcl_watch *watch, uint64_t time_ns)
{
    return watch->calm_ns < time_ns ? watch->calm_ns : 0;
}

/* A saved executable can have any name, so it is known by what it exports. */
static struct sbcl_watch *watch_of(struct recorded_process *process)
{
    if (process->sbcl)
        return process->sbcl;
    struct sbcl_watch *watch = process->sbcl = xcalloc(1, sizeof *watch);
    uint64_t *variables = watch->variables;
    for (size_t i = 0; i < VARIABLE_COUNT && (i == IS_COLLECTING || variables[IS_COLLECTING]); i++)
        variables[i] = process_find_export(process, variable_names[i]);
    if (!variables[COLLECTIONS])
        variables[COLLECTIONS] = variables[COLLECTIONS_BEFORE_2_4];
    watch->is_sbcl = variables[IS_COLLECTING] && variables[NEXT_COLLECTION];
    watch->image.heap = (struct lisp_heap){process->memory, variables[PACKAGES], false};
    watch->calm_ns = 1;
    if (watch->is_sbcl) {
        process->runtime = runtime_of_binary("sbcl");
        look_at_collector(watch);
    }
    return watch;
}

/* Fails too while the runtime is still loading its core. */
static bool is_understood(struct sbcl_watch *watch)
{
    struct lisp_image *image = &watch->image;
    if (!watch->is_understood && !watch->is_gone) {
        image->routines = lisp_word(&image->heap, watch->variables[ROUTINES]);
        image->foreign_calls = lisp_word(&image->heap, watch->variables[FOREIGN_CALLS]);
        watch->is_understood = lisp_image_check(image);
    }
    return watch->is_understood;
}

void sbcl_poll(struct recorded_process *process)
{
    if (process->sbcl && process->sbcl->is_sbcl && process->thread_count)
        look_at_collector(process->sbcl);
}

static void emit(struct recorded_process *process, const struct event *event)
{
    process->announcements.has_any = true;
    process_change_code(process, event);
}

static void forget(struct recorded_process *process, struct range range, uint64_t time_ns)
{
    time_ns = MAX(time_ns, ((const struct known_code *)range.value)->loaded_ns + 1);
    process->sbcl->forgotten_ns = MAX(process->sbcl->forgotten_ns, time_ns);
    range_map_erase(&process->sbcl->known, range.start, range.end);
    emit(process, &(struct event){EVENT_CODE_UNLOAD, time_ns,
                                  .unload = {process->id, range.start, range.end - range.start}});
}

/* Code that may have come after the sample names only the samples since the last collection. */
static void announce(struct recorded_process *process, struct lisp_code *code, uint64_t sample_ns)
{
    struct sbcl_watch *watch = process->sbcl;
    uint64_t end = code->address + code->size;
    for (const struct range *old;
         (old = range_map_next(&watch->known, code->address)) && old->start < end;) {
        watch->reuses_addresses = true;
        forget(process, *old, sample_ns - 1);
    }
    uint64_t time_ns = code->is_permanent
                           ? process->start_ns
                           : MAX(MAX(sample_ns - 1, watch->calm_ns), watch->forgotten_ns);
    struct known_code *known = xmalloc(sizeof *known);
    *known =
        (struct known_code){{1, shared_free_plain}, code->mark, time_ns, 0, code->is_permanent};
    range_map_set(&watch->known, (struct range){code->address, end, &known->shared});
    shared_release(&known->shared);
    watch->knows_new_code |= !code->is_permanent && !code->is_stub;

    struct code_details details = {.tier = code->is_stub ? TIER_STUB : "",
                                   .file = text_end(&code->file)};
    emit(process, &(struct event){EVENT_CODE_LOAD, time_ns,
                                  .load = {process->id, code->address, code->size,
                                           text_end(&code->name), .details = &details}});
    struct live_code *live = address_space_code_at(&process->space, code->address);
    if (live)
        live->has_frame_pointer_at_calls = !code->is_stub;
}

/* Nothing can be checked in a process that has ended. Its last moments are taken on trust, unless
 * it has been seen to replace code, or had time to begin. */
static bool is_trusted_unseen(const struct sbcl_watch *watch, uint64_t time_ns)
{
    return !watch->reuses_addresses &&
           (watch->collector.count <= 1 || time_ns < watch->looked_ns + 50 * NS_PER_MS);
}

/* Whether what we know of the code in `range` also holds for a sample at `time_ns`. */
static bool confirm(struct recorded_process *process, struct range range, uint64_t address,
                    uint64_t time_ns)
{
    struct sbcl_watch *watch = process->sbcl;
    struct known_code *known = (struct known_code *)range.value;
    if (known->is_permanent || (!watch->is_gone && known->alive_ns == watch->calm_ns))
        return true;
    if (!watch->is_gone && lisp_code_has_mark(&watch->image, address, known->mark)) {
        known->alive_ns = calm_at(watch, time_ns);
        return true;
    }
    if (!watch->is_gone)
        look_at_collector(watch);
    if (watch->is_gone && is_trusted_unseen(watch, time_ns))
        return true;
    watch->reuses_addresses = true;
    forget(process, range, time_ns - 1);
    return false;
}

/* Returns whether the address needs no other look before the next collection. */
static bool name_address(struct recorded_process *process, uint64_t address, uint64_t time_ns)
{
    struct sbcl_watch *watch = process->sbcl;
    const struct range *range = range_map_find(&watch->known, address);
    if (range && confirm(process, *range, address, time_ns))
        return true;
    const struct mapping *mapping = address_space_mapping_at(&process->space, address);
    if (!mapping || mapping->binary->kind != MODULE_MEMORY || watch->is_gone ||
        address_space_code_at(&process->space, address))
        return true;

    /* The search is long where there is no Lisp code, as in another JIT's. */
    uint64_t misses = (*u64map_slot(&watch->misses, address))++;
    CLEANUP(lisp_code_free) struct lisp_code code = {0};
    if (!powerof2(misses) || !is_understood(watch) ||
        !lisp_code_find(&watch->image, address, &code))
        return false;
    u64map_remove(&watch->misses, address);

    uint64_t calm_ns = watch->calm_ns;
    look_at_collector(watch);
    if (watch->is_gone || watch->calm_ns != calm_ns)
        return false; /* It may have been read from memory that was being freed. */
    announce(process, &code, time_ns);
    process->session->stir_ns = time_ns;
    if (!calm_at(watch, time_ns) || watch->reuses_addresses)
        process->session->haste_ns = time_ns;
    return true;
}

static bool is_sbcl(struct recorded_process *process)
{
    return process->has_generated_code && watch_of(process)->is_sbcl;
}

void sbcl_name_callers(struct recorded_process *process, const struct thread_snapshot *snapshot)
{
    enum { ENOUGH_KNOWN_FRAMES = 8 };
    if (!is_sbcl(process) || !(snapshot->registers.known & JBI_BIT(JBI_FP)))
        return;
    const uint64_t *registers = snapshot->registers.value;
    struct cursor stack = cursor_over(snapshot->stack, snapshot->stack_size);
    uint64_t frame = registers[JBI_FP];
    for (int known_in_a_row = 0; known_in_a_row < ENOUGH_KNOWN_FRAMES;) {
        cursor_seek(&stack, frame - registers[JBI_SP]);
        uint64_t callers_frame = cursor_u64(&stack), address = cursor_u64(&stack) - 1;
        if (stack.failed || callers_frame <= frame)
            return;
        known_in_a_row = range_map_find(&process->sbcl->known, address) ? known_in_a_row + 1 : 0;
        name_address(process, address, snapshot->time_ns);
        frame = callers_frame;
    }
}

void sbcl_name_frames(struct recorded_process *process, const struct unwound_stack *stack,
                      uint64_t time_ns, uint64_t *checked_ns)
{
    if (!is_sbcl(process))
        return;
    const struct sbcl_watch *watch = process->sbcl;
    uint64_t calm_ns = calm_at(watch, time_ns), previous = 0;
    bool is_settled = true,
         trusts_old_frames = calm_ns && *checked_ns == calm_ns && !watch->is_gone;
    for (size_t i = stack->count; i-- > 0;) {
        const struct unwound_frame *frame = unwound_frame_at(stack, i);
        if (frame->tag && trusts_old_frames)
            break;
        if (frame->address != previous)
            is_settled &= name_address(process, frame->address, time_ns);
        previous = frame->address;
    }
    *checked_ns = is_settled ? calm_ns : 0;
}

void sbcl_inherit(struct recorded_process *child)
{
    const struct sbcl_watch *parent = child->forked_from->sbcl;
    if (!parent)
        return;
    struct sbcl_watch *watch = child->sbcl = xmemdup(parent, sizeof *parent);
    watch->image.heap.memory = child->memory;
    watch->known = range_map_copy(&parent->known);
    watch->misses = (struct u64map){0};
    watch->calm_ns = now_ns();
    if (watch->is_sbcl)
        look_at_collector(watch);
}

void sbcl_watch_free(struct sbcl_watch *watch)
{
    if (!watch)
        return;
    range_map_free(&watch->known);
    u64map_free(&watch->misses);
    free(watch);
}
