#include "cli/input.h"
#include "cli/messages.h"
#include "report/destination.h"
#include "report/diff/print.h"

#include <math.h>
#include <sys/stat.h>

static struct {
    struct sample_filter filter;
    struct judge_options judging;
    const char *output;
    size_t limit;
    double fail_above;
    bool is_json;
} settings = {.judging.drift_percent = DEFAULT_DRIFT_PERCENT, .fail_above = NAN};

struct inputs {
    const char *paths[SIDE_COUNT];
    struct profile *profiles[SIDE_COUNT];
    struct selection *selections[SIDE_COUNT];
};

static void inputs_free(struct inputs *inputs)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        auto_selection_free(&inputs->selections[side]);
        profile_close(inputs->profiles[side]);
    }
}

static struct error *open_side(struct invocation *call, enum side side, struct inputs *inputs)
{
    struct invocation alone = *call;
    alone.operands = (char *[]){call->operands[side], NULL};
    inputs->paths[side] = call->operands[side];
    struct error *error = input_prepare(&alone, &settings.filter, &inputs->profiles[side]);
    call->exit_status = alone.exit_status;
    /* Code that was never sampled still shows which functions there were, and in what order. */
    struct profile *profile = inputs->profiles[side];
    if (!error && profile->codes.count <= PROFILE_SMALL_CODE_COUNT && !settings.filter.by_line) {
        for (uint32_t i = 0; i < profile->codes.count; i++)
            profile_describe_code(profile, i);
    }
    return error;
}

static enum metric first_common_metric(const struct inputs *inputs)
{
    for (enum metric metric = METRIC_SAMPLES; metric < METRIC_COUNT; metric++) {
        if (profile_has_metric(inputs->profiles[SIDE_OLD], metric) &&
            profile_has_metric(inputs->profiles[SIDE_NEW], metric))
            return metric;
    }
    return profile_default_metric(inputs->profiles[SIDE_OLD]);
}

static struct error *select_side(struct inputs *inputs, enum side side,
                                 const struct sample_filter *filter)
{
    struct selection **selection = &inputs->selections[side];
    struct error *error = selection_new(inputs->profiles[side], filter, selection);
    if (!error && !(*selection)->count)
        error = error_new("it has no %s", metric_unit(filter->metric));
    return error ? error_wrap(error, "cannot compare %s", inputs->paths[side]) : NULL;
}

static struct error *check_usage(struct invocation *call)
{
    if (!call->operands[0] || !call->operands[1])
        return error_new("diff needs two profiles: OLD and NEW");
    if (strcmp(call->operands[0], "-") == 0 && strcmp(call->operands[1], "-") == 0)
        return error_new("only one of the profiles can be standard input");
    if (settings.is_json && settings.output && strcmp(settings.output, "-") == 0)
        return error_new("--json and -o - cannot share standard output");
    return NULL;
}

static struct error *check_name(const struct comparison *comparison)
{
    for (uint32_t row = 0; row < comparison->row_count; row++) {
        if (diff_row_is_wanted(comparison, settings.judging.name, row))
            return NULL;
    }
    return no_function_matches(settings.judging.name);
}

static struct error *show(struct invocation *call, const struct diff_view *view,
                          struct destination *graph)
{
    if (graph) {
        diff_write_flame(view, destination_stream(graph));
        TRY(destination_commit(graph));
    }
    if (settings.is_json)
        diff_print_json(view, call->out.stream);
    else if (!graph || strcmp(settings.output, "-") != 0)
        diff_print_text(view, &call->out);
    fflush(call->out.stream);
    if (view->excess)
        return error_new("%s, which is above the limit of %g%%", view->excess, view->fail_above);
    if (view->judgement->basis == BASIS_AMOUNTS && !settings.judging.name &&
        100 * view->judgement->overall > view->fail_above && !view->judgement->overall_verdict)
        message_print("passed, since the %s overall may be noise; on a steady machine, lower "
                      "--drift",
                      figure_change(view->judgement->overall).text);
    return NULL;
}

static struct error *run_diff(struct invocation *call)
{
    struct error *wrong = check_usage(call);
    if (wrong)
        return usage_error(call, wrong);
    AUTO(destination_close) struct destination *graph = NULL;
    if (settings.output)
        TRY(destination_open(settings.output, input_paths(call), DEFFILEMODE, &graph));
    CLEANUP(inputs_free) struct inputs inputs = {0};
    TRY(open_side(call, SIDE_OLD, &inputs));
    TRY(open_side(call, SIDE_NEW, &inputs));
    /* A function is measured against all the others, so a name only chooses among the results. */
    struct sample_filter filter = settings.filter;
    settings.judging.name = TAKE(filter.name);
    filter.metric = filter.metric ? filter.metric : first_common_metric(&inputs);
    TRY(select_side(&inputs, SIDE_OLD, &filter));
    TRY(select_side(&inputs, SIDE_NEW, &filter));

    CLEANUP(comparison_free)
    struct comparison comparison =
        comparison_of((const struct selection *const *)inputs.selections, &filter);
    TRY(check_name(&comparison));
    struct judgement judgement = diff_judge(&comparison, &settings.judging);
    AUTO(free) char *excess = diff_excess(&comparison, &judgement, settings.fail_above);
    return show(call,
                &(struct diff_view){&comparison,
                                    &judgement,
                                    {inputs.paths[SIDE_OLD], inputs.paths[SIDE_NEW]},
                                    settings.limit,
                                    settings.fail_above,
                                    excess},
                graph);
}

static const char *const bases[] = {
    [BASIS_AUTO] = "auto", [BASIS_AMOUNTS] = "amounts", [BASIS_SHARES] = "shares", NULL};

static const struct option_spec options[] = {
    {"fail-above", 0, "PERCENT",
     "Exit with 1 if a function or the program grew by more than this, and not by noise",
     value_growth, .target = &settings.fail_above},
    {"output", 'o', "OUT.svg", "Also draw a differential flame graph", value_text,
     .target = &settings.output},
    {"compare", 0, "WHAT",
     "Amounts if both runs did the same work, else shares; auto takes shares if they lasted as "
     "long",
     value_choice, &settings.judging.basis, .choices = bases},
    {"drift", 0, "PERCENT", "How far the machine's speed may differ between runs (default 25)",
     value_growth, .target = &settings.judging.drift_percent},
    {"limit", 'n', "N|all", "How many rows (default: the changes and a few more; in JSON, all)",
     value_limit, .target = &settings.limit},
    FILTER_OPTIONS(settings.filter),
    JSON_OPTION(settings.is_json),
    {0},
};

static const struct example examples[] = {
    {"diff before.jbp after.jbp", "What got slower or faster"},
    {"diff before.jbp after.jbp -o diff.svg", "And where, as a flame graph"},
    {"diff main.jbp branch.jbp --fail-above 5", "Fail a CI job on a regression"},
    {"diff before.jbp after.jbp --metric calls", "Which traced functions are called more"},
    {0},
};

const struct subcommand diff_command = {
    .name = "diff",
    .summary = "Show what changed between two profiles",
    .operands = "OLD NEW [OPTIONS]",
    .description = "Matches the functions of two profiles, and shows those whose time has changed "
                   "by more than two runs of one program differ. Each is measured against the rest "
                   "of its own run, so a slower machine is not a change in every function.",
    .options = options,
    .examples = examples,
    .max_operands = 2,
    .run = run_diff,
};
