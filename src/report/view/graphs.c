/* What the flame graph and the timeline need beside the samples. */
#include "base/sort.h"
#include "model/moments.h"
#include "report/calls/collections.h"
#include "report/view/page.h"

/* As in web/timeline/timeline_marks.js. */
enum mark_kind { MARK_COMPILE, MARK_DEOPTIMIZATION, MARK_ABORT, MARK_GC, MARK_CHANGE };

struct mark {
    uint64_t time_ns, duration_ns, count;
    uint64_t size; /* Of the code, or of what a collection freed. */
    const char *tier, *detail;
    const char *subject, *value, *changer; /* Of a change. */
    uint32_t kind, process;
    uint32_t function, thread; /* Or NO_ID. */
};

typedef VEC(struct mark) mark_list;

/* What happened before the profile began, or at no known time, has no place on a timeline. */
static bool is_dated(const struct profile *profile, uint64_t time_ns)
{
    return time_ns && time_ns >= profile->start_ns;
}

static void add_compiles(const struct compiles *compiles, mark_list *marks)
{
    const struct profile *profile = compiles->profile;
    for (size_t i = 0; i < profile->codes.count; i++) {
        const struct code *code = &profile->codes.items[i];
        const struct load *load = &compiles->loads.items[i];
        if (!role_is_compile(load->role) || code->is_undated || !is_dated(profile, code->time_ns))
            continue;
        const struct activity *compiled = load->events ? load->events->compiled : NULL;
        const char *unit = load->role == ROLE_FUNCTION ? "" : role_names[load->role];
        VEC_PUSH(*marks, (struct mark){.time_ns = code->time_ns,
                                       .duration_ns = compiled ? compiled->duration_ns : 0,
                                       .count = 1,
                                       .size = code->size,
                                       .tier = code->tier,
                                       .detail = load->is_osr ? "on-stack replacement" : unit,
                                       .kind = MARK_COMPILE,
                                       .process = code->process,
                                       .function = code->function,
                                       .thread = NO_ID});
    }
}

static void add_troubles(const struct profile *profile, mark_list *marks)
{
    VEC_FOR (activity, profile->activities) {
        bool is_abort = activity->kind == JB_JIT_ABORTED;
        if ((is_abort || activity->kind == JB_JIT_DEOPTIMIZED) &&
            is_dated(profile, activity->time_ns))
            VEC_PUSH(*marks, (struct mark){.time_ns = activity->time_ns,
                                           .duration_ns = activity->duration_ns,
                                           .count = activity->count,
                                           .tier = activity->tier,
                                           .detail = activity->reason,
                                           .kind = is_abort ? MARK_ABORT : MARK_DEOPTIMIZATION,
                                           .process = activity->process,
                                           .function = activity->function,
                                           .thread = NO_ID});
    }
}

static void add_collections(const struct profile *profile, mark_list *marks)
{
    VEC_FOR (run, profile->calls.gc_runs) {
        const struct gc_event *facts = &run->facts;
        if (facts->count == 1)
            VEC_PUSH(*marks, (struct mark){.time_ns = run->start_ns,
                                           .duration_ns = facts->duration_ns,
                                           .count = 1,
                                           .size = facts->freed_bytes,
                                           .detail = gc_kind_name(facts->kind),
                                           .kind = MARK_GC,
                                           .process = profile->threads.items[facts->thread].process,
                                           .function = NO_ID,
                                           .thread = facts->thread});
    }
}

static void add_changes(const struct profile *profile, mark_list *marks)
{
    VEC_FOR (change, profile->steerings)
        if (is_dated(profile, change->time_ns))
            VEC_PUSH(*marks, (struct mark){.time_ns = change->time_ns,
                                           .count = 1,
                                           .detail = activity_names[change->kind],
                                           .subject = change->subject,
                                           .value = change->value,
                                           .changer = changer_names[change->changer],
                                           .kind = MARK_CHANGE,
                                           .process = change->process,
                                           .function = NO_ID,
                                           .thread = NO_ID});
}

/* By kind, and then by time. */
void view_write_marks(const struct view_source *source, struct view_section *section)
{
    const struct profile *profile = source->profile;
    AUTO(vec) mark_list marks = {0};
    add_compiles(source->compiles, &marks);
    add_troubles(profile, &marks);
    add_collections(profile, &marks);
    add_changes(profile, &marks);
    if (!marks.count)
        return;
    VEC_SORT_BY(marks, .time_ns);
    VEC_SORT_BY(marks, .kind);
    VIEW_COLUMN(section, "marks.kind", id, mark, marks, mark->kind);
    VIEW_COLUMN(section, "marks.time", number, mark, marks, elapsed_ns(profile, mark->time_ns));
    VIEW_COLUMN(section, "marks.duration", number, mark, marks, mark->duration_ns);
    VIEW_COLUMN(section, "marks.count", number, mark, marks, mark->count);
    VIEW_COLUMN(section, "marks.size", number, mark, marks, mark->size);
    VIEW_COLUMN(section, "marks.tier", text, mark, marks, mark->tier);
    VIEW_COLUMN(section, "marks.detail", text, mark, marks, mark->detail);
    VIEW_COLUMN(section, "marks.subject", text, mark, marks, mark->subject);
    VIEW_COLUMN(section, "marks.value", text, mark, marks, mark->value);
    VIEW_COLUMN(section, "marks.changer", text, mark, marks, mark->changer);
    VIEW_COLUMN(section, "marks.process", id, mark, marks, mark->process);
    VIEW_COLUMN(section, "marks.func", id, mark, marks, mark->function);
    VIEW_COLUMN(section, "marks.thread", id, mark, marks, mark->thread);
}

void view_write_moments(const struct view_source *source, struct view_section *section)
{
    const struct profile *profile = source->profile;
    const struct calls *calls = &profile->calls;
    if (!calls->moments.count)
        return;
    VIEW_COLUMN(section, "moments.thread", id, moment, calls->moments, moment->thread);
    VIEW_COLUMN(section, "moments.path", id, moment, calls->moments, moment->path);
    VIEW_COLUMN(section, "moments.time", number, moment, calls->moments,
                elapsed_ns(profile, moment->time_ns));
}

/* The samples with inferred frames: which of its thread's each is, and how many of its innermost
 * frames are not inferred. */
void view_write_guesses(const struct view_source *source, struct view_section *section)
{
    struct guess {
        uint32_t thread, sample, sure_frames;
    };
    const struct profile *profile = source->profile;
    AUTO(vec) VEC(struct guess) guesses = {0};
    AUTO(free) uint32_t *seen = xcalloc(profile->threads.count, sizeof *seen);
    for (size_t i = 0; i < profile->inferred_frames.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        uint32_t nth = seen[sample->thread]++, inferred = profile->inferred_frames.items[i];
        if (!inferred)
            continue;
        uint32_t depth = profile->stacks.items[sample->stack].depth;
        VEC_PUSH(guesses, (struct guess){sample->thread, nth, depth - MIN(inferred, depth)});
    }
    if (!guesses.count)
        return;
    VIEW_COLUMN(section, "guesses.thread", id, guess, guesses, guess->thread);
    VIEW_COLUMN(section, "guesses.sample", id, guess, guesses, guess->sample);
    VIEW_COLUMN(section, "guesses.sureFrames", id, guess, guesses, guess->sure_frames);
}

/* How the calls of each traced path were entered. */
void view_write_entries(const struct view_source *source, struct view_section *section)
{
    static const char *const names[CALL_HOW_COUNT] = {
        [JB_INTERPRETED] = "entries.interpreted",
        [JB_SPECIALIZED] = "entries.specialized",
        [JB_COMPILED] = "entries.compiled",
        [JB_INLINED] = "entries.inlined",
    };
    const struct calls *calls = &source->profile->calls;
    for (size_t how = 0; how < CALL_HOW_COUNT && calls->paths.count; how++)
        VIEW_COLUMN(section, names[how], number, path, calls->paths, path->entries[how]);
}
