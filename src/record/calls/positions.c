#include "record/calls/positions.h"

#include "base/clock.h"
#include "base/file_view.h"
#include "base/vec.h"
#include "lib/calls/file_format.h"
#include "lib/registry/layout.h"
#include "record/scheduling.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#define SHORTEST_PERIOD_NS (100 * NS_PER_US)

/* A look that comes this long after it was due is late. */
#define LATE_NS (20 * NS_PER_MS)

/* Two looks say nothing of what went on between them, if the second is later than this. */
#define BLIND_NS (50 * NS_PER_MS)

enum { ENDED_TREES_PER_LOOK = 16 };

struct watched_tree {
    uint64_t offset;
    uint64_t node;               /* Where it was at the last look, or 0. */
    uint64_t since_ns, until_ns; /* The time there that is not in the sums yet. */
};

struct position_watch {
    struct position_sampler *sampler;
    int fd;
    struct file_view view;
    uint64_t scanned; /* The offset of the first chunk that we have not seen. */
    VEC(struct watched_tree) trees;
    /* The others had ended or read a clock. A later thread may take one over, so they get turns. */
    size_t active_count, next_inactive;
    struct u64map sums;
};

struct position_sampler {
    uint64_t period_ns;
    pthread_t thread;
    bool must_join;

    pthread_mutex_t lock; /* Guards the rest, and the watches. */
    pthread_cond_t has_no_watches;
    VEC(struct position_watch *) watches;
    bool is_running;
    struct position_quality quality;
};

static const struct jbi_calls_header *header_of(const struct position_watch *watch)
{
    return (const void *)watch->view.data;
}

/* Returns where the chunks end that the view holds. */
static uint64_t map_new_chunks(struct position_watch *watch)
{
    if (watch->view.size < sizeof *header_of(watch) ||
        JBI_LOAD(header_of(watch)->end) > watch->view.size)
        file_view_grow(watch->fd, &watch->view);
    return watch->view.size < sizeof *header_of(watch)
               ? 0
               : MIN(JBI_LOAD(header_of(watch)->end), watch->view.size);
}

/* The tree's innermost node, or 0 if it is not ours to sample. */
static uint64_t position_of(const struct position_watch *watch, const struct watched_tree *tree)
{
    const struct jbi_tree_chunk *chunk = (const void *)(watch->view.data + tree->offset);
    return JBI_LOAD(chunk->mode) & JBI_SWITCH_CALLS ? JBI_LOAD(chunk->current) : 0;
}

static void swap_trees(struct position_watch *watch, size_t a, size_t b)
{
    struct watched_tree first = watch->trees.items[a];
    watch->trees.items[a] = watch->trees.items[b];
    watch->trees.items[b] = first;
}

static void find_trees(struct position_watch *watch)
{
    for (uint64_t end = map_new_chunks(watch); watch->scanned + sizeof(struct jbi_chunk) <= end;) {
        const struct jbi_chunk *chunk = (const void *)(watch->view.data + watch->scanned);
        uint32_t size = JBI_LOAD(chunk->size);
        if (!size || size % sizeof(uint64_t) || size > end - watch->scanned)
            break;
        if (chunk->kind == JBI_CHUNK_TREE && size >= sizeof(struct jbi_tree_chunk)) {
            VEC_PUSH(watch->trees, (struct watched_tree){.offset = watch->scanned});
            swap_trees(watch, watch->active_count++, watch->trees.count - 1);
        }
        watch->scanned += size;
    }
    for (size_t turns = MIN(watch->trees.count - watch->active_count, ENDED_TREES_PER_LOOK); turns;
         turns--) {
        if (++watch->next_inactive >= watch->trees.count ||
            watch->next_inactive < watch->active_count)
            watch->next_inactive = watch->active_count;
        if (position_of(watch, &watch->trees.items[watch->next_inactive]))
            swap_trees(watch, watch->active_count++, watch->next_inactive);
    }
}

static void add_to_sums(struct position_watch *watch, struct watched_tree *tree, uint64_t until_ns)
{
    until_ns = MIN(until_ns, tree->until_ns);
    if (!tree->node || until_ns <= tree->since_ns)
        return;
    *u64map_slot(&watch->sums, tree->node) += until_ns - tree->since_ns;
    tree->since_ns = until_ns;
}

/* A look speaks for the time around it, so two that differ share the time between them. Giving it
 * all to the second would favour the calls that sleep, since those let a starved recorder run. */
static void move_tree(struct position_watch *watch, struct watched_tree *tree, uint64_t node,
                      uint64_t time_ns, uint64_t gap_ns)
{
    uint64_t half_ns = MIN(gap_ns, watch->sampler->period_ns + BLIND_NS) / 2;
    if (node != tree->node || gap_ns > watch->sampler->period_ns + BLIND_NS) {
        tree->until_ns += half_ns;
        add_to_sums(watch, tree, UINT64_MAX);
        tree->node = node;
        tree->since_ns = time_ns - half_ns;
    }
    tree->until_ns = time_ns;
}

static bool is_tracing(const struct position_watch *watch)
{
    return watch->trees.count && !JBI_LOAD(header_of(watch)->paused_at_ticks) &&
           !JBI_LOAD(header_of(watch)->has_exited);
}

/* Returns whether any thread was in want of time. */
static bool look_at(struct position_watch *watch, uint64_t time_ns, uint64_t gap_ns)
{
    find_trees(watch);
    bool is_on = is_tracing(watch);
    for (size_t i = watch->active_count; i--;) {
        uint64_t node = position_of(watch, &watch->trees.items[i]);
        move_tree(watch, &watch->trees.items[i], is_on ? node : 0, time_ns, gap_ns);
        if (!node)
            swap_trees(watch, i, --watch->active_count);
    }
    return is_on && watch->active_count;
}

static void *sample_positions(void *context)
{
    struct position_sampler *sampler = context;
    ask_for_short_slices(SHORTEST_PERIOD_NS);
    prctl(PR_SET_TIMERSLACK, 1); /* With slack we would wake together with the program's timers. */
    pthread_mutex_lock(&sampler->lock);
    for (uint64_t due_ns = now_ns(), looked_ns = due_ns; sampler->is_running;) {
        uint64_t time_ns = now_ns(), gap_ns = time_ns - looked_ns;
        sampler->is_running = false;
        VEC_FOR (watch, sampler->watches)
            sampler->is_running |= look_at(*watch, time_ns, gap_ns);
        sampler->quality.watched_ns += gap_ns;
        sampler->quality.late_ns += gap_ns > sampler->period_ns + LATE_NS ? gap_ns : 0;
        looked_ns = time_ns;
        /* However many trees there are, the lock is free for half of the time. */
        uint64_t done_ns = now_ns();
        due_ns = MAX(due_ns + sampler->period_ns, done_ns + (done_ns - time_ns));
        struct timespec due = timespec_of_ns(due_ns);
        if (sampler->is_running)
            pthread_cond_clockwait(&sampler->has_no_watches, &sampler->lock, CLOCK_MONOTONIC, &due);
    }
    pthread_mutex_unlock(&sampler->lock);
    return NULL;
}

static void join_thread(struct position_sampler *sampler)
{
    if (sampler->must_join)
        pthread_join(sampler->thread, NULL);
    sampler->must_join = false;
}

static void start_thread(struct position_sampler *sampler)
{
    join_thread(sampler);
    sigset_t held, before;
    sigfillset(&held);
    sigdelset(&held, SIGBUS); /* See base/file_view.h. */
    pthread_sigmask(SIG_BLOCK, &held, &before);
    int os_errno = pthread_create(&sampler->thread, NULL, sample_positions, sampler);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    sampler->is_running = sampler->must_join = !os_errno;
    if (os_errno)
        sampler->quality.thread_errno = os_errno;
}

struct position_sampler *position_sampler_new(uint64_t period_ns)
{
    struct position_sampler *sampler = xmalloc(sizeof *sampler);
    *sampler = (struct position_sampler){.period_ns = MAX(period_ns, SHORTEST_PERIOD_NS),
                                         .lock = PTHREAD_MUTEX_INITIALIZER,
                                         .has_no_watches = PTHREAD_COND_INITIALIZER};
    return sampler;
}

struct position_quality position_sampler_finish(struct position_sampler *sampler)
{
    pthread_cond_signal(&sampler->has_no_watches);
    join_thread(sampler);
    struct position_quality quality = sampler->quality;
    VEC_FREE(sampler->watches);
    free(sampler);
    return quality;
}

struct position_watch *position_watch_open(struct position_sampler *sampler, int fd)
{
    struct position_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct position_watch){sampler, fd, .scanned = sizeof(struct jbi_calls_header)};
    pthread_mutex_lock(&sampler->lock);
    VEC_PUSH(sampler->watches, watch);
    pthread_mutex_unlock(&sampler->lock);
    return watch;
}

void position_watch_close(struct position_watch *watch)
{
    struct position_sampler *sampler = watch->sampler;
    pthread_mutex_lock(&sampler->lock);
    VEC_FOR (listed, sampler->watches)
        if (*listed == watch)
            *listed = sampler->watches.items[--sampler->watches.count];
    pthread_mutex_unlock(&sampler->lock);
    file_view_close(&watch->view);
    VEC_FREE(watch->trees);
    u64map_free(&watch->sums);
    free(watch);
}

void position_watch_poll(struct position_watch *watch)
{
    struct position_sampler *sampler = watch->sampler;
    pthread_mutex_lock(&sampler->lock);
    if (!sampler->is_running && look_at(watch, now_ns(), 0))
        start_thread(sampler);
    pthread_mutex_unlock(&sampler->lock);
}

struct u64map position_watch_take(struct position_watch *watch, uint64_t until_ns)
{
    pthread_mutex_lock(&watch->sampler->lock);
    for (size_t i = 0; i < watch->active_count; i++)
        add_to_sums(watch, &watch->trees.items[i], until_ns);
    struct u64map sums = watch->sums;
    watch->sums = (struct u64map){0};
    pthread_mutex_unlock(&watch->sampler->lock);
    return sums;
}
