/* How the JIT was steered: knobs that were set, functions barred, and sinks switched. */
#include "report/code/views.h"

#include "model/moments.h"

enum { CHANGES_IN_OVERVIEW = 10 };

char *change_details(const struct steering *change)
{
    static const char *const sources[] = {[JB_BY_HOST] = "by the program",
                                          [JB_BY_REQUEST] = "by ctl",
                                          [JB_BY_ENVIRONMENT] = "from $JITBEACON_KNOBS"};
    text_buffer list = {0};
    if (*change->value)
        add_to_list(&list, "to %s", change->value);
    add_to_list(&list, "%s", sources[change->changer]);
    return text_end(&list);
}

void put_change(json_t *object, const struct steering *change)
{
    json_put(object, "subject", json_text(change ? change->subject : ""));
    json_put(object, "value", json_text(change ? change->value : ""));
    json_put(object, "by", json_text(change ? changer_names[change->changer] : ""));
}

void code_print_changes(const struct code_report *report)
{
    static const struct column columns[] = {
        {"Time", COLUMN_NUMBER, false},  {"Change", COLUMN_WORD, false}, {"Of", COLUMN_NAME, false},
        {"Details", COLUMN_NAME, false}, {"PID", COLUMN_NUMBER, true},
    };
    TABLE(table, columns);
    size_t count = 0;
    VEC_FOR (change, report->profile->steerings) {
        if (!compiles_include(&report->compiles, change->process) || count++ >= CHANGES_IN_OVERVIEW)
            continue;
        AUTO(free) char *details = change_details(change);
        add_moment_cell(&table, report->profile, change->time_ns);
        table_add(&table, STYLE_PLAIN, activity_names[change->kind]);
        table_add(&table, STYLE_PLAIN, change->subject);
        table_add(&table, STYLE_PLAIN, details);
        add_pid_cell(&table, report, change->process);
    }
    if (!count)
        return;
    table_print(&table, report->out);
    if (count > CHANGES_IN_OVERVIEW)
        terminal_paragraph(report->out, STYLE_FAINT, 0, "%s; --timeline shows all.",
                           figure_counted(count - CHANGES_IN_OVERVIEW, "later change").text);
    fputc('\n', report->out->stream);
}
