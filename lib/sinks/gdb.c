/* The JIT interface of GDB and LLDB: ELF images in a list, and a stop in the debugger for each one
 * that comes or goes.
 *
 * A stop costs GDB time for every image that it holds, and an image cannot be changed. So the live
 * code is cut by address into groups, each shown as one image that is replaced when the group
 * changes. New code between groups gets an image of its own, until there are enough to merge. That
 * makes about two stops for each load or unload, and no two images ever overlap. */
#include "lib/elf/image.h"
#include "lib/sink.h"
#include "lib/sinks/gdb_list.h"

#include <errno.h>
#include <stdlib.h>

enum { SMALLEST_GROUP_LIMIT = 64, SPARE_GROUPS = 16 };

struct group {
    struct jbi_elf_function *functions; /* In order of address. */
    size_t count;                       /* Never 0. */
    struct jbi_gdb_image *image;        /* NULL if it has changed since the last flush. */
};

/* In order of address, as are the images in the list. */
static struct group *groups;
static size_t group_count, function_count;
static bool has_changes;

/* Balances the cost of holding many images against that of replacing a large one. */
static size_t group_limit(void)
{
    size_t limit = SMALLEST_GROUP_LIMIT;
    while (limit * limit < 2 * function_count)
        limit *= 2;
    return limit;
}

static uint64_t end_of(const struct group *group)
{
    const struct jbi_elf_function *last = &group->functions[group->count - 1];
    return last->start + last->size;
}

/* The first group that ends after `address`, or the count. */
static size_t find_group(uint64_t address)
{
    size_t low = 0;
    for (size_t high = group_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (end_of(&groups[middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* How many of its functions start before `address`. */
static size_t count_before(const struct group *group, uint64_t address)
{
    size_t count = group->count;
    while (count && group->functions[count - 1].start >= address)
        count--;
    return count;
}

static void mark_changed(struct group *group)
{
    if (group->image)
        group->image->is_stale = true;
    group->image = NULL;
    has_changes = true;
}

static bool insert_functions(struct group *group, size_t at, const struct jbi_elf_function *added,
                             size_t count)
{
    struct jbi_elf_function *all = realloc(group->functions, (group->count + count) * sizeof *all);
    if (!all)
        return false;
    memmove(all + at + count, all + at, (group->count - at) * sizeof *all);
    memcpy(all + at, added, count * sizeof *all);
    group->functions = all;
    group->count += count;
    mark_changed(group);
    return true;
}

static bool insert_group(size_t at, const struct jbi_elf_function *functions, size_t count)
{
    struct group group = {0}, *all = realloc(groups, (group_count + 1) * sizeof *all);
    if (!all)
        return false;
    groups = all;
    if (!insert_functions(&group, 0, functions, count))
        return false;
    memmove(all + at + 1, all + at, (group_count++ - at) * sizeof *all);
    all[at] = group;
    return true;
}

static void remove_group(size_t at)
{
    mark_changed(&groups[at]);
    free(groups[at].functions);
    memmove(groups + at, groups + at + 1, (--group_count - at) * sizeof *groups);
}

static bool split_group(size_t at)
{
    size_t kept = groups[at].count / 2;
    if (!insert_group(at + 1, groups[at].functions + kept, groups[at].count - kept))
        return false;
    groups[at].count = kept;
    return true;
}

/* One whose image is to be written anyway, as in a batch. */
static bool is_open_group(size_t at)
{
    return at < group_count && !groups[at].image && groups[at].count < group_limit();
}

static bool add_function(const struct jbi_elf_function *function)
{
    function_count++;
    size_t at = find_group(function->start);
    bool is_inside = at < group_count && groups[at].functions->start < function->start;
    if (!is_inside && at && is_open_group(at - 1))
        at--;
    else if (!is_inside && !is_open_group(at))
        return insert_group(at, function, 1);
    return insert_functions(&groups[at], count_before(&groups[at], function->start), function, 1) &&
           (groups[at].count <= group_limit() || split_group(at));
}

static void remove_function(uint64_t start)
{
    function_count--;
    size_t at = find_group(start);
    struct group *group = &groups[at];
    struct jbi_elf_function *function = &group->functions[count_before(group, start)];
    group->count--;
    memmove(function, function + 1,
            (size_t)(group->functions + group->count - function) * sizeof *function);
    mark_changed(group);
    if (!group->count)
        remove_group(at);
}

/* Afterwards any two neighbours exceed the limit, so it is a while until the next time. */
static bool merge_groups(void)
{
    size_t limit = group_limit();
    if (group_count <= SPARE_GROUPS + 2 * function_count / limit)
        return true;
    for (size_t at = 1; at < group_count;) {
        struct group *left = &groups[at - 1], *right = &groups[at];
        if (left->count + right->count > limit)
            at++;
        else if (insert_functions(left, left->count, right->functions, right->count))
            remove_group(at);
        else
            return false;
    }
    return true;
}

static struct jbi_gdb_image *write_image(const struct group *group)
{
    struct jbi_buffer file = {0};
    jbi_elf_write(&file, group->functions, group->count,
                  (struct jbi_elf_options){.bridges_gaps = function_count > JBI_ELF_MANY_FUNCTIONS,
                                           .pads_names = true});
    struct jbi_gdb_image *image = jbi_gdb_image_new(&file);
    if (image)
        image->start = group->functions->start;
    return image;
}

static struct jbi_gdb_image *remove_stale_images(struct jbi_gdb_image *image, uint64_t end)
{
    while (image->is_stale && image->start < end)
        image = jbi_gdb_list_remove(image);
    return image;
}

/* An image goes just before its successor comes. The other way round, LLDB would forget the new
 * sections with the old ones at the same addresses. */
static int flush(void)
{
    if (!has_changes)
        return 0;
    if (!merge_groups())
        return -ENOMEM;
    struct jbi_gdb_image *next = jbi_gdb_list_first();
    for (size_t at = 0; at < group_count; at++) {
        struct group *group = &groups[at];
        bool is_shown = group->image != NULL;
        if (!is_shown && !(group->image = write_image(group)))
            return -ENOMEM;
        next = remove_stale_images(next, end_of(group));
        if (!is_shown)
            jbi_gdb_list_insert(group->image, next);
        next = group->image->next;
    }
    remove_stale_images(next, UINT64_MAX);
    jbi_gdb_list_settle();
    has_changes = false;
    return 0;
}

/* Memory that code has left may be reused before the batch ends, so the debugger must take its
 * breakpoints out now. The rest of the group comes back with the flush. */
static void withdraw_stale_images(void)
{
    for (struct jbi_gdb_image *image = jbi_gdb_list_first(); image != jbi_gdb_list_end();)
        image = image->is_stale ? jbi_gdb_list_remove(image) : image->next;
    jbi_gdb_list_settle();
}

static int take_event(const struct jbi_event *event)
{
    if (event->kind != JB_EVENT_LOAD)
        remove_function(event->kind == JB_EVENT_MOVE ? event->old_start : event->start);
    if (event->kind != JB_EVENT_LOAD && event->is_batched)
        withdraw_stale_images();
    struct jbi_elf_function function = {event->start, event->size, event->description, NULL};
    return event->kind == JB_EVENT_UNLOAD || add_function(&function) ? 0 : -ENOMEM;
}

static int open_list(bool is_after_fork)
{
    (void)is_after_fork;
    return jbi_gdb_list_open();
}

static void close_list(bool is_inherited)
{
    (void)is_inherited;
    while (group_count)
        remove_group(group_count - 1);
    free(groups);
    groups = NULL;
    function_count = 0;
    flush();
}

/* A debugger lifts its breakpoint to step over it, and one that has left may come back. */
static uint32_t demand(void)
{
    static bool has_been_watched;
    has_been_watched = has_been_watched || jbi_gdb_is_watched();
    return has_been_watched;
}

const struct jbi_sink jbi_gdb_sink = {
    .name = "gdb",
    .wants = JB_WANT_LINES | JB_WANT_INLINES | JB_WANT_UNWIND,
    .needs_rules = true,
    .open = open_list,
    .close = close_list,
    .event = take_event,
    .flush = flush,
    .demand = demand,
};
