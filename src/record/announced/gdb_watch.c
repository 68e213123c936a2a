#include "record/announced/gdb_watch.h"

#include "record/announced/image_code.h"
#include "record/process.h"

enum {
    CHECKS_WHILE_CALM = 1,
    CHECKS_AFTER_CHANGE = 8,
    MAX_CHECKED_FRAMES = 128, /* Of a sample. */
    MAX_REMAPPED_FUNCTIONS = 256,
};

/* So that samples get their turn. */
#define LONGEST_WALK_NS (20 * NS_PER_MS)
/* Several changes can leave the descriptor as it was. */
#define LONGEST_UNCHECKED_NS (50 * NS_PER_MS)

struct look {
    struct recorded_process *process;
    uint64_t deadline_ns;
    size_t new_count;
    bool may_miss_changes; /* A JIT clears the action, so a removal need leave no sign. */
};

static struct gdb_watch *watch_of(struct recorded_process *process)
{
    return &process->announcements.gdb;
}

void gdb_watch_inherit(struct recorded_process *child)
{
    struct gdb_watch *watch = watch_of(child), *parents = watch_of(child->forked_from);
    VEC_FOR (list, parents->finder.lists)
        VEC_PUSH(watch->finder.lists, *list);
    watch->finder.has_new_modules = parents->finder.has_new_modules;
    watch->images = range_map_copy(&parents->images);
    watch->files = range_map_copy(&parents->files);
    watch->has_code = parents->has_code;
    watch->looked_ns = watch->whole_ns = child->start_ns;
}

static bool is_registered(struct recorded_process *process, const struct image *image,
                          struct gdb_entry *entry)
{
    const struct gdb_list *list = &watch_of(process)->finder.lists.items[image->list];
    return gdb_is_linked(process->memory, list, image->entry, entry) &&
           entry->file == image->file && entry->file_size == image->file_size &&
           gdb_read_fingerprint(process->memory, entry) == image->fingerprint;
}

/* What a parent was seen to have only after the fork, the child must read for itself. */
static bool is_known_to(const struct recorded_process *process, const struct image *image)
{
    return image->process == process->id || image->read_ns <= process->start_ns;
}

static bool awaits_python_name(const struct image *image)
{
    const struct image_function *function = image->functions.items;
    return image->functions.count == 1 && function->description && !image->better_name &&
           strcmp(jbi_description_name(image_description(function)), EXECUTOR_SYMBOL) == 0;
}

/* Returns whether it is still registered, and then its entry. If it has gone, it is ended. */
static bool check(struct recorded_process *process, struct image *image, struct gdb_entry *entry)
{
    struct sighting *sighting = sighting_of(process, image);
    if (sighting->gone_ns)
        return false;
    uint64_t time_ns = now_ns();
    /* First, so that we know afterwards that it was still this image's. */
    AUTO(free)
    char *name = awaits_python_name(image)
                     ? executors_name(process, image->functions.items[0].address)
                     : NULL;
    if (is_known_to(process, image) && is_registered(process, image, entry)) {
        if (name)
            image->better_name = TAKE(name);
        image->check_count++;
        *sighting = (struct sighting){.image = image, .checked_ns = time_ns};
        return true;
    }
    /* Code keeps its name to the end of its process. */
    const struct gdb_list *list = &watch_of(process)->finder.lists.items[image->list];
    if (gdb_read_descriptor(process->memory, list->address, &(struct gdb_descriptor){0}))
        image_code_end(process, sighting);
    return false;
}

static struct image *image_at_entry(struct recorded_process *process, uint64_t address)
{
    const struct range *range = range_map_find(&watch_of(process)->images, address);
    return range ? (struct image *)range->value : NULL;
}

/* Ends the images whose code the new one's lies over, unless they are still registered. */
static void check_displaced(struct recorded_process *process, struct image *image)
{
    const struct range *range;
    struct gdb_entry entry;
    VEC_FOR (function, image->functions) {
        uint64_t end = function->address + function->size;
        for (uint64_t at = function->address; at < end &&
                                              (range = range_map_next(&process->space.code, at)) &&
                                              range->start < end;) {
            struct image *old = (struct image *)((struct live_code *)range->value)->image;
            at = range->end;
            if (!old || !old->has_names)
                continue;
            if (sighting_of(process, old)->checked_ns < image->read_ns)
                check(process, old, &entry);
            image->took_a_place |= is_known_to(process, old);
        }
    }
}

static void note_change(struct recorded_process *process)
{
    watch_of(process)->changed_ns = now_ns();
}

/* An entry that outlived its file points to whatever has come there since. */
static bool is_duplicate(struct recorded_process *process, const struct image *image)
{
    const struct range *range = range_map_find(&watch_of(process)->files, image->file);
    return range && check(process, (struct image *)range->value, &(struct gdb_entry){0});
}

static void add_image(struct recorded_process *process, struct image *image, uint64_t checked_ns)
{
    struct gdb_watch *watch = watch_of(process);
    if (is_duplicate(process, image))
        free(TAKE(image->bytes));
    image_parse(image);
    sighting_of(process, image)->checked_ns = checked_ns;
    range_map_set(&watch->images, (struct range){image->entry, image->entry + 1, &image->shared});
    if (image->functions.count)
        range_map_set(&watch->files, (struct range){image->file, image->file + 1, &image->shared});
    check_displaced(process, image);
    image_code_begin(process, image);
    if (awaits_python_name(image))
        check(process, image, &(struct gdb_entry){0});
    if (image->problem)
        session_note(process->session, NOTE_WARNING,
                     "an image that %s registered for debuggers %s, so its code may have no names",
                     process->name, image->problem);
}

/* Returns whether the entry held still, and then what it holds now. */
static bool take_new(struct look *look, uint32_t list, uint64_t address, struct gdb_entry *entry)
{
    struct recorded_process *process = look->process;
    note_change(process);
    struct image *image = image_copy(process->memory, address, entry);
    image->list = list;
    image->process = process->id;
    uint64_t checked_ns = now_ns();
    bool is_sound = is_registered(process, image, entry);
    image->read_ns = now_ns();
    if (is_sound)
        add_image(process, image, checked_ns);
    else
        image_code_note_loss(process, 0);
    look->new_count++;
    shared_release(&image->shared);
    return is_sound;
}

/* Debuggers follow only the forward links, and some JITs keep no others. */
static void check_back_link(struct recorded_process *process, struct gdb_list *list, uint64_t from,
                            uint64_t address, const struct gdb_entry *entry)
{
    struct gdb_entry before;
    list->lacks_back_links |= !entry->previous &&
                              gdb_is_linked(process->memory, list, from, &before) &&
                              before.next == address;
}

/* Takes the entries from `address` on, up to one that we know. `from` leads to it, or is 0. */
static void walk(struct look *look, uint32_t index, uint64_t from, uint64_t address)
{
    struct recorded_process *process = look->process;
    struct gdb_list *list = &watch_of(process)->finder.lists.items[index];
    struct gdb_entry entry;
    for (; gdb_read_entry(process->memory, address, &entry); from = address, address = entry.next) {
        if (from)
            check_back_link(process, list, from, address, &entry);
        struct image *known = image_at_entry(process, address);
        if (known && (sighting_of(process, known)->checked_ns >= watch_of(process)->looked_ns ||
                      check(process, known, &entry) || !sighting_of(process, known)->gone_ns))
            return;
        if (!from && !gdb_is_linked(process->memory, list, address, &entry))
            return;
        if (from && now_ns() > look->deadline_ns) {
            VEC_PUSH(watch_of(process)->paused, (struct paused_walk){index, address});
            return;
        }
        if (!take_new(look, index, address, &entry))
            return;
    }
}

static bool look_at_list(struct look *look, uint32_t index)
{
    struct recorded_process *process = look->process;
    struct gdb_list *list = &watch_of(process)->finder.lists.items[index];
    struct gdb_descriptor now;
    if (!gdb_read_descriptor(process->memory, list->address, &now))
        return false;
    bool has_changed = memcmp(&now, &list->seen, sizeof now) != 0;
    struct image *old_first = image_at_entry(process, list->seen.first);
    list->seen = now;
    if (has_changed)
        note_change(process);
    look->may_miss_changes |= now.first && !now.action;
    if (has_changed && now.action == GDB_UNREGISTER && !image_at_entry(process, now.relevant) &&
        now.relevant != watch_of(process)->last_ended_entry) {
        image_code_note_loss(process, 0);
        watch_of(process)->loads.has_turnover = true;
    }
    struct gdb_entry entry;
    if (has_changed && old_first && old_first->entry != now.first)
        check(process, old_first, &entry);
    walk(look, index, 0, now.first);
    /* Not every JIT adds at the front. */
    if (now.relevant != now.first && (has_changed || now.action == GDB_REGISTER))
        walk(look, index, 0, now.relevant);
    return true;
}

static void resume_walks(struct look *look)
{
    struct gdb_watch *watch = watch_of(look->process);
    AUTO(vec) __typeof__(watch->paused) paused = watch->paused;
    memset(&watch->paused, 0, sizeof watch->paused);
    VEC_FOR (place, paused)
        walk(look, place->list, 0, place->entry);
}

static void check_in_turn(struct look *look, size_t count)
{
    struct recorded_process *process = look->process;
    struct gdb_watch *watch = watch_of(process);
    for (const struct range *range; count-- && now_ns() < look->deadline_ns;) {
        range = range_map_next(&watch->images, watch->next_in_turn);
        watch->next_in_turn = range ? range->end : 0;
        if (!range)
            return;
        struct image *image = (struct image *)range->value;
        struct gdb_entry entry;
        if (check(process, image, &entry) && !image_at_entry(process, entry.next))
            walk(look, image->list, image->entry, entry.next);
    }
}

void gdb_watch_look(struct recorded_process *process)
{
    struct gdb_watch *watch = watch_of(process);
    bool is_recording = process->session->is_recording;
    image_code_clear(process);
    image_loads_release(process, now_ns());
    if (!is_recording)
        watch->finder.has_cause_to_scan = !watch->looked_ns;
    gdb_finder_search(process, now_ns());
    watch->looked_before_ns = watch->looked_ns;
    uint64_t began_ns = watch->looked_ns = now_ns();
    if (!watch->whole_ns)
        watch->whole_ns = process->is_adopted ? began_ns : process->start_ns;
    struct look look = {process,
                        .deadline_ns = is_recording ? began_ns + LONGEST_WALK_NS : UINT64_MAX};
    bool is_readable = false;
    for (uint32_t index = 0; index < watch->finder.lists.count; index++)
        is_readable |= look_at_list(&look, index);
    if (!is_readable)
        return;
    resume_walks(&look);
    bool is_calm = began_ns > watch->changed_ns + RESTLESS_NS;
    if (is_recording)
        check_in_turn(&look, is_calm ? CHECKS_WHILE_CALM : CHECKS_AFTER_CHANGE + look.new_count);
    if (watch->ended.count)
        watch->changed_ns = MAX(watch->changed_ns, began_ns);
    if (watch->changed_ns < began_ns && !look.may_miss_changes) {
        watch->calm_from_ns = watch->changed_ns;
        watch->calm_until_ns = began_ns;
    }
    if (!watch->paused.count)
        watch->whole_ns = began_ns;
    if (watch->has_code)
        process->session->stir_ns = MAX(process->session->stir_ns, began_ns);
    /* The samples on their way may be of other code, for which these rules would be wrong. */
    if (watch->loads.has_turnover &&
        image_is_brief(image_code_recent_life_ns(process, began_ns), CLOSE_WATCH_NS))
        image_code_clear(process);
}

void gdb_watch_take_mapping(struct recorded_process *process, const struct mapping *mapping)
{
    gdb_finder_take_mapping(process, mapping);
    if (!watch_of(process)->has_code || !process->session->is_recording)
        return;
    /* Most JITs make each piece of code executable just before it runs, which dates it. */
    uint64_t at = mapping->address, end = at + mapping->size;
    const struct range *range;
    for (size_t count = 0; count < MAX_REMAPPED_FUNCTIONS &&
                           (range = range_map_next(&process->space.code, at)) && range->start < end;
         count++, at = range->end) {
        struct image *image = (struct image *)((struct live_code *)range->value)->image;
        if (!image)
            continue;
        struct sighting *sighting = sighting_of(process, image);
        if (mapping->time_ns < image->read_ns)
            image->earliest_ns = MAX(image->earliest_ns, mapping->time_ns);
        else if (mapping->time_ns > sighting_true_ns(process, sighting) && !sighting->remapped_ns)
            sighting->remapped_ns = mapping->time_ns;
    }
}

bool gdb_watch_take_load(struct recorded_process *process, const struct event *event)
{
    struct gdb_watch *watch = watch_of(process);
    if (!watch->finder.lists.count && process->session->is_recording)
        return false;
    image_loads_note_other(process, event);
    const struct live_code *code = address_space_code_at(&process->space, event->load.address);
    return !event->library_id && code && code->image && !code->is_nameless &&
           code->address == event->load.address && code->size == event->load.size &&
           check(process, (struct image *)code->image, &(struct gdb_entry){0});
}

/* Makes sure that sampled code was still registered. Returns its sighting. */
static struct sighting *confirm(struct recorded_process *process, struct image *image)
{
    struct sighting *sighting = sighting_of(process, image);
    uint64_t looked_ns = watch_of(process)->looked_ns;
    if (sighting_true_ns(process, sighting) < looked_ns ||
        sighting->checked_ns + LONGEST_UNCHECKED_NS < looked_ns ||
        (sighting->checked_ns < looked_ns && awaits_python_name(image)))
        check(process, image, &(struct gdb_entry){0});
    return sighting;
}

static void count_unnamed(struct recorded_process *process, uint64_t address, uint64_t time_ns,
                          uint64_t count)
{
    struct gdb_watch *watch = watch_of(process);
    const struct mapping *mapping = address_space_mapping_at(&process->space, address);
    if (!mapping || mapping->binary->kind != MODULE_MEMORY)
        return;
    watch->finder.has_cause_to_scan = true;
    if (image_code_recent_life_ns(process, time_ns) != UINT64_MAX && !watch->paused.count) {
        watch->loads.vanished_samples += count;
        process->session->haste_ns = MAX(process->session->haste_ns, time_ns);
    }
}

void gdb_watch_take_sample(struct recorded_process *process, const struct unwound_stack *stack,
                           uint64_t time_ns, uint64_t count)
{
    if (!process->has_generated_code)
        return;
    size_t depth = MIN(stack->count, watch_of(process)->has_code ? MAX_CHECKED_FRAMES : 1);
    for (size_t i = 0; i < depth; i++) {
        uint64_t address = unwound_frame_at(stack, stack->count - 1 - i)->address;
        const struct live_code *code = address_space_code_at(&process->space, address);
        if (!code && i == 0)
            count_unnamed(process, address, time_ns, count);
        if (!code || !code->image || code->is_nameless)
            continue;
        struct sighting *sighting = confirm(process, (struct image *)code->image);
        if (i == 0 && time_ns < sighting->image->read_ns)
            sighting->image->early_samples += count;
        else if (i == 0 && time_ns > sighting_true_ns(process, sighting))
            sighting->late_samples += count;
        else if (i == 0)
            sighting->image->vouched_samples += count;
    }
}

void gdb_watch_finish(struct recorded_process *process)
{
    struct gdb_watch *watch = watch_of(process);
    image_code_finish(process);
    image_loads_finish(process);
    range_map_free(&watch->images);
    range_map_free(&watch->files);
    executors_free(&watch->executors);
    VEC_FREE(watch->paused);
    VEC_FREE(watch->finder.lists);
}
