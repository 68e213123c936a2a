#include "cli/input.h"
#include "cli/messages.h"
#include "report/report.h"

enum { WELL_NAMED_PERCENT = 99 };

static struct report_options settings = {.min_percent = DEFAULT_MIN_PERCENT};
static struct sample_filter filter;

static struct error *check_view(void)
{
    if (settings.is_tree && settings.callers_of)
        return error_new("--tree and --callers are different views; choose one");
    if ((settings.is_tree || settings.callers_of) && settings.grouping != BY_FUNCTION)
        return error_new("a tree is always by function, so it takes no --by");
    if (filter.by_line && settings.grouping != BY_FUNCTION)
        return error_new("--lines splits functions, so it takes no --by");
    if (!settings.is_tree && !settings.callers_of && settings.depth)
        return error_new("--depth needs --tree or --callers");
    return NULL;
}

static struct error *run_report(struct invocation *call)
{
    struct error *conflict = check_view();
    if (conflict)
        return usage_error(call, conflict);
    AUTO(profile_close) struct profile *profile = NULL;
    AUTO(selection_free) struct selection *selection = NULL;
    TRY(input_select(call, &filter, &profile, &selection));
    TRY(report_print(selection, &settings, &call->out));
    fflush(call->out.stream);
    /* They were shown after recording, and matter again where they may explain missing names. */
    if (!settings.is_json && 100 * selection->named_count < WELL_NAMED_PERCENT * selection->count)
        print_notes(profile, NOTE_INFO);
    if (!settings.is_json)
        mention_findings(profile, input_path(call));
    return NULL;
}

static const char *const sort_orders[] = {[SORT_BY_SELF] = "self", [SORT_BY_TOTAL] = "total", NULL};

static const struct option_spec options[] = {
    {"by", 0, "GROUP", "What a row is", value_choice, &settings.grouping,
     .choices = grouping_names},
    {"sort", 0, "ORDER", "Order of rows, except in a tree", value_choice, &settings.sort,
     .choices = sort_orders},
    {"tree", .help = "Show the call tree", .target = &settings.is_tree},
    {"callers", 0, "NAME", "Show who calls this function", value_text,
     .target = &settings.callers_of},
    {"limit", 'n', "N|all", "How many rows (default 30; in JSON, all)", value_limit,
     .target = &settings.limit},
    {"depth", 0, "N|all", "How many levels of a tree (default 5 for callers)", value_limit,
     .target = &settings.depth},
    {"min-percent", 0, "P", "Only rows with a total of P% or more (default 2 in a tree)",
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
    {0},
};

const struct subcommand report_command = {
    .name = "report",
    .summary = "Show where the time went",
    .operands = "[FILE] [OPTIONS]",
    .description = "Shows the time in FILE (default " DEFAULT_PROFILE ") by function. Self is the "
                   "time in a function's own code, and Total includes what it calls. A function's "
                   "compiled bodies add up, and recursion counts once.",
    .options = options,
    .examples = examples,
    .max_operands = 1,
    .run = run_report,
};
