/* Loads, moves, ends and the JIT's events, in order of time. */
#include "report/code/views.h"

#include "base/clock.h"
#include "model/moments.h"

/* What every kind of moment has. */
struct entry {
    const char *event, *tier;
    const struct activity *activity; /* That tells more; or NULL. */
    uint32_t code, function, process;
    const struct steering *change; /* It has no code and no function. Or NULL. */
};

static struct entry entry_of(const struct code_report *report, const struct moment *moment)
{
    const struct profile *profile = report->profile;
    if (moment->kind == MOMENT_EVENT) {
        const struct activity *activity = &profile->activities.items[moment->index];
        return (struct entry){activity_names[activity->kind],
                              activity->tier,
                              activity,
                              activity->code,
                              activity->function,
                              activity->process,
                              NULL};
    }
    if (moment->kind == MOMENT_CHANGE) {
        const struct steering *change = &profile->steerings.items[moment->index];
        return (struct entry){
            activity_names[change->kind], "", NULL, NO_ID, NO_ID, change->process, change};
    }
    uint32_t index = moment_code(profile, moment);
    const struct code *code = &profile->codes.items[index];
    const struct load *load = &report->compiles.loads.items[index];
    struct entry entry = {"unloaded", code->tier, NULL, index, code->function, code->process, NULL};
    if (moment->kind == MOMENT_MOVE)
        entry.event = "moved";
    if (moment->kind == MOMENT_LOAD) {
        entry.event = role_is_compile(load->role) ? "compiled" : "loaded";
        entry.activity = load->events ? load->events->compiled : NULL;
    }
    return entry;
}

/* A person is spared inlined calls, counts and the loads that are no compiles, unless they were
 * asked for. */
static bool is_wanted(const struct code_report *report, const struct moment *moment)
{
    const struct code_options *options = report->options;
    uint64_t at_ns = elapsed_ns(report->profile, moment->time_ns);
    if (!is_in_time_span(at_ns, options->from_ns, options->to_ns))
        return false;
    struct entry entry = entry_of(report, moment);
    if (entry.change)
        return !options->name;
    if (options->name || options->is_json || options->view == CODE_EVENTS)
        return code_report_has(report, entry.function);
    if (moment->kind == MOMENT_EVENT)
        return entry.activity->kind != JB_JIT_INLINED && entry.activity->kind != JB_JIT_EXECUTED;
    return role_is_compile(report->compiles.loads.items[entry.code].role);
}

static uint32_t parent_of(const struct code_report *report, const struct moment *moment)
{
    if (moment->kind == MOMENT_CHANGE)
        return NO_ID;
    return moment->kind == MOMENT_EVENT
               ? report->profile->activities.items[moment->index].parent
               : report->compiles.loads.items[moment_code(report->profile, moment)].parent;
}

static bool has_guard(const struct activity *activity)
{
    return activity->guard || activity->kind == JB_JIT_GUARD_FAILED ||
           activity->kind == JB_JIT_BRIDGE_ATTACHED;
}

static json_t *moment_json(const struct code_report *report, const struct moment *moment)
{
    static const struct activity none = {.count = 1, .reason = ""};
    const struct profile *profile = report->profile;
    struct entry entry = entry_of(report, moment);
    const struct activity *activity = entry.activity ? entry.activity : &none;
    json_t *object = json_object();
    json_put(object, "time_ns", json_moment(profile, moment->time_ns));
    json_put(object, "event", json_string_nocheck(entry.event));
    json_put(object, "pid", json_pid(profile, entry.process));
    json_put(object, "id", json_id(entry.code));
    json_put(object, "unit",
             json_text(entry.code == NO_ID
                           ? ""
                           : role_names[report->compiles.loads.items[entry.code].role]));
    json_put(object, "parent", json_id(parent_of(report, moment)));
    put_function_with_id(object, profile, entry.function);
    json_put(object, "tier", json_text(entry.tier));
    json_put(object, "count", json_count(activity->count));
    json_put(object, "reason", json_text(activity->reason));
    json_put(object, "guard", json_count_if(has_guard(activity), activity->guard));
    json_put(object, "offset", json_count_if(activity->offset, activity->offset));
    json_put(object, "duration_ns", json_count_if(activity->duration_ns, activity->duration_ns));
    if (profile->steerings.count)
        put_change(object, entry.change);
    return object;
}

static char *details_of(const struct code_report *report, const struct moment *moment,
                        const struct entry *entry)
{
    if (entry->change)
        return change_details(entry->change);
    const struct compiles *compiles = &report->compiles;
    const struct activity *activity = entry->activity;
    text_buffer list = {0};
    bool is_inlining = activity && activity->kind == JB_JIT_INLINED;
    uint32_t parent = parent_of(report, moment);
    uint32_t code = is_inlining && entry->code == NO_ID ? parent : entry->code;
    if (is_inlining && code != NO_ID)
        add_to_list(
            &list, "in %s",
            report->profile->functions.items[report->profile->codes.items[code].function].name);
    else if (code != NO_ID && (compiles->loads.items[code].role != ROLE_FUNCTION ||
                               compiles->loads.items[code].is_osr))
        add_to_list(&list, "%s", unit_label(compiles, code).text);
    if (parent != NO_ID && !is_inlining)
        add_to_list(&list, "from %s", unit_label(compiles, parent).text);
    if (moment->kind == MOMENT_LOAD)
        add_to_list(&list, "%s", figure_bytes(report->profile->codes.items[code].size).text);
    if (!activity)
        return text_end(&list);
    if (activity->kind == JB_JIT_EXECUTED && activity->guard)
        add_to_list(&list, "a label");
    else if (has_guard(activity))
        add_to_list(&list, "%s", guard_label(activity->guard, activity->offset).text);
    if (activity->count != 1)
        add_to_list(&list, "%s times", figure_count(activity->count).text);
    if (activity->duration_ns)
        add_to_list(&list, "%s", figure_duration(activity->duration_ns).text);
    if (*activity->reason)
        add_to_list(&list, "%s", activity->reason);
    return text_end(&list);
}

static void print_moments(const struct code_report *report, const moment_list *moments)
{
    static const struct column columns[] = {
        {"Time", COLUMN_NUMBER, false},   {"Event", COLUMN_WORD, false},
        {"Function", COLUMN_NAME, false}, {"Tier", COLUMN_WORD, false},
        {"Details", COLUMN_NAME, false},  {"PID", COLUMN_NUMBER, true},
        {"Place", COLUMN_PATH, true},
    };
    TABLE(table, columns);
    VEC_FOR (moment, *moments) {
        struct entry entry = entry_of(report, moment);
        const struct function *function = function_or_none(report->profile, entry.function);
        bool is_trouble = entry.activity && (entry.activity->kind == JB_JIT_ABORTED ||
                                             entry.activity->kind == JB_JIT_DEOPTIMIZED);
        AUTO(free) char *details = details_of(report, moment, &entry);
        add_moment_cell(&table, report->profile, moment->time_ns);
        table_add(&table, is_trouble ? STYLE_RED : STYLE_PLAIN, entry.event);
        table_add(&table, STYLE_PLAIN, entry.change ? entry.change->subject : function->name);
        table_add(&table, tier_style(entry.tier), entry.tier);
        table_add(&table, STYLE_PLAIN, details);
        add_pid_cell(&table, report, entry.process);
        add_code_place_cell(&table, function);
    }
    table_print(&table, report->out);
}

/* For more moments than are shown: how many of each kind fall in each tenth of their time. */
static void print_periods(const struct code_report *report, const moment_list *moments)
{
    enum { PERIODS = 10 };
    enum { COMPILES, ABORTS, DEOPTIMIZATIONS, ENDS, OTHERS, KINDS };
    static const struct column columns[] = {
        {"From", COLUMN_NUMBER, false},    {"Compiles", COLUMN_NUMBER, false},
        {"Aborts", COLUMN_NUMBER, false},  {"Deopts", COLUMN_NUMBER, false},
        {"Unloads", COLUMN_NUMBER, false}, {"Others", COLUMN_NUMBER, true},
    };
    uint64_t start_ns = moments->items[0].time_ns;
    uint64_t step_ns = (moments->items[moments->count - 1].time_ns - start_ns) / PERIODS + 1;
    if (!start_ns || step_ns < NS_PER_MS)
        return;
    uint64_t counts[PERIODS][KINDS] = {0};
    VEC_FOR (moment, *moments) {
        struct entry entry = entry_of(report, moment);
        const struct activity *event = moment->kind == MOMENT_EVENT ? entry.activity : NULL;
        enum jb_jit_event_kind kind = event ? event->kind : 0;
        bool is_compile = (moment->kind == MOMENT_LOAD || kind == JB_JIT_COMPILED) &&
                          entry.code != NO_ID &&
                          role_is_compile(report->compiles.loads.items[entry.code].role);
        int column = is_compile                                           ? COMPILES
                     : kind == JB_JIT_ABORTED                             ? ABORTS
                     : kind == JB_JIT_DEOPTIMIZED                         ? DEOPTIMIZATIONS
                     : kind == JB_JIT_FREED || moment->kind == MOMENT_END ? ENDS
                                                                          : OTHERS;
        counts[(moment->time_ns - start_ns) / step_ns][column] +=
            event && column != OTHERS ? event->count : 1;
    }
    TABLE(table, columns);
    for (size_t period = 0; period < PERIODS; period++) {
        add_moment_cell(&table, report->profile, start_ns + period * step_ns);
        for (size_t kind = 0; kind < KINDS; kind++)
            add_count_cell(&table, counts[period][kind]);
    }
    table_print(&table, report->out);
    fputc('\n', report->out->stream);
}

void code_print_timeline(const struct code_report *report)
{
    const struct code_options *options = report->options;
    AUTO(vec)
    moment_list moments = options->view == CODE_EVENTS ? moments_reported(&report->compiles)
                                                       : moments_of(&report->compiles);
    size_t count = 0, limit = rows_to_show(options->limit, options->is_json);
    VEC_FOR (moment, moments)
        if (is_wanted(report, moment))
            moments.items[count++] = *moment;
    moments.count = count;
    if (count > limit && !options->is_json)
        print_periods(report, &moments);
    moments.count = MIN(count, limit);
    if (options->is_json) {
        struct json_rows rows = json_rows_begin(report->out->stream, NULL, NULL);
        VEC_FOR (moment, moments)
            json_rows_add(&rows, moment_json(report, moment));
        json_rows_end(&rows);
        return;
    }
    if (!count)
        terminal_paragraph(report->out, STYLE_FAINT, 0, "%s",
                           options->view == CODE_EVENTS && !report->profile->activities.count
                               ? "The JIT reported no events; --timeline shows its loads."
                               : "No events.");
    print_moments(report, &moments);
    print_rows_left_out(report->out, moments.count, count, "later event");
}
