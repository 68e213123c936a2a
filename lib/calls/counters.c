/* What is counted beside calls: allocations, events and collections. */
#include "lib/calls/calls.h"
#include "lib/calls/names.h"
#include "lib/calls/tracer.h"
#include "lib/clock.h"
#include "lib/lock.h"
#include "lib/sized.h"

#include <sys/param.h>

enum { MAX_LISTED_GC_RUNS = 16 << 10 };

void jbi_count(unsigned kind, int64_t type, unsigned index, uint64_t amount, uint64_t next_amount)
{
    const struct jbi_name *name = jbi_name_at((uint64_t)type);
    if (kind != JBI_KEY_EVENTS && (!name || !name->is_type))
        return;
    struct jbi_tracer *tracer = jbi_tracer_open();
    if (jbi_tracer_is_counting(tracer)) {
        struct jb_call_node *parent =
            kind == JBI_KEY_FREED ? tracer->tree->root : jbi_stack_top(tracer->running)->node;
        struct jb_call_node *node = jbi_tree_counter(tracer->tree, parent, JBI_KEY(kind, type));
        if (node) {
            node->counts[index] += amount;
            node->counts[index + 1] += next_amount;
        }
    }
    jbi_tracer_close(tracer);
}

jb_token jbi_gc_begin(void)
{
    struct jbi_tracer *tracer = jbi_tracer_open();
    jb_token token =
        jbi_tracer_is_counting(tracer)
            ? jbi_stack_push(tracer->running, tracer->tree, JBI_KEY(JBI_KEY_GC, 0), JB_INTERPRETED)
            : 0;
    /* One inside another is part of the same run. */
    if (!jbi_stack_holds(tracer->running, tracer->gc_token)) {
        tracer->gc_token = token;
        tracer->gc_start_ns = jbi_now_ns();
    }
    jbi_tracer_close(tracer);
    return token;
}

static void add_run(struct jbi_tree *tree, const struct jb_gc_run *run, uint64_t start_ns,
                    uint64_t duration_ns)
{
    struct jbi_store *store = tree->store;
    bool is_listed = store->gc_count < MAX_LISTED_GC_RUNS && !jbi_store_has_spent(store, 8);
    struct jbi_gc_chunk *chunk = is_listed ? NULL : tree->gc_sums[run->kind];
    if (!chunk) {
        if (!(chunk = jbi_store_add(store, JBI_CHUNK_GC, sizeof *chunk)))
            return;
        *chunk = (struct jbi_gc_chunk){chunk->chunk, (uintptr_t)tree->chunk, run->kind,
                                       .start_ns = start_ns};
        tree->gc_sums[run->kind] = is_listed ? NULL : chunk;
        store->gc_count++;
    }
    chunk->duration_ns += duration_ns;
    chunk->longest_ns = MAX(chunk->longest_ns, duration_ns);
    chunk->kept_bytes += run->kept_bytes;
    chunk->promoted_bytes += run->promoted_bytes;
    chunk->freed_bytes += run->freed_bytes;
    chunk->count++;
    jbi_store_publish(store);
}

int jbi_gc_end(jb_token token, const struct jb_gc_run *given)
{
    struct jb_gc_run run = {0};
    int rc = given ? jbi_copy_sized(&run, sizeof run, given) : 0;
    rc = rc == 0 && run.kind >= JBI_GC_KINDS ? -EINVAL : rc;
    if (!token)
        return rc;
    uint64_t end_ns = jbi_now_ns();
    struct jbi_tracer *tracer = jbi_tracer_open();
    if (jbi_tracer_pop(tracer, token) && token == tracer->gc_token && rc == 0 &&
        jbi_tracer_is_counting(tracer) && jbi_lock() == 0) {
        add_run(tracer->tree, &run, tracer->gc_start_ns, end_ns - tracer->gc_start_ns);
        jbi_unlock();
    }
    jbi_tracer_close(tracer);
    return rc;
}
