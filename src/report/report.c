#include "report/views.h"

#include "report/figure.h"

#include <math.h>

struct error *report_print(const struct selection *selection, const struct report_options *options,
                           const struct terminal *out)
{
    if (!selection->count && !options->is_json)
        return NULL;
    if (options->is_tree || options->callers_of)
        return view_tree(selection, options, out);
    view_ranking(selection, options, out);
    return NULL;
}

uint64_t samples_in_percent(const struct selection *selection, double percent)
{
    return (uint64_t)ceil(MAX(percent, 0) * (double)selection->base_count / 100);
}

char *report_summary(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO(free) char *text = NULL;
    size_t size;
    FILE *line = must_allocate(open_memstream(&text, &size));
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
    fclose(line);
    return TAKE(text);
}

void view_print_header(const struct selection *selection, const struct terminal *out)
{
    print_command(out, selection->profile);
    AUTO(free) char *summary = report_summary(selection);
    terminal_paragraph(out, STYLE_PLAIN, 0, "%s", summary);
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

struct json_rows view_begin_json(const struct selection *selection, const char *view,
                                 size_t rows_left_out, const struct terminal *out)
{
    const struct profile *profile = selection->profile;
    json_t *header = json_object();
    json_put(header, "view", json_string(view));
    json_put(header, "format", json_text(profile->format));
    json_put(header, "command", json_text(profile->command));
    json_put(header, "sampler", json_text(profile->sampler));
    json_put(header, "duration_ns", json_count(elapsed_ns(profile, profile->end_ns)));
    json_put(header, "period_ns", json_count_if(profile->period_ns, profile->period_ns));
    json_put(header, "samples", json_count(selection->count));
    json_put(header, "named_samples", json_count(selection->named_count));
    json_put(header, "whole_samples", json_count(selection->whole_count));
    json_put(header, "inferred_samples", json_count(selection->inferred_count));
    json_put(header, "waiting_samples",
             json_count_if(profile->counts_waiting, selection->waiting_count));
    json_put(header, "frames", json_count(selection->frame_count));
    json_put(header, "inferred_frames", json_count(selection->inferred_frame_count));
    json_put(header, "base_samples", json_count(selection->base_count));
    json_put(header, "recorded_samples", json_count(profile->samples.count));
    json_put(header, "lost_samples", json_count(profile->lost_samples));
    json_put(header, "notes", notes_json(profile));
    json_put(header, "rows_left_out", json_count(rows_left_out));
    return json_rows_begin(out->stream, header, "rows");
}
