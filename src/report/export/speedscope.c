/* speedscope's own JSON: a profile for each track. A frame is a function, and has no tier. */
#include "report/export/output.h"
#include "report/export/tracks.h"

#include <jitbeacon/jitbeacon.h>

/* A span takes as many bytes as this many frames in a list of stacks. A file with more than the
 * most frames would be over 250 MB. */
enum { FRAMES_PER_SPAN = 12, FEW_FRAMES = 100000, MAX_FRAMES = 40000000 };

struct event_writer {
    FILE *out;
    const struct export_tree *tree;
    bool has_events;
};

static uint64_t listed_frames(const struct tracks *tracks, const struct track *track)
{
    uint64_t count = 0;
    VEC_FOR (run, track->runs)
        count += tracks->tree.nodes.items[run->node].depth;
    return count;
}

/* As spans, counted in frames; or some number above `limit`. */
static uint64_t size_as_spans(const struct tracks *tracks, const struct track *track,
                              uint64_t limit)
{
    return track_span_count(tracks, track, limit / FRAMES_PER_SPAN) * FRAMES_PER_SPAN;
}

static bool has_too_many_samples(const struct tracks *tracks)
{
    uint64_t size = 0;
    VEC_FOR (track, tracks->all)
        if (track->metric == METRIC_SAMPLES && size <= MAX_FRAMES) {
            uint64_t listed = listed_frames(tracks, track);
            uint64_t spanned = size_as_spans(tracks, track, MIN(listed, MAX_FRAMES));
            size += MIN(listed, spanned);
        }
    return size > MAX_FRAMES;
}

static void write_event(void *context, uint32_t node, bool is_entry, uint64_t at)
{
    struct event_writer *writer = context;
    FILE *out = writer->out;
    put_comma(out, !writer->has_events);
    writer->has_events = true;
    put_text(out, is_entry ? "{\"type\":\"O\",\"frame\":" : "{\"type\":\"C\",\"frame\":");
    put_number(out, node_frame(writer->tree, node)->function);
    put_text(out, ",\"at\":");
    put_number(out, at);
    put_char(out, '}');
}

static void write_evented(const struct tracks *tracks, const struct track *track, FILE *out)
{
    struct event_writer writer = {out, &tracks->tree, false};
    put_text(out, "\"type\":\"evented\",\"events\":[");
    uint64_t end =
        track_walk(tracks, track, (struct tree_walk){.visit = write_event, .context = &writer});
    put_text(out, "],\"startValue\":");
    put_number(out, track->is_timed ? track->runs.items[0].time_ns : 0);
    put_text(out, ",\"endValue\":");
    put_number(out, end);
}

static void write_sampled(const struct tracks *tracks, const struct track *track, FILE *out)
{
    const struct export_tree *tree = &tracks->tree;
    AUTO(vec) VEC(uint32_t) functions = {0};
    put_text(out, "\"type\":\"sampled\",\"samples\":[");
    VEC_FOR (run, track->runs) {
        for (uint32_t node = run->node; node != EXPORT_TOP; node = tree->nodes.items[node].parent)
            VEC_PUSH(functions, node_frame(tree, node)->function);
        put_comma(out, run == track->runs.items);
        for (char before = '['; functions.count; before = ',') {
            put_char(out, before);
            put_number(out, functions.items[--functions.count]);
        }
        put_char(out, ']');
    }
    put_text(out, "],\"weights\":[");
    VEC_FOR (run, track->runs) {
        put_comma(out, run == track->runs.items);
        put_number(out, run->weight * track_scale(tracks, track));
    }
    put_text(out, "],\"startValue\":0,\"endValue\":");
    put_number(out, track->total * track_scale(tracks, track));
}

static void write_profile(const struct tracks *tracks, const struct track *track, FILE *out)
{
    static const char *const units[METRIC_COUNT] = {
        [METRIC_SAMPLES] = "nanoseconds", [METRIC_TIME] = "nanoseconds", [METRIC_CALLS] = "none",
        [METRIC_BYTES] = "bytes",         [METRIC_ALLOCATIONS] = "none",
    };
    const struct process *process = &tracks->profile->processes.items[track->process];
    AUTO(free) char *name = track_name(tracks, track);
    AUTO(free)
    char *title =
        xformat("%s (tid %u, %s%spid %u)", name, tracks->profile->threads.items[track->thread].tid,
                process->name, *process->name ? " " : "", process->pid);
    put_text(out, "\n{\"name\":");
    put_json(out, json_text(title), 0);
    fprintf(out, ",\"unit\":\"%s\",", units[track->metric]);
    uint64_t listed = listed_frames(tracks, track);
    if (track->is_history || (listed > FEW_FRAMES && size_as_spans(tracks, track, listed) < listed))
        write_evented(tracks, track, out);
    else
        write_sampled(tracks, track, out);
    put_char(out, '}');
}

static json_t *frame_json(const struct function *function)
{
    json_t *frame = json_object();
    json_put(frame, "name", json_any_text(function->name));
    if (*function->file || *function->library)
        json_put(frame, "file", json_text(*function->file ? function->file : function->library));
    if (function->line)
        json_put(frame, "line", json_count(function->line));
    if (function->column)
        json_put(frame, "col", json_count(function->column));
    return frame;
}

struct error *export_speedscope(const struct selection *selection,
                                const struct export_options *options, FILE *out)
{
    CLEANUP(tracks_free)
    struct tracks tracks = tracks_new(selection, options,
                                      (struct track_wishes){
                                          .detail = DETAIL_FUNCTION,
                                          .usual_metrics = EVERY_METRIC,
                                          .has_history = true,
                                          .has_waiting_apart = true,
                                      });
    TRY(tracks_require_any(&tracks, "speedscope"));
    if (has_too_many_samples(&tracks))
        tracks_merge_samples(&tracks, "speedscope");

    fprintf(out,
            "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
            "\"exporter\":\"jitbeacon@%s\",\"activeProfileIndex\":%zu,\"name\":",
            jb_version(), tracks_busiest(&tracks));
    put_json(out, json_any_text(export_title(tracks.profile)), 0);
    put_text(out, ",\n\"shared\":{\"frames\":[");
    VEC_FOR (function, tracks.tree.functions) {
        put_comma(out, function == tracks.tree.functions.items);
        put_json(out, frame_json(function), 0);
    }
    put_text(out, "]},\n\"profiles\":[");
    for (size_t i = 0; i < tracks.all.count && !ferror(out); i++) {
        put_comma(out, !i);
        write_profile(&tracks, &tracks.all.items[i], out);
    }
    put_text(out, "]}\n");
    return NULL;
}
