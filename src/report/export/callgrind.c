/* Callgrind's format, for KCachegrind and callgrind_annotate. It has no quoting, but a name that
 * follows its number runs to the end of the line, so a printable one is safe. */
#include "report/export/call_graph.h"
#include "report/export/output.h"

#include <ctype.h>
#include <inttypes.h>
#include <jitbeacon/jitbeacon.h>

#define UNKNOWN "???"

enum name_kind { NAME_OBJECT, NAME_FILE, NAME_FUNCTION, NAME_KIND_COUNT };

/* A function or a thread. */
struct entity {
    uint32_t names[NAME_KIND_COUNT];
    uint32_t line;
};

struct writer {
    FILE *out;
    const struct tracks *tracks;
    const struct call_graph *graph;
    struct entity *entities; /* By an edge's caller. */
    struct string_table names;
    VEC(uint8_t) spelled; /* For each name, a bit for each kind that it has been defined as. */
};

/* Readers drop the spaces before a name, and take an empty one for a use of its number. */
static uint32_t add_name(struct writer *writer, const char *name)
{
    AUTO(free) char *printable = text_printable(name + strspn(name, " "));
    return string_table_add(&writer->names, *printable ? printable : UNKNOWN);
}

/* callgrind_annotate takes its working directory off a caller's path but not off a callee's, and
 * then sees two functions. It leaves this spelling alone. */
static uint32_t add_file(struct writer *writer, const char *path)
{
    AUTO(free) char *spelled = xformat("%s%s", *path == '/' ? "/." : "", path);
    return add_name(writer, spelled);
}

static uint64_t identity(const struct entity *entity)
{
    return key_of_pair(entity->names[NAME_FILE], entity->names[NAME_FUNCTION]);
}

/* Readers know a function by its file and name alone. */
static void tell_namesakes_apart(struct writer *writer)
{
    const struct export_tree *tree = &writer->tracks->tree;
    CLEANUP(u64map_free) struct u64map uses = {0}, new_uses = {0};
    for (size_t i = 0; i < tree->functions.count; i++)
        ++*u64map_slot(&uses, identity(&writer->entities[i]));
    for (size_t i = 0; i < tree->functions.count; i++) {
        const struct function *function = &tree->functions.items[i];
        struct entity *entity = &writer->entities[i];
        if (u64map_get(&uses, identity(entity)) == 1)
            continue;
        AUTO(free)
        char *placed = function->line ? xformat("%s:%u", function->name, function->line)
                                      : xformat("%s (%s)", function->name, function->library);
        entity->names[NAME_FUNCTION] = add_name(writer, placed);
        uint64_t use = ++*u64map_slot(&new_uses, identity(entity));
        use += u64map_get(&uses, identity(entity));
        AUTO(free) char *numbered = xformat("%s #%" PRIu64, placed, use);
        if (use > 1)
            entity->names[NAME_FUNCTION] = add_name(writer, numbered);
    }
}

static void name_entities(struct writer *writer)
{
    const struct profile *profile = writer->tracks->profile;
    const struct export_tree *tree = &writer->tracks->tree;
    AUTO(free) const char **paths = xcalloc(tree->functions.count, sizeof *paths);
    VEC_FOR (frame, tree->frames)
        if (frame->module != NO_ID)
            paths[frame->function] = profile->modules.items[frame->module].path;
    for (size_t i = 0; i < tree->functions.count; i++) {
        const struct function *function = &tree->functions.items[i];
        writer->entities[i] =
            (struct entity){{add_name(writer, paths[i] ?: function->library),
                             add_file(writer, function->file), add_name(writer, function->name)},
                            function->line};
    }
    tell_namesakes_apart(writer);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        const struct process *process = &profile->processes.items[thread->process];
        AUTO(free) char *object = xformat("%s %" PRIu32, process->name, process->pid);
        AUTO(free) char *name = xformat("[thread %" PRIu32 " %s]", thread->tid, thread->name);
        writer->entities[tree->functions.count + i] = (struct entity){
            .names = {add_name(writer, object), add_name(writer, ""), add_name(writer, name)}};
    }
    VEC_GROW_TO(writer->spelled, writer->names.strings.count);
}

static void write_name(struct writer *writer, const char *key, const struct entity *entity,
                       enum name_kind kind)
{
    uint32_t name = entity->names[kind];
    put_text(writer->out, key);
    put_text(writer->out, "=(");
    put_number(writer->out, name + 1);
    put_char(writer->out, ')');
    if (!(writer->spelled.items[name] & 1 << kind))
        fprintf(writer->out, " %s", writer->names.strings.items[name]);
    writer->spelled.items[name] |= 1 << kind;
    put_char(writer->out, '\n');
}

static void write_costs(FILE *out, const uint64_t *costs, size_t count)
{
    while (count > 1 && !costs[count - 1])
        count--;
    for (size_t i = 0; i < count; i++) {
        put_char(out, ' ');
        put_number(out, costs[i]);
    }
    put_char(out, '\n');
}

static void write_edge(struct writer *writer, const struct graph_edge *edge)
{
    FILE *out = writer->out;
    const struct export_tree *tree = &writer->tracks->tree;
    const struct entity *caller = &writer->entities[edge->caller];
    if (edge->callee != NO_ID) {
        const struct entity *callee = &writer->entities[edge->callee];
        if (callee->names[NAME_OBJECT] != caller->names[NAME_OBJECT])
            write_name(writer, "cob", callee, NAME_OBJECT);
        if (callee->names[NAME_FILE] != caller->names[NAME_FILE])
            write_name(writer, "cfi", callee, NAME_FILE);
        write_name(writer, "cfn", callee, NAME_FUNCTION);
        /* With no calls, readers would take the cost for the caller's own. */
        put_text(out, "calls=");
        put_number(out, MAX(edge->calls, 1));
        put_text(out, " 0 ");
        put_number(out, callee->line);
        put_char(out, '\n');
    }
    const struct export_frame *frame =
        edge->frame == NO_ID ? NULL : &tree->frames.items[edge->frame];
    fprintf(out, "%#" PRIx64 " ", frame ? frame->address : 0);
    put_number(out, (frame ? frame_own_line(tree, frame) : 0) ?: caller->line);
    size_t count = writer->graph->column_count;
    write_costs(out, &writer->graph->costs.items[edge->row * count], count);
}

/* A word of letters and digits, which no other column has. The caller frees it. */
static char *column_name(const struct cost_column *column, const struct string_table *taken)
{
    static const char *const names[METRIC_COUNT] = {
        [METRIC_SAMPLES] = "Samples", [METRIC_TIME] = "Nanoseconds",    [METRIC_CALLS] = "Calls",
        [METRIC_BYTES] = "Bytes",     [METRIC_ALLOCATIONS] = "Objects",
    };
    if (!column->tier)
        return xstrdup(column->is_waiting ? "Waiting" : names[column->metric]);
    text_buffer word = {0};
    text_append(&word, span_of("In"));
    for (const char *at = column->tier; *at; at++)
        if (isascii(*at) && isalnum(*at))
            VEC_PUSH(word, at == column->tier ? (char)toupper(*at) : *at);
    for (size_t i = 0; i < taken->strings.count;) {
        bool is_taken = strcmp(taken->strings.items[i], text_end(&word)) == 0;
        if (is_taken)
            VEC_PUSH(word, '2');
        i = is_taken ? 0 : i + 1;
    }
    return text_end(&word);
}

static void write_header(const struct writer *writer)
{
    const struct call_graph *graph = writer->graph;
    AUTO(free) char *title = text_printable(export_title(writer->tracks->profile));
    fprintf(writer->out,
            "# callgrind format\nversion: 1\ncreator: jitbeacon %s\ncmd: %s\n"
            "positions: instr line\nevents:",
            jb_version(), title);
    CLEANUP(string_table_free) struct string_table taken = {0};
    for (size_t i = 0; i < graph->column_count; i++) {
        AUTO(free) char *name = column_name(&graph->columns[i], &taken);
        string_table_add(&taken, name);
        fprintf(writer->out, " %s", name);
    }
    put_text(writer->out, "\nsummary:");
    write_costs(writer->out, graph->totals, graph->column_count);
}

struct error *export_callgrind(const struct selection *selection,
                               const struct export_options *options, FILE *out)
{
    CLEANUP(tracks_free)
    struct tracks tracks = tracks_new(
        selection, options,
        (struct track_wishes){
            .detail = DETAIL_ADDRESS,
            .metrics = selection->metric == METRIC_SAMPLES ? 0 : METRIC_BIT(METRIC_CALLS),
            .usual_metrics = EVERY_METRIC,
        });
    TRY(tracks_require_any(&tracks, "callgrind"));
    CLEANUP(call_graph_free) struct call_graph graph = call_graph_of(&tracks);
    AUTO(free)
    struct entity *entities =
        xcalloc(tracks.tree.functions.count + tracks.profile->threads.count, sizeof *entities);
    struct writer writer = {out, &tracks, &graph, .entities = entities};
    name_entities(&writer);
    write_header(&writer);
    VEC_FOR (edge, graph.edges) {
        if (edge == graph.edges.items || edge->caller != edge[-1].caller) {
            put_char(out, '\n');
            write_name(&writer, "ob", &entities[edge->caller], NAME_OBJECT);
            write_name(&writer, "fl", &entities[edge->caller], NAME_FILE);
            write_name(&writer, "fn", &entities[edge->caller], NAME_FUNCTION);
        }
        write_edge(&writer, edge);
    }
    string_table_free(&writer.names);
    VEC_FREE(writer.spelled);
    return NULL;
}
