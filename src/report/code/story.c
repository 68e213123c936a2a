/* One function: its units, its aborts and deoptimizations, and where it was inlined. */
#include "report/code/views.h"

#include "base/saturating.h"
#include "base/sort.h"
#include "model/roles.h"
#include "report/top_rows.h"

enum { MAX_INDENTED_DEPTH = 12, ROWS_OF_A_SMALL_TABLE = 10 };

struct unit {
    uint64_t size, samples; /* With its parts. */
    uint64_t recompiled_ns; /* When its process next compiled the function, or 0. */
    uint32_t code, depth;
    uint32_t parent, first_child, next_sibling; /* Among the units; or NO_ID. */
    uint32_t guard_offset;
};

typedef VEC(struct unit) unit_list;

/* The function's loads, and the bridges that descend from them, whichever function they start in.
 */
static unit_list gather_units(const struct compiles *compiles, uint32_t function)
{
    const struct code *codes = compiles->profile->codes.items;
    unit_list units = {0};
    CLEANUP(u64map_free) struct u64map places = {0};
    for (uint32_t i = first_load_of(compiles, function); i < compiles->loads.count; i++) {
        const struct load *load = &compiles->loads.items[i];
        uint32_t parent =
            load->parent == NO_ID ? NO_ID : (uint32_t)u64map_get(&places, load->parent) - 1;
        if ((parent == NO_ID && codes[i].function != function) ||
            !compiles_include(compiles, codes[i].process))
            continue;
        if (parent < units.count && load->role == ROLE_PART) {
            units.items[parent].size = saturating_sum(units.items[parent].size, codes[i].size);
            units.items[parent].samples += load->samples;
            continue;
        }
        const struct activity *attached = load->events ? load->events->attached : NULL;
        VEC_PUSH(units, (struct unit){codes[i].size, load->samples, .code = i, .parent = parent,
                                      .first_child = NO_ID, .next_sibling = NO_ID,
                                      .guard_offset = attached ? attached->offset : 0});
        *u64map_slot(&places, i) = units.count;
    }
    return units;
}

/* On-stack replacement stands beside the function's code, and is followed only by more of itself.
 */
static void find_recompiles(const struct compiles *compiles, unit_list *units)
{
    CLEANUP(u64map_free) struct u64map next_ns = {0};
    for (size_t i = units->count; i--;) {
        struct unit *unit = &units->items[i];
        const struct load *load = &compiles->loads.items[unit->code];
        const struct code *code = &compiles->profile->codes.items[unit->code];
        if (load->role != ROLE_FUNCTION || load->is_osr || !code->time_ns ||
            compiler_of(compiles->profile, code->function, code->process)->recompiles ==
                RECOMPILES_ROUTINELY)
            continue;
        uint64_t *next = u64map_slot(&next_ns, code->process);
        unit->recompiled_ns = *next;
        *next = code->time_ns;
    }
}

/* Each unit, followed by its bridges in the order of their guards. */
static index_list in_tree_order(unit_list *units)
{
    struct sibling {
        uint32_t offset, unit;
    };
    AUTO(vec) VEC(struct sibling) by_guard = {0};
    VEC_GROW_TO(by_guard, units->count);
    for (uint32_t i = 0; i < units->count; i++) {
        struct unit *unit = &units->items[i];
        by_guard.items[i].unit = i;
        if (unit->parent != NO_ID) {
            by_guard.items[i].offset = unit->guard_offset;
            unit->depth = units->items[unit->parent].depth + 1;
        }
    }
    VEC_SORT_BY(by_guard, .offset);
    uint32_t at = NO_ID;
    for (size_t i = by_guard.count; i--;) {
        struct unit *unit = &units->items[by_guard.items[i].unit];
        uint32_t *first = unit->parent == NO_ID ? &at : &units->items[unit->parent].first_child;
        unit->next_sibling = *first;
        *first = by_guard.items[i].unit;
    }
    index_list order = {0};
    while (at != NO_ID) {
        VEC_PUSH(order, at);
        const struct unit *unit = &units->items[at];
        at = unit->first_child;
        for (; at == NO_ID && unit;
             unit = unit->parent == NO_ID ? NULL : &units->items[unit->parent])
            at = unit->next_sibling;
    }
    return order;
}

static char *fate_of(const struct code_report *report, const struct unit *unit)
{
    const struct profile *profile = report->profile;
    const struct load_events *events = report->compiles.loads.items[unit->code].events;
    const struct activity *event = !events               ? NULL
                                   : events->deoptimized ? events->deoptimized
                                                         : events->freed;
    uint64_t end_ns = profile_code_end_ns(profile, unit->code);
    if (event)
        return xformat("%s at %s%s%s", event == events->freed ? "freed" : "deoptimized",
                       figure_moment(profile, event->time_ns).text, *event->reason ? ": " : "",
                       event->reason);
    if (unit->recompiled_ns && (!end_ns || unit->recompiled_ns <= end_ns))
        return xformat("recompiled at %s", figure_moment(profile, unit->recompiled_ns).text);
    /* A later block overwrites the jump with which the first one ends. */
    const struct code *code = &profile->codes.items[unit->code];
    if (end_ns && compiler_of(profile, code->function, code->process)->unit != COMPILES_BLOCKS)
        return xformat("%s at %s", code_end_word(profile, unit->code),
                       figure_moment(profile, end_ns).text);
    return xstrdup("");
}

static char *origin_of(const struct code_report *report, const struct unit *unit)
{
    const struct load *load = &report->compiles.loads.items[unit->code];
    const struct activity *attached = load->events ? load->events->attached : NULL;
    text_buffer origin = {0};
    if (unit->parent == NO_ID && load->parent != NO_ID) {
        uint32_t owner = report->profile->codes.items[load->parent].function;
        add_to_list(&origin, "%s of %s", unit_label(&report->compiles, load->parent).text,
                    report->profile->functions.items[owner].name);
    }
    if (attached)
        add_to_list(&origin, "%s", guard_label(attached->guard, attached->offset).text);
    return text_end(&origin);
}

static char *lead_of(const struct terminal *out, const unit_list *units, const struct unit *unit)
{
    const char *pieces[MAX_INDENTED_DEPTH] = {0};
    for (const struct unit *at = unit; at->parent != NO_ID; at = &units->items[at->parent]) {
        if (at->depth > MAX_INDENTED_DEPTH && at != unit)
            continue;
        const char **piece = &pieces[MIN(at->depth, MAX_INDENTED_DEPTH) - 1];
        bool is_last = at->next_sibling == NO_ID;
        if (at == unit)
            *piece = out->has_unicode ? (is_last ? "└" : "├") : (is_last ? "`" : "|");
        else if (!*piece)
            *piece = is_last ? " " : out->has_unicode ? "│" : "|";
    }
    text_buffer lead = {0};
    for (size_t i = 0; i < MAX_INDENTED_DEPTH && pieces[i]; i++)
        text_append(&lead, span_of(pieces[i]));
    text_append(&lead, span_of(!unit->depth ? "" : out->has_unicode ? "─" : "-"));
    return text_end(&lead);
}

static void add_unit_row(struct table *table, const struct code_report *report, uint32_t function,
                         const unit_list *units, const struct unit *unit, bool shows_tier)
{
    static const enum measure measures[] = {
        MEASURE_EXECUTIONS, MEASURE_ITERATIONS, MEASURE_GUARD_FAILURES,
        MEASURE_GUARDS,     MEASURE_OPERATIONS, MEASURE_COMPILE_NS,
    };
    const struct profile *profile = report->profile;
    const struct code *code = &profile->codes.items[unit->code];
    const struct load_events *events = report->compiles.loads.items[unit->code].events;
    struct source_line guard = compiles_guard_line(&report->compiles, unit->code);
    AUTO(free) char *lead = lead_of(report->out, units, unit);
    AUTO(free) char *origin = origin_of(report, unit);
    AUTO(free) char *fate = fate_of(report, unit);
    AUTO(free)
    char *line = guard.line ? xformat("%s:%u", file_name_of(guard.file), guard.line) : NULL;
    add_moment_cell(table, profile, code->time_ns);
    table_add_after(table, lead, STYLE_PLAIN, unit_label(&report->compiles, unit->code).text);
    table_add(table, tier_style(code->tier), shows_tier ? code->tier : "");
    add_count_cell(table, unit->samples);
    table_add(table, STYLE_PLAIN, fate);
    table_add(table, STYLE_PLAIN, line ? line : "");
    table_add(table, STYLE_PLAIN,
              code->function == function ? "" : profile->functions.items[code->function].name);
    add_pid_cell(table, report, code->process);
    add_count_cell(table, unit->size);
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        add_measure_cell(table, events ? &events->measures : NULL, measures[i]);
    table_add(table, STYLE_FAINT, origin);
    add_address_cell(table, code->address);
}

static void print_units(const struct code_report *report, uint32_t function)
{
    static const struct column columns[] = {
        {"Loaded", COLUMN_NUMBER, false},    {"Unit", COLUMN_WORD, false},
        {"Tier", COLUMN_WORD, false},        {"Samples", COLUMN_NUMBER, false},
        {"Fate", COLUMN_NAME, false},        {"Guard's line", COLUMN_PATH, false},
        {"Starts in", COLUMN_NAME, true},    {"PID", COLUMN_NUMBER, true},
        {"Size", COLUMN_NUMBER, true},       {"Executions", COLUMN_NUMBER, true},
        {"Iterations", COLUMN_NUMBER, true}, {"Exits", COLUMN_NUMBER, true},
        {"Guards", COLUMN_NUMBER, true},     {"Ops", COLUMN_NUMBER, true},
        {"Compiling", COLUMN_NUMBER, true},  {"From", COLUMN_WORD, true},
        {"Address", COLUMN_NUMBER, true},
    };
    TABLE(table, columns);
    AUTO(vec) unit_list units = gather_units(&report->compiles, function);
    if (!units.count)
        return;
    find_recompiles(&report->compiles, &units);
    AUTO(vec) index_list order = in_tree_order(&units);
    size_t shown = MIN(order.count, rows_to_show(report->options->limit, false));
    bool shows_tiers = false;
    VEC_FOR (unit, units)
        shows_tiers |= report->profile->codes.items[unit->code].tier != code_only_tier(report);
    for (size_t i = 0; i < shown; i++)
        add_unit_row(&table, report, function, &units, &units.items[order.items[i]], shows_tiers);
    fputc('\n', report->out->stream);
    table_print(&table, report->out);
    print_rows_left_out(report->out, shown, order.count, "later unit");
}

static size_t small_limit(const struct code_report *report)
{
    return report->options->limit == DEFAULT_LIMIT ? ROWS_OF_A_SMALL_TABLE : report->options->limit;
}

static void print_small_table(const struct code_report *report, struct table *table, size_t count,
                              const char *noun)
{
    if (!count)
        return;
    fputc('\n', report->out->stream);
    table_print(table, report->out);
    print_rows_left_out(report->out, MIN(count, small_limit(report)), count, noun);
}

static void print_reasons(const struct code_report *report, uint32_t function,
                          enum jb_jit_event_kind kind, const char *title)
{
    const struct column columns[] = {
        {title, COLUMN_NUMBER, false},  {"First", COLUMN_NUMBER, true},
        {"Last", COLUMN_NUMBER, true},  {"Time lost", COLUMN_NUMBER, true},
        {"Reason", COLUMN_NAME, false},
    };
    TABLE(table, columns);
    AUTO(vec) reason_sums reasons = compiles_reasons(&report->compiles, kind, false);
    size_t count = 0;
    VEC_FOR (sum, reasons) {
        if (sum->function != function || count++ >= small_limit(report))
            continue;
        add_count_cell(&table, sum->count);
        add_moment_cell(&table, report->profile, sum->first_ns);
        add_moment_cell(&table, report->profile, sum->last_ns);
        table_add(&table, STYLE_PLAIN,
                  sum->duration_ns ? figure_duration(sum->duration_ns).text : "");
        table_add(&table, STYLE_PLAIN, *sum->reason ? sum->reason : "(none given)");
    }
    print_small_table(report, &table, count, "reason");
}

struct caller {
    uint64_t units, samples;
    uint32_t function;
};

static int most_sampled_first(const void *left, const void *right)
{
    const struct caller *a = left, *b = right;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples)
           : a->units != b->units   ? COMPARE(b->units, a->units)
                                    : COMPARE(a->function, b->function);
}

static void print_inlinings(const struct code_report *report, uint32_t function)
{
    static const struct column columns[] = {
        {"Inlined in", COLUMN_NAME, false},
        {"Units", COLUMN_NUMBER, false},
        {"Their samples", COLUMN_NUMBER, false},
        {"Place", COLUMN_PATH, false},
    };
    TABLE(table, columns);
    AUTO(vec) VEC(struct caller) callers = {0};
    CLEANUP(u64map_free) struct u64map places = {0};
    VEC_FOR (inlining, report->compiles.inlinings) {
        if (inlining->function != function)
            continue;
        uint32_t index = report->profile->codes.items[inlining->code].function;
        uint64_t *place = u64map_slot(&places, index);
        *place = *place ? *place : callers.count + 1;
        VEC_GROW_TO(callers, *place);
        struct caller *caller = &callers.items[*place - 1];
        *caller = (struct caller){
            caller->units + 1,
            caller->samples + report->compiles.loads.items[inlining->code].samples, index};
    }
    size_t count = callers.count;
    VEC_KEEP_TOP(callers, small_limit(report), most_sampled_first);
    VEC_FOR (caller, callers) {
        table_add(&table, STYLE_PLAIN, report->profile->functions.items[caller->function].name);
        add_count_cell(&table, caller->units);
        add_count_cell(&table, caller->samples);
        add_code_place_cell(&table, &report->profile->functions.items[caller->function]);
    }
    print_small_table(report, &table, count, "caller");
}

void code_print_story(const struct code_report *report, const finding_list *findings,
                      uint32_t function)
{
    const struct function *subject = &report->profile->functions.items[function];
    terminal_paragraph(report->out, STYLE_BOLD, 0, "%s%s%s%s%.0u", subject->name,
                       *subject->file ? "  " : "", subject->file,
                       *subject->file && subject->line ? ":" : "",
                       *subject->file ? subject->line : 0);
    code_print_sum(report, &report->compiles.functions.items[function].sum, "");
    VEC_FOR (finding, *findings) {
        if (finding->function != function)
            continue;
        fputc('\n', report->out->stream);
        code_print_finding(report, finding);
    }
    print_units(report, function);
    print_reasons(report, function, JB_JIT_ABORTED, "Aborts");
    print_reasons(report, function, JB_JIT_DEOPTIMIZED, "Deopts");
    print_inlinings(report, function);
}
