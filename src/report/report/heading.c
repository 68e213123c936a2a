/* What stands above every view, as text and as JSON. */
#include "report/report/views.h"

#include "report/call_fields.h"

#include <jitbeacon/jitbeacon.h>

static void write_samples(FILE *line, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    uint64_t count = selection->count;
    if (count < profile->samples.count)
        fprintf(line, "%s of ", figure_count(count).text);
    fprintf(line, "%s in %s", figure_counted(profile->samples.count, "sample").text,
            figure_duration(elapsed_ns(profile, profile->end_ns)).text);
    if (count && profile->counts_waiting)
        fprintf(line, ", %s waiting", figure_percent(selection->waiting_count, count).text);
    if (count)
        fprintf(line, ", %s named, %s whole stacks",
                figure_percent(selection->named_count, count).text,
                figure_percent(selection->whole_count, count).text);
    if (selection->inferred_frame_count)
        fprintf(line, ", %s of frames inferred",
                figure_percent(selection->inferred_frame_count, selection->frame_count).text);
    if (profile->lost_samples)
        fprintf(line, ", %s lost", figure_count(profile->lost_samples).text);
}

static void write_calls(FILE *line, const struct call_summary *summary)
{
    const struct call_sums *sums = &summary->sums;
    fputs(figure_counted(sums->calls, "traced call").text, line);
    if (sums->self_ns)
        fprintf(line, " taking %s%s", summary->timing == TIMING_SAMPLED ? "about " : "",
                figure_fine_duration(sums->self_ns).text);
    if (summary->thread_count > 1)
        fprintf(line, " on %s", figure_counted(summary->thread_count, "thread").text);
    if (summary->gc_ns)
        fprintf(line, ", %s in GC", figure_percent(summary->gc_ns, summary->gc_whole_ns).text);
    for (size_t how = JB_INLINED; how > JB_INTERPRETED; how--) {
        if (sums->entries[how])
            fprintf(line, ", %s %s", figure_percent(sums->entries[how], sums->calls).text,
                    how_words[how]);
    }
}

/* These two write sentences that each start with a space. */
static void write_timing(FILE *line, const struct call_summary *summary)
{
    if (summary->timing == TIMING_NONE && !summary->sums.self_ns)
        fputs(" Calls were counted, not timed.", line);
    else if (summary->untimed_thread_count)
        fprintf(line, " Times leave out %s that only counted.",
                figure_counted(summary->untimed_thread_count, "thread").text);
    uint64_t seen_ns = summary->sums.self_ns + summary->outside_ns;
    if (summary->timing == TIMING_SAMPLED && seen_ns < summary->lifetimes_ns / 10 * 9)
        fprintf(line, " Counts are exact; times are sampled, over %s of the threads' lives.",
                figure_percent(seen_ns, summary->lifetimes_ns).text);
    else if (summary->timing == TIMING_SAMPLED)
        fputs(" Counts are exact; times are sampled.", line);
    if (summary->overhead_ns)
        fprintf(line, " The profiler's own %s is taken out.",
                figure_fine_duration(summary->overhead_ns).text);
    if (summary->optimizing_ns)
        fprintf(line, " The optimiser ran for %s.",
                figure_fine_duration(summary->optimizing_ns).text);
}

static void write_repairs(FILE *line, const struct call_summary *summary, enum metric metric)
{
    if (summary->skipped_leaves)
        fprintf(line, " Repaired %s.",
                figure_counted(summary->skipped_leaves, "skipped leave").text);
    if (summary->stale_leaves)
        fprintf(line, " Ignored %s.", figure_counted(summary->stale_leaves, "stale leave").text);
    if (summary->folded_recursions)
        fprintf(line, " Folded %s into outer calls.",
                figure_counted(summary->folded_recursions, "recursive call").text);
    if (summary->folded_calls)
        fprintf(line,
                " Past the budget, %s went under " FOLDED_FRAME_NAME
                " with no path; the table of functions counts them all the same.",
                figure_counted(summary->folded_calls, "call").text);
    if (summary->folded_calls && (metric != METRIC_TIME || summary->timing != TIMING_EXACT))
        fputs(" Their callers' Total leaves them out.", line);
    if (!summary->folded_recursions && !summary->folded_calls)
        fputs(" Nothing was folded.", line);
    if (summary->lost_calls)
        fprintf(line, " Lost %s for lack of memory or disk.",
                figure_counted(summary->lost_calls, "call").text);
}

static void write_allocations(FILE *line, const struct allocation_sums *allocated)
{
    fprintf(line, "%s allocated", figure_counted(allocated->count, "object").text);
    if (allocated->bytes)
        fprintf(line, " in %s", figure_bytes(allocated->bytes).text);
    if (allocated->avoided_count)
        fprintf(line, ", %s more optimised away", figure_count(allocated->avoided_count).text);
}

/* Text that is put together with stdio. */
struct draft {
    FILE *stream;
    char *text;
    size_t size;
};

static FILE *draft_begin(struct draft *draft)
{
    return draft->stream = must_allocate(open_memstream(&draft->text, &draft->size));
}

static void draft_print(struct draft *draft, enum style style, const struct terminal *out)
{
    fclose(draft->stream);
    terminal_paragraph(out, style, 0, "%s", draft->text + (*draft->text == ' '));
    free(draft->text);
}

char *report_summary(const struct selection *selection)
{
    struct draft draft;
    FILE *line = draft_begin(&draft);
    if (!is_traced(selection))
        write_samples(line, selection);
    if (has_traced_calls(selection->profile)) {
        struct call_summary summary = call_summary_of(selection);
        fputs(is_traced(selection) ? "" : "; ", line);
        write_calls(line, &summary);
    }
    fclose(line);
    return draft.text;
}

void view_print_calls_summary(const struct selection *selection, const struct call_summary *summary,
                              const struct terminal *out)
{
    struct draft draft;
    write_calls(draft_begin(&draft), summary);
    draft_print(&draft, STYLE_PLAIN, out);
    if (summary->allocated.count || summary->allocated.avoided_count) {
        write_allocations(draft_begin(&draft), &summary->allocated);
        draft_print(&draft, STYLE_PLAIN, out);
    }
    if (selection->name_matches)
        terminal_paragraph(out, STYLE_PLAIN, 0, "Paths through matching functions have %s (%s)",
                           metric_figure(selection->metric, selection->count).text,
                           figure_percent(selection->count, selection->base_count).text);
    write_timing(draft_begin(&draft), summary);
    write_repairs(draft.stream, summary, selection->metric);
    draft_print(&draft, STYLE_FAINT, out);
    fputc('\n', out->stream);
}

void view_print_header(const struct selection *selection, const struct terminal *out)
{
    print_command(out, selection->profile);
    if (is_traced(selection)) {
        struct call_summary summary = call_summary_of(selection);
        view_print_calls_summary(selection, &summary, out);
        return;
    }
    struct draft draft;
    write_samples(draft_begin(&draft), selection);
    draft_print(&draft, STYLE_PLAIN, out);
    fputc('\n', out->stream);
}

static json_t *notes_json(const struct profile *profile)
{
    json_t *notes = json_array();
    VEC_FOR (note, profile->notes) {
        json_t *item = json_object();
        json_put(item, "level", json_string(note->level == NOTE_WARNING ? "warning" : "info"));
        json_put(item, "text", json_text(note->text));
        json_array_append_new(notes, item);
    }
    return notes;
}

static json_t *traced_json(const struct selection *selection)
{
    struct call_summary summary = call_summary_of(selection);
    bool has_time = summary.timing != TIMING_NONE || summary.sums.self_ns;
    json_t *object = json_object();
    put_call_counts(object, &summary.sums);
    json_put(object, "timing", json_string(timing_names[summary.timing]));
    json_put(object, "time_ns", json_count_if(has_time, summary.sums.self_ns));
    json_put(object, "outside_ns", json_count_if(has_time, summary.outside_ns));
    json_put(object, "overhead_ns", json_count(summary.overhead_ns));
    json_put(object, "optimizing_ns", json_count_if(summary.optimizing_ns, summary.optimizing_ns));
    json_put(object, "threads", json_count(summary.thread_count));
    json_put(object, "gc_runs", json_count(summary.gc_run_count));
    json_put(object, "gc_ns", json_count(summary.gc_ns));
    json_put(object, "gc_share",
             summary.gc_whole_ns ? json_real((double)summary.gc_ns / (double)summary.gc_whole_ns)
                                 : json_null());
    put_allocations(object, &summary.allocated);
    json_put(object, "skipped_leaves", json_count(summary.skipped_leaves));
    json_put(object, "stale_leaves", json_count(summary.stale_leaves));
    json_put(object, "folded_recursions", json_count(summary.folded_recursions));
    json_put(object, "folded_calls", json_count(summary.folded_calls));
    json_put(object, "lost_calls", json_count(summary.lost_calls));
    return object;
}

static void put_sample_counts(json_t *header, const struct selection *selection)
{
    json_put(header, "samples", json_count(selection->count));
    json_put(header, "named_samples", json_count(selection->named_count));
    json_put(header, "whole_samples", json_count(selection->whole_count));
    json_put(header, "inferred_samples", json_count(selection->inferred_count));
    json_put(header, "waiting_samples",
             json_count_if(selection->profile->counts_waiting, selection->waiting_count));
    json_put(header, "frames", json_count(selection->frame_count));
    json_put(header, "inferred_frames", json_count(selection->inferred_frame_count));
    json_put(header, "base_samples", json_count(selection->base_count));
}

json_t *view_json_header(const struct selection *selection, const char *view, size_t rows_left_out)
{
    const struct profile *profile = selection->profile;
    json_t *header = json_object();
    json_put(header, "view", json_string(view));
    json_put(header, "metric", json_string(metric_names[selection->metric]));
    json_put(header, "format", json_text(profile->format));
    json_put(header, "command", json_text(profile->command));
    json_put(header, "sampler", json_text(profile->sampler));
    json_put(header, "duration_ns", json_count(elapsed_ns(profile, profile->end_ns)));
    json_put(header, "period_ns", json_count_if(profile->period_ns, profile->period_ns));
    if (is_traced(selection)) {
        json_put(header, "amount", json_count(selection->count));
        json_put(header, "base_amount", json_count(selection->base_count));
    } else {
        put_sample_counts(header, selection);
    }
    json_put(header, "recorded_samples", json_count(profile->samples.count));
    json_put(header, "lost_samples", json_count(profile->lost_samples));
    json_put(header, "traced", has_traced_calls(profile) ? traced_json(selection) : json_null());
    json_put(header, "notes", notes_json(profile));
    json_put(header, "rows_left_out", json_count(rows_left_out));
    return header;
}

struct json_rows view_begin_json(const struct selection *selection, const char *view,
                                 size_t rows_left_out, const struct terminal *out)
{
    return json_rows_begin(out->stream, view_json_header(selection, view, rows_left_out), "rows");
}
