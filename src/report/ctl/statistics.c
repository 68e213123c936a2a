#include "report/ctl/statistics.h"

#include "model/moments.h"
#include "report/fields.h"

enum { ROWS_OF_EACH_TABLE = 10 };

static const char *const unit_names[] = {[JB_UNIT_FUNCTION] = "function",
                                         [JB_UNIT_LOOP] = "loop",
                                         [JB_UNIT_ENTRY] = "entry",
                                         [JB_UNIT_BRIDGE] = "bridge",
                                         [JB_UNIT_PART] = "part"};

static uint64_t trouble_of(const struct jb_totals *totals)
{
    return totals->compiles + totals->aborts + totals->deoptimizations;
}

static int busiest_first(const void *left, const void *right)
{
    const struct jb_function_stats *a = left, *b = right;
    int order = COMPARE(trouble_of(&b->totals), trouble_of(&a->totals));
    return order ? order : strcmp(a->name, b->name);
}

static int newest_first(const void *left, const void *right)
{
    const struct jb_unit_stats *a = left, *b = right;
    int order = COMPARE(b->time_ns, a->time_ns);
    return order ? order : COMPARE(b->code, a->code);
}

static uint64_t age_ns(const struct jbi_snapshot *snapshot, uint64_t time_ns)
{
    return snapshot->head.time_ns - MIN(time_ns, snapshot->head.time_ns);
}

/* ---- JSON ---- */

static json_t *json_source(const char *name, const char *file, uint32_t line)
{
    json_t *object = json_object();
    json_put(object, "name", json_text(name));
    json_put(object, "file", json_text(file));
    json_put(object, "line", json_count_if(line, line));
    return object;
}

static json_t *with_totals(json_t *object, const struct jb_totals *totals)
{
#define PUT_TOTAL(member) json_put(object, #member, json_count(totals->member));
    JBI_FOR_EACH_TOTAL(PUT_TOTAL)
#undef PUT_TOTAL
    return object;
}

static json_t *json_function(const struct jb_function_stats *function)
{
    json_t *object = json_source(function->name, function->file, function->line);
    json_put(object, "live_units", json_count(function->live_units));
    json_put(object, "last_reason", json_text(function->last_reason));
    return with_totals(object, &function->totals);
}

static json_t *json_unit(const struct jb_unit_stats *unit)
{
    json_t *object = json_source(unit->name, unit->file, unit->line);
    json_put(object, "id", json_integer(unit->code));
    json_put(object, "parent", unit->parent ? json_integer(unit->parent) : json_null());
    json_put(object, "unit", json_text(unit_names[unit->unit]));
    json_put(object, "number", json_count(unit->number));
    json_put(object, "tier", json_text(unit->tier));
    json_put(object, "address", json_address((uintptr_t)unit->start));
    json_put(object, "size", json_count(unit->size));
    json_put(object, "time_ns", json_count(unit->time_ns));
    json_put(object, "guards", json_count(unit->guards));
    json_put(object, "operations", json_count(unit->operations));
    json_put(object, "guard_failures", json_count(unit->guard_failures));
    json_put(object, "executions", json_count(unit->executions));
    return object;
}

static json_t *json_event(const struct jb_recent_event *event)
{
    const struct jb_jit_event *jit = &event->jit;
    json_t *object = json_source(jit->name, jit->file, jit->line);
    json_put(object, "kind", json_text(activity_names[jit->kind]));
    json_put(object, "time_ns", json_count(event->time_ns));
    json_put(object, "id", jit->code ? json_integer(jit->code) : json_null());
    json_put(object, "reason", json_text(jit->reason));
    json_put(object, "count", json_count(jit->count));
    json_put(object, "duration_ns", json_count(jit->duration_ns));
    return object;
}

static void print_json(const struct ctl_output *output, const struct jbi_snapshot *snapshot,
                       size_t limit)
{
    const struct jb_snapshot *head = &snapshot->head;
    json_t *header = json_object(), *functions = json_array(), *events = json_array();
    for (size_t i = 0; i < MIN(limit, head->function_count); i++)
        json_array_append_new(functions, json_function(&snapshot->functions[i]));
    for (size_t i = head->event_count - MIN(limit, head->event_count); i < head->event_count; i++)
        json_array_append_new(events, json_event(&snapshot->events[i]));
    json_put(header, "pid", json_count(output->pid));
    json_put(header, "time_ns", json_count(head->time_ns));
    json_put(header, "since_ns", json_count(head->since_ns));
    json_put(header, "missed_events", json_count(head->missed_events));
    json_put(header, "totals", with_totals(json_object(), &head->totals));
    json_put(header, "functions", functions);
    json_put(header, "events", events);
    struct json_rows rows = json_rows_begin(output->out->stream, header, "units");
    for (size_t i = 0; i < MIN(limit, head->unit_count); i++)
        json_rows_add(&rows, json_unit(&snapshot->units[i]));
    json_rows_end(&rows);
}

/* ---- Text ---- */

static void print_totals(const struct terminal *out, const struct jbi_snapshot *snapshot)
{
    const struct jb_totals *totals = &snapshot->head.totals;
    const struct {
        uint64_t count;
        const char *noun;
    } counts[] = {{totals->loops, "loop"},
                  {totals->bridges, "bridge"},
                  {totals->guards, "guard"},
                  {totals->operations, "operation"},
                  {totals->aborts, "abort"},
                  {totals->deoptimizations, "deoptimization"},
                  {totals->guard_failures, "guard failure"},
                  {totals->frees, "free"},
                  {totals->executions, "execution"}};
    AUTO(free)
    char *time = totals->compile_ns
                     ? xformat(", %s compiling", figure_fine_duration(totals->compile_ns).text)
                     : NULL;
    AUTO(vec) text_buffer list = {0};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (!counts[i].count)
            continue;
        text_append(&list, span_of(list.count ? ", " : "; "));
        text_append(&list, span_of(figure_counted(counts[i].count, counts[i].noun).text));
    }
    terminal_paragraph(out, STYLE_PLAIN, 0, "In %s: %s, %s of code%s%s",
                       figure_duration(age_ns(snapshot, snapshot->head.since_ns)).text,
                       figure_counted(totals->compiles, "compile").text,
                       figure_bytes(totals->code_bytes).text, time ? time : "", text_end(&list));
}

static void print_section(const struct terminal *out, struct table *table, size_t count,
                          size_t limit, const char *noun)
{
    if (!count)
        return;
    fputc('\n', out->stream);
    table_print(table, out);
    print_rows_left_out(out, MIN(limit, count), count, noun);
}

static void print_functions(const struct terminal *out, const struct jbi_snapshot *snapshot,
                            size_t limit)
{
    static const struct column columns[] = {
        {"Compiles", COLUMN_NUMBER, false},  {"Loops", COLUMN_NUMBER, true},
        {"Bridges", COLUMN_NUMBER, true},    {"Aborts", COLUMN_NUMBER, false},
        {"Deopts", COLUMN_NUMBER, false},    {"Executions", COLUMN_NUMBER, true},
        {"Function", COLUMN_NAME, false},    {"Source", COLUMN_PATH, false},
        {"Last reason", COLUMN_PROSE, false}};
    TABLE(table, columns);
    for (size_t i = 0; i < MIN(limit, snapshot->head.function_count); i++) {
        const struct jb_function_stats *function = &snapshot->functions[i];
        const struct jb_totals *totals = &function->totals;
        const uint64_t counts[] = {totals->compiles, totals->loops,           totals->bridges,
                                   totals->aborts,   totals->deoptimizations, totals->executions};
        for (size_t column = 0; column < COUNT_OF(counts); column++)
            add_count_cell(&table, counts[column]);
        table_add(&table, STYLE_PLAIN, function->name);
        add_place_cell(&table, &(struct function){
                                   .file = function->file, .line = function->line, .library = ""});
        table_add(&table, STYLE_PLAIN, function->last_reason);
    }
    print_section(out, &table, snapshot->head.function_count, limit, "function");
}

static void print_units(const struct terminal *out, const struct jbi_snapshot *snapshot,
                        size_t limit)
{
    static const struct column columns[] = {
        {"Address", COLUMN_WORD, true},      {"Bytes", COLUMN_NUMBER, false},
        {"Guards", COLUMN_NUMBER, true},     {"Operations", COLUMN_NUMBER, true},
        {"Executions", COLUMN_NUMBER, true}, {"Unit", COLUMN_WORD, false},
        {"Tier", COLUMN_WORD, false},        {"Live code, newest first", COLUMN_NAME, false}};
    TABLE(table, columns);
    for (size_t i = 0; i < MIN(limit, snapshot->head.unit_count); i++) {
        const struct jb_unit_stats *unit = &snapshot->units[i];
        add_address_cell(&table, (uintptr_t)unit->start);
        add_count_cell(&table, unit->size);
        add_count_cell(&table, unit->guards);
        add_count_cell(&table, unit->operations);
        add_count_cell(&table, unit->executions);
        table_add(&table, STYLE_PLAIN, unit->unit ? unit_names[unit->unit] : "");
        table_add(&table, tier_style(unit->tier), unit->tier);
        table_add(&table, STYLE_PLAIN, unit->name);
    }
    print_section(out, &table, snapshot->head.unit_count, limit, "unit");
}

static void print_events(const struct terminal *out, const struct jbi_snapshot *snapshot,
                         size_t limit)
{
    static const struct column columns[] = {{"Ago", COLUMN_NUMBER, false},
                                            {"Event", COLUMN_WORD, false},
                                            {"Of", COLUMN_NAME, false},
                                            {"Detail", COLUMN_PROSE, false}};
    TABLE(table, columns);
    /* Counts of executions are in the other tables, and here would crowd out all else. */
    AUTO(vec) VEC(const struct jb_recent_event *) listed = {0};
    for (size_t i = 0; i < snapshot->head.event_count; i++)
        if (snapshot->events[i].jit.kind != JB_JIT_EXECUTED)
            VEC_PUSH(listed, &snapshot->events[i]);
    size_t count = listed.count;
    for (size_t i = count - MIN(limit, count); i < count; i++) {
        const struct jb_recent_event *event = listed.items[i];
        table_add(&table, STYLE_FAINT, figure_duration(age_ns(snapshot, event->time_ns)).text);
        table_add(&table, STYLE_PLAIN, activity_names[event->jit.kind]);
        table_add(&table, STYLE_PLAIN, event->jit.name);
        table_add(&table, STYLE_PLAIN, event->jit.reason);
    }
    print_section(out, &table, count, limit, "earlier event");
}

void ctl_print_statistics(const struct ctl_output *output, struct jbi_snapshot *snapshot,
                          size_t limit)
{
    vec_sort(snapshot->functions, snapshot->head.function_count, sizeof *snapshot->functions,
             busiest_first);
    vec_sort(snapshot->units, snapshot->head.unit_count, sizeof *snapshot->units, newest_first);
    if (output->is_json) {
        print_json(output, snapshot, rows_to_show(limit, true));
        return;
    }
    limit = limit == DEFAULT_LIMIT ? ROWS_OF_EACH_TABLE : limit;
    print_totals(output->out, snapshot);
    print_functions(output->out, snapshot, limit);
    print_units(output->out, snapshot, limit);
    print_events(output->out, snapshot, limit);
}
