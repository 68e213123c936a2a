#include "report/ranking.h"

const char *const grouping_names[] = {
    [BY_FUNCTION] = "function", [BY_BODY] = "body", [BY_THREAD] = "thread",
    [BY_PROCESS] = "process",   [BY_TIER] = "tier", [BY_LIBRARY] = "library",
    [BY_PATH] = "path",         [BY_TYPE] = "type", NULL,
};

struct frame_tally {
    uint64_t self, total;
    uint32_t key;
};

static void add_rows(struct ranking *ranking, size_t count)
{
    VEC_GROW_TO(ranking->rows, count);
    for (size_t i = 0; i < count; i++)
        ranking->rows.items[i].key = (uint32_t)i;
}

static void rank_threads(struct ranking *ranking, const struct selection *selection,
                         bool by_process)
{
    const struct profile *profile = selection->profile;
    add_rows(ranking, by_process ? profile->processes.count : profile->threads.count);
    for (size_t i = 0; i < profile->threads.count; i++) {
        struct ranking_row *row =
            &ranking->rows.items[by_process ? profile->threads.items[i].process : i];
        row->total = row->self += selection->by_thread[i];
    }
}

/* Returns how many keys there are. */
static size_t assign_keys(struct ranking *ranking, const struct profile *profile,
                          enum grouping grouping, struct frame_tally *tallies)
{
    CLEANUP(u64map_free) struct u64map word_index = {0};
    bool by_word = grouping == BY_TIER || grouping == BY_LIBRARY;
    size_t first_function = grouping == BY_BODY ? profile->codes.count : 0;
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        if (by_word) {
            const char *word = grouping == BY_TIER
                                   ? frame->tier
                                   : profile->functions.items[frame->function].library;
            tallies[i].key = VEC_INTERN(ranking->words, &word_index, &word);
        } else {
            tallies[i].key = grouping == BY_BODY && frame->code != NO_ID
                                 ? frame->code
                                 : (uint32_t)first_function + frame->function;
        }
    }
    return by_word ? ranking->words.count : first_function + profile->functions.count;
}

struct visit {
    uint32_t stack, end; /* Its descendants are the visits after it, up to `end`. */
};

/* The stacks in depth-first order, found with no walk: a subtree's size says where the next starts.
 */
static struct visit *depth_first(const struct profile *profile)
{
    size_t count = profile->stacks.count;
    const struct stack *stacks = profile->stacks.items;
    /* A stack's number of descendants; once it is placed, where its next child goes. */
    AUTO(free) uint32_t *scratch = xcalloc(count, sizeof *scratch);
    for (size_t i = count; i-- > STACK_ROOT_COUNT;)
        scratch[stacks[i].parent] += scratch[i] + 1;
    struct visit *visits = xcalloc(count, sizeof *visits);
    uint32_t next_root = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *next = i < STACK_ROOT_COUNT ? &next_root : &scratch[stacks[i].parent];
        uint32_t place = *next;
        *next += scratch[i] + 1;
        visits[place] = (struct visit){i, *next};
        scratch[i] = place + 1;
    }
    return visits;
}

static void tally_frames(const struct selection *selection, struct frame_tally *tallies,
                         size_t key_count)
{
    const struct profile *profile = selection->profile;
    AUTO(free) struct visit *visits = depth_first(profile);
    AUTO(free) uint32_t *counted_until = xcalloc(key_count, sizeof *counted_until);
    for (size_t place = 0; place < profile->stacks.count; place++) {
        uint32_t stack = visits[place].stack;
        if (stack < STACK_ROOT_COUNT)
            continue;
        struct frame_tally *tally = &tallies[profile->stacks.items[stack].frame];
        tally->self += selection->self[stack];
        if (place >= counted_until[tally->key]) {
            tally->total += selection->total[stack];
            counted_until[tally->key] = visits[place].end;
        }
    }
}

static void add_to_row(struct ranking *ranking, const struct frame_tally *tally, const char *tier)
{
    struct ranking_row *row = &ranking->rows.items[tally->key];
    row->self += tally->self;
    row->total += tally->total;
    uint32_t at = row->first_share;
    while (at && ranking->shares.items[at].tier != tier)
        at = ranking->shares.items[at].next;
    if (!at) {
        VEC_PUSH(ranking->shares, (struct tier_share){.tier = tier, .next = row->first_share});
        at = row->first_share = (uint32_t)ranking->shares.count - 1;
    }
    ranking->shares.items[at].self += tally->self;
    ranking->shares.items[at].total += tally->total;
}

static void add_source_facts(struct ranking *ranking, const struct profile *profile,
                             const struct frame_tally *tallies)
{
    CLEANUP(u64map_free) struct u64map self_by_line = {0};
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        struct ranking_row *row = &ranking->rows.items[frame->function];
        row->inlined += frame->inlined ? tallies[i].total : 0;
        if (!frame->line || !tallies[i].self || profile->is_split_by_line)
            continue;
        uint64_t line =
            hash_u64(key_of_pair(frame->function, frame->line)) + (uintptr_t)frame->file;
        uint64_t *self = u64map_slot(&self_by_line, line);
        *self += tallies[i].self;
        if (*self > row->hot_line_self) {
            row->hot_line_self = *self;
            row->hot_line = frame->line;
            row->hot_file = frame->file;
        }
    }
}

struct ranking ranking_of(const struct selection *selection, enum grouping grouping)
{
    const struct profile *profile = selection->profile;
    struct ranking ranking = {0};
    if (grouping == BY_THREAD || grouping == BY_PROCESS) {
        rank_threads(&ranking, selection, grouping == BY_PROCESS);
        return ranking;
    }
    AUTO(free) struct frame_tally *tallies = xcalloc(profile->frames.count, sizeof *tallies);
    add_rows(&ranking, assign_keys(&ranking, profile, grouping, tallies));
    tally_frames(selection, tallies, ranking.rows.count);
    VEC_GROW_TO(ranking.shares, 1);
    ranking.frame_keys = xcalloc(profile->frames.count, sizeof *ranking.frame_keys);
    for (size_t i = 0; i < profile->frames.count; i++) {
        ranking.frame_keys[i] = tallies[i].key;
        if (tallies[i].self || tallies[i].total)
            add_to_row(&ranking, &tallies[i], profile->frames.items[i].tier);
    }
    if (grouping == BY_FUNCTION)
        add_source_facts(&ranking, profile, tallies);
    return ranking;
}

void ranking_count_calls(struct ranking *ranking, const struct selection *selection,
                         enum grouping grouping)
{
    const struct profile *profile = selection->profile;
    VEC_FOR (path, profile->calls.paths) {
        uint64_t calls = traced_path_calls(profile, path);
        if (!calls || !selection_keeps(selection, path->thread, path->stack))
            continue;
        uint32_t key = grouping == BY_THREAD ? path->thread
                       : grouping == BY_PROCESS
                           ? profile->threads.items[path->thread].process
                           : ranking->frame_keys[profile->stacks.items[path->stack].frame];
        ranking->rows.items[key].calls += calls;
    }
}

void ranking_free(struct ranking *ranking)
{
    free(ranking->frame_keys);
    VEC_FREE(ranking->rows);
    VEC_FREE(ranking->shares);
    VEC_FREE(ranking->words);
}
