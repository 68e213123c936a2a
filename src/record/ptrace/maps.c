#include "record/ptrace/maps.h"

#include "base/clock.h"
#include "record/proc.h"

/* Reading takes at most one part in so many of the time, after a first burst. */
enum { TIME_PER_COST = 40 };
#define BURST_NS (200 * NS_PER_MS)

/* Some changes leave the footprint as it was, such as making writable memory executable too. */
#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (500 * NS_PER_MS)

struct known_mapping {
    struct shared shared;
    uint64_t identity;
};

void maps_init(struct watched_maps *maps, const struct watched_maps *parent,
               struct observations *queue, uint64_t time_ns)
{
    *maps = (struct watched_maps){
        .queue = queue, .read_ns = time_ns, .unchanged_ns = time_ns, .news_ns = time_ns};
    if (parent) {
        maps->known = range_map_copy(&parent->known);
        maps->footprint = parent->footprint;
    }
}

static void forward(void *queue, const struct observation *seen)
{
    observations_add(queue, seen);
}

static void release_held(struct watched_maps *maps)
{
    if (!maps->held)
        return;
    observations_deliver(maps->held, UINT64_MAX, forward, maps->queue);
    observations_count_lost(maps->queue, observations_take_lost(maps->held));
    observations_free(TAKE(maps->held));
}

void maps_free(struct watched_maps *maps)
{
    release_held(maps);
    range_map_free(&maps->known);
}

void maps_pass_on(struct watched_maps *maps, const struct observation *seen)
{
    observations_add(maps->held ? maps->held : maps->queue, seen);
}

/* The same for every part of one mapping. */
static uint64_t identity_of(const struct observed_mapping *mapping)
{
    uint64_t inode = mapping->file.inode;
    uint64_t hash = hash_u64(inode) + (inode ? mapping->address - mapping->file_offset : 0);
    for (const char *letter = mapping->file.path; *letter && !inode; letter++)
        hash = hash_u64(hash) + (uint8_t)*letter;
    return hash;
}

struct reading {
    struct watched_maps *maps;
    int pid;
};

static void report_if_new(void *context, const struct observation *seen)
{
    const struct reading *reading = context;
    struct watched_maps *maps = reading->maps;
    uint64_t start = seen->mapping.address, end = start + seen->mapping.size;
    uint64_t identity = identity_of(&seen->mapping), covered = start;
    bool replaces = false;
    for (const struct range *range = range_map_next(&maps->known, start);
         range && range->start < end; range = range_map_next(&maps->known, range->end)) {
        replaces |= ((const struct known_mapping *)range->value)->identity != identity;
        covered = range->start <= covered ? range->end : covered;
    }
    if (covered >= end && !replaces)
        return;

    /* It is dated as early as it can have come, but leaves the old one its samples. */
    struct observation news = *seen;
    news.pid = news.tid = reading->pid;
    news.time_ns = (replaces ? maps->unchanged_ns : maps->read_ns) + 1;
    observations_add(maps->queue, &news);
    maps->news_ns = seen->time_ns;
    struct known_mapping known = {{1, shared_free_plain}, identity};
    struct shared *value = xmemdup(&known, sizeof known);
    range_map_set(&maps->known, (struct range){start, end, value});
    shared_release(value);
}

static void read_maps(struct watched_maps *maps, struct task *task, uint64_t footprint)
{
    uint64_t time_ns = now_ns(), used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct observations *all = observations_new();
    proc_observe_mappings(task->tid, time_ns, all);
    /* After an exec that we have yet to hear of, they are another program's. */
    struct task_state state;
    if (task_read_state(task, &state) && state.main_stack == maps->main_stack)
        observations_deliver(all, UINT64_MAX, report_if_new, &(struct reading){maps, task->pid});
    observations_free(all);
    release_held(maps);
    maps->footprint = footprint;
    maps->read_ns = maps->unchanged_ns = time_ns;
    maps->affordable_ns = MAX(maps->affordable_ns, time_ns) +
                          TIME_PER_COST * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns);
}

void maps_check(struct watched_maps *maps, struct task *task, uint64_t pc)
{
    uint64_t time_ns = now_ns();
    bool is_affordable = maps->affordable_ns <= time_ns + BURST_NS;
    if (maps->held && !is_affordable)
        return;
    uint64_t footprint = task_read_footprint(task);
    bool has_changed =
        maps->held || footprint != maps->footprint || (pc && !range_map_find(&maps->known, pc));
    uint64_t interval_ns = MAX((time_ns - maps->news_ns) / 4, SHORTEST_INTERVAL_NS);
    bool is_due = time_ns - maps->read_ns >= MIN(interval_ns, LONGEST_INTERVAL_NS);
    if (is_affordable && (has_changed || is_due))
        read_maps(maps, task, footprint);
    else if (has_changed)
        maps->held = observations_new();
    else
        maps->unchanged_ns = time_ns;
}

void maps_check_now(struct watched_maps *maps, struct task *task)
{
    uint64_t footprint = task_read_footprint(task);
    if (maps->held || footprint != maps->footprint)
        read_maps(maps, task, footprint);
}
