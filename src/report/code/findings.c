#include "report/code/views.h"
#include "report/finding_words.h"

enum { INDENT = 2 };

static void print_indented(const struct terminal *out, enum style style, const char *text)
{
    fprintf(out->stream, "%*s", INDENT, "");
    terminal_paragraph(out, style, INDENT, "%s", text);
}

void code_print_finding(const struct code_report *report, const struct finding *finding)
{
    const struct profile *profile = report->profile;
    const struct function *function = &profile->functions.items[finding->function];
    AUTO(free) char *title = finding_title(profile, finding);
    AUTO(free) char *evidence = finding_evidence(&report->compiles, finding);
    AUTO(free) char *advice = xformat("Try: %s", finding->advice);
    AUTO(vec) text_buffer place = {0};
    /* A function without a name is called by its place already. */
    if (*function->file && !starts_with(function->name, file_name_of(function->file)))
        add_to_list(&place, "%s%s%.0u", file_name_of(function->file), function->line ? ":" : "",
                    function->line);
    if (report->has_processes)
        add_to_list(&place, "process %u", profile->processes.items[finding->process].pid);
    if (place.count)
        terminal_paragraph(report->out, STYLE_YELLOW, 0, "%s (%s)", title, text_end(&place));
    else
        terminal_paragraph(report->out, STYLE_YELLOW, 0, "%s", title);
    print_indented(report->out, STYLE_PLAIN, evidence);
    print_indented(report->out, STYLE_PLAIN, advice);
}

static json_t *finding_json(const struct code_report *report, const struct finding *finding)
{
    const struct profile *profile = report->profile;
    AUTO(free) char *title = finding_title(profile, finding);
    AUTO(free) char *evidence = finding_evidence(&report->compiles, finding);
    json_t *object = json_object();
    json_put(object, "kind", json_string(finding_key(finding)));
    put_function_with_id(object, profile, finding->function);
    json_put(object, "pid", json_pid(profile, finding->process));
    json_put(object, "count", json_count(finding->count));
    json_put(object, "is_inferred", json_boolean(finding->is_inferred));
    json_put(object, "samples", json_count(finding->samples));
    json_put(object, "first_ns", json_moment(profile, finding->first_ns));
    json_put(object, "last_ns", json_moment(profile, finding->last_ns));
    json_put(object, "tier", json_text(finding->tier ? finding->tier : ""));
    json_put(object, "reason", json_text(finding->reason ? finding->reason : ""));
    json_put(object, "id", json_id(finding->root));
    json_put(object, "title", json_text(title));
    json_put(object, "evidence", json_text(evidence));
    json_put(object, "advice", json_text(finding->advice));
    return object;
}

void code_print_findings(const struct code_report *report)
{
    AUTO(vec) finding_list findings = findings_of(&report->compiles);
    size_t count = 0;
    VEC_FOR (finding, findings)
        if (code_report_has(report, finding->function))
            findings.items[count++] = *finding;
    findings.count = MIN(count, rows_to_show(report->options->limit, report->options->is_json));
    if (report->options->is_json) {
        struct json_rows rows = json_rows_begin(report->out->stream, NULL, NULL);
        VEC_FOR (finding, findings)
            json_rows_add(&rows, finding_json(report, finding));
        json_rows_end(&rows);
        return;
    }
    VEC_FOR (finding, findings) {
        if (finding != findings.items)
            fputc('\n', report->out->stream);
        code_print_finding(report, finding);
    }
    if (!count)
        terminal_paragraph(report->out, STYLE_FAINT, 0, "No findings.");
    print_rows_left_out(report->out, findings.count, count, "finding");
}
