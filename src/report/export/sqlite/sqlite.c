#include "base/progress.h"
#include "report/calls/summary.h"
#include "report/export/sqlite/tables.h"

/* The first is "JBSQ". The second is raised when a column goes or changes its meaning. */
#define IDENTITY "PRAGMA application_id = 0x4a425351; PRAGMA user_version = 1"

static uint64_t count_of(const struct sqlite_export *export, enum metric metric)
{
    return export->selections[metric] ? export->selections[metric]->count : 0;
}

static void add_facts(const struct sqlite_export *export)
{
    static const char *const module_kinds[] = {"native", "kernel", "memory"};
    const struct profile *profile = export->profile;
    const struct selection *samples = export->selections[METRIC_SAMPLES];
    struct database *database = export->database;
    ADD_ROW(database, "profile", text_cell(profile->command), text_cell(profile->sampler),
            text_cell(profile->format), nonzero_cell(profile->realtime_ns),
            number_cell(elapsed_ns(profile, profile->end_ns)), nonzero_cell(profile->period_ns),
            number_cell(count_of(export, METRIC_SAMPLES)), number_cell(profile->lost_samples),
            number_cell(count_of(export, METRIC_CALLS)),
            number_cell(count_of(export, METRIC_TIME)));
    VEC_FOR (note, profile->notes)
        ADD_ROW(database, "notes", number_cell(note->level == NOTE_WARNING), text_cell(note->text));
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct process *process = &profile->processes.items[i];
        ADD_ROW(database, "processes", number_cell(i), nonzero_cell(process->pid),
                text_cell(process->name), id_cell(process->forked_from),
                moment_cell(profile, process->start_ns));
    }
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        ADD_ROW(database, "threads", number_cell(i), number_cell(thread->process),
                nonzero_cell(thread->tid), text_cell(thread->name),
                number_cell(samples ? samples->by_thread[i] : 0));
    }
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct module *module = &profile->modules.items[i];
        ADD_ROW(database, "modules", number_cell(i), text_cell(module->path),
                text_cell(module->build_id),
                text_cell(module_kinds[module->kind <= MODULE_MEMORY ? module->kind : 0]));
    }
}

/* The filter has been found to keep something of one metric. That it keeps nothing of another is no
 * error. */
static void select_each_metric(struct sqlite_export *export, const struct export_options *options)
{
    struct sample_filter filter = options->filter;
    for (filter.metric = METRIC_SAMPLES; filter.metric < METRIC_COUNT; filter.metric++) {
        struct selection **selection = &export->selections[filter.metric];
        if (profile_has_metric(export->profile, filter.metric))
            error_free(selection_new(export->profile, &filter, selection));
        if (!export->traced && filter.metric != METRIC_SAMPLES)
            export->traced = *selection;
    }
    if (has_traced_calls(export->profile) && (filter.from_ns || filter.to_ns || filter.state))
        options->warn("the traced calls are left out: they are sums over the whole run, to which "
                      "--from, --to and --state cannot apply");
}

static void free_selections(struct sqlite_export *export)
{
    for (size_t i = 0; i < METRIC_COUNT; i++)
        auto_selection_free(&export->selections[i]);
}

static void run_all(struct database *database, const char *const *statements)
{
    for (; *statements; statements++)
        database_run(database, *statements);
}

/* Without statistics, the planner may scan the samples for each function. */
static void add_indexes(struct database *database)
{
    PROGRESS("indexing the database");
    run_all(database, sqlite_indexes);
    database_run(database, "PRAGMA analysis_limit = 1000; ANALYZE");
}

struct error *export_sqlite(const struct selection *selection, const struct export_options *options,
                            FILE *out)
{
    if (options->depth)
        return error_suggest(error_new("--depth does not apply to --format sqlite"),
                             "leave it out; a stack takes one row, however deep it is");
    CLEANUP(compiles_free) struct compiles compiles = compiles_of(options->profile, 0);
    CLEANUP(database_free) struct database database = database_new();
    CLEANUP(free_selections)
    struct sqlite_export export = {&database, selection->profile, &options->filter,
                                   .compiles = &compiles};
    select_each_metric(&export, options);
    database_run(&database, IDENTITY "; BEGIN");
    run_all(&database, sqlite_tables);
    run_all(&database, sqlite_views);
    add_facts(&export);
    sqlite_add_stacks(&export);
    sqlite_add_samples(&export);
    sqlite_add_code(&export);
    sqlite_add_calls(&export);
    add_indexes(&database);
    database_run(&database, "COMMIT");
    return database_write(&database, out);
}
