/* The garbage collector's runs, and what they freed. */
#include "report/report/views.h"

#include "report/call_fields.h"
#include "report/calls/collections.h"
#include "report/top_rows.h"

#include <jitbeacon/jitbeacon.h>

enum { PAUSES_FOR_A_PERSON = 10 };

static const uint32_t kinds_in_order[GC_KIND_COUNT] = {JB_GC_MINOR, JB_GC_MAJOR, 0, JB_GC_ASSIST};

static int longest_first(const void *left, const void *right)
{
    const struct gc_run *a = left, *b = right;
    return a->facts.duration_ns != b->facts.duration_ns
               ? COMPARE(b->facts.duration_ns, a->facts.duration_ns)
               : COMPARE(a->start_ns, b->start_ns);
}

static int most_freed_first(const void *left, const void *right)
{
    const struct freed_type *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->type, b->type);
}

static json_t *run_json(const struct gc_event *facts)
{
    json_t *object = json_object();
    json_put(object, "kind", json_string(gc_kind_name(facts->kind)));
    json_put(object, "duration_ns", json_count(facts->duration_ns));
    json_put(object, "kept_bytes", json_count(facts->kept_bytes));
    json_put(object, "promoted_bytes", json_count(facts->promoted_bytes));
    json_put(object, "freed_bytes", json_count(facts->freed_bytes));
    return object;
}

static json_t *kinds_json(const struct collections *collections)
{
    json_t *kinds = json_array();
    for (size_t i = 0; i < GC_KIND_COUNT; i++) {
        const struct gc_event *sums = &collections->kinds[kinds_in_order[i]];
        if (!sums->count)
            continue;
        json_t *object = run_json(sums);
        json_put(object, "runs", json_count(sums->count));
        json_put(object, "longest_ns", json_count(sums->longest_ns));
        json_array_append_new(kinds, object);
    }
    return kinds;
}

static json_t *freed_json(const struct profile *profile, const struct collections *collections)
{
    json_t *types = json_array();
    VEC_FOR (freed, collections->freed) {
        json_t *object = json_object();
        json_put(object, "name", json_text(profile->calls.types.items[freed->type]));
        json_put(object, "objects", json_count(freed->count));
        json_put(object, "fresh", json_count(freed->counts[JB_AGE_FRESH]));
        json_put(object, "survivors", json_count(freed->counts[JB_AGE_SURVIVOR]));
        json_put(object, "old", json_count(freed->counts[JB_AGE_OLD]));
        json_array_append_new(types, object);
    }
    return types;
}

static void print_json(const struct selection *selection, const struct collections *collections,
                       size_t pause_count, const struct terminal *out)
{
    const struct profile *profile = selection->profile;
    json_t *header = view_json_header(selection, "gc", pause_count - collections->pauses.count);
    json_put(header, "kinds", kinds_json(collections));
    json_put(header, "deallocations", freed_json(profile, collections));
    struct json_rows json = json_rows_begin(out->stream, header, "rows");
    VEC_FOR (run, collections->pauses) {
        json_t *object = run_json(&run->facts), *thread = json_object();
        json_put(object, "old_roots", json_count(run->facts.old_root_count));
        json_put(object, "time_ns",
                 json_count_if(run->start_ns, elapsed_ns(profile, run->start_ns)));
        put_thread(thread, profile, run->facts.thread);
        json_put(object, "thread", thread);
        json_rows_add(&json, object);
    }
    json_rows_end(&json);
}

static void add_bytes_cells(struct table *table, const struct gc_event *facts)
{
    add_bytes_cell(table, facts->kept_bytes);
    add_bytes_cell(table, facts->promoted_bytes);
    add_bytes_cell(table, facts->freed_bytes);
}

/* clang-format off */
#define BYTES_COLUMNS                                                                              \
    {"Kept", COLUMN_NUMBER, false}, {"Promoted", COLUMN_NUMBER, false},                            \
    {"Freed", COLUMN_NUMBER, false}
/* clang-format on */

static void print_kinds(const struct collections *collections, const struct terminal *out)
{
    static const struct column columns[] = {
        {"Kind", COLUMN_WORD, false},      {"Runs", COLUMN_NUMBER, false},
        {"Time", COLUMN_NUMBER, false},    {"Mean", COLUMN_NUMBER, true},
        {"Longest", COLUMN_NUMBER, false}, BYTES_COLUMNS,
    };
    TABLE(table, columns);
    for (size_t i = 0; i < GC_KIND_COUNT; i++) {
        const struct gc_event *sums = &collections->kinds[kinds_in_order[i]];
        if (!sums->count)
            continue;
        table_add(&table, STYLE_PLAIN, gc_kind_name(sums->kind));
        add_count_cell(&table, sums->count);
        add_duration_cell(&table, STYLE_PLAIN, sums->duration_ns);
        add_duration_cell(&table, STYLE_FAINT, sums->duration_ns / sums->count);
        add_duration_cell(&table, STYLE_PLAIN, sums->longest_ns);
        add_bytes_cells(&table, sums);
    }
    table_print(&table, out);
}

static void print_pauses(const struct profile *profile, const struct collections *collections,
                         bool names_threads, const struct terminal *out)
{
    static const struct column columns[] = {
        {"Pause", COLUMN_NUMBER, false},    {"At", COLUMN_NUMBER, false},
        {"Kind", COLUMN_WORD, false},       BYTES_COLUMNS,
        {"Old roots", COLUMN_NUMBER, true}, {"Thread", COLUMN_NAME, false},
    };
    TABLE(table, columns);
    VEC_FOR (run, collections->pauses) {
        AUTO(free) char *thread = thread_title(profile, run->facts.thread);
        table_add(&table, STYLE_PLAIN, figure_fine_duration(run->facts.duration_ns).text);
        add_moment_cell(&table, profile, run->start_ns);
        table_add(&table, STYLE_PLAIN, gc_kind_name(run->facts.kind));
        add_bytes_cells(&table, &run->facts);
        add_count_cell(&table, run->facts.old_root_count);
        table_add(&table, STYLE_FAINT, names_threads ? thread : "");
    }
    if (collections->pauses.count)
        print_section(out, "Longest pauses");
    table_print(&table, out);
}

static void print_freed(const struct profile *profile, const struct collections *collections,
                        size_t limit, const struct terminal *out)
{
    static const struct column columns[] = {
        {"Objects", COLUMN_NUMBER, false},   {"Fresh", COLUMN_NUMBER, false},
        {"Survivors", COLUMN_NUMBER, false}, {"Old", COLUMN_NUMBER, false},
        {"Type", COLUMN_NAME, false},
    };
    TABLE(table, columns);
    size_t shown = MIN(limit, collections->freed.count);
    for (size_t i = 0; i < shown; i++) {
        const struct freed_type *freed = &collections->freed.items[i];
        add_count_cell(&table, freed->count);
        for (size_t age = 0; age < CALL_AGE_COUNT; age++)
            add_count_cell(&table, freed->counts[age]);
        table_add(&table, STYLE_PLAIN, profile->calls.types.items[freed->type]);
    }
    if (shown)
        print_section(out, "Freed, by type and age");
    table_print(&table, out);
    print_rows_left_out(out, shown, collections->freed.count, "type");
}

struct error *view_gc(const struct selection *selection, const struct report_options *options,
                      const struct terminal *out)
{
    struct call_summary summary = call_summary_of(selection);
    if (!summary.has_gc)
        return error_suggest(error_new("no garbage collections were traced"),
                             "a VM reports them with jb_gc_begin and jb_gc_end");
    CLEANUP(collections_free) struct collections collections = collections_of(selection);
    size_t pause_count = collections.pauses.count;
    size_t limit = rows_to_show(options->limit, options->is_json);
    bool is_brief = options->limit == DEFAULT_LIMIT && !options->is_json;
    VEC_KEEP_TOP(collections.pauses, is_brief ? PAUSES_FOR_A_PERSON : limit, longest_first);
    VEC_SORT(collections.freed, most_freed_first);
    if (options->is_json) {
        print_json(selection, &collections, pause_count, out);
        return NULL;
    }
    print_command(out, selection->profile);
    view_print_calls_summary(selection, &summary, out);
    print_kinds(&collections, out);
    print_pauses(selection->profile, &collections, summary.thread_count > 1, out);
    print_freed(selection->profile, &collections, limit, out);
    return NULL;
}
