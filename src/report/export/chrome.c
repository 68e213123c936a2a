/* Chrome's trace events, as Perfetto and chrome://tracing read them. Viewers differ on events for
 * samples, so stacks become spans. */
#include "report/export/markers.h"
#include "report/export/output.h"

#include <inttypes.h>

enum {
    MAX_SPANS = 1000000,      /* About 250 MB. */
    FIRST_FREE_TID = 1 << 22, /* Above any of Linux's. */
    MICROSECONDS = 3,         /* The decimals that turn nanoseconds into them. */
};

/* The members of the events that begin and end a frame's spans. Only the first has arguments:
 * speedscope takes a beginning and an end that are alike and at one time for an empty span. */
struct span_members {
    char *begin, *end;
};

struct writer {
    FILE *out;
    const struct tracks *tracks;
    struct span_members *of_frame;
    char ids[64]; /* The members that place an event on the current track. */
    unsigned decimals;
};

static struct span_members spell_frame(const struct export_tree *tree,
                                       const struct export_frame *frame)
{
    const struct function *function = &tree->functions.items[frame->function];
    json_t *args = json_object();
    json_put(args, *function->file ? "file" : "library",
             json_any_text(*function->file ? function->file : function->library));
    if (function->line)
        json_put(args, "line", json_count(function->line));
    if (frame->host != NO_ID)
        json_put(args, "inlined_in", json_any_text(tree->functions.items[frame->host].name));
    json_t *end = json_pack("{soso}", "name", json_any_text(function->name), "cat",
                            json_text(*frame->tier ? frame->tier : "other"));
    json_t *begin = json_copy(end);
    json_put(begin, "args", args);
    return (struct span_members){json_spelled(begin, JSON_EMBED), json_spelled(end, JSON_EMBED)};
}

static void begin_event(const struct writer *writer, char phase, uint64_t at, unsigned decimals)
{
    put_text(writer->out, ",\n{\"ph\":\"");
    put_char(writer->out, phase);
    put_text(writer->out, "\",\"ts\":");
    put_decimal(writer->out, at, decimals);
    put_text(writer->out, writer->ids);
}

static void write_edge(void *context, uint32_t node, bool is_entry, uint64_t at)
{
    const struct writer *writer = context;
    const struct span_members *members =
        &writer->of_frame[writer->tracks->tree.nodes.items[node].frame];
    begin_event(writer, is_entry ? 'B' : 'E', at, writer->decimals);
    put_text(writer->out, is_entry ? members->begin : members->end);
    put_char(writer->out, '}');
}

/* One that lasts need not nest with the stacks, so it is an asynchronous event. */
static void write_marker(const struct writer *writer, const struct marker *marker, size_t id)
{
    FILE *out = writer->out;
    const char *category = marker->kind <= MARKER_ACTIVITY ? "jit-event" : marker_name(marker);
    begin_event(writer, marker->duration_ns ? 'b' : 'i', marker->start_ns, MICROSECONDS);
    fprintf(out, "\"name\":\"%s\",\"cat\":\"%s\",\"args\":", marker_name(marker), category);
    put_json(out, marker_details(writer->tracks, marker), 0);
    if (!marker->duration_ns) {
        put_text(out, ",\"s\":\"t\"}");
        return;
    }
    fprintf(out, ",\"id\":%zu}", id);
    begin_event(writer, 'e', marker->start_ns + marker->duration_ns, MICROSECONDS);
    fprintf(out, "\"name\":\"%s\",\"cat\":\"%s\",\"id\":%zu}", marker_name(marker), category, id);
}

static void write_name(const struct writer *writer, const char *of, const char *name, bool is_first)
{
    put_comma(writer->out, is_first);
    fprintf(writer->out,
            "\n{\"ph\":\"M\",\"ts\":0%s\"name\":\"%s_name\",\"args\":{\"name\":", writer->ids, of);
    put_json(writer->out, json_any_text(name), 0);
    put_text(writer->out, "}}");
}

static void write_tracks(struct writer *writer, const marker_list *markers)
{
    const struct tracks *tracks = writer->tracks;
    CLEANUP(u64map_free) struct u64map taken = {0};
    AUTO(free) bool *is_named = xcalloc(tracks->profile->processes.count, sizeof *is_named);
    size_t marker = 0;
    for (uint32_t i = 0; i < tracks->all.count && !ferror(writer->out); i++) {
        const struct track *track = &tracks->all.items[i];
        const struct process *process = &tracks->profile->processes.items[track->process];
        /* The spans of one tid must nest, so a thread's further tracks get made-up ones. */
        uint32_t tid = track->thread == NO_ID ? process->pid
                                              : tracks->profile->threads.items[track->thread].tid;
        if ((*u64map_slot(&taken, key_of_pair(process->pid, tid)))++)
            tid = FIRST_FREE_TID + i;
        snprintf(writer->ids, sizeof writer->ids, ",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",",
                 process->pid, tid);
        AUTO(free) char *name = track_name(tracks, track);
        write_name(writer, "thread", name, !i);
        if (!is_named[track->process])
            write_name(writer, "process", process->name, false);
        is_named[track->process] = true;

        writer->decimals = track->metric <= METRIC_TIME ? MICROSECONDS : 0;
        track_walk(tracks, track, (struct tree_walk){.visit = write_edge, .context = writer});
        for (; marker < markers->count && markers->items[marker].track == i; marker++)
            write_marker(writer, &markers->items[marker], marker + 1);
    }
}

static bool has_too_many_samples(const struct tracks *tracks)
{
    uint64_t spans = 0;
    VEC_FOR (track, tracks->all)
        if (track->metric == METRIC_SAMPLES && spans <= MAX_SPANS)
            spans += track_span_count(tracks, track, MAX_SPANS);
    return spans > MAX_SPANS;
}

struct error *export_chrome(const struct selection *selection, const struct export_options *options,
                            FILE *out)
{
    CLEANUP(tracks_free)
    struct tracks tracks = tracks_new(selection, options,
                                      (struct track_wishes){
                                          .detail = DETAIL_TIER,
                                          .usual_metrics = METRIC_BIT(METRIC_TIME),
                                          .has_history = true,
                                      });
    AUTO(vec) marker_list markers = markers_of(&tracks);
    TRY(tracks_require_any(&tracks, "chrome"));
    if (has_too_many_samples(&tracks))
        tracks_merge_samples(&tracks, "chrome");

    const struct export_tree *tree = &tracks.tree;
    AUTO(free) struct span_members *of_frame = xcalloc(tree->frames.count, sizeof *of_frame);
    for (size_t i = 0; i < tree->frames.count; i++)
        of_frame[i] = spell_frame(tree, &tree->frames.items[i]);
    put_text(out, "{\"traceEvents\":[");
    write_tracks(&(struct writer){out, &tracks, of_frame, "", 0}, &markers);
    put_text(out, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"command\":");
    put_json(out, json_any_text(export_title(tracks.profile)), 0);
    put_text(out, "}}\n");
    for (size_t i = 0; i < tree->frames.count; i++) {
        free(of_frame[i].begin);
        free(of_frame[i].end);
    }
    return NULL;
}
