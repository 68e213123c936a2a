/* Functions with one name, library and file are a group. Where each side has one, that is all. The
 * others, such as a file's anonymous functions, are told apart by their lines, which are expected
 * to have shifted as those of the nearest sure matches did. */
#include "report/diff/match.h"

#include "base/sort.h"
#include "report/call_tree.h"
#include "report/diff/identity.h"

/* A sure match. */
struct anchor {
    uint64_t place; /* A number for its file, and its old line. */
    int64_t shift;
};

struct matcher {
    const struct profile *const *profiles;
    struct matching *result;
    VEC(struct anchor) anchors;
    struct u64map file_numbers;
};

/* Each side's members are in order of line. */
struct group {
    struct identity *members[SIDE_COUNT];
    size_t count[SIDE_COUNT];
};

static int compare_groups(const struct identity *a, const struct identity *b)
{
    int order = a->name == b->name ? 0 : strcmp(a->name, b->name);
    order = order || a->library == b->library ? order : strcmp(a->library, b->library);
    return order || a->file == b->file ? order : strcmp(a->file, b->file);
}

static int compare_places(const struct identity *a, const struct identity *b)
{
    return a->line != b->line       ? COMPARE(a->line, b->line)
           : a->column != b->column ? COMPARE(a->column, b->column)
                                    : strcmp(a->full_name, b->full_name);
}

static int compare_identities(const void *left, const void *right)
{
    const struct identity *a = left, *b = right;
    int order = compare_groups(a, b);
    return order ? order : a->side != b->side ? COMPARE(a->side, b->side) : compare_places(a, b);
}

static uint32_t *match_slot(const struct matcher *matcher, const struct identity *identity)
{
    return &matcher->result->match_of[identity->side][identity->function];
}

/* Adds a function to the last match. */
static void join(struct matcher *matcher, const struct identity *identity)
{
    struct matching *result = matcher->result;
    struct function *function =
        &result->matches.items[result->matches.count - 1].on[identity->side];
    *function = matcher->profiles[identity->side]->functions.items[identity->function];
    function->name = identity->full_name;
    *match_slot(matcher, identity) = (uint32_t)result->matches.count - 1;
}

static void pair(struct matcher *matcher, const struct identity *old, const struct identity *new)
{
    VEC_PUSH(matcher->result->matches, (struct match){0});
    join(matcher, old);
    join(matcher, new);
}

static uint64_t anchor_place(struct matcher *matcher, const struct identity *identity)
{
    uint64_t *number = u64map_slot(&matcher->file_numbers, (uintptr_t)identity->file);
    *number = *number ? *number : matcher->file_numbers.count;
    return key_of_pair((uint32_t)*number, identity->line);
}

static void match_sure(struct matcher *matcher, struct group group)
{
    const struct identity *old = group.members[SIDE_OLD], *new = group.members[SIDE_NEW];
    if (old->is_pooled) {
        VEC_PUSH(matcher->result->matches, (struct match){0});
        for (size_t i = 0; i < group.count[SIDE_OLD] + group.count[SIDE_NEW]; i++)
            join(matcher, &old[i]);
    } else if (group.count[SIDE_OLD] == 1 && group.count[SIDE_NEW] == 1) {
        pair(matcher, old, new);
        if (old->line && new->line)
            VEC_PUSH(matcher->anchors,
                     (struct anchor){anchor_place(matcher, old), (int64_t) new->line - old->line});
    }
}

enum guide { BY_BOTH_NEIGHBOURS, BY_NEXT, BY_PREVIOUS };

/* With no neighbour before it, a function is taken to be where it was. */
static bool expect_shift(struct matcher *matcher, const struct identity *old, enum guide guide,
                         int64_t *shift)
{
    const struct anchor *anchors = matcher->anchors.items;
    uint64_t place = anchor_place(matcher, old);
    size_t at = COUNT_UP_TO(anchors, matcher->anchors.count, .place, place);
    bool has_previous = at && anchors[at - 1].place >> 32 == place >> 32;
    bool has_next = at < matcher->anchors.count && anchors[at].place >> 32 == place >> 32;
    int64_t previous = has_previous ? anchors[at - 1].shift : 0;
    *shift = guide == BY_NEXT && has_next ? anchors[at].shift : previous;
    return !old->line || guide == BY_PREVIOUS || (has_next && anchors[at].shift == *shift);
}

static void match_by_line(struct matcher *matcher, struct group group, enum guide guide)
{
    for (size_t i = 0; i < group.count[SIDE_OLD]; i++) {
        const struct identity *old = &group.members[SIDE_OLD][i];
        int64_t shift;
        if (*match_slot(matcher, old) || !expect_shift(matcher, old, guide, &shift))
            continue;
        int64_t line = old->line ? old->line + shift : 0;
        const struct identity *new = group.members[SIDE_NEW], *end = new + group.count[SIDE_NEW];
        struct identity wanted = *old;
        wanted.line = (uint32_t)line;
        for (size_t left = group.count[SIDE_NEW]; left;) {
            bool is_below = compare_places(&new[left / 2], &wanted) < 0;
            new += is_below ? left / 2 + 1 : 0;
            left = is_below ? left - left / 2 - 1 : left / 2;
        }
        /* A name that is only a place has shifted too. */
        if (!*old->name && new > group.members[SIDE_NEW] && new[-1].line == line)
            new --;
        if (new < end &&new->line == line &&new->column == old->column &&
            (new->full_name == old->full_name || !*old->name) && !*match_slot(matcher, new))
            pair(matcher, old, new);
    }
}

/* The members from `at` up to the next that has its match. */
static size_t count_unmatched(const struct matcher *matcher, struct group group, enum side side,
                              size_t at)
{
    size_t end = at;
    while (end < group.count[side] && !*match_slot(matcher, &group.members[side][end]))
        end++;
    return end - at;
}

/* Where as many are left on each side between two matches, none came or went. */
static void match_in_order(struct matcher *matcher, struct group group)
{
    for (size_t i = 0, j = 0; i < group.count[SIDE_OLD] && j < group.count[SIDE_NEW];) {
        const struct identity *old = &group.members[SIDE_OLD][i];
        const struct identity *new = &group.members[SIDE_NEW][j];
        size_t old_count = count_unmatched(matcher, group, SIDE_OLD, i);
        size_t new_count = count_unmatched(matcher, group, SIDE_NEW, j);
        bool is_alike = old_count == new_count;
        for (size_t k = 0; is_alike && k < old_count; k++)
            is_alike = old[k].line && new[k].line &&old[k].column == new[k].column;
        for (size_t k = 0; is_alike && k < old_count; k++)
            pair(matcher, &old[k], &new[k]);
        i += old_count + 1;
        j += new_count + 1;
    }
}

static void match_namesakes(struct matcher *matcher, struct group group)
{
    match_by_line(matcher, group, BY_BOTH_NEIGHBOURS);
    match_in_order(matcher, group);
    match_by_line(matcher, group, BY_NEXT);
    match_by_line(matcher, group, BY_PREVIOUS);
    match_in_order(matcher, group);
}

static void leave_single(struct matcher *matcher, struct group group)
{
    bool has_both = group.count[SIDE_OLD] && group.count[SIDE_NEW];
    uint32_t namesakes = 0;
    for (size_t i = 0; i < group.count[SIDE_OLD] + group.count[SIDE_NEW]; i++) {
        const struct identity *identity = &group.members[SIDE_OLD][i];
        if (*match_slot(matcher, identity))
            continue;
        if (has_both && !namesakes)
            namesakes = ++matcher->result->namesakes_count;
        VEC_PUSH(matcher->result->matches, (struct match){.namesakes = namesakes});
        join(matcher, identity);
    }
}

static void visit_groups(struct matcher *matcher, identity_list identities,
                         void (*visit)(struct matcher *, struct group))
{
    for (size_t start = 0, end = 0; start < identities.count; start = end) {
        struct identity *first = &identities.items[start];
        struct group group = {0};
        for (; end < identities.count && !compare_groups(first, &identities.items[end]); end++)
            group.count[identities.items[end].side]++;
        group.members[SIDE_OLD] = first;
        group.members[SIDE_NEW] = first + group.count[SIDE_OLD];
        visit(matcher, group);
    }
}

/* A binary's lines are read only as far as that is quick, so one side may lack a function's file.
 * Such a function sorts first among those of its name, and can only be the other if there is one.
 */
static void supply_files(identity_list identities)
{
    for (size_t start = 0, end = 0; start < identities.count; start = end) {
        struct identity *first = &identities.items[start];
        while (end < identities.count && identities.items[end].name == first->name &&
               identities.items[end].library == first->library)
            end++;
        if (end - start != 2 || *first->file || first[0].side == first[1].side)
            continue;
        first->file = first[1].file;
        qsort(first, 2, sizeof *first, compare_identities);
    }
}

struct matching matching_of(const struct profile *const profiles[SIDE_COUNT])
{
    struct matching result = {0};
    VEC_GROW_TO(result.matches, STACK_ROOT_COUNT);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = profiles[side];
        result.match_of[side] = xcalloc(call_label_count(profile), sizeof(uint32_t));
        for (uint32_t root = 0; root < STACK_ROOT_COUNT; root++) {
            uint32_t label = (uint32_t)profile->functions.count + root;
            result.match_of[side][label] = root;
            result.matches.items[root].on[side] = call_label_function(profile, label);
        }
    }
    AUTO(vec) identity_list identities = identities_of(profiles, &result.strings);
    VEC_SORT(identities, compare_identities);
    supply_files(identities);
    struct matcher matcher = {.profiles = profiles, .result = &result};
    visit_groups(&matcher, identities, match_sure);
    VEC_SORT_BY(matcher.anchors, .place);
    visit_groups(&matcher, identities, match_namesakes);
    visit_groups(&matcher, identities, leave_single);
    VEC_FREE(matcher.anchors);
    u64map_free(&matcher.file_numbers);
    return result;
}

void matching_free(struct matching *matching)
{
    VEC_FREE(matching->matches);
    free(matching->match_of[SIDE_OLD]);
    free(matching->match_of[SIDE_NEW]);
    string_pool_free(&matching->strings);
}
