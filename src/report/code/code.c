#include "report/code/views.h"

/* More matches than this are listed, for the user to choose from. */
enum { MAX_STORIES = 4 };

enum closeness { NO_MATCH, PLACE_CONTAINS, PLACE_ENDS_WITH, NAME_CONTAINS, SAME_NAME };

static void code_report_free(struct code_report *report)
{
    compiles_free(&report->compiles);
    free(report->is_chosen);
}

static enum closeness closeness_of(const struct code_report *report, uint32_t index)
{
    const struct function *function = &report->profile->functions.items[index];
    const struct function_sum *row = &report->compiles.functions.items[index];
    const char *pattern = report->options->name;
    if (!row->sum.loads && !row->sum.measures && !row->inlinings)
        return NO_MATCH;
    if (name_matches(pattern, function->name))
        return strcmp(pattern, function->name) == 0 ? SAME_NAME : NAME_CONTAINS;
    AUTO(free)
    char *place = *function->file ? xformat("%s:%u", function->file, function->line) : NULL;
    if (place && name_matches(pattern, place))
        return ends_with(place, pattern) ? PLACE_ENDS_WITH : PLACE_CONTAINS;
    FOR_LOADS_OF (code, &report->compiles, index)
        if (name_matches(pattern, report->profile->codes.items[code].name))
            return PLACE_CONTAINS;
    return NO_MATCH;
}

/* Chooses the functions that fit the name best. */
static struct error *choose_functions(struct code_report *report)
{
    size_t count = report->compiles.functions.count;
    AUTO(free) uint8_t *closeness = xcalloc(count, 1);
    uint8_t best = NO_MATCH;
    for (uint32_t i = 0; i < count; i++) {
        closeness[i] = closeness_of(report, i);
        best = MAX(best, closeness[i]);
    }
    if (best == NO_MATCH)
        return error_suggest(error_new("no code matches '%s'", report->options->name),
                             NAME_ADVICE "; a function that was only interpreted may have none");
    report->is_chosen = xcalloc(count, sizeof *report->is_chosen);
    for (size_t i = 0; i < count; i++)
        report->is_chosen[i] = closeness[i] == best;
    return NULL;
}

static void print_stories(const struct code_report *report)
{
    size_t count, limit = rows_to_show(report->options->limit, false);
    AUTO(vec) index_list functions = code_rank_functions(report, MAX(limit, MAX_STORIES), &count);
    if (count > MAX_STORIES) {
        terminal_paragraph(report->out, STYLE_PLAIN, 0,
                           "%s functions match. For the story of one, give its whole name or its "
                           "FILE:LINE.",
                           figure_count(count).text);
        fputc('\n', report->out->stream);
        functions.count = MIN(functions.count, limit);
        code_print_function_table(report, &functions);
        print_rows_left_out(report->out, functions.count, count, "function");
        return;
    }
    AUTO(vec) finding_list findings = findings_of(&report->compiles);
    VEC_FOR (function, functions) {
        if (function != functions.items)
            fputc('\n', report->out->stream);
        code_print_story(report, &findings, *function);
    }
}

static bool spans_processes(const struct compiles *compiles)
{
    const struct profile *profile = compiles->profile;
    VEC_FOR (code, profile->codes)
        if (code->process != profile->codes.items[0].process)
            return !compiles->pid;
    return false;
}

struct error *code_report_print(struct profile *profile, const struct code_options *options,
                                const struct terminal *out)
{
    CLEANUP(code_report_free)
    struct code_report report = {profile, compiles_of(profile, options->pid), options, .out = out};
    report.has_processes = spans_processes(&report.compiles);
    bool is_empty = !report.compiles.total.loads && !report.compiles.total.measures;
    if (is_empty && profile->codes.count)
        return error_suggest(error_new("no code is from process %u", options->pid),
                             "leave out --pid to see the code of every process");
    if (is_empty && !options->is_json) {
        code_print_changes(&report);
        return NULL;
    }
    if (options->name && !is_empty)
        TRY(choose_functions(&report));
    if (options->view == CODE_LOADS || (options->view == CODE_DEFAULT && options->is_json))
        return code_print_loads(&report);

    if (options->view == CODE_FUNCTIONS)
        code_print_functions(&report);
    else if (options->view == CODE_TIERS)
        code_print_tiers(&report);
    else if (options->view == CODE_FINDINGS)
        code_print_findings(&report);
    else if (options->view == CODE_TIMELINE || options->view == CODE_EVENTS)
        code_print_timeline(&report);
    else if (options->name)
        print_stories(&report);
    else
        code_print_overview(&report);
    return NULL;
}
