#include "report/ctl/knobs.h"

#include "report/fields.h"

#include <jitbeacon/jitbeacon.h>
#include <math.h>

#define VALUE_TEXT(knob, value) jbi_knob_text(knob, value, (char[JBI_VALUE_TEXT_BYTES]){0})

static const char *action_word(uint32_t kind)
{
    static const char *const words[] = {"unknown", "set", "bar", "allow", "enable", "disable"};
    return words[kind < COUNT_OF(words) ? kind : 0];
}

char *knob_range_text(const struct jbi_shown_knob *knob)
{
    if (knob->type == JB_KNOB_BOOLEAN)
        return xstrdup("true or false");
    if (knob->type != JB_KNOB_CHOICE)
        return xformat("%s to %s", VALUE_TEXT(knob, knob->min), VALUE_TEXT(knob, knob->max));
    text_buffer list = {0};
    const char *word;
    for (size_t i = 0; (word = jbi_knob_choice(knob, i)); i++) {
        text_append(&list, span_of(!i ? "" : jbi_knob_choice(knob, i + 1) ? ", " : " or "));
        text_append(&list, span_of(word));
    }
    return text_end(&list);
}

static const struct jbi_shown_knob *knob_of(const struct steering_state *state,
                                            const struct change *change)
{
    return change->request.kind == JBI_REQUEST_SET ? steering_knob(state, change->request.text)
                                                   : NULL;
}

char *change_text(const struct steering_state *state, const struct change *change)
{
    const struct jbi_shown_knob *knob = knob_of(state, change);
    if (knob)
        return xformat("set %s=%s", knob->name, VALUE_TEXT(knob, change->request.value));
    return xformat("%s %s", action_word(change->request.kind), change->request.text);
}

char *change_obstacle(const struct change *change)
{
    switch (change->outcome) {
    case CHANGE_UNSENT:
        return xformat("%d requests are waiting already", JBI_SLOT_COUNT);
    case CHANGE_PENDING:
        return xstrdup("the process has not served it yet");
    case CHANGE_REFUSED:
        return xformat("%s%s", change->is_from_hook ? "the JIT would not take it: " : "",
                       strerror(change->os_errno));
    case CHANGE_LOST:
        return xstrdup("the process ended, or dropped it, without an answer");
    default:
        return xstrdup("");
    }
}

/* The first character is a JBI_RULE_. NULL gives the oldest, and follows the latest. */
static const char *next_rule(const struct jbi_shown *shown, const char *rule)
{
    size_t offset = rule ? (size_t)(rule - shown->rules) + strlen(rule) + 1 : 0;
    return offset < shown->rules_size && shown->rules[offset] ? shown->rules + offset : NULL;
}

static const char *rule_word(const char *rule)
{
    return action_word(*rule == JBI_RULE_BAR ? JBI_REQUEST_BAR : JBI_REQUEST_ALLOW);
}

static const char *failure_of(const struct jbi_shown_switch *sink)
{
    return sink->status < 0 ? strerror(-MAX(sink->status, -INT32_MAX)) : "";
}

/* ---- JSON ---- */

static json_t *json_value_of(const struct jbi_shown_knob *knob, double value)
{
    if (!isfinite(value))
        return json_null();
    if (knob->type == JB_KNOB_BOOLEAN)
        return json_boolean(value != 0);
    if (knob->type == JB_KNOB_CHOICE)
        return json_text(VALUE_TEXT(knob, value));
    return knob->type == JB_KNOB_INTEGER && fabs(value) < 0x1p63 ? json_integer((json_int_t)value)
                                                                 : json_real(value);
}

static json_t *json_knob(const struct steering_state *state, const struct jbi_shown_knob *knob)
{
    json_t *object = json_object(), *choices = json_array();
    const struct change *pending = steering_pending_set(state, knob->name);
    bool is_number = knob->type == JB_KNOB_INTEGER || knob->type == JB_KNOB_REAL;
    const char *word;
    for (size_t i = 0; (word = jbi_knob_choice(knob, i)); i++)
        json_array_append_new(choices, json_text(word));
    json_put(object, "name", json_text(knob->name));
    json_put(object, "type", json_text(jbi_knob_type_name(knob->type)));
    json_put(object, "value", json_value_of(knob, knob->value));
    json_put(object, "pending", json_value_of(knob, pending ? pending->request.value : NAN));
    json_put(object, "default", json_value_of(knob, knob->default_value));
    json_put(object, "min", json_value_of(knob, is_number ? knob->min : NAN));
    json_put(object, "max", json_value_of(knob, is_number ? knob->max : NAN));
    json_put(object, "choices", choices);
    json_put(object, "at_start", json_boolean(knob->flags & JB_KNOB_AT_START));
    json_put(object, "help", json_text(knob->help));
    return object;
}

static json_t *json_change(const struct steering_state *state, const struct change *change)
{
    static const char *const outcomes[] = {[CHANGE_UNSENT] = "unsent",
                                           [CHANGE_PENDING] = "pending",
                                           [CHANGE_APPLIED] = "applied",
                                           [CHANGE_REFUSED] = "refused",
                                           [CHANGE_LOST] = "lost"};
    const struct jbi_shown_knob *knob = knob_of(state, change);
    AUTO(free) char *obstacle = change_obstacle(change);
    json_t *object = json_object();
    json_put(object, "action", json_text(action_word(change->request.kind)));
    json_put(object, "name", json_text(change->request.text));
    json_put(object, "value", knob ? json_value_of(knob, change->request.value) : json_null());
    json_put(object, "status", json_text(outcomes[change->outcome]));
    json_put(object, "reason", json_text(obstacle));
    return object;
}

static void add_ignored(json_t *list, const char *setting, const char *reason)
{
    json_array_append_new(list,
                          json_pack("{so ss}", "setting", json_text(setting), "reason", reason));
}

/* The settings in $JITBEACON_KNOBS that have had no effect. */
static json_t *json_ignored(const struct steering_state *state)
{
    json_t *list = json_array();
    for (size_t i = 0; i < state->shown->knob_count; i++) {
        const struct jbi_shown_knob *knob = &state->shown->knobs[i];
        if (!knob->refusal)
            continue;
        AUTO(free) char *setting = xformat("%s=%s", knob->name, knob->refused_text);
        add_ignored(list, setting, "not in its range");
    }
    VEC_FOR (name, state->unknown_names)
        add_ignored(list, *name, "no knob has that name");
    return list;
}

static json_t *json_header(const struct ctl_output *output)
{
    json_t *header = json_object();
    json_put(header, "pid", json_count(output->pid));
    return header;
}

static void print_json_state(const struct ctl_output *output, const struct steering_state *state)
{
    const struct jbi_shown *shown = state->shown;
    json_t *header = json_header(output), *rules = json_array(), *sinks = json_array();
    json_t *pending = json_array();
    for (const char *rule = NULL; (rule = next_rule(shown, rule));)
        json_array_append_new(
            rules, json_pack("{ss so}", "action", rule_word(rule), "pattern", json_text(rule + 1)));
    for (size_t i = 0; i < shown->switch_count; i++) {
        const struct jbi_shown_switch *sink = &shown->switches[i];
        json_array_append_new(sinks,
                              json_pack("{so sb sb so}", "name", json_text(sink->name), "on",
                                        sink->status > 0, "is_tracing", sink->is_tracing != 0,
                                        "error", json_text(failure_of(sink))));
    }
    VEC_FOR (change, state->pending)
        json_array_append_new(pending, json_change(state, change));
    json_put(header, "rules", rules);
    json_put(header, "rule_count", json_count(shown->rule_count));
    json_put(header, "has_policy", json_boolean(shown->has_policy));
    json_put(header, "sinks", sinks);
    json_put(header, "pending", pending);
    json_put(header, "ignored", json_ignored(state));
    struct json_rows rows = json_rows_begin(output->out->stream, header, "knobs");
    for (size_t i = 0; i < shown->knob_count; i++)
        json_rows_add(&rows, json_knob(state, &shown->knobs[i]));
    json_rows_end(&rows);
}

/* ---- Text ---- */

static void print_knobs(const struct terminal *out, const struct steering_state *state)
{
    static const struct column columns[] = {
        {"Knob", COLUMN_WORD, false},      {"Value", COLUMN_NUMBER, false},
        {"Pending", COLUMN_NUMBER, false}, {"Default", COLUMN_NUMBER, false},
        {"Range", COLUMN_WORD, false},     {"Meaning", COLUMN_PROSE, false}};
    TABLE(table, columns);
    for (size_t i = 0; i < state->shown->knob_count; i++) {
        const struct jbi_shown_knob *knob = &state->shown->knobs[i];
        const struct change *pending = steering_pending_set(state, knob->name);
        AUTO(free) char *range = knob_range_text(knob);
        AUTO(free)
        char *help =
            xformat("%s%s", knob->help, knob->flags & JB_KNOB_AT_START ? " (only at start)" : "");
        table_add(&table, STYLE_PLAIN, knob->name);
        table_add(&table, knob->value == knob->default_value ? STYLE_PLAIN : STYLE_BOLD,
                  VALUE_TEXT(knob, knob->value));
        table_add(&table, STYLE_YELLOW, pending ? VALUE_TEXT(knob, pending->request.value) : "");
        table_add(&table, STYLE_FAINT, VALUE_TEXT(knob, knob->default_value));
        table_add(&table, STYLE_FAINT, range);
        table_add(&table, STYLE_PLAIN, help);
    }
    if (state->shown->knob_count)
        table_print(&table, out);
    else
        terminal_paragraph(out, STYLE_PLAIN, 0, "It has declared no knobs.");
    json_auto_t *ignored = json_ignored(state);
    for (size_t i = 0; i < json_array_size(ignored); i++) {
        const char *setting = "", *reason = "";
        json_unpack(json_array_get(ignored, i), "{ss ss}", "setting", &setting, "reason", &reason);
        terminal_paragraph(out, STYLE_YELLOW, 0, "Ignored in $%s, as %s: %s", JBI_KNOBS_VARIABLE,
                           reason, setting);
    }
}

static void print_item(const struct terminal *out, const char *first, const char *second)
{
    fputs("  ", out->stream);
    terminal_paragraph(out, STYLE_PLAIN, 2, "%s %s", first, second);
}

static void print_rules(const struct terminal *out, const struct jbi_shown *shown)
{
    terminal_paragraph(out, STYLE_PLAIN, 0, "Rules%s",
                       shown->rule_count ? " (the last that fits a function holds):" : ": none");
    size_t count = 0;
    for (const char *rule = NULL; (rule = next_rule(shown, rule)); count++)
        print_item(out, rule_word(rule), rule + 1);
    if (count < shown->rule_count)
        terminal_paragraph(out, STYLE_FAINT, 0, "These are the latest %zu of %u.", count,
                           shown->rule_count);
    if (shown->has_policy)
        terminal_paragraph(out, STYLE_FAINT, 0,
                           "Where no rule fits, the JIT's own policy decides.");
}

static void print_sinks(const struct terminal *out, const struct jbi_shown *shown, bool is_on)
{
    AUTO(vec) text_buffer list = {0};
    for (size_t i = 0; i < shown->switch_count; i++) {
        const struct jbi_shown_switch *sink = &shown->switches[i];
        if ((sink->status > 0) != is_on)
            continue;
        text_append(&list, span_of(list.count ? ", " : ""));
        text_append(&list, span_of(sink->name));
        if (sink->status < 0)
            text_append(&list, span_of(figure_of(" (%s)", failure_of(sink)).text));
    }
    terminal_paragraph(out, STYLE_PLAIN, 0, "Sinks and tracing %s: %s", is_on ? "on" : "off",
                       list.count ? text_end(&list) : "none");
}

void ctl_print_state(const struct ctl_output *output, const struct steering_state *state)
{
    if (output->is_json) {
        print_json_state(output, state);
        return;
    }
    const struct terminal *out = output->out;
    print_knobs(out, state);
    fputc('\n', out->stream);
    print_rules(out, state->shown);
    print_sinks(out, state->shown, true);
    print_sinks(out, state->shown, false);
    VEC_FOR (change, state->pending) {
        AUTO(free) char *text = change_text(state, change);
        terminal_paragraph(out, STYLE_YELLOW, 0, "Pending: %s", text);
    }
}

void ctl_print_values(const struct ctl_output *output, const struct steering_state *state,
                      char *const *names)
{
    if (output->is_json) {
        struct json_rows rows = json_rows_begin(output->out->stream, json_header(output), "knobs");
        for (; *names; names++)
            json_rows_add(&rows, json_knob(state, steering_knob(state, *names)));
        json_rows_end(&rows);
        return;
    }
    for (; *names; names++) {
        const struct jbi_shown_knob *knob = steering_knob(state, *names);
        terminal_paragraph(output->out, STYLE_PLAIN, 0, "%s", VALUE_TEXT(knob, knob->value));
    }
}

void ctl_print_changes(const struct ctl_output *output, const struct steering_state *state,
                       const change_list *changes)
{
    if (output->is_json) {
        struct json_rows rows =
            json_rows_begin(output->out->stream, json_header(output), "requests");
        VEC_FOR (change, *changes)
            json_rows_add(&rows, json_change(state, change));
        json_rows_end(&rows);
        return;
    }
    VEC_FOR (change, *changes) {
        AUTO(free) char *text = change_text(state, change);
        if (change->outcome == CHANGE_APPLIED)
            terminal_paragraph(output->out, STYLE_PLAIN, 0, "applied: %s", text);
    }
}
