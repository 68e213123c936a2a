#include "lib/unwinders/groups.h"

#include <stdlib.h>

enum { MAX_MEMBERS = 512, SPARE_GROUPS = 256, PAGE_SHIFT = 12 };

/* It has a live member. */
struct group {
    uint64_t start;
    struct jbi_member *members;
    uint32_t count, live_count;
    void *registration;
};

/* A replacement draws on two groups at most. Like all of the sink, these are under the lock. */
static struct jbi_member gathered[2 * MAX_MEMBERS + 1];
static struct group fresh[2 * MAX_MEMBERS + 1];

static struct group *group_at(const struct jbi_groups *groups, size_t index)
{
    return (struct group *)groups->list.data + index;
}

static size_t group_count(const struct jbi_groups *groups)
{
    return groups->list.size / sizeof(struct group);
}

/* How many rows start at or below `address`. Both kinds of row begin with their start. */
static size_t count_up_to(const void *rows, size_t count, size_t row_size, uint64_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)rows + middle * row_size) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t find_group(const struct jbi_groups *groups, uint64_t address)
{
    size_t count =
        count_up_to(groups->list.data, group_count(groups), sizeof(struct group), address);
    return count ? count - 1 : 0;
}

static size_t members_up_to(const struct group *group, uint64_t address)
{
    return count_up_to(group->members, group->count, sizeof *group->members, address);
}

static uint64_t first_page(const struct jbi_member *member)
{
    return member->start >> PAGE_SHIFT;
}

static uint64_t last_page(const struct jbi_member *member)
{
    return (member->start + member->size - 1) >> PAGE_SHIFT;
}

/* A page without our code may get another JIT's, whose own registration and ours would then hide
 * each other. So groups end at such pages, as long as that does not make them many. */
static size_t spare_groups(const struct jbi_groups *groups)
{
    size_t limit = SPARE_GROUPS + groups->live_count / (MAX_MEMBERS / 4);
    bool has_spare =
        groups->live_count <= groups->methods->tidy_limit && group_count(groups) < limit;
    return has_spare ? limit - group_count(groups) : 0;
}

static size_t gather(const struct group *old, size_t old_count, const struct jbi_member *newcomer)
{
    size_t count = 0;
    for (const struct group *group = old; group < old + old_count; group++)
        for (size_t i = 0; i < group->count; i++)
            if (!group->members[i].is_unloaded)
                gathered[count++] = group->members[i];
    if (!newcomer)
        return count;
    size_t at = count_up_to(gathered, count, sizeof *gathered, newcomer->start);
    memmove(&gathered[at + 1], &gathered[at], (count - at) * sizeof *gathered);
    gathered[at] = *newcomer;
    return count + 1;
}

/* Divides what was gathered among fresh groups, which for now point into it. */
static size_t divide(size_t count, size_t spare_count)
{
    size_t parts = (count + MAX_MEMBERS - 1) / MAX_MEMBERS, fresh_count = 0;
    for (size_t from = 0, to; from < count; from = to) {
        size_t limit = from + (count + parts - 1) / parts;
        limit = limit < count ? limit : count;
        to = spare_count ? from + 1 : limit;
        while (to < limit && first_page(&gathered[to]) <= last_page(&gathered[to - 1]) + 1)
            to++;
        spare_count -= to < limit;
        fresh[fresh_count++] = (struct group){gathered[from].start, &gathered[from],
                                              (uint32_t)(to - from), (uint32_t)(to - from), NULL};
    }
    return fresh_count;
}

static bool publish(const struct jbi_groups *groups, struct group *group)
{
    size_t size = group->count * sizeof *group->members;
    struct jbi_member *members = malloc(size);
    if (!members)
        return false;
    group->members = memcpy(members, group->members, size);
    group->registration = groups->methods->publish(groups->symbols, members, group->count);
    if (!group->registration)
        free(members);
    return group->registration != NULL;
}

static void withdraw(const struct jbi_groups *groups, const struct group *first, size_t count)
{
    for (const struct group *group = first; group < first + count; group++) {
        groups->methods->withdraw(groups->symbols, group->registration);
        for (size_t i = 0; group->live_count < group->count && i < group->count; i++)
            if (group->members[i].is_unloaded)
                free(group->members[i].table);
        free(group->members);
    }
}

/* Replaces some groups with new ones of their live members and any newcomer. If that fails, nothing
 * has changed. With no members left, it cannot fail. */
static bool replace(struct jbi_groups *groups, size_t at, size_t old_count,
                    const struct jbi_member *newcomer)
{
    size_t count = group_count(groups);
    size_t member_count = gather(old_count ? group_at(groups, at) : fresh, old_count, newcomer);
    size_t fresh_count = divide(member_count, spare_groups(groups));
    if (fresh_count > old_count &&
        !jbi_buffer_extend(&groups->list, (fresh_count - old_count) * sizeof *fresh)) {
        groups->list.failed = false;
        return false;
    }
    for (size_t left = fresh_count; left > 0; left--) {
        if (!publish(groups, &fresh[left - 1])) {
            withdraw(groups, &fresh[left], fresh_count - left);
            groups->list.size = count * sizeof *fresh;
            return false;
        }
    }
    struct group *old = group_at(groups, at);
    withdraw(groups, old, old_count);
    if (fresh_count != old_count)
        memmove(old + fresh_count, old + old_count, (count - at - old_count) * sizeof *old);
    memcpy(old, fresh, fresh_count * sizeof *old);
    groups->list.size = (count + fresh_count - old_count) * sizeof *old;
    if (!groups->list.size)
        jbi_buffer_free(&groups->list);
    return true;
}

/* Fails if the group is full, or if a blanked entry would hide the newcomer. */
static bool extend(const struct jbi_groups *groups, struct group *group,
                   const struct jbi_member *newcomer)
{
    struct jbi_member *members = group->members;
    size_t at = members_up_to(group, newcomer->start + newcomer->size - 1);
    if (!groups->methods->extend || group->count == MAX_MEMBERS ||
        (at && members[at - 1].start + members[at - 1].size > newcomer->start) ||
        !(members = realloc(members, (group->count + 1) * sizeof *members)))
        return false;
    memmove(&members[at + 1], &members[at], (group->count - at) * sizeof *members);
    members[at] = *newcomer;
    *group = (struct group){members[0].start, members, group->count + 1, group->live_count + 1,
                            group->registration};
    groups->methods->extend(groups->symbols, group->registration, newcomer->table);
    return true;
}

bool jbi_groups_add(struct jbi_groups *groups, struct jbi_code_table *table)
{
    struct jbi_member newcomer = {table->start, table->code_size, false, table};
    size_t first = find_group(groups, table->start);
    size_t last = find_group(groups, table->start + table->code_size - 1);
    size_t old_count = group_count(groups) ? last - first + 1 : 0;
    bool is_added = (old_count == 1 && extend(groups, group_at(groups, first), &newcomer)) ||
                    replace(groups, first, old_count, &newcomer);
    groups->live_count += is_added;
    return is_added;
}

/* Whether the unloaded members around this one leave a whole page without live code. */
static bool is_in_empty_page(const struct group *group, const struct jbi_member *member)
{
    const struct jbi_member *first = group->members, *last = first + group->count - 1;
    const struct jbi_member *below = member, *above = member;
    while (below > first && below->is_unloaded)
        below--;
    while (above < last && above->is_unloaded)
        above++;
    uint64_t from = below->is_unloaded ? first_page(below) : last_page(below) + 1;
    uint64_t to = above->is_unloaded ? last_page(above) + 1 : first_page(above);
    return from < to;
}

static bool can_merge_with_next(const struct jbi_groups *groups, size_t at)
{
    return at + 1 < group_count(groups) &&
           group_at(groups, at)->live_count + group_at(groups, at + 1)->live_count <=
               MAX_MEMBERS * 3 / 4;
}

void jbi_groups_remove(struct jbi_groups *groups, struct jbi_code_table *table)
{
    JBI_FOR_EACH_FDE (fde, table)
        groups->methods->blank(fde);
    size_t at = find_group(groups, table->start);
    struct group *group = group_at(groups, at);
    struct jbi_member *member = &group->members[members_up_to(group, table->start) - 1];
    member->is_unloaded = true;
    group->live_count--;
    groups->live_count--;

    /* Without memory for a replacement, the blanked entries just stay. */
    bool is_sparse = group->live_count < (group->count + 3) / 4;
    if (is_sparse && group->live_count && at > 0 && can_merge_with_next(groups, at - 1))
        replace(groups, at - 1, 2, NULL);
    else if (is_sparse && group->live_count && can_merge_with_next(groups, at))
        replace(groups, at, 2, NULL);
    else if (is_sparse || (spare_groups(groups) && is_in_empty_page(group, member)))
        replace(groups, at, 1, NULL);
}
