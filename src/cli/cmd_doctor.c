#include "cli/doctor_checks.h"
#include "cli/input.h"
#include "report/json.h"

enum { VERDICT_WIDTH = 9, TITLE_WIDTH = 21, INDENT = VERDICT_WIDTH + TITLE_WIDTH };

static bool is_json;

static const struct {
    const char *name;
    enum style style;
} verdicts[] = {
    [VERDICT_OK] = {"ok", STYLE_GREEN},
    [VERDICT_INFO] = {"info", STYLE_FAINT},
    [VERDICT_WARNING] = {"warning", STYLE_YELLOW},
    [VERDICT_PROBLEM] = {"problem", STYLE_RED},
};

static void print_text(const finding_list *findings, const struct terminal *out)
{
    VEC_FOR (finding, *findings) {
        const char *verdict = verdicts[finding->verdict].name;
        terminal_put(out, verdicts[finding->verdict].style, verdict);
        fprintf(out->stream, "%*s%-*s", VERDICT_WIDTH - (int)strlen(verdict), "", TITLE_WIDTH,
                finding->title);
        terminal_paragraph(out, STYLE_PLAIN, INDENT, "%s%s%s", finding->value,
                           finding->detail ? ": " : "", finding->detail ? finding->detail : "");
        if (finding->fix) {
            fprintf(out->stream, "%*s", INDENT, "fix: ");
            terminal_paragraph(out, STYLE_BOLD, INDENT, "%s", finding->fix);
        }
    }
}

static void print_json(const finding_list *findings, bool can_record, FILE *stream)
{
    json_t *header = json_object();
    json_put(header, "can_record", json_boolean(can_record));
    struct json_rows rows = json_rows_begin(stream, header, "checks");
    VEC_FOR (finding, *findings) {
        json_t *object = json_object();
        json_put(object, "check", json_text(finding->check));
        json_put(object, "title", json_text(finding->title));
        json_put(object, "status", json_text(verdicts[finding->verdict].name));
        json_put(object, "value", json_text(finding->value));
        json_put(object, "detail", json_text(finding->detail ? finding->detail : ""));
        json_put(object, "fix", json_text(finding->fix ? finding->fix : ""));
        json_rows_add(&rows, object);
    }
    json_rows_end(&rows);
}

static struct error *run_doctor(struct invocation *call)
{
    CLEANUP(findings_free) finding_list findings = doctor_checks_run();
    bool can_record = true;
    VEC_FOR (finding, findings)
        can_record &= finding->verdict != VERDICT_PROBLEM;
    if (is_json)
        print_json(&findings, can_record, call->out.stream);
    else
        print_text(&findings, &call->out);
    call->exit_status = can_record ? EXIT_SUCCESS : EXIT_FAILURE;
    return NULL;
}

static const struct option_spec options[] = {JSON_OPTION(is_json), {0}};

static const struct example examples[] = {
    {"doctor", "Find out why recording fails, or why code has no names"},
    {"doctor --json", "The same, for a script or a bug report"},
    {0},
};

const struct subcommand doctor_command = {
    .name = "doctor",
    .summary = "Check what this machine allows",
    .operands = "[OPTIONS]",
    .description = "Checks what the kernel lets this user sample, and what each runtime on PATH "
                   "needs. Every problem comes with its fix. The exit status is 1 if recording "
                   "cannot work.",
    .options = options,
    .examples = examples,
    .run = run_doctor,
};
