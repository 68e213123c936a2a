/* pprof's gzipped protocol buffer. Messages that follow each other are read as one, so the profile
 * is written as many, each with one string, function, location or sample. */
#include "pprof.pb-c.h"
#include "report/export/gzip.h"
#include "report/export/output.h"
#include "report/export/tracks.h"

enum { MAX_THREAD_LABELS = 4, MAX_RUN_LABELS = 2 };

struct writer {
    const struct tracks *tracks;
    struct gzip *gzip;
    VEC(uint8_t) packed;
    struct string_table strings;
    struct u64map of_constant;                     /* Indexes of strings, plus 1, by address. */
    struct u64map mappings, functions, inlined_in; /* Ids. */
    uint32_t *location_of_frame;                   /* Of one with no inlined call; or 0. */
    uint32_t location_count;
    size_t column_of[METRIC_COUNT], column_count;
};

/* Where a node's stack ends, and the node that calls that machine frame. */
struct link {
    uint32_t location, caller;
};

#define WRITE_ONE(writer, field, item)                                                             \
    do {                                                                                           \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                \
        __typeof__(*part.field) pointer = item;                                                    \
        part.n_##field = 1;                                                                        \
        part.field = &pointer;                                                                     \
        write_part(writer, &part);                                                                 \
    } while (0)

static void write_part(struct writer *writer, const Pprof__Profile *part)
{
    VEC_RESERVE(writer->packed, pprof__profile__get_packed_size(part));
    gzip_write(writer->gzip, writer->packed.items,
               pprof__profile__pack(part, writer->packed.items));
}

/* pprof prints names as they are, also in a terminal. */
static int64_t string_index(struct writer *writer, const char *text)
{
    AUTO(free) char *printable = text_printable(text);
    size_t count = writer->strings.strings.count;
    uint32_t index = string_table_add(&writer->strings, printable);
    if (index == count)
        WRITE_ONE(writer, strings, printable);
    return index;
}

/* Quicker, for text that outlives the writer. */
static int64_t constant_index(struct writer *writer, const char *text)
{
    uint64_t *index = u64map_slot(&writer->of_constant, (uintptr_t)text);
    if (!*index)
        *index = (uint64_t)string_index(writer, text) + 1;
    return (int64_t)*index - 1;
}

/* Each says that it is complete, so that pprof looks for no binary. */
static uint64_t mapping_id(struct writer *writer, const char *file, const char *build_id)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.file = constant_index(writer, file);
    mapping.build_id = constant_index(writer, build_id);
    uint64_t *id = u64map_slot(&writer->mappings,
                               key_of_pair((uint32_t)mapping.file, (uint32_t)mapping.build_id));
    if (!*id) {
        mapping.id = *id = writer->mappings.count;
        mapping.limit = UINT64_MAX;
        mapping.has_functions = mapping.has_files = mapping.has_lines = true;
        mapping.has_inlined_calls = true;
        WRITE_ONE(writer, mappings, &mapping);
    }
    return *id;
}

/* A line's file is its function's, so there is one for each file that has lines of ours. */
static uint64_t function_id(struct writer *writer, const struct export_frame *frame)
{
    const struct function *source = &writer->tracks->tree.functions.items[frame->function];
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.file = constant_index(writer, frame->file);
    uint64_t *id =
        u64map_slot(&writer->functions, key_of_pair(frame->function, (uint32_t)function.file));
    if (!*id) {
        function.id = *id = writer->functions.count;
        function.name = string_index(writer, source->name);
        function.start_line = frame->file == source->file ? source->line : 0;
        WRITE_ONE(writer, functions, &function);
    }
    return *id;
}

static void write_location(struct writer *writer, uint32_t node, struct link link)
{
    const struct export_tree *tree = &writer->tracks->tree;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = link.location;
    location.n_lines = tree->nodes.items[node].depth - tree->nodes.items[link.caller].depth;
    AUTO(free) Pprof__Line *lines = xcalloc(location.n_lines, sizeof *lines);
    AUTO(free) Pprof__Line **pointers = xcalloc(location.n_lines, sizeof(void *));
    location.lines = pointers;
    const struct export_frame *frame = node_frame(tree, node);
    for (size_t i = 0; i < location.n_lines; i++, node = tree->nodes.items[node].parent) {
        frame = node_frame(tree, node);
        pprof__line__init(pointers[i] = &lines[i]);
        lines[i].function_id = function_id(writer, frame);
        lines[i].line = frame->line;
    }
    const struct module *module =
        frame->module == NO_ID ? NULL : &writer->tracks->profile->modules.items[frame->module];
    location.address = frame->address;
    location.mapping_id =
        module ? mapping_id(writer, module->path, module->build_id)
               : mapping_id(writer, tree->functions.items[frame->function].library, "");
    WRITE_ONE(writer, locations, &location);
}

/* The caller frees the links, of which there is one for each node. */
static struct link *write_locations(struct writer *writer)
{
    const struct export_tree *tree = &writer->tracks->tree;
    struct link *links = xcalloc(tree->nodes.count, sizeof *links);
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        const struct export_node *node = &tree->nodes.items[i];
        uint32_t known = writer->location_count;
        /* After a gap, the machine frame of an inlined call is missing. */
        if (node_frame(tree, i)->host != NO_ID && node->parent != EXPORT_TOP &&
            *node_frame(tree, node->parent)->tier) {
            struct link outer = links[node->parent];
            uint64_t *id =
                u64map_slot(&writer->inlined_in, key_of_pair(outer.location, node->frame));
            *id = *id ?: ++writer->location_count;
            links[i] = (struct link){(uint32_t)*id, outer.caller};
        } else {
            uint32_t *id = &writer->location_of_frame[node->frame];
            *id = *id ?: ++writer->location_count;
            links[i] = (struct link){*id, node->parent};
        }
        if (links[i].location > known)
            write_location(writer, i, links[i]);
    }
    return links;
}

/* pprof refuses a label without a value. */
static void add_label(struct writer *writer, Pprof__Sample *sample, const char *key, int64_t text)
{
    Pprof__Label *label = sample->labels[sample->n_labels];
    pprof__label__init(label);
    label->key = constant_index(writer, key);
    label->text = text;
    sample->n_labels += text != 0;
}

static void add_id_label(struct writer *writer, Pprof__Sample *sample, const char *key, uint32_t id)
{
    AUTO(free) char *text = xformat("%u", id);
    add_label(writer, sample, key, string_index(writer, text));
}

static void add_run_labels(struct writer *writer, Pprof__Sample *sample, enum metric metric,
                           const struct run *run)
{
    const struct profile *profile = writer->tracks->profile;
    if (metric >= METRIC_BYTES)
        add_label(writer, sample, "type",
                  constant_index(writer, profile->calls.types.items[run->kind]));
    if (metric != METRIC_SAMPLES)
        return;
    add_label(writer, sample, "tier",
              constant_index(writer, node_frame(&writer->tracks->tree, run->node)->tier));
    enum thread_state state = run->kind ? STATE_WAITING : STATE_RUNNING;
    if (profile->counts_waiting)
        add_label(writer, sample, "state", constant_index(writer, thread_state_names[state]));
}

/* The columns of samples are their count, their time on a processor and, with --wall, all of it. */
static void write_samples(struct writer *writer, const struct track *track,
                          const struct link *links)
{
    const struct profile *profile = writer->tracks->profile;
    Pprof__Label labels[MAX_THREAD_LABELS + MAX_RUN_LABELS], *pointers[COUNT_OF(labels)];
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        pointers[i] = &labels[i];
    int64_t values[METRIC_COUNT + 2] = {0};
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.labels = pointers;
    sample.values = values;
    sample.n_values = writer->column_count;
    const struct thread *thread = &profile->threads.items[track->thread];
    const struct process *process = &profile->processes.items[track->process];
    add_label(writer, &sample, "thread", string_index(writer, thread->name));
    add_label(writer, &sample, "process", string_index(writer, process->name));
    add_id_label(writer, &sample, "tid", thread->tid);
    add_id_label(writer, &sample, "pid", process->pid);
    size_t thread_labels = sample.n_labels;

    AUTO(vec) VEC(uint64_t) ids = {0};
    VEC_FOR (run, track->runs) {
        ids.count = 0;
        for (uint32_t node = run->node; node != EXPORT_TOP; node = links[node].caller)
            VEC_PUSH(ids, links[node].location);
        sample.location_ids = ids.items;
        sample.n_location_ids = ids.count;
        values[writer->column_of[track->metric]] = (int64_t)run->weight;
        if (track->metric == METRIC_SAMPLES) {
            int64_t time_ns = (int64_t)(run->weight * profile->period_ns);
            values[1] = run->kind ? 0 : time_ns;
            values[2] = profile->counts_waiting ? time_ns : 0;
        }
        sample.n_labels = thread_labels;
        add_run_labels(writer, &sample, track->metric, run);
        WRITE_ONE(writer, samples, &sample);
    }
}

static Pprof__ValueType add_column(struct writer *writer, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.name = constant_index(writer, name);
    type.unit = constant_index(writer, unit);
    WRITE_ONE(writer, sample_types, &type);
    writer->column_count++;
    return type;
}

static void write_header(struct writer *writer)
{
    static const struct {
        const char *name, *unit;
    } types[METRIC_COUNT] = {
        [METRIC_SAMPLES] = {"samples", "count"},
        [METRIC_TIME] = {"time", "nanoseconds"},
        [METRIC_CALLS] = {"calls", "count"},
        [METRIC_BYTES] = {"alloc_space", "bytes"},
        [METRIC_ALLOCATIONS] = {"alloc_objects", "count"},
    };
    const struct tracks *tracks = writer->tracks;
    const struct profile *profile = tracks->profile;
    const struct sample_filter *filter = &tracks->options->filter;
    Pprof__Profile header = PPROF__PROFILE__INIT;
    string_index(writer, "");
    Pprof__ValueType period_type =
        add_column(writer, types[METRIC_SAMPLES].name, types[METRIC_SAMPLES].unit);
    header.period_type = &period_type;
    header.period = 1;
    if (profile->period_ns) {
        header.period = (int64_t)profile->period_ns;
        period_type = add_column(writer, "cpu", "nanoseconds");
        if (profile->counts_waiting)
            period_type = add_column(writer, "wall", "nanoseconds");
    }
    for (enum metric metric = METRIC_TIME; metric < METRIC_COUNT; metric++) {
        writer->column_of[metric] = writer->column_count;
        if (tracks->totals[metric])
            add_column(writer, types[metric].name, types[metric].unit);
    }
    header.default_sample_type = constant_index(writer, types[tracks->selection->metric].name);

    uint64_t end_ns = MIN(elapsed_ns(profile, profile->end_ns), filter->to_ns ?: UINT64_MAX);
    header.time_ns = profile->realtime_ns ? (int64_t)(profile->realtime_ns + filter->from_ns) : 0;
    header.duration_ns = (int64_t)(end_ns - MIN(end_ns, filter->from_ns));
    int64_t comment = string_index(writer, export_title(profile));
    header.comments = &comment;
    header.n_comments = 1;
    write_part(writer, &header);
    mapping_id(writer,
               tracks->all.count ? profile->processes.items[tracks->all.items[0].process].name : "",
               "");
}

struct error *export_pprof(const struct selection *selection, const struct export_options *options,
                           FILE *out)
{
    CLEANUP(tracks_free)
    struct tracks tracks = tracks_new(selection, options,
                                      (struct track_wishes){
                                          .detail = DETAIL_ADDRESS,
                                          .metrics = METRIC_BIT(METRIC_SAMPLES),
                                          .usual_metrics = EVERY_METRIC,
                                          .lists_every_stack = true,
                                      });
    AUTO(free) uint32_t *location_of_frame = xcalloc(tracks.tree.frames.count, sizeof(uint32_t));
    struct writer writer = {&tracks, gzip_begin(out), .location_of_frame = location_of_frame};
    write_header(&writer);
    AUTO(free) struct link *links = write_locations(&writer);
    for (size_t i = 0; i < tracks.all.count && !ferror(out); i++) {
        track_merge(&tracks.all.items[i]);
        write_samples(&writer, &tracks.all.items[i], links);
    }
    gzip_end(writer.gzip);
    VEC_FREE(writer.packed);
    string_table_free(&writer.strings);
    u64map_free(&writer.of_constant);
    u64map_free(&writer.mappings);
    u64map_free(&writer.functions);
    u64map_free(&writer.inlined_in);
    return NULL;
}
