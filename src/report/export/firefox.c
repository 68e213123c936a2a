/* The Firefox Profiler's processed format, at a version that it upgrades when loading. Unlike the
 * Gecko format it has weights, inlined calls and native lines, and it never parses a name. A table
 * is an object with an array for each column. */
#include "base/clock.h"
#include "report/export/markers.h"
#include "report/export/output.h"
#include "runtimes/runtime.h"

#include <inttypes.h>

enum {
    PROCESSED_VERSION = 60, /* The first in which threads share their stacks. */
    GECKO_VERSION = 32,
    MILLISECONDS = 6, /* The decimals that turn nanoseconds into them. */
    LIBRARY_RESOURCE = 1,
    MAX_TRACKS_ALL_SHOWN = 12,
};

/* The profiler's default is the first that is grey. A JIT's own tiers follow these. */
enum { CATEGORY_OTHER, CATEGORY_JIT_EVENT, CATEGORY_GC };

static const struct {
    const char *name, *color;
} known_categories[] = {
    [CATEGORY_OTHER] = {"other", "grey"},
    [CATEGORY_JIT_EVENT] = {"JIT events", "purple"},
    [CATEGORY_GC] = {"GC", "red"},
    {TIER_INTERPRETED, "magenta"},
    {TIER_PRECOMPILED, "brown"},
    {TIER_BASELINE, "lightblue"},
    {TIER_MIDDLE, "blue"},
    {TIER_OPTIMIZED, "green"},
    {TIER_STUB, "purple"},
    {TIER_NATIVE, "yellow"},
    {TIER_KERNEL, "orange"},
    {TIER_TRACED, "blue"},
    {TIER_UNKNOWN, "grey"},
};

/* The profiler holds a category in a byte. */
enum { MAX_CATEGORIES = 255 };

struct writer {
    FILE *out;
    const struct tracks *tracks;
    struct string_table strings, categories, libraries, sources;
};

/* Writes `value`, which is a statement, for each row `i`. */
#define COLUMN(name, count, value)                                                                 \
    do {                                                                                           \
        put_text(out, ",\"" name "\":[");                                                          \
        for (size_t i = 0; i < (count); i++) {                                                     \
            put_comma(out, !i);                                                                    \
            value;                                                                                 \
        }                                                                                          \
        put_char(out, ']');                                                                        \
    } while (0)

static void begin_table(FILE *out, const char *name, size_t length)
{
    fprintf(out, "\n\"%s\":{\"length\":%zu", name, length);
}

static void put_if(FILE *out, bool is_known, uint64_t number)
{
    if (is_known)
        put_number(out, number);
    else
        put_text(out, "null");
}

static void put_string_index(struct writer *writer, const char *text)
{
    put_number(writer->out, string_table_add(&writer->strings, text));
}

static void put_source(struct writer *writer, const char *file)
{
    put_if(writer->out, *file, *file ? string_table_add(&writer->sources, file) : 0);
}

static void put_resource(struct writer *writer, const char *library)
{
    if (*library)
        put_number(writer->out, string_table_add(&writer->libraries, library));
    else
        put_text(writer->out, "-1");
}

static uint32_t category_of(struct writer *writer, const struct export_frame *frame)
{
    if (strcmp(writer->tracks->tree.functions.items[frame->function].name, GC_FRAME_NAME) == 0)
        return CATEGORY_GC;
    uint32_t category = *frame->tier ? string_table_add(&writer->categories, frame->tier) : 0;
    return category < MAX_CATEGORIES ? category : CATEGORY_OTHER;
}

/* Generated code counts as JavaScript, so that the profiler's switch hides the native frames. */
static void write_functions(struct writer *writer)
{
    FILE *out = writer->out;
    const struct function *functions = writer->tracks->tree.functions.items;
    size_t count = writer->tracks->tree.functions.count;
    begin_table(out, "funcTable", count);
    COLUMN("name", count, put_string_index(writer, functions[i].name));
    COLUMN("isJS", count, put_text(out, functions[i].is_generated ? "true" : "false"));
    COLUMN("relevantForJS", count, put_text(out, "false"));
    COLUMN("resource", count, put_resource(writer, functions[i].library));
    COLUMN("source", count, put_source(writer, functions[i].file));
    COLUMN("lineNumber", count, put_if(out, functions[i].line, functions[i].line));
    COLUMN("columnNumber", count, put_if(out, functions[i].column, functions[i].column));
    put_text(out, "},");
}

/* The profiler marks a call as inlined by the native symbol that it is in. */
static void write_frames(struct writer *writer)
{
    FILE *out = writer->out;
    const struct export_tree *tree = &writer->tracks->tree;
    const struct export_frame *frames = tree->frames.items;
    AUTO(vec) VEC(uint32_t) hosts = {0};
    CLEANUP(u64map_free) struct u64map host_index = {0};
    size_t count = tree->frames.count;
    begin_table(out, "frameTable", count);
    COLUMN("func", count, put_number(out, frames[i].function));
    COLUMN("category", count, put_number(out, category_of(writer, &frames[i])));
    COLUMN("subcategory", count, put_number(out, frames[i].host != NO_ID));
    COLUMN("inlineDepth", count, put_number(out, frames[i].host != NO_ID));
    COLUMN("nativeSymbol", count,
           put_if(out, frames[i].host != NO_ID,
                  frames[i].host != NO_ID ? VEC_INTERN(hosts, &host_index, &frames[i].host) : 0));
    COLUMN("line", count, put_if(out, frame_own_line(tree, &frames[i]), frames[i].line));
    COLUMN("column", count, put_text(out, "null"));
    COLUMN("address", count, put_text(out, "-1"));
    COLUMN("innerWindowID", count, put_char(out, '0'));
    put_text(out, "},");

    const struct function *functions = tree->functions.items;
    begin_table(out, "nativeSymbols", hosts.count);
    COLUMN("name", hosts.count, put_string_index(writer, functions[hosts.items[i]].name));
    COLUMN(
        "libIndex", hosts.count,
        put_number(out, string_table_add(&writer->libraries, functions[hosts.items[i]].library)));
    COLUMN("address", hosts.count, put_number(out, i));
    COLUMN("functionSize", hosts.count, put_text(out, "null"));
    put_text(out, "},");
}

/* It comes after the threads, whose markers add strings. The stacks are the nodes but the top. */
static void write_shared(struct writer *writer)
{
    FILE *out = writer->out;
    const struct export_node *nodes = writer->tracks->tree.nodes.items + 1;
    size_t count = writer->tracks->tree.nodes.count - 1;
    put_text(out, "\n\"shared\":{");
    begin_table(out, "stackTable", count);
    COLUMN("frame", count, put_number(out, nodes[i].frame));
    COLUMN("prefix", count, put_if(out, nodes[i].parent != EXPORT_TOP, nodes[i].parent - 1));
    put_text(out, "},");
    write_functions(writer);
    write_frames(writer);

    count = writer->libraries.strings.count;
    begin_table(out, "resourceTable", count);
    COLUMN("name", count, put_string_index(writer, writer->libraries.strings.items[i]));
    COLUMN("lib", count, put_number(out, i));
    COLUMN("host", count, put_text(out, "null"));
    COLUMN("type", count, put_number(out, LIBRARY_RESOURCE));
    put_text(out, "},");

    count = writer->sources.strings.count;
    begin_table(out, "sources", count);
    COLUMN("filename", count, put_string_index(writer, writer->sources.strings.items[i]));
    COLUMN("uuid", count, put_text(out, "null"));
    put_char(out, '}');
    COLUMN("stringArray", writer->strings.strings.count,
           put_json(out, json_any_text(writer->strings.strings.items[i]), 0));
    put_char(out, '}');
}

/* Sums have no moment, so they are spread over the whole profile. */
static uint64_t time_of(const struct tracks *tracks, const struct track *track, size_t run)
{
    uint64_t duration_ns = elapsed_ns(tracks->profile, tracks->profile->end_ns);
    return track->is_timed ? track->runs.items[run].time_ns : duration_ns / track->runs.count * run;
}

static void write_samples(const struct tracks *tracks, const struct track *track, FILE *out)
{
    const struct run *runs = track->runs.items;
    size_t count = track->runs.count;
    begin_table(out, "samples", count);
    COLUMN("stack", count, put_number(out, runs[i].node - 1));
    COLUMN("time", count, put_decimal(out, time_of(tracks, track, i), MILLISECONDS));
    if (track->metric == METRIC_SAMPLES) {
        put_text(out, ",\"weight\":null");
        COLUMN("threadCPUDelta", count, put_number(out, runs[i].kind ? 0 : tracks->period_ns));
    } else {
        unsigned decimals = track->metric == METRIC_TIME ? MILLISECONDS : 0;
        COLUMN("weight", count, put_decimal(out, runs[i].weight, decimals));
    }
    fprintf(out, ",\"weightType\":\"%s\"},",
            track->metric == METRIC_TIME    ? "tracing-ms"
            : track->metric == METRIC_BYTES ? "bytes"
                                            : "samples");
}

static const char *const marker_types[] = {[MARKER_LOAD] = "JIT",
                                           [MARKER_CHANGE] = "JIT",
                                           [MARKER_ACTIVITY] = "JIT",
                                           [MARKER_GC] = "GC",
                                           [MARKER_WAITING] = "Wait"};

static json_t *marker_data(const struct tracks *tracks, const struct marker *marker)
{
    json_t *data = marker_details(tracks, marker);
    json_put(data, "type", json_string(marker_types[marker->kind]));
    return data;
}

static void write_markers(struct writer *writer, const struct marker *markers, size_t count)
{
    static const uint32_t categories[] = {[MARKER_LOAD] = CATEGORY_JIT_EVENT,
                                          [MARKER_CHANGE] = CATEGORY_JIT_EVENT,
                                          [MARKER_ACTIVITY] = CATEGORY_JIT_EVENT,
                                          [MARKER_GC] = CATEGORY_GC,
                                          [MARKER_WAITING] = CATEGORY_OTHER};
    FILE *out = writer->out;
    begin_table(out, "markers", count);
    COLUMN("name", count, put_string_index(writer, marker_name(&markers[i])));
    COLUMN("category", count, put_number(out, categories[markers[i].kind]));
    COLUMN("phase", count, put_number(out, markers[i].duration_ns != 0));
    COLUMN("startTime", count, put_decimal(out, markers[i].start_ns, MILLISECONDS));
    COLUMN("endTime", count,
           put_decimal(out, markers[i].start_ns + markers[i].duration_ns, MILLISECONDS));
    COLUMN("data", count, put_json(out, marker_data(writer->tracks, &markers[i]), 0));
    put_char(out, '}');
}

/* An id that is taken, by a thread's other track or after an exec, gets a suffix. */
static json_t *distinct_id(uint32_t id, uint64_t earlier_uses)
{
    return earlier_uses ? json_sprintf("%" PRIu32 ".%" PRIu64, id, earlier_uses)
                        : json_sprintf("%" PRIu32, id);
}

static void write_threads(struct writer *writer, const marker_list *markers)
{
    const struct tracks *tracks = writer->tracks;
    const struct profile *profile = tracks->profile;
    CLEANUP(u64map_free) struct u64map pid_uses = {0}, tid_uses = {0};
    AUTO(free) uint64_t *use_of_pid = xcalloc(profile->processes.count, sizeof *use_of_pid);
    size_t marker = 0;
    for (size_t i = 0; i < tracks->all.count && !ferror(writer->out); i++) {
        const struct track *track = &tracks->all.items[i];
        const struct process *process = &profile->processes.items[track->process];
        uint32_t tid =
            track->thread == NO_ID ? process->pid : profile->threads.items[track->thread].tid;
        bool is_first = !use_of_pid[track->process];
        if (is_first)
            use_of_pid[track->process] = ++*u64map_slot(&pid_uses, process->pid);
        AUTO(free) char *name = track_name(tracks, track);
        json_t *thread = json_pack("{so so so so sb ss si sn si sn s[]}", "name",
                                   json_any_text(name), "processName", json_any_text(process->name),
                                   "pid", distinct_id(process->pid, use_of_pid[track->process] - 1),
                                   "tid", distinct_id(tid, (*u64map_slot(&tid_uses, tid))++),
                                   "isMainThread", is_first && tid == process->pid, "processType",
                                   "default", "processStartupTime", 0, "processShutdownTime",
                                   "registerTime", 0, "unregisterTime", "pausedRanges");
        put_text(writer->out, i ? ",\n{" : "\n{");
        put_json(writer->out, thread, JSON_EMBED);
        put_char(writer->out, ',');
        write_samples(tracks, track, writer->out);
        size_t first = marker;
        while (marker < markers->count && markers->items[marker].track == i)
            marker++;
        write_markers(writer, marker > first ? &markers->items[first] : NULL, marker - first);
        put_char(writer->out, '}');
    }
}

static json_t *marker_schema(enum marker_kind kind, const char *label)
{
    json_t *fields = json_array();
    for (const struct marker_field *field = marker_fields; field->key; field++)
        json_array_append_new(fields, json_pack("{ssssss}", "key", field->key, "label",
                                                field->label, "format", field->format));
    return json_pack("{ss ss ss s[sss*] so}", "name", marker_types[kind], "chartLabel", label,
                     "tableLabel", label, "display", "marker-chart", "marker-table",
                     kind == MARKER_GC ? "timeline-overview" : NULL, "fields", fields);
}

static json_t *categories_json(const struct string_table *names)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(names->strings.count, MAX_CATEGORIES); i++) {
        const char *color = i < COUNT_OF(known_categories) ? known_categories[i].color : "green";
        json_array_append_new(list, json_pack("{so ss s[ss]}", "name",
                                              json_any_text(names->strings.items[i]), "color",
                                              color, "subcategories", "own frame", "inlined"));
    }
    return list;
}

static json_t *meta_json(const struct writer *writer)
{
    const struct tracks *tracks = writer->tracks;
    const struct profile *profile = tracks->profile;
    json_t *meta = json_pack(
        "{si si ss so si si sb sb sb sf sf s{ssssss} s[I] so s[ooo]}", "version", GECKO_VERSION,
        "preprocessedProfileVersion", PROCESSED_VERSION, "importedFrom", "jitbeacon", "product",
        json_any_text(export_title(profile)), "processType", 0, "stackwalk", 1, "symbolicated",
        true, "symbolicationNotSupported", true, "sourceCodeIsNotOnSearchfox", true, "interval",
        (double)tracks->period_ns / NS_PER_MS, "startTime",
        (double)profile->realtime_ns / NS_PER_MS, "sampleUnits", "time", "ms", "eventDelay", "ms",
        "threadCPUDelta", "ns", "initialSelectedThreads", (json_int_t)tracks_busiest(tracks),
        "categories", categories_json(&writer->categories), "markerSchema",
        marker_schema(MARKER_LOAD, "{marker.data.function} {marker.data.tier} {marker.data.reason}"
                                   "{marker.data.subject} {marker.data.value}"),
        marker_schema(MARKER_GC, "{marker.data.kind}"), marker_schema(MARKER_WAITING, ""));
    if (tracks->all.count <= MAX_TRACKS_ALL_SHOWN) {
        json_t *shown = json_array();
        for (size_t i = 0; i < tracks->all.count; i++)
            json_array_append_new(shown, json_count(i));
        json_put(meta, "initialVisibleThreads", shown);
    }
    return meta;
}

static json_t *library_json(const char *name)
{
    json_t *text = json_any_text(name);
    return json_pack("{sO sO sO so ss ss sn}", "name", text, "path", text, "debugName", text,
                     "debugPath", text, "arch", "", "breakpadId", "", "codeId");
}

struct error *export_firefox(const struct selection *selection,
                             const struct export_options *options, FILE *out)
{
    CLEANUP(tracks_free)
    struct tracks tracks = tracks_new(selection, options,
                                      (struct track_wishes){
                                          .detail = DETAIL_LINE,
                                          .usual_metrics = EVERY_METRIC,
                                          .has_history = true,
                                      });
    AUTO(vec) marker_list markers = markers_of(&tracks);
    TRY(tracks_require_any(&tracks, "firefox"));
    struct writer writer = {.out = out, .tracks = &tracks};
    for (size_t i = 0; i < COUNT_OF(known_categories); i++)
        string_table_add(&writer.categories, known_categories[i].name);

    put_text(out, "{\"threads\":[");
    write_threads(&writer, &markers);
    put_text(out, "],");
    write_shared(&writer);
    COLUMN("libs", writer.libraries.strings.count,
           put_json(out, library_json(writer.libraries.strings.items[i]), 0));
    put_text(out, ",\n\"meta\":");
    put_json(out, meta_json(&writer), 0);
    put_text(out, "}\n");
    string_table_free(&writer.strings);
    string_table_free(&writer.categories);
    string_table_free(&writer.libraries);
    string_table_free(&writer.sources);
    return NULL;
}
