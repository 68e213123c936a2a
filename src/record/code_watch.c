#include "record/code_watch.h"

#include "base/sort.h"
#include "record/process.h"

#include <xxhash.h>

enum {
    /* Reading again costs a recording a fixed share: one small body for every four samples. */
    CREDIT_BYTES_PER_SAMPLE = 1 << 10,
    READ_COSTS_BYTES = 4 << 10,
    MAX_CREDIT_BYTES = 256 << 10,
    /* Code that keeps changing is read ever less often, so the file grows with the logarithm of
     * time. A change counts once more for each so many bytes. */
    CHANGES_PER_DOUBLING = 16,
    BYTES_PER_CHANGE = 128,
    MAX_DOUBLINGS = 20,
    RUN_GAP_BYTES = 16, /* Fewer equal bytes than this cost less than another record. */
    MAX_PATCHES = 10000,
    /* A function is hot with so many samples of its own. Its unsampled bodies are then kept. */
    HOT_SAMPLES = 5,
    MAX_COUNTED_FUNCTIONS = 80000,
    MAX_UNSAMPLED_BYTES = 128 << 10, /* In a recording. */
    BODIES_PER_ROUND = 64,           /* More warm ones are gone through less often. */
    MAX_ROUNDS_SKIPPED = 8,
    MAX_DEPARTED = 10000,
    MAX_COPIED_BYTES = 16 << 20,
};

#define ROUND_NS (10 * NS_PER_MS)
#define LONGEST_CALM_NS (160 * NS_PER_MS)
#define COLD_NS NS_PER_S

/* Forked processes share one, and one of them at a time reads the code. */
struct watched_code {
    struct shared shared;
    struct session *session;
    uint32_t reader; /* A process's id, or NO_ID. */
    uint32_t heat, changes;
    uint32_t file_number; /* The one that `copy` is about. */
    bool was_read, owes_report;
    uint64_t sampled_ns, read_ns, calm_ns;
    uint64_t size;
    uint8_t *copy; /* What the profile has been told that it holds, or NULL. */
};

static struct watched_code *watched_of(const struct live_code *code)
{
    return (struct watched_code *)code->watched;
}

static void drop_copy(struct watched_code *watched)
{
    watched->session->copied_code_bytes -= watched->copy ? watched->size : 0;
    free(TAKE(watched->copy));
}

static void free_watched(struct shared *shared)
{
    drop_copy((struct watched_code *)shared);
    free(shared);
}

static void set_copy(struct watched_code *watched, uint8_t *bytes)
{
    drop_copy(watched);
    watched->copy = bytes;
    watched->session->copied_code_bytes += watched->size;
}

/* The next part of the code, from `address` on, that no other code has taken. Empty if none. */
static struct range next_own_part(const struct recorded_process *process,
                                  const struct live_code *code, uint64_t address)
{
    const struct range *range;
    while ((range = range_map_next(&process->space.code, address)) &&
           range->start < code->address + code->size) {
        if (range->value == &code->shared)
            return *range;
        address = range->end;
    }
    return (struct range){0};
}

struct reading {
    struct event event;
    const uint8_t *bytes;
    uint64_t reported_bytes;
    bool was_reported;
};

static void report_run(struct recorded_process *process, struct reading *reading, uint64_t offset,
                       uint64_t end)
{
    struct code_read_event *read = &reading->event.read;
    read->offset = offset;
    read->size = end - offset;
    read->bytes = reading->bytes + offset;
    process->session->sink->emit(process->session->sink, &reading->event);
    reading->reported_bytes += read->size;
    reading->was_reported = true;
}

static void report_differences(struct recorded_process *process, struct reading *reading,
                               const uint8_t *old, uint64_t offset, uint64_t end)
{
    const uint8_t *now = reading->bytes;
    if (memcmp(old + offset, now + offset, end - offset) == 0)
        return;
    for (; offset < end; offset++) {
        if (old[offset] == now[offset])
            continue;
        uint64_t last = offset;
        for (uint64_t at = offset; at < end && at - last <= RUN_GAP_BYTES; at++)
            last = old[at] != now[at] ? at : last;
        report_run(process, reading, offset, last + 1);
        offset = last;
    }
}

/* Returns false if the code has gone. */
static bool read_code(struct recorded_process *process, const struct live_code *code)
{
    struct watched_code *watched = watched_of(code);
    if (watched->file_number != process->session->file_number) {
        drop_copy(watched);
        watched->file_number = process->session->file_number;
        watched->was_read = false;
        watched->changes = 0;
    }
    struct range first = next_own_part(process, code, code->address);
    if (!first.value || address_space_code_at(&process->space, first.start) != code)
        return false;
    AUTO(free) uint8_t *bytes = xmalloc(code->size);
    uint64_t begin_ns = now_ns();
    if (!target_read_exactly(process->memory, code->address, bytes, code->size))
        return false;
    uint64_t time_ns = MAX(now_ns(), code->time_ns);
    /* The profile dates code from a debuggers' image its own way, perhaps later than we do. */
    uint64_t age_ns = code->image ? 0 : time_ns - code->time_ns;
    struct reading reading = {{EVENT_CODE_READ, time_ns,
                               .read = {process->id, code->address, .age_ns = age_ns,
                                        .unread_ns = time_ns - MAX(watched->read_ns, code->time_ns),
                                        .took_ns = time_ns - begin_ns}},
                              .bytes = bytes};
    for (struct range part = first; part.value; part = next_own_part(process, code, part.end)) {
        uint64_t offset = part.start - code->address, end = part.end - code->address;
        if (watched->copy)
            report_differences(process, &reading, watched->copy, offset, end);
        else
            report_run(process, &reading, offset, end);
    }
    if (!reading.was_reported && (!watched->was_read || watched->owes_report))
        report_run(process, &reading, first.start - code->address, first.start - code->address);

    if (reading.was_reported && watched->was_read)
        watched->changes +=
            (uint32_t)MIN(1 + reading.reported_bytes / BYTES_PER_CHANGE, CHANGES_PER_DOUBLING);
    watched->calm_ns = reading.was_reported ? ROUND_NS : MIN(2 * watched->calm_ns, LONGEST_CALM_NS);
    watched->read_ns = time_ns;
    watched->was_read = true;
    watched->owes_report = false;
    set_copy(watched, TAKE(bytes));
    return true;
}

static void warm_up(struct recorded_process *process, struct live_code *code, uint64_t time_ns)
{
    struct watched_code *watched = watched_of(code);
    if (watched->reader == NO_ID && watched->copy) {
        watched->reader = process->id;
        VEC_PUSH(process->code_watch.warm, (struct live_code *)shared_hold(&code->shared));
    }
    if (watched->reader == process->id) {
        watched->heat++;
        watched->sampled_ns = time_ns;
    }
}

void code_watch_take_load(struct live_code *code, const char *name)
{
    if (!code->bytes)
        return;
    struct code_name parsed;
    runtime_parse_name(name, &parsed);
    uint64_t file = XXH3_64bits_withSeed(parsed.file.text, parsed.file.length, parsed.line);
    code->function_key =
        (uint32_t)XXH3_64bits_withSeed(parsed.function.text, parsed.function.length, file);
}

static void report_announced(struct recorded_process *process, const struct live_code *code,
                             const uint8_t *bytes)
{
    EMIT(process->session->sink, EVENT_CODE_BYTES, code->load_ns,
         .bytes = {process->id, code->address - code->moved_by, code->size, bytes});
}

void code_watch_start(struct recorded_process *process, struct live_code *code,
                      const uint8_t *announced, uint64_t time_ns)
{
    struct session *session = process->session;
    struct watched_code *watched = watched_of(code);
    if ((watched && watched->file_number == session->file_number) || !session->is_recording ||
        code->size > MAX_KEPT_CODE_BYTES)
        return;
    if (!watched) {
        watched = xmalloc(sizeof *watched);
        *watched = (struct watched_code){{1, free_watched},
                                         session,
                                         NO_ID,
                                         .file_number = session->file_number,
                                         .size = code->size};
        code->watched = &watched->shared;
    }
    if (announced) {
        report_announced(process, code, announced);
        set_copy(watched, xmemdup(announced, code->size));
    }
    if (!read_code(process, code) || session->copied_code_bytes > MAX_COPIED_BYTES)
        drop_copy(watched);
    if (!process->live_memory.was_refused) /* Or else the next file will need them too. */
        live_code_drop_bytes(code);
    warm_up(process, code, time_ns);
}

struct departed_code {
    uint64_t address, size, end_ns;
    struct live_code *code; /* Held. */
};

void code_watch_note_departure(struct recorded_process *process, const struct event *event)
{
    struct code_watch *watch = &process->code_watch;
    if (!process->session->is_recording || watch->departed.count >= MAX_DEPARTED)
        return;
    uint64_t address = event->kind == EVENT_CODE_LOAD   ? event->load.address
                       : event->kind == EVENT_CODE_MOVE ? event->move.from
                                                        : event->unload.address;
    const struct range *range = range_map_find(&process->space.code, address);
    struct live_code *code = range ? (struct live_code *)range->value : NULL;
    if (code && code->bytes)
        VEC_PUSH(watch->departed,
                 (struct departed_code){code->address, code->size, event->time_ns,
                                        (struct live_code *)shared_hold(&code->shared)});
}

void code_watch_keep_departed(struct recorded_process *process, uint64_t address, uint64_t time_ns)
{
    VEC_FOR (departed, process->code_watch.departed) {
        struct live_code *code = departed->code;
        if (address - departed->address < departed->size && time_ns < departed->end_ns &&
            code->time_ns <= time_ns && code->bytes) {
            report_announced(process, code, code->bytes);
            live_code_drop_bytes(code);
        }
    }
}

static void forget_departed(struct code_watch *watch, size_t count)
{
    for (size_t i = 0; i < count; i++)
        shared_release(&watch->departed.items[i].code->shared);
    watch->old_departed_count = watch->departed.count -= count;
    if (count)
        memmove(watch->departed.items, watch->departed.items + count,
                watch->departed.count * sizeof *watch->departed.items);
}

/* Returns the frame's code if it is watched. */
static struct live_code *take_frame(struct recorded_process *process,
                                    const struct unwound_frame *frame, uint64_t time_ns)
{
    struct code_watch *watch = &process->code_watch;
    const struct range *range = range_map_find(&process->space.code, frame->address);
    struct live_code *code = range ? (struct live_code *)range->value : NULL;
    if (code && code->watched) {
        warm_up(process, code, time_ns);
        return code;
    }
    if (watch->credit_bytes > 0 && code_windows_are_due(&watch->windows, frame->address, time_ns))
        watch->credit_bytes -=
            (int64_t)code_windows_keep(process, frame->address, 0) * READ_COSTS_BYTES;
    return NULL;
}

void code_watch_take_sample(struct recorded_process *process, const struct unwound_stack *stack,
                            uint64_t time_ns)
{
    struct code_watch *watch = &process->code_watch;
    if (!process->has_generated_code || !stack->count)
        return;
    watch->credit_bytes = MIN(watch->credit_bytes + CREDIT_BYTES_PER_SAMPLE, MAX_CREDIT_BYTES);
    size_t callers = stack->count - 1;
    const struct live_code *running =
        take_frame(process, unwound_frame_at(stack, callers), time_ns);
    if (watch->function_samples.count >= MAX_COUNTED_FUNCTIONS)
        u64map_free(&watch->function_samples); /* Those that stay hot soon are again. */
    if (running && running->function_key)
        watch->has_hot_function |=
            ++*u64map_slot(&watch->function_samples, running->function_key) == HOT_SAMPLES;
    /* One caller a sample, and as often one of the nearest as one of all. */
    enum { NEAREST = 4 };
    uint64_t chance = hash_u64(++watch->sample_count);
    size_t choices = watch->sample_count % 2 ? callers : MIN(callers, NEAREST);
    if (choices)
        take_frame(process, unwound_frame_at(stack, callers - 1 - chance % choices), time_ns);
}

void code_watch_take_patch(struct recorded_process *process, const struct event *event)
{
    struct session *session = process->session;
    struct live_code *code = address_space_code_at(&process->space, event->patch.address);
    if (code && code->watched && (!event->patch.bytes || code->patch_count >= MAX_PATCHES))
        watched_of(code)->owes_report = true;
    if (!code || code->patch_count < MAX_PATCHES) {
        session->sink->emit(session->sink, event);
    } else if (code->patch_count == MAX_PATCHES) {
        /* From here on only reading it tells what it holds. */
        EMIT(session->sink, EVENT_CODE_PATCH, event->time_ns,
             .patch = {process->id, code->address, code->size, NULL});
        session_note(session, NOTE_INFO,
                     "%s announced more than %d patches to one body; after those the profile has "
                     "only what reading the body again showed",
                     process->name, MAX_PATCHES);
    }
    if (code && code->patch_count <= MAX_PATCHES)
        code->patch_count++;
}

static uint64_t due_ns(const struct watched_code *watched)
{
    unsigned doublings = MIN(watched->changes / CHANGES_PER_DOUBLING, MAX_DOUBLINGS);
    return watched->read_ns + MAX(watched->calm_ns, ROUND_NS << doublings);
}

static void cool(struct live_code *code)
{
    watched_of(code)->reader = NO_ID;
    watched_of(code)->heat = 0;
    shared_release(&code->shared);
}

/* Returns whether it stays warm. It is read once more after its last sample, since a runtime often
 * retires code by patching it. */
static bool read_again(struct recorded_process *process, const struct live_code *code)
{
    struct watched_code *watched = watched_of(code);
    bool has_run = watched->sampled_ns > watched->read_ns;
    process->code_watch.credit_bytes -= READ_COSTS_BYTES + (int64_t)code->size;
    watched->heat /= 2;
    return read_code(process, code) && has_run;
}

void code_watch_poll(struct recorded_process *process)
{
    struct code_watch *watch = &process->code_watch;
    forget_departed(watch, watch->old_departed_count);
    uint64_t time_ns = watch->warm.count ? now_ns() : 0;
    if (!watch->warm.count || time_ns < watch->next_round_ns)
        return;
    watch->next_round_ns =
        time_ns + ROUND_NS * MIN(1 + watch->warm.count / BODIES_PER_ROUND, MAX_ROUNDS_SKIPPED);

    struct candidate {
        uint32_t coolness, index;
    };
    AUTO(vec) VEC(struct candidate) due = {0};
    for (uint32_t i = 0; i < watch->warm.count; i++) {
        const struct watched_code *watched = watched_of(watch->warm.items[i]);
        if (time_ns > watched->sampled_ns + COLD_NS)
            cool(TAKE(watch->warm.items[i]));
        else if (watch->credit_bytes > 0 && time_ns >= due_ns(watched))
            VEC_PUSH(due, (struct candidate){UINT8_MAX - MIN(watched->heat, UINT8_MAX), i});
    }
    VEC_SORT_BY(due, .coolness);
    VEC_FOR (candidate, due)
        if (watch->credit_bytes > 0 && !read_again(process, watch->warm.items[candidate->index]))
            cool(TAKE(watch->warm.items[candidate->index]));
    size_t kept = 0;
    VEC_FOR (code, watch->warm)
        if (*code)
            watch->warm.items[kept++] = *code;
    watch->warm.count = kept;
}

static void keep_unsampled_bodies(struct recorded_process *process)
{
    struct session *session = process->session;
    const struct range_map *all = &process->space.code;
    for (const struct range *range = range_map_next(all, 0); range;
         range = range_map_next(all, range->end)) {
        struct live_code *code = (struct live_code *)range->value;
        if (!code->bytes || code->size > MAX_UNSAMPLED_BYTES - session->unsampled_code_bytes ||
            u64map_get(&process->code_watch.function_samples, code->function_key) < HOT_SAMPLES)
            continue;
        report_announced(process, code, code->bytes);
        session->unsampled_code_bytes += code->size;
        live_code_drop_bytes(code);
    }
}

void code_watch_last_look(struct recorded_process *process, bool may_be_alive)
{
    VEC_FOR (code, process->code_watch.warm) {
        if (may_be_alive)
            read_code(process, *code);
        cool(*code);
    }
    process->code_watch.warm.count = 0;
}

void code_watch_finish(struct recorded_process *process)
{
    struct code_watch *watch = &process->code_watch;
    code_watch_last_look(process, false);
    VEC_FREE(watch->warm);
    forget_departed(watch, watch->departed.count);
    VEC_FREE(watch->departed);
    if (watch->has_hot_function)
        keep_unsampled_bodies(process);
    u64map_free(&watch->function_samples);
    code_windows_free(&watch->windows);
}
