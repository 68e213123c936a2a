/* One axis of time for all files, and one length for a sample. */
#include "base/clock.h"
#include "base/text.h"
#include "formats/merge/internal.h"

/* How far two readings of when the machine booted may lie apart. */
#define BOOT_SLACK_NS NS_PER_S

/* Repeated samples may make the whole this large, or twice as large as it is. */
enum { MAX_REPEATED_SAMPLES = 20000000, MAX_LISTED_COMMANDS = 3 };

/* A file that has no pid, such as MoarVM's or PyPy's, counts time in its own way. But a
 * rotated file has none either, if nothing ran in its period. */
static bool has_system_clock(const struct merged_file *file)
{
    if (!file->processes.count)
        return file->realtime_ns && file->period_ns;
    VEC_FOR (process, file->processes)
        if (process->facts.pid)
            return file->end_ns > 0;
    return false;
}

bool files_are_concurrent(const struct merged_file *a, const struct merged_file *b)
{
    if (a->start_ns > b->end_ns || b->start_ns > a->end_ns || !has_system_clock(a) ||
        !has_system_clock(b))
        return false;
    uint64_t difference_ns = (a->realtime_ns - a->start_ns) - (b->realtime_ns - b->start_ns);
    return !a->realtime_ns || !b->realtime_ns ||
           MIN(difference_ns, 0 - difference_ns) <= BOOT_SLACK_NS;
}

static void join_eras(struct merge *merge, struct merged_file *a, const struct merged_file *b)
{
    const struct merged_file *ended = b->era;
    struct merged_file *kept = a->era;
    for (size_t i = 0; kept != ended && i < merge->files.count; i++)
        if (merge->files.items[i]->era == ended)
            merge->files.items[i]->era = kept;
}

static void find_eras(struct merge *merge)
{
    VEC_FOR (file, merge->files) {
        VEC_FOR (process, (*file)->processes)
            if (process->host)
                join_eras(merge, process->host->file, *file);
        for (struct merged_file **earlier = merge->files.items; earlier < file; earlier++)
            if (files_are_concurrent(*earlier, *file) && !is_guest(*earlier) && !is_guest(*file))
                join_eras(merge, *earlier, *file);
    }
}

struct era {
    const struct merged_file *id;
    uint64_t start_ns, end_ns;
};

typedef VEC(struct era) era_list;

/* In the order in which the files were given. A jitdump may reach back to long before its process
 * was recorded, and does not move the start. */
static era_list list_eras(const struct merge *merge)
{
    era_list eras = {0};
    CLEANUP(u64map_free) struct u64map places = {0};
    VEC_FOR (each, merge->files) {
        const struct merged_file *file = *each;
        if (!file->end_ns)
            continue;
        uint64_t *place = u64map_slot(&places, (uintptr_t)file->era);
        if (!*place) {
            VEC_PUSH(eras, (struct era){file->era, .start_ns = UINT64_MAX});
            *place = eras.count;
        }
        struct era *era = &eras.items[*place - 1];
        if (!is_guest(file))
            era->start_ns = MIN(era->start_ns, file->start_ns);
        era->end_ns = MAX(era->end_ns, file->end_ns);
    }
    VEC_FOR (era, eras)
        era->start_ns = MIN(era->start_ns, era->end_ns);
    return eras;
}

/* Lays the eras end to end, and returns when the first starts. Times only ever move forward, so
 * that none falls below 0, and by whole microseconds, which is how a .jbp file keeps them. */
static uint64_t shift_files(struct merge *merge)
{
    AUTO(vec) era_list eras = list_eras(merge);
    uint64_t at_ns = 0, start_ns = 0;
    VEC_FOR (era, eras)
        at_ns = MAX(at_ns, era->start_ns);
    VEC_FOR (era, eras) {
        uint64_t shift_ns = roundup(at_ns - MIN(at_ns, era->start_ns), NS_PER_US);
        VEC_FOR (file, merge->files)
            if ((*file)->era == era->id)
                (*file)->shift_ns = shift_ns;
        start_ns = era == eras.items ? era->start_ns + shift_ns : start_ns;
        at_ns = era->end_ns + shift_ns;
    }
    return start_ns;
}

/* The shortest, since repeating a sample loses nothing and dropping one does. */
static uint64_t choose_period(const struct merge *merge)
{
    uint64_t period_ns = UINT64_MAX, unsampled_period_ns = 0;
    double sampled_ns = 0, sample_count = 0;
    VEC_FOR (each, merge->files) {
        const struct merged_file *file = *each;
        unsampled_period_ns = MAX(unsampled_period_ns, file->period_ns);
        if (!file->sample_count || !file->period_ns)
            continue;
        period_ns = MIN(period_ns, file->period_ns);
        sampled_ns += (double)file->sample_count * (double)file->period_ns;
        sample_count += (double)file->sample_count;
    }
    if (period_ns == UINT64_MAX)
        return unsampled_period_ns;
    return MAX(period_ns, (uint64_t)(sampled_ns / MAX(2 * sample_count, MAX_REPEATED_SAMPLES)));
}

static double rate_of(uint64_t period_ns)
{
    return (double)NS_PER_S / (double)period_ns;
}

static void note_unlike_samples(const struct merge *merge, const struct merged_file *file,
                                bool counts_waiting)
{
    if (!file->period_ns && merge->period_ns)
        emit_note(merge->sink, NOTE_WARNING,
                  "the samples of %s are no measure of time, so each counts once and no times are "
                  "shown",
                  path_of(file));
    else if (file->period_ns != merge->period_ns)
        emit_note(merge->sink, NOTE_WARNING,
                  "%s was sampled at %.0f Hz and the whole is counted at %.0f Hz, so each of its "
                  "samples counts as %.4g",
                  path_of(file), rate_of(file->period_ns), rate_of(merge->period_ns),
                  (double)file->period_ns / (double)merge->period_ns);
    if (counts_waiting && !file->counts_waiting)
        emit_note(merge->sink, NOTE_WARNING,
                  "%s has no waiting time, unlike another file; --state running counts them alike",
                  path_of(file));
}

typedef VEC(const char *) word_list;

static void add_word(word_list *words, const char *word)
{
    VEC_FOR (known, *words)
        if (word && strcmp(*known, word) == 0)
            return;
    if (word && *word)
        VEC_PUSH(*words, word);
}

static char *join_words(const word_list *words)
{
    text_buffer text = {0};
    for (size_t i = 0; i < MIN(words->count, MAX_LISTED_COMMANDS); i++) {
        text_append(&text, span_of(i ? " + " : ""));
        text_append(&text, span_of(words->items[i]));
    }
    if (words->count > MAX_LISTED_COMMANDS) {
        AUTO(free) char *rest = xformat(" + %zu more", words->count - MAX_LISTED_COMMANDS);
        text_append(&text, span_of(rest));
    }
    return text_end(&text);
}

void merge_settle_time(struct merge *merge)
{
    find_eras(merge);
    uint64_t start_ns = shift_files(merge);
    merge->period_ns = choose_period(merge);

    struct recording_event whole = {.period_ns = merge->period_ns};
    AUTO(vec) word_list commands = {0};
    AUTO(vec) word_list samplers = {0};
    VEC_FOR (each, merge->files) {
        const struct merged_file *file = *each;
        add_word(&commands, file->command);
        add_word(&samplers, file->sampler);
        whole.counts_waiting |= file->counts_waiting;
        if (file->sample_count && !file->period_ns)
            whole.period_ns = 0;
        if (file->realtime_ns && !whole.realtime_ns)
            whole.realtime_ns = file->realtime_ns - (shifted_ns(file, file->start_ns) - start_ns);
    }
    AUTO(free) char *command = join_words(&commands);
    AUTO(free) char *sampler = join_words(&samplers);
    whole.command = command;
    whole.sampler = sampler;
    EMIT(merge->sink, EVENT_RECORDING, start_ns, .recording = whole);
    VEC_FOR (file, merge->files)
        if ((*file)->sample_count)
            note_unlike_samples(merge, *file, whole.counts_waiting);
}
