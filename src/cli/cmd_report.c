#include "cli/input.h"
#include "cli/messages.h"
#include "report/calls/summary.h"
#include "report/report/report.h"

enum { WELL_NAMED_PERCENT = 99 };

static struct report_options settings = {.min_percent = DEFAULT_MIN_PERCENT};
static struct sample_filter filter;
static bool wants_calls;

static struct error *value_grouping(const struct option_spec *option, const char *text)
{
    settings.has_grouping = true;
    return value_choice(option, text);
}

static const char *target_name(void)
{
    return settings.callers_of ? settings.callers_of : settings.paths_to;
}

static bool is_of_paths(void)
{
    return settings.is_tree || target_name();
}

static struct error *check_one_view(void)
{
    const struct {
        const char *option;
        bool is_chosen;
    } views[] = {
        {"tree", settings.is_tree},   {"callers", settings.callers_of},
        {"paths", settings.paths_to}, {"allocations", settings.shows_allocations && !is_of_paths()},
        {"gc", settings.shows_gc},    {"threads", settings.shows_threads},
    };
    const char *chosen = NULL;
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (views[i].is_chosen && chosen)
            return error_new("--%s and --%s are different views; choose one", chosen,
                             views[i].option);
        chosen = views[i].is_chosen ? views[i].option : chosen;
    }
    if ((settings.shows_gc || settings.shows_threads) && (settings.has_grouping || filter.name))
        return error_new("--%s takes no --%s", chosen, filter.name ? "name" : "by");
    if ((settings.shows_threads || settings.shows_gc || settings.shows_allocations) &&
        (filter.from_ns || filter.to_ns || filter.state))
        return error_new("--%s is of the whole run, so it takes no --from, --to or --state",
                         settings.shows_allocations ? "allocations" : chosen);
    return NULL;
}

static struct error *check_view(void)
{
    enum grouping by = settings.grouping;
    TRY(check_one_view());
    if (is_of_paths() && by != BY_FUNCTION)
        return error_new("a %s is always by function, so it takes no --by",
                         settings.paths_to ? "path" : "tree");
    if (settings.shows_allocations && by != BY_FUNCTION && by != BY_PATH && by != BY_TYPE)
        return error_new(
            "--allocations is by type, function or path; --metric bytes takes any other --by");
    if (settings.shows_allocations && filter.metric && filter.metric < METRIC_BYTES)
        return error_new("the metric of allocations is bytes or allocations");
    if (filter.metric == METRIC_SAMPLES && (wants_calls || settings.shows_gc))
        return error_new("--metric samples leaves out the traced calls that were asked for");
    if (filter.by_line && by != BY_FUNCTION && by != BY_PATH)
        return error_new("--lines splits functions, so it takes no --by");
    if (settings.depth && !is_of_paths() && by != BY_PATH && !settings.shows_allocations &&
        !settings.shows_threads)
        return error_new("--depth needs --tree or --callers, or a view of paths");
    return NULL;
}

static bool is_traced_function(const struct profile *profile, const char *pattern)
{
    for (size_t i = profile->calls.first_frame; i < profile->frames.count; i++) {
        if (name_matches(pattern, profile->functions.items[profile->frames.items[i].function].name))
            return true;
    }
    return false;
}

static bool is_only_for_samples(void)
{
    return filter.from_ns || filter.to_ns || filter.state || filter.by_line ||
           settings.grouping == BY_BODY;
}

static enum metric metric_of_calls(const struct profile *profile)
{
    /* A call says how it was entered, but its time is not split by that. */
    return profile_has_metric(profile, METRIC_TIME) && settings.grouping != BY_TIER ? METRIC_TIME
                                                                                    : METRIC_CALLS;
}

/* What suits the view, unless --metric says. */
static enum metric choose_metric(const struct profile *profile)
{
    if (filter.metric)
        return filter.metric;
    if (settings.shows_allocations && profile_has_metric(profile, METRIC_BYTES))
        return METRIC_BYTES;
    if (settings.shows_allocations &&
        (profile->calls.allocation_count || !profile->calls.allocations.count))
        return METRIC_ALLOCATIONS;
    if (wants_calls || settings.shows_allocations || settings.shows_gc)
        return metric_of_calls(profile);
    if (!profile->calls.call_count || (profile->samples.count && is_only_for_samples()))
        return METRIC_DEFAULT;
    bool is_about_calls = !profile->samples.count || settings.shows_threads ||
                          (target_name() && is_traced_function(profile, target_name()));
    return is_about_calls ? metric_of_calls(profile) : METRIC_DEFAULT;
}

static struct error *select_by(const struct profile *profile, enum metric metric,
                               struct selection **selection)
{
    struct sample_filter chosen = filter;
    chosen.metric = metric;
    return selection_new(profile, &chosen, selection);
}

/* Where the user chose neither, a profile with samples and calls is read both ways: a filter may
 * well keep something of only one. `other` stays NULL unless both are to be shown. */
static struct error *select_for_view(const struct profile *profile, struct selection **selection,
                                     struct selection **other)
{
    enum metric metric = choose_metric(profile);
    struct error *error = select_by(profile, metric, selection);
    bool is_open = !filter.metric && !wants_calls && !settings.shows_allocations &&
                   !settings.shows_gc && !is_only_for_samples();
    bool is_plain = !is_of_paths() && !settings.shows_threads && settings.grouping == BY_FUNCTION;
    if (!is_open || !profile->samples.count || !profile->calls.call_count || (!error && !is_plain))
        return error;
    struct error *second = select_by(profile, metric ? METRIC_SAMPLES : metric_of_calls(profile),
                                     error ? selection : other);
    error_free(second ? second : error);
    return second ? error : NULL;
}

static struct error *run_report(struct invocation *call)
{
    settings.shows_allocations |= settings.grouping == BY_TYPE;
    wants_calls |= settings.sort == SORT_BY_CALLS;
    struct error *conflict = check_view();
    if (conflict)
        return usage_error(call, conflict);
    AUTO(profile_close) struct profile *profile = NULL;
    AUTO(selection_free) struct selection *selection = NULL;
    AUTO(selection_free) struct selection *traced = NULL;
    perf_data_options.is_in_haste = !filter.by_line;
    perf_data_options.wants_only_sampled_code = settings.grouping != BY_BODY;
    TRY(input_prepare(call, &filter, &profile));
    TRY(select_for_view(profile, &selection, &traced));
    if (traced)
        report_print_both(selection, traced, &settings, &call->out);
    else
        TRY(report_print(selection, &settings, &call->out));
    fflush(call->out.stream);
    /* They were shown after recording, and matter again where they may explain missing names. */
    if (!settings.is_json && !is_traced(selection) &&
        100 * selection->named_count < WELL_NAMED_PERCENT * selection->count)
        print_notes(profile, NOTE_INFO);
    if (!settings.is_json)
        mention_findings(profile, input_paths(call));
    return NULL;
}

static const char *const sort_orders[] = {
    [SORT_BY_SELF] = "self", [SORT_BY_TOTAL] = "total", [SORT_BY_CALLS] = "calls", NULL};

static const struct option_spec options[] = {
    {"by", 0, "GROUP", "What a row is", value_grouping, &settings.grouping,
     .choices = grouping_names},
    {"sort", 0, "ORDER", "Order of rows, except in a tree", value_choice, &settings.sort,
     .choices = sort_orders},
    {"tree", .help = "Show the call tree", .target = &settings.is_tree},
    {"callers", 0, "NAME", "Show who calls this function", value_text,
     .target = &settings.callers_of},
    {"paths", 0, "NAME", "Show the whole paths that lead to this function", value_text,
     .target = &settings.paths_to},
    {"calls", .help = "Show traced calls, and no samples", .target = &wants_calls},
    {"allocations", .help = "Show what traced calls allocated",
     .target = &settings.shows_allocations},
    {"gc", .help = "Show the traced garbage collections", .target = &settings.shows_gc},
    {"threads", .help = "Show each thread, and who started it", .target = &settings.shows_threads},
    {"limit", 'n', "N|all", "How many rows (default 30; in JSON, all)", value_limit,
     .target = &settings.limit},
    {"depth", 0, "N|all",
     "How many levels of a tree (default 5 for callers), or frames of a path (40)", value_limit,
     .target = &settings.depth},
    {"min-percent", 0, "PERCENT", "Only rows with at least this total (default 2 in a tree)",
     value_percent, .target = &settings.min_percent},
    FILTER_OPTIONS(filter),
    JSON_OPTION(settings.is_json),
    {0},
};

static const struct example examples[] = {
    {"report", "The functions with the most time of their own"},
    {"report --by tier --from 2s", "How much is still interpreted after the warm-up"},
    {"report --by body --name parse", "Each compiled version of the parser's functions"},
    {"report --lines", "The hottest source lines"},
    {"report app.jbp --callers malloc", "Who calls malloc"},
    {"report --tree --thread 4242", "One thread's call tree"},
    {"report --threads", "Why there are six threads"},
    {"report --sort calls", "The traced functions that were called most"},
    {"report --allocations --by path", "Where the garbage comes from"},
    {0},
};

const struct subcommand report_command = {
    .name = "report",
    .summary = "Show where the time went",
    .operands = "[FILE...] [OPTIONS]",
    .description = "Shows the time in FILE (default " DEFAULT_PROFILE ") by function. Self is the "
                   "time in a function's own code, and Total includes what it calls. A function's "
                   "compiled bodies add up, and recursion counts once. Traced calls are shown "
                   "too, if FILE has them. Several files are merged.",
    .options = options,
    .examples = examples,
    .max_operands = ANY_NUMBER_OF_FILES,
    .run = run_report,
};
