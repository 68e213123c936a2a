#include "model/code_readings.h"

#include "base/clock.h"
#include "base/sort.h"
#include "model/code_bytes.h"
#include "model/code_map.h"

/* How long after it has written code, or a patch, a runtime may take to say so. */
#define GRACE_NS NS_PER_S
/* How long after a sample its code is read, as a rule. */
#define READING_LAG_NS (30 * NS_PER_MS)

enum {
    SMALL_CHANGE_BYTES = 16, /* A change of no more bytes can be a patch to any body. */
    PATCH_GAP_BYTES = 3,     /* So many equal bytes can lie within one operand. */
};

struct reading {
    uint32_t process;
    uint64_t address; /* Of the body at the time. */
    uint64_t earliest_ns, begin_ns, time_ns;
};

typedef VEC(struct code_patch) patch_list;

/* Follows one body through its readings. */
struct follower {
    struct profile *profile;
    uint32_t code;
    uint64_t size, last_sample_ns;
    struct code_patches announced;
    size_t applied; /* How many of those are in `told`. */
    uint8_t *told;  /* The body according to its changes so far. NULL while it has no bytes. */
    bool *is_unknown;
    uint8_t *read; /* The last reading. */
    bool *was_read, *is_news;
    uint64_t doubted_since_ns; /* When the readings that were not believed began, or 0. */
    patch_list *found;
};

static struct follower follower_of(struct profile *profile, uint32_t code, patch_list *found)
{
    const struct code *body = &profile->codes.items[code];
    struct follower follower = {
        .profile = profile,
        .code = code,
        .size = body->size,
        .announced = code_bytes_changes(profile, code),
        .is_unknown = xcalloc(body->size, sizeof(bool)),
        .read = body->bytes ? xmemdup(body->bytes, body->size) : xcalloc(body->size, 1),
        .was_read = xcalloc(body->size, sizeof(bool)),
        .is_news = xcalloc(body->size, sizeof(bool)),
        .found = found,
    };
    if (body->bytes)
        memset(follower.was_read, true, body->size);
    if (body->bytes && !code_bytes_why_faked(profile, code))
        follower.told = xmemdup(body->bytes, body->size);
    return follower;
}

static void follower_free(struct follower *follower)
{
    free(follower->told);
    free(follower->is_unknown);
    free(follower->read);
    free(follower->was_read);
    free(follower->is_news);
}

static void apply_announced(struct follower *follower, uint64_t time_ns)
{
    for (; follower->applied < follower->announced.count; follower->applied++) {
        const struct code_patch *patch = &follower->announced.items[follower->applied];
        if (patch->time_ns > time_ns)
            break;
        if (patch->bytes)
            memcpy(follower->told + patch->offset, patch->bytes, patch->size);
        memset(follower->is_unknown + patch->offset, !patch->bytes, patch->size);
    }
}

/* A patch is written first and announced afterwards, so a reading may be ahead of it, or behind. */
static void excuse_announced(struct follower *follower, const struct reading *reading)
{
    const struct code_patch *patches = follower->announced.items;
    size_t count = follower->announced.count;
    for (size_t i = COUNT_UP_TO(patches, count, .time_ns, reading->begin_ns);
         i < count && patches[i].time_ns - reading->begin_ns <= GRACE_NS; i++) {
        const struct code_patch *patch = &patches[i];
        bool is_meanwhile = patch->time_ns <= reading->time_ns;
        for (uint64_t at = patch->offset; at < patch->offset + patch->size; at++)
            if (!follower->is_unknown[at] &&
                (is_meanwhile || !patch->bytes ||
                 patch->bytes[at - patch->offset] == follower->read[at]))
                follower->is_news[at] = false;
    }
}

static bool is_own_byte(const struct follower *follower, const struct reading *reading,
                        uint64_t offset)
{
    struct code_place place = code_map_find(follower->profile->code_map, reading->process,
                                            reading->address + offset, reading->time_ns);
    return place.code == follower->code && place.offset == offset;
}

struct news {
    uint64_t count;
    uint64_t overwritten; /* Of those, the ones that were neither unknown nor left blank. */
};

static struct news find_news(struct follower *follower, const struct reading *reading)
{
    for (uint64_t at = 0; at < follower->size; at++)
        follower->is_news[at] =
            follower->was_read[at] &&
            (follower->is_unknown[at] || follower->told[at] != follower->read[at]);
    excuse_announced(follower, reading);
    struct news news = {0};
    for (uint64_t at = 0; at < follower->size; at++) {
        follower->is_news[at] = follower->is_news[at] && is_own_byte(follower, reading, at);
        news.count += follower->is_news[at];
        news.overwritten +=
            follower->is_news[at] && !follower->is_unknown[at] && follower->told[at];
    }
    return news;
}

/* Whether other code took any of its memory at about that time, with no unload before. */
static bool may_be_replaced(const struct follower *follower, const struct reading *reading)
{
    uint64_t end_ns = profile_code_end_ns(follower->profile, follower->code);
    uint64_t distance_ns = MAX(end_ns, reading->time_ns) - MIN(end_ns, reading->time_ns);
    return end_ns && distance_ns <= GRACE_NS &&
           code_map_find(follower->profile->code_map, reading->process, reading->address, end_ns)
                   .code != NO_ID;
}

/* Each of three things hints that the memory was no longer the body's: most of it changed, it never
 * ran again, other code was soon announced there. One alone is common with real patches too. */
static bool is_credible(const struct follower *follower, const struct reading *reading,
                        bool is_rewrite)
{
    int doubts = is_rewrite + (follower->last_sample_ns <= reading->time_ns) +
                 may_be_replaced(follower, reading);
    return doubts < 2;
}

static struct code_reading_facts *note_first_reading(struct follower *follower, uint64_t time_ns)
{
    struct code_reading_facts *facts =
        arena_copy(&follower->profile->storage, &(struct code_reading_facts){.first_ns = time_ns},
                   sizeof *facts);
    follower->profile->codes.items[follower->code].reading = facts;
    return facts;
}

/* Nothing true was announced, so the body starts as it was first read. */
static bool take_as_origin(struct follower *follower, const struct reading *reading)
{
    struct arena *storage = &follower->profile->storage;
    struct code *body = &follower->profile->codes.items[follower->code];
    bool is_whole = !profile_code_end_ns(follower->profile, follower->code) &&
                    is_own_byte(follower, reading, 0);
    for (uint64_t at = 0; at < follower->size; at++)
        follower->is_unknown[at] =
            !follower->was_read[at] || (!is_whole && !is_own_byte(follower, reading, at));
    if (!memchr(follower->is_unknown, false, follower->size) ||
        !is_credible(follower, reading, false))
        return false;
    for (size_t i = 0; i < follower->announced.count; i++) {
        const struct code_patch *patch = &follower->announced.items[i];
        if (patch->time_ns <= reading->time_ns)
            memset(follower->is_unknown + patch->offset, true, patch->size);
    }
    struct code_reading_facts *facts = note_first_reading(follower, reading->time_ns);
    facts->is_origin = true;
    facts->replaces_fake = body->bytes != NULL;
    if (memchr(follower->is_unknown, true, follower->size))
        facts->is_unknown = arena_copy(storage, follower->is_unknown, follower->size);
    body->bytes = arena_copy(storage, follower->read, follower->size);
    follower->told = xmemdup(follower->read, follower->size);
    return true;
}

static void add_patches(struct follower *follower, uint64_t earliest_ns, uint64_t time_ns)
{
    for (uint64_t offset = 0; offset < follower->size; offset++) {
        if (!follower->is_news[offset])
            continue;
        uint64_t last = offset;
        for (uint64_t at = offset; at < follower->size && at - last <= PATCH_GAP_BYTES + 1; at++) {
            if (follower->is_news[at]) {
                follower->told[last = at] = follower->read[at];
                follower->is_unknown[at] = false;
            } else if (follower->is_unknown[at]) {
                break;
            }
        }
        uint64_t size = last + 1 - offset;
        VEC_PUSH(*follower->found, (struct code_patch){time_ns, offset, size,
                                                       arena_copy(&follower->profile->storage,
                                                                  follower->told + offset, size),
                                                       follower->code, true, earliest_ns});
        offset = last;
    }
}

static void judge(struct follower *follower, const struct reading *reading)
{
    if (!follower->told && !take_as_origin(follower, reading))
        return;
    apply_announced(follower, reading->time_ns);
    struct news news = find_news(follower, reading);
    bool is_rewrite = news.overwritten > MAX(follower->size / 2, SMALL_CHANGE_BYTES);
    uint64_t earliest_ns =
        follower->doubted_since_ns ? follower->doubted_since_ns : reading->earliest_ns;
    bool is_believed = !news.count || is_credible(follower, reading, is_rewrite);
    follower->doubted_since_ns = is_believed ? 0 : earliest_ns;
    if (!is_believed)
        return;
    if (!follower->profile->codes.items[follower->code].reading)
        note_first_reading(follower, reading->time_ns)->belies_announcement = is_rewrite;
    add_patches(follower, earliest_ns, reading->time_ns);
}

static void merge_patches(struct profile *profile, patch_list *found)
{
    VEC_FOR (patch, *found)
        VEC_PUSH(profile->patches, *patch);
    if (found->count) {
        VEC_SORT_BY(profile->patches, .time_ns);
        VEC_SORT_BY(profile->patches, .code);
    }
    VEC_FREE(*found);
}

/* For each body, when it was last in a stack. */
static uint64_t *find_last_samples(const struct profile *profile)
{
    AUTO(free) uint64_t *of_stack = xcalloc(profile->stacks.count, sizeof *of_stack);
    uint64_t *of_code = xcalloc(profile->codes.count, sizeof *of_code);
    VEC_FOR (sample, profile->samples)
        of_stack[sample->stack] = MAX(of_stack[sample->stack], sample->time_ns);
    for (size_t i = profile->stacks.count; i-- > STACK_ROOT_COUNT;) {
        const struct stack *stack = &profile->stacks.items[i];
        uint32_t code = profile->frames.items[stack->frame].code;
        of_stack[stack->parent] = MAX(of_stack[stack->parent], of_stack[i]);
        if (code != NO_ID)
            of_code[code] = MAX(of_code[code], of_stack[i]);
    }
    return of_code;
}

struct run {
    const struct event *event;
    uint64_t time_ns;
    uint32_t code;
};

static uint64_t before(uint64_t time_ns, uint64_t duration_ns)
{
    return time_ns - MIN(time_ns, duration_ns);
}

/* The body that the recorder meant, which may have gone by the time it was read. */
static uint32_t code_of(const struct profile *profile, const struct event *event)
{
    const struct code_read_event *read = &event->read;
    struct code_place place =
        code_map_find(profile->code_map, read->process, read->address + read->offset,
                      before(event->time_ns, read->age_ns));
    uint64_t size = place.code == NO_ID ? 0 : profile->codes.items[place.code].size;
    bool fits = size && size <= MAX_KEPT_CODE_BYTES && place.offset == read->offset &&
                read->offset < size && read->size <= size - read->offset;
    return fits ? place.code : NO_ID;
}

/* Returns how many of the runs were of this body. */
static size_t follow_runs(struct follower *follower, const struct run *runs, size_t count)
{
    const struct run *run = runs, *end = runs + count;
    for (; run < end && run->code == follower->code; run++) {
        const struct code_read_event *read = &run->event->read;
        memcpy(follower->read + read->offset, read->bytes, read->size);
        memset(follower->was_read + read->offset, true, read->size);
        if (run + 1 == end || run[1].code != run->code || run[1].time_ns != run->time_ns)
            judge(follower, &(struct reading){read->process, read->address,
                                              before(run->time_ns, read->unread_ns),
                                              before(run->time_ns, read->took_ns), run->time_ns});
    }
    return (size_t)(run - runs);
}

struct windows_around {
    size_t first, above, end; /* Of a process; `above` is its first that starts past an address. */
};

static struct windows_around windows_around(const struct profile *profile, uint32_t process,
                                            uint64_t address)
{
    const struct code_window *all = profile->windows.items;
    size_t first = process ? COUNT_UP_TO(all, profile->windows.count, .process, process - 1) : 0;
    size_t end = COUNT_UP_TO(all, profile->windows.count, .process, process);
    size_t below = first == end ? 0 : COUNT_UP_TO(all + first, end - first, .address, address);
    return (struct windows_around){first, first + below, end};
}

const struct code_window *code_window_at(const struct profile *profile, uint32_t process,
                                         uint64_t address, uint64_t time_ns)
{
    const struct code_window *all = profile->windows.items, *found = NULL;
    struct windows_around around = windows_around(profile, process, address);
    for (size_t i = around.above;
         i > around.first && address - all[i - 1].address < all[i - 1].size; i--) {
        found = &all[i - 1];
        if (before(found->time_ns, READING_LAG_NS) <= time_ns)
            break;
    }
    return found;
}

/* The first offset from this one on that is in a window, or else the body's size. */
static uint64_t next_in_window(const struct profile *profile, const struct code *body,
                               uint64_t offset)
{
    uint64_t address = body->address + offset;
    if (code_window_at(profile, body->process, address, UINT64_MAX))
        return offset;
    struct windows_around around = windows_around(profile, body->process, address);
    uint64_t gap = around.above == around.end
                       ? UINT64_MAX
                       : profile->windows.items[around.above].address - address;
    return offset + MIN(gap, body->size - offset);
}

/* Code that was announced only when its process had gone was read while it had no name. */
static void follow_windows(struct follower *follower)
{
    const struct profile *profile = follower->profile;
    const struct code *body = &profile->codes.items[follower->code];
    struct reading whole = {body->process, body->address, .earliest_ns = body->time_ns};
    memset(follower->was_read, false, body->size);
    for (uint64_t offset = 0, size; offset < body->size; offset += size) {
        const struct code_window *window = code_window_at(
            profile, body->process, body->address + offset, follower->last_sample_ns);
        if (!window) {
            size = next_in_window(profile, body, offset) - offset;
            continue;
        }
        uint64_t skipped = body->address + offset - window->address;
        size = MIN(body->size - offset, window->size - skipped);
        if (!is_own_byte(
                follower,
                &(struct reading){body->process, body->address, .time_ns = window->time_ns},
                offset))
            continue;
        memcpy(follower->read + offset, window->bytes + skipped, size);
        memset(follower->was_read + offset, true, size);
        whole.begin_ns = whole.time_ns = MAX(whole.time_ns, window->time_ns);
    }
    whole.earliest_ns = MIN(whole.earliest_ns, whole.time_ns);
    /* A part does not vouch for the rest of what was announced. */
    if (whole.time_ns && !(follower->told && memchr(follower->was_read, false, body->size)))
        judge(follower, &whole);
}

void code_readings_apply(struct profile *profile, const struct event *events, size_t count)
{
    if (!count && !profile->windows.count)
        return;
    AUTO(vec) VEC(struct run) runs = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t code = code_of(profile, &events[i]);
        if (code != NO_ID)
            VEC_PUSH(runs, (struct run){&events[i], events[i].time_ns, code});
    }
    VEC_SORT_BY(runs, .time_ns);
    VEC_SORT_BY(runs, .code);
    VEC_SORT_BY(profile->windows, .time_ns);
    VEC_SORT_BY(profile->windows, .address);
    VEC_SORT_BY(profile->windows, .process);
    AUTO(free) uint64_t *last_sample_ns = find_last_samples(profile);
    patch_list found = {0};
    size_t next = 0;
    for (uint32_t code = 0; code < profile->codes.count; code++) {
        const struct code *body = &profile->codes.items[code];
        bool has_runs = next < runs.count && runs.items[next].code == code;
        if (!has_runs && (!last_sample_ns[code] || body->size > MAX_KEPT_CODE_BYTES ||
                          next_in_window(profile, body, 0) == body->size))
            continue;
        CLEANUP(follower_free) struct follower follower = follower_of(profile, code, &found);
        follower.last_sample_ns = last_sample_ns[code];
        if (has_runs)
            next += follow_runs(&follower, runs.items + next, runs.count - next);
        else
            follow_windows(&follower);
    }
    merge_patches(profile, &found);
}

void code_bytes_add_reading(struct profile *profile, uint32_t code, const uint8_t *bytes,
                            uint64_t time_ns)
{
    const struct code *body = &profile->codes.items[code];
    if (!body->size || body->size > MAX_KEPT_CODE_BYTES)
        return;
    patch_list found = {0};
    CLEANUP(follower_free) struct follower follower = follower_of(profile, code, &found);
    memcpy(follower.read, bytes, body->size);
    memset(follower.was_read, true, body->size);
    judge(&follower, &(struct reading){body->process, code_bytes_address(profile, code, time_ns),
                                       body->time_ns, time_ns, time_ns});
    merge_patches(profile, &found);
}
