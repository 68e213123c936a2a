/* The threads: when each ran, what it did, and who started it. */
#include "report/report/views.h"

#include "report/call_fields.h"
#include "report/calls/threads.h"
#include "report/top_rows.h"

enum { GROUPS_FOR_A_PERSON = 10, NAMES_FOR_A_PERSON = 8 };

/* Threads that have a path in common. */
struct thread_group {
    const struct thread_facts *first;
    VEC(uint32_t) threads;
};

typedef VEC(struct thread_group) group_list;

static void groups_free(group_list *groups)
{
    VEC_FOR (group, *groups)
        VEC_FREE(group->threads);
    VEC_FREE(*groups);
}

/* By the path that started them, or else by the main path of those for which that is not known. */
static group_list find_groups(const thread_list *threads, bool is_by_origin)
{
    group_list groups = {0};
    VEC_RESERVE(groups, threads->count);
    CLEANUP(u64map_free) struct u64map index = {0};
    VEC_FOR (facts, *threads) {
        if (is_by_origin ? !facts->origin : facts->origin || !facts->main_path.count)
            continue;
        uint64_t *slot = u64map_slot(
            &index, is_by_origin ? key_of_pair(facts->origin->thread, facts->origin->stack)
                                 : facts->main_node);
        if (!*slot) {
            VEC_PUSH(groups, (struct thread_group){.first = facts});
            *slot = groups.count;
        }
        VEC_PUSH(groups.items[*slot - 1].threads, facts->thread);
    }
    return groups;
}

/* "a (1), b (2) and 7 more" */
static char *list_threads(const struct profile *profile, const struct thread_group *group)
{
    text_buffer text = {0};
    size_t count = group->threads.count, shown = MIN(count, NAMES_FOR_A_PERSON);
    for (size_t i = 0; i < shown; i++) {
        AUTO(free) char *title = thread_title(profile, group->threads.items[i]);
        text_append(&text, span_of(!i ? "" : i + 1 == count ? " and " : ", "));
        text_append(&text, span_of(title));
    }
    if (shown < count)
        text_append(&text,
                    span_of(figure_of(" and %s more", figure_count(count - shown).text).text));
    return text_end(&text);
}

static void print_path(const struct profile *profile, const call_path *path, size_t depth,
                       const struct terminal *out)
{
    AUTO(free) char *text = path_text(profile, path, depth);
    fputs("  ", out->stream);
    terminal_paragraph(out, STYLE_CYAN, 2, "%s", text);
}

static void print_origin(const struct profile *profile, const struct thread_group *group,
                         size_t depth, const struct terminal *out)
{
    const struct traced_path *origin = group->first->origin;
    AUTO(free) char *starter = thread_title(profile, origin->thread);
    AUTO(free) char *started = list_threads(profile, group);
    AUTO(vec) call_path path = call_path_of_stack(profile, origin->stack);
    terminal_paragraph(out, STYLE_PLAIN, 0, "%s started %s%s", starter, started,
                       path.count ? " from:" : ".");
    if (path.count)
        print_path(profile, &path, depth, out);
}

/* Returns how many groups were left out. */
static size_t print_origins(const struct profile *profile, const thread_list *threads, size_t limit,
                            size_t depth, const struct terminal *out)
{
    CLEANUP(groups_free) group_list groups = find_groups(threads, true);
    fputs(groups.count ? "\n" : "", out->stream);
    for (size_t i = 0; i < MIN(groups.count, limit); i++)
        print_origin(profile, &groups.items[i], depth, out);
    return groups.count - MIN(groups.count, limit);
}

void view_print_origins(const struct selection *selection, const struct terminal *out)
{
    CLEANUP(threads_free) thread_list threads = threads_of(selection);
    size_t left_out =
        print_origins(selection->profile, &threads, GROUPS_FOR_A_PERSON, DEFAULT_LIMIT, out);
    if (left_out)
        terminal_paragraph(out, STYLE_FAINT, 0, "%s left out; --threads shows more.",
                           figure_counted(left_out, "other origin").text);
}

static void print_main_paths(const struct profile *profile, const thread_list *threads,
                             size_t depth, const struct terminal *out)
{
    CLEANUP(groups_free) group_list groups = find_groups(threads, false);
    fputs(groups.count ? "\n" : "", out->stream);
    VEC_FOR (group, groups) {
        AUTO(free) char *names = list_threads(profile, group);
        terminal_paragraph(out, STYLE_PLAIN, 0, "%s %s mostly in:", names,
                           group->threads.count == 1 ? "was" : "were");
        print_path(profile, &group->first->main_path, depth, out);
    }
}

static void add_main_cell(struct table *table, const struct profile *profile,
                          const struct thread_facts *facts)
{
    const call_path *path = &facts->main_path;
    struct function function = {.name = ""};
    if (path->count)
        function = call_label_function(profile, path->items[path->count - 1].label);
    AUTO(free) char *title = function_title(&function);
    table_add(table, STYLE_FAINT, title);
}

static void add_row(struct table *table, const struct profile *profile,
                    const struct thread_facts *facts)
{
    const struct thread *thread = &profile->threads.items[facts->thread];
    const struct traced_thread *traced = facts->traced;
    uint32_t sharer_count = traced ? traced->facts.sharer_count : 0;
    AUTO(free)
    char *name = sharer_count
                     ? xformat("%s (%s)", thread->name, figure_counted(sharer_count, "thread").text)
                     : xstrdup(thread->name);
    add_id_cell(table,
                profile->processes.count > 1 ? profile->processes.items[thread->process].pid : 0);
    add_id_cell(table, thread->tid);
    table_add(table, STYLE_PLAIN, name);
    add_moment_cell(table, profile, traced ? traced->facts.start_ns : 0);
    add_duration_cell(table, STYLE_PLAIN, traced ? traced_lifetime_ns(profile, traced) : 0);
    add_duration_cell(table, STYLE_PLAIN, facts->time_ns);
    add_count_cell(table, facts->calls);
    add_count_cell(table, facts->samples);
    uint64_t running_ns = (facts->samples - facts->waiting_samples) * profile->period_ns;
    table_add(table, STYLE_PLAIN, running_ns ? figure_duration(running_ns).text : "");
    add_moment_cell(table, profile, traced ? 0 : facts->first_sample_ns);
    add_moment_cell(table, profile, traced ? 0 : facts->last_sample_ns);
    add_main_cell(table, profile, facts);
}

static json_t *origin_json(const struct profile *profile, const struct traced_path *origin)
{
    AUTO(vec) call_path path = call_path_of_stack(profile, origin->stack);
    json_t *object = json_object();
    put_thread(object, profile, origin->thread);
    json_put(object, "path", path_json(profile, &path));
    return object;
}

static void put_moment(json_t *object, const char *key, const struct profile *profile,
                       uint64_t time_ns)
{
    json_put(object, key, json_count_if(time_ns, elapsed_ns(profile, time_ns)));
}

static json_t *row_json(const struct profile *profile, const struct thread_facts *facts)
{
    struct call_thread_event traced =
        facts->traced ? facts->traced->facts : (struct call_thread_event){0};
    json_t *object = json_object();
    put_thread(object, profile, facts->thread);
    json_put(object, "threads", json_count(MAX(traced.sharer_count, 1)));
    put_moment(object, "start_ns", profile, traced.start_ns);
    put_moment(object, "end_ns", profile, traced.end_ns);
    json_put(object, "lifetime_ns",
             traced.start_ns ? json_count(traced_lifetime_ns(profile, facts->traced))
                             : json_null());
    json_put(object, "calls", json_count_if(facts->traced || facts->calls, facts->calls));
    json_put(object, "time_ns", json_count_if(traced.timing || facts->time_ns, facts->time_ns));
    json_put(object, "samples", json_count(facts->samples));
    json_put(object, "waiting_samples",
             json_count_if(profile->counts_waiting, facts->waiting_samples));
    put_moment(object, "first_sample_ns", profile, facts->first_sample_ns);
    put_moment(object, "last_sample_ns", profile, facts->last_sample_ns);
    json_put(object, "origin", facts->origin ? origin_json(profile, facts->origin) : json_null());
    json_put(object, "main_path", path_json(profile, &facts->main_path));
    return object;
}

static void print_text(const struct selection *selection, const thread_list *threads,
                       const struct report_options *options, const struct terminal *out)
{
    static const struct column columns[] = {
        {"PID", COLUMN_NUMBER, false},      {"TID", COLUMN_NUMBER, false},
        {"Name", COLUMN_NAME, false},       {"Began", COLUMN_NUMBER, false},
        {"Lifetime", COLUMN_NUMBER, false}, {"In calls", COLUMN_NUMBER, false},
        {"Calls", COLUMN_NUMBER, false},    {"Samples", COLUMN_NUMBER, true},
        {"CPU", COLUMN_NUMBER, false},      {"First seen", COLUMN_NUMBER, true},
        {"Last seen", COLUMN_NUMBER, true}, {"Mostly in", COLUMN_NAME, true},
    };
    TABLE(table, columns);
    VEC_FOR (facts, *threads)
        add_row(&table, selection->profile, facts);
    view_print_header(selection, out);
    table_print(&table, out);
    print_origins(selection->profile, threads, NO_LIMIT, options->depth, out);
    print_main_paths(selection->profile, threads, options->depth, out);
    if (!has_traced_calls(selection->profile) && selection->profile->period_ns &&
        !selection->profile->counts_waiting) {
        fputc('\n', out->stream);
        terminal_paragraph(out, STYLE_FAINT, 0,
                           "To see the threads that only wait as well, record with --wall.");
    }
}

void view_threads(const struct selection *selection, const struct report_options *options,
                  const struct terminal *out)
{
    CLEANUP(threads_free) thread_list threads = threads_of(selection);
    threads_measure(&threads, selection->profile);
    thread_list shown = threads;
    shown.count = MIN(threads.count, options->limit == DEFAULT_LIMIT ? NO_LIMIT : options->limit);
    if (!options->is_json) {
        print_text(selection, &shown, options, out);
        print_rows_left_out(out, shown.count, threads.count, "thread");
        return;
    }
    struct json_rows json = view_begin_json(selection, "threads", threads.count - shown.count, out);
    VEC_FOR (facts, shown)
        json_rows_add(&json, row_json(selection->profile, facts));
    json_rows_end(&json);
}
