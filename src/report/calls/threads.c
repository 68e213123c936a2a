#include "report/calls/threads.h"

#include "base/sort.h"

struct place {
    uint64_t weight;
    uint32_t row, stack;
};

typedef VEC(struct place) place_list;

static uint64_t start_of(const struct thread_facts *facts)
{
    uint64_t start_ns = facts->traced ? facts->traced->facts.start_ns : facts->first_sample_ns;
    return start_ns ? start_ns : UINT64_MAX;
}

static int by_start(const void *left, const void *right)
{
    const struct thread_facts *a = left, *b = right;
    return start_of(a) != start_of(b) ? COMPARE(start_of(a), start_of(b))
                                      : COMPARE(a->thread, b->thread);
}

thread_list threads_of(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    thread_list threads = {0};
    VEC_GROW_TO(threads, profile->threads.count);
    VEC_FOR (traced, profile->calls.threads) {
        struct thread_facts *facts = &threads.items[traced->facts.thread];
        facts->traced = traced;
        if (traced->facts.origin != NO_ID)
            facts->origin = &profile->calls.paths.items[traced->facts.origin];
    }
    threads.count = 0;
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        threads.items[i].thread = i;
        if (selection->keeps_thread[i])
            threads.items[threads.count++] = threads.items[i];
    }
    VEC_SORT(threads, by_start);
    return threads;
}

static void count_activity(struct thread_facts *const *facts_of, const struct profile *profile)
{
    VEC_FOR (path, profile->calls.paths) {
        struct thread_facts *facts = facts_of[path->thread];
        if (!facts || path->stack < STACK_ROOT_COUNT)
            continue;
        facts->time_ns += path->self_ns;
        facts->calls += traced_path_calls(profile, path);
    }
    VEC_FOR (sample, profile->samples) {
        struct thread_facts *facts = facts_of[sample->thread];
        if (!facts)
            continue;
        if (!facts->samples++)
            facts->first_sample_ns = sample->time_ns;
        facts->last_sample_ns = sample->time_ns;
        facts->waiting_samples += sample->is_waiting;
    }
}

/* Where each thread was, and how much. They are in order of `row`, an index into `threads`. */
static place_list find_places(const thread_list *threads, struct thread_facts *const *facts_of,
                              const struct profile *profile)
{
    place_list places = {0};
    VEC_RESERVE(places, threads->count);
    VEC_FOR (path, profile->calls.paths) {
        const struct thread_facts *facts = facts_of[path->thread];
        uint64_t weight = !facts           ? 0
                          : facts->time_ns ? path->self_ns
                                           : traced_path_calls(profile, path);
        if (weight && path->stack >= STACK_ROOT_COUNT)
            VEC_PUSH(places, (struct place){weight, facts - threads->items, path->stack});
    }
    CLEANUP(u64map_free) struct u64map index = {0};
    VEC_FOR (sample, profile->samples) {
        const struct thread_facts *facts = facts_of[sample->thread];
        if (!facts || facts->time_ns || facts->calls)
            continue;
        uint64_t *slot = u64map_slot(&index, key_of_pair(sample->thread, sample->stack));
        if (!*slot) {
            VEC_PUSH(places, (struct place){0, facts - threads->items, sample->stack});
            *slot = places.count;
        }
        places.items[*slot - 1].weight++;
    }
    VEC_SORT_BY(places, .row);
    return places;
}

/* The tree's totals are zero before and after. Only this thread's nodes are touched, so a thousand
 * threads cost no more than their own paths. */
static void find_main_path(struct thread_facts *facts, struct call_tree *tree,
                           const uint32_t *node_of, const struct place *places, size_t count)
{
    struct call_node *nodes = tree->nodes.items;
    AUTO(vec) VEC(uint32_t) touched = {0};
    uint64_t weight = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t at = node_of[places[i].stack];
        nodes[at].self += places[i].weight;
        weight += places[i].weight;
        for (; at != CALL_TREE_TOP && !nodes[at].total; at = nodes[at].parent) {
            nodes[at].total = 1;
            VEC_PUSH(touched, at);
        }
    }
    VEC_SORT_BY(touched, );
    for (size_t i = touched.count; i--;) {
        struct call_node *node = &nodes[touched.items[i]];
        if (!facts->main_node && node->self > weight / 2) {
            facts->main_node = touched.items[i];
            facts->main_path = call_path_of_node(tree, touched.items[i]);
        }
        nodes[node->parent].self += node->self;
        node->self = node->total = 0;
    }
}

void threads_measure(thread_list *threads, const struct profile *profile)
{
    AUTO(free) struct thread_facts **facts_of = xcalloc(profile->threads.count, sizeof(void *));
    VEC_FOR (facts, *threads)
        facts_of[facts->thread] = facts;
    count_activity(facts_of, profile);

    AUTO(vec) place_list places = find_places(threads, facts_of, profile);
    AUTO(free) bool *is_wanted = xcalloc(profile->stacks.count, sizeof(bool));
    VEC_FOR (place, places)
        is_wanted[place->stack] = true;
    AUTO(free) uint32_t *node_of = NULL;
    CLEANUP(call_tree_free)
    struct call_tree tree =
        call_tree_mapped(&(struct selection){.profile = profile}, is_wanted, &node_of);
    for (size_t first = 0, end = 0; first < places.count; first = end) {
        while (end < places.count && places.items[end].row == places.items[first].row)
            end++;
        find_main_path(&threads->items[places.items[first].row], &tree, node_of,
                       places.items + first, end - first);
    }
    VEC_SORT(*threads, by_start);
}

void threads_free(thread_list *threads)
{
    VEC_FOR (facts, *threads)
        VEC_FREE(facts->main_path);
    VEC_FREE(*threads);
}
