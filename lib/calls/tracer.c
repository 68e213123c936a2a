#include "lib/calls/tracer.h"

#include "lib/calls/folded_totals.h"
#include "lib/calls/switch.h"
#include "lib/calls/ticks.h"
#include "lib/lock.h"
#include "lib/registry/registry.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An origin is a store's serial above a node's offset in it. */
enum { ORIGIN_SERIAL_SHIFT = 40 };

static _Thread_local struct jbi_tracer self;

struct jbi_tracer *jbi_tracer(void)
{
    struct jbi_tracer *tracer = &self;
    if (!tracer->running) {
        tracer->fast.mode = JBI_NO_FAST_PATH;
        tracer->running = &tracer->own;
        jbi_stack_init(&tracer->own);
        jbi_stack_load(&tracer->own, &tracer->fast);
    }
    return tracer;
}

static bool is_timed(const struct jbi_tracer *tracer)
{
    return tracer->tree && tracer->tree->chunk->mode & JBI_SWITCH_TIMED;
}

/* Gives the innermost call the time since the last edge. */
static void charge(struct jbi_tracer *tracer, uint64_t now_ticks, uint64_t paused_ticks)
{
    struct jbi_tree *tree = tracer->tree;
    struct jb_call_node *node = jbi_stack_top(tracer->running)->node;
    uint64_t ticks =
        now_ticks - tree->chunk->last_ticks - (paused_ticks - tree->chunk->paused_ticks);
    tree->chunk->last_ticks = now_ticks;
    tree->chunk->paused_ticks = paused_ticks;
    node->ticks += ticks;
    tree->folded_ticks += jbi_tree_is_flat(tree, node) ? ticks : 0;
}

/* For the lock's holder, since the host may be switching. */
static void charge_across_pauses(struct jbi_tracer *tracer)
{
    uint64_t now_ticks = is_timed(tracer) ? jbi_ticks() : 0;
    if (now_ticks)
        charge(tracer, now_ticks, jbi_switch_paused_ticks(tracer->store, now_ticks));
}

static void write_name(struct jbi_tree_chunk *chunk)
{
    if (chunk->sharer_count)
        return;
    if (*self.name)
        memcpy(chunk->name, self.name, sizeof chunk->name);
    else
        prctl(PR_GET_NAME, chunk->name);
}

static void write_origin(struct jbi_tree_chunk *chunk)
{
    uint64_t offset = self.origin & ((UINT64_C(1) << ORIGIN_SERIAL_SHIFT) - 1);
    if (!chunk->sharer_count && self.origin >> ORIGIN_SERIAL_SHIFT == self.store->serial)
        chunk->origin = (uintptr_t)self.store->header + offset;
}

static void introduce(struct jbi_tree_chunk *chunk)
{
    if (self.numbered_in != self.store->serial)
        self.thread = ++self.store->thread_count;
    self.numbered_in = self.store->serial;
    chunk->thread = self.thread;
    chunk->tid = (uint32_t)syscall(SYS_gettid);
    chunk->start_ns = jbi_now_ns();
    write_name(chunk);
    write_origin(chunk);
}

static void leave_tree(struct jbi_tracer *tracer)
{
    if (tracer->tree) {
        jbi_stack_suspend(tracer->running, tracer->tree);
        jbi_totals_open_path(tracer->tree, NULL);
        write_name(tracer->tree->chunk);
        jbi_tree_end(tracer->tree);
    }
    if (tracer->store)
        jbi_switch_release(tracer->store);
    tracer->tree = NULL;
    tracer->store = NULL;
}

/* If the thread's other destructors make traced calls, it begins again and this runs again. */
static void end_thread(void *value)
{
    struct jbi_tracer *tracer = value;
    if (jbi_lock() < 0)
        return;
    tracer->fast.mode = JBI_NO_FAST_PATH;
    jbi_stack_save(tracer->running, &tracer->fast);
    charge_across_pauses(tracer);
    leave_tree(tracer);
    JBI_STORE(tracer->running->is_running, false);
    jbi_stack_destroy(&tracer->own);
    tracer->running = NULL;
    tracer->word = 0;
    tracer->has_end_hook = false;
    jbi_unlock();
}

static void hook_thread_end(struct jbi_tracer *tracer)
{
    static pthread_key_t key;
    static bool has_key;
    has_key = has_key || pthread_key_create(&key, end_thread) == 0;
    if (has_key && !tracer->has_end_hook)
        tracer->has_end_hook = pthread_setspecific(key, tracer) == 0;
}

void jbi_tracer_notice_end(struct jbi_tracer *tracer)
{
    if (tracer->has_end_hook || jbi_lock() < 0)
        return;
    hook_thread_end(tracer);
    jbi_unlock();
}

static void enter_tree(struct jbi_tracer *tracer, struct jbi_store *store)
{
    store->user_count++;
    leave_tree(tracer);
    tracer->store = store;
    uint64_t start_ticks = jbi_ticks();
    tracer->tree = jbi_tree_begin(store, tracer->word & JBI_MODE_BITS, introduce);
    if (tracer->tree) {
        tracer->tree->chunk->last_ticks = start_ticks;
        tracer->tree->chunk->paused_ticks = store->header->paused_ticks;
    }
    hook_thread_end(tracer);
}

/* Returns false if the lock cannot be had. */
static bool follow_switch(struct jbi_tracer *tracer)
{
    if (jbi_lock() < 0)
        return false;
    charge_across_pauses(tracer);
    struct jbi_store *store = NULL;
    tracer->word = jbi_switch_follow(&store);
    if (tracer->word && (store != tracer->store || !tracer->tree ||
                         tracer->tree->chunk->mode != (tracer->word & JBI_MODE_BITS)))
        enter_tree(tracer, store);
    else if (tracer->store && tracer->store->is_retired)
        leave_tree(tracer);
    jbi_unlock();
    if (tracer->tree && tracer->running->tree_serial != tracer->tree->serial)
        jbi_stack_resume(tracer->running, tracer->tree, NULL);
    jbi_stack_notice_switch(tracer->running, tracer->word);
    return true;
}

struct jbi_tracer *jbi_tracer_open(void)
{
    struct jbi_tracer *tracer = jbi_tracer();
    jbi_stack_save(tracer->running, &tracer->fast);
    bool is_out_of_date = JBI_LOAD(jbi_registry.calls_switch) != tracer->word ||
                          (tracer->store && JBI_LOAD(tracer->store->is_retired));
    if (is_out_of_date && !follow_switch(tracer))
        tracer->word = 0;
    else if (!is_out_of_date && tracer->word && is_timed(tracer))
        charge(tracer, jbi_ticks(), tracer->tree->chunk->paused_ticks);
    return tracer;
}

static void add_to_timeline(struct jbi_timeline_chunk *timeline, struct jbi_timeline_entry entry)
{
    struct jbi_timeline_entry *ring = (void *)(timeline + 1);
    size_t count = (timeline->chunk.size - sizeof *timeline) / sizeof *ring;
    ring[timeline->count & (count - 1)] = entry;
    JBI_STORE(timeline->count, timeline->count + 1);
}

void jbi_tracer_close(struct jbi_tracer *tracer)
{
    struct jb_calls *fast = &tracer->fast;
    struct jbi_tree *tree = tracer->tree;
    jbi_stack_load(tracer->running, fast);
    fast->mode = JBI_NO_FAST_PATH;
    if (!tree || JBI_LOAD(tree->store->is_retired))
        return;
    struct jb_call_node *node = jbi_stack_top(tracer->running)->node;
    bool has_moved = tree->chunk->current != (uintptr_t)node;
    if (tracer->word && is_timed(tracer)) {
        uint64_t now_ticks = jbi_ticks();
        tree->chunk->own_ticks += now_ticks - tree->chunk->last_ticks;
        tree->chunk->last_ticks = now_ticks;
    }
    JBI_STORE(tree->chunk->current, (uintptr_t)node);
    if (!tracer->word)
        return;
    if (tree->timeline && has_moved)
        add_to_timeline(tree->timeline,
                        (struct jbi_timeline_entry){tree->chunk->last_ticks, (uintptr_t)node});
    if (tree->timeline || jbi_tree_is_flat(tree, node) ||
        (is_timed(tracer) && !jbi_ticks_are_cycles))
        return;
    fast->table = tree->table;
    fast->mask = tree->mask;
    fast->position = (struct jb_call_position *)&tree->chunk->current;
    fast->mode = tracer->word;
}

bool jbi_tracer_check(struct jbi_tracer *tracer, jb_token token)
{
    bool is_open = jbi_stack_holds(tracer->running, token);
    if (token && !is_open && jbi_tracer_is_counting(tracer))
        tracer->tree->chunk->stale_leaves++;
    return is_open;
}

bool jbi_tracer_pop(struct jbi_tracer *tracer, jb_token token)
{
    if (!jbi_tracer_check(tracer, token))
        return false;
    uint32_t offset = (uint32_t)token;
    if (jbi_tracer_is_counting(tracer))
        tracer->tree->chunk->skipped_leaves += (tracer->running->top - offset) / JBI_FRAME_BYTES;
    jbi_stack_pop_to(tracer->running, tracer->tree, offset - JBI_FRAME_BYTES);
    return true;
}

uint64_t jbi_thread_origin(void)
{
    struct jbi_tracer *tracer = jbi_tracer_open();
    uint64_t origin = 0;
    if (jbi_tracer_is_counting(tracer))
        origin = (uint64_t)tracer->store->serial << ORIGIN_SERIAL_SHIFT |
                 (uint64_t)((char *)jbi_stack_top(tracer->running)->node -
                            (char *)tracer->store->header);
    jbi_tracer_close(tracer);
    return origin;
}

int jbi_thread_begin(const char *name, uint64_t origin)
{
    struct jbi_tracer *tracer = jbi_tracer();
    if (name)
        strncpy(tracer->name, name, sizeof tracer->name - 1);
    tracer->origin = origin ? origin : tracer->origin;
    /* This reads the environment. Opening would say that calls have been made. */
    int rc = jbi_lock();
    if (rc == 0)
        jbi_unlock();
    if (!(JBI_LOAD(jbi_registry.calls_switch) & JBI_MODE_BITS))
        return rc;
    jbi_tracer_open();
    if (tracer->tree) {
        write_name(tracer->tree->chunk);
        write_origin(tracer->tree->chunk);
    }
    jbi_tracer_close(tracer);
    return 0;
}

void jbi_tracer_disinherit(void)
{
    self.fast.mode = JBI_NO_FAST_PATH;
    self.origin = 0;
    jbi_switch_disinherit(self.store);
}
