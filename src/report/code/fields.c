#include "report/code/views.h"

#include <inttypes.h>

static const struct {
    const char *key;
    const char *noun; /* NULL for a duration. */
    bool is_tally;    /* Of events, so that none reported means 0. */
} measure_forms[MEASURE_COUNT] = {
    [MEASURE_LOOPS] = {"loops", "loop", true},
    [MEASURE_ENTRIES] = {"entries", "entry trace", true},
    [MEASURE_BRIDGES] = {"bridges", "bridge", true},
    [MEASURE_GUARDS] = {"guards", "guard", false},
    [MEASURE_OPERATIONS] = {"operations", "operation", false},
    [MEASURE_COMPILE_NS] = {"compile_ns", NULL, false},
    [MEASURE_EXECUTIONS] = {"executions", "execution", false},
    [MEASURE_ITERATIONS] = {"iterations", "iteration", false},
    [MEASURE_GUARD_FAILURES] = {"guard_failures", "guard failure", false},
    [MEASURE_ABORTS] = {"aborts", "abort", true},
    [MEASURE_ABORT_NS] = {"abort_ns", NULL, false},
    [MEASURE_DEOPTIMIZATIONS] = {"deoptimizations", "deoptimization", true},
};

void add_measure_cell(struct table *table, const struct measures *measures, enum measure measure)
{
    uint64_t value = measure_of(measures, measure);
    if (value && !measure_forms[measure].noun)
        table_add(table, STYLE_PLAIN, figure_duration(value).text);
    else if (measure == MEASURE_EXECUTIONS && measure_is_reported(measures, measure))
        table_add(table, STYLE_PLAIN, figure_count(value).text);
    else
        add_count_cell(table, value);
}

void add_pid_cell(struct table *table, const struct code_report *report, uint32_t process)
{
    add_id_cell(table, report->has_processes ? report->profile->processes.items[process].pid : 0);
}

void add_to_list(text_buffer *list, const char *format, ...)
{
    AUTO(free) char *item = NULL;
    FORMAT_ARGUMENTS(item, format);
    text_append(list, span_of(list->count ? ", " : ""));
    text_append(list, span_of(item));
}

static void print_measures(const struct code_report *report, const struct measures *measures)
{
    AUTO(vec) text_buffer list = {0};
    uint64_t loops = measure_of(measures, MEASURE_LOOPS);
    uint64_t entries = measure_of(measures, MEASURE_ENTRIES);
    bool traces = loops || entries;
    /* PyPy's summary counts both kinds as loops. */
    if (loops && entries)
        add_to_list(&list, "%s (%s, %s)", figure_counted(loops + entries, "root trace").text,
                    figure_counted(loops, "loop").text,
                    figure_counted(entries, "entry trace").text);
    for (enum measure i = loops && entries ? MEASURE_BRIDGES : 0; i < MEASURE_COUNT; i++) {
        bool shows_zero = traces && (i == MEASURE_BRIDGES || i == MEASURE_ABORTS);
        if (measure_forms[i].noun && (measure_of(measures, i) || shows_zero))
            add_to_list(&list, "%s",
                        figure_counted(measure_of(measures, i), measure_forms[i].noun).text);
    }
    if (list.count)
        terminal_paragraph(report->out, STYLE_PLAIN, 0, "%s", text_end(&list));
}

void code_print_sum(const struct code_report *report, const struct code_sum *sum, const char *of)
{
    AUTO(vec) text_buffer list = {0};
    uint64_t compile_ns = measure_of(sum->measures, MEASURE_COMPILE_NS);
    uint64_t abort_ns = measure_of(sum->measures, MEASURE_ABORT_NS);
    add_to_list(&list, "%s%s", figure_counted(sum->compiles, "compile").text, of);
    if (sum->osr_compiles)
        add_to_list(&list, "%s for on-stack replacement", figure_count(sum->osr_compiles).text);
    if (sum->size)
        add_to_list(&list, "%s of code", figure_bytes(sum->size).text);
    if (compile_ns)
        add_to_list(&list, "%s compiling", figure_duration(compile_ns).text);
    if (abort_ns)
        add_to_list(&list, "%s lost to aborts", figure_duration(abort_ns).text);
    if (sum->samples)
        add_to_list(&list, "%s of %s", figure_percent(sum->samples, report->compiles.samples).text,
                    figure_counted(report->compiles.samples, "sample").text);
    terminal_paragraph(report->out, STYLE_PLAIN, 0, "%s", text_end(&list));
    print_measures(report, sum->measures);
}

struct figure unit_label(const struct compiles *compiles, uint32_t code)
{
    const struct load *load = &compiles->loads.items[code];
    const struct activity *compiled = load->events ? load->events->compiled : NULL;
    /* A tracing JIT counts its loops from 0, and calls a bridge after its guard. */
    bool has_number =
        compiled && (compiled->number || load->role == ROLE_LOOP) && compiled->number <= UINT32_MAX;
    const char *osr = load->is_osr && load->role == ROLE_FUNCTION ? " (OSR)" : "";
    return has_number ? figure_of("%s %" PRIu64 "%s", role_names[load->role], compiled->number, osr)
                      : figure_of("%s%s", role_names[load->role], osr);
}

struct figure guard_label(uint64_t guard, uint32_t offset)
{
    return guard > UINT32_MAX ? figure_of("guard 0x%" PRIx64, guard)
           : guard || !offset ? figure_of("guard %" PRIu64, guard)
                              : figure_of("guard at +0x%x", offset);
}

static void put_measure(json_t *object, const struct measures *measures, enum measure measure)
{
    bool is_known = measure_forms[measure].is_tally || measure_is_reported(measures, measure);
    json_put(object, measure_forms[measure].key,
             json_count_if(is_known, measure_of(measures, measure)));
}

void put_unit(json_t *object, const struct code_report *report, uint32_t code)
{
    static const struct load_events none = {0};
    const struct load *load = &report->compiles.loads.items[code];
    json_put(object, "unit", json_string_nocheck(role_names[load->role]));
    json_put(object, "is_compile", json_boolean(role_is_compile(load->role)));
    json_put(object, "is_osr", json_boolean(load->is_osr));
    json_put(object, "parent", json_id(load->parent));
    if (!report->profile->activities.count)
        return;
    const struct load_events *events = load->events ? load->events : &none;
    const struct activity *attached = events->attached;
    json_put(object, "number",
             events->compiled ? json_count(events->compiled->number) : json_null());
    json_put(object, "guard", attached ? json_count(attached->guard) : json_null());
    json_put(object, "guard_offset",
             attached && attached->offset ? json_count(attached->offset) : json_null());
    for (enum measure i = MEASURE_BRIDGES; i < MEASURE_COUNT; i++)
        if (i != MEASURE_ABORTS && i != MEASURE_ABORT_NS)
            put_measure(object, &events->measures, i);
    json_put(object, "end_reason", json_text(events->freed ? events->freed->reason : ""));
}

void put_sum(json_t *object, const struct code_report *report, const struct code_sum *sum)
{
    json_put(object, "loads", json_count(sum->loads));
    json_put(object, "compiles", json_count(sum->compiles));
    json_put(object, "osr_compiles", json_count(sum->osr_compiles));
    json_put(object, "size", json_count(sum->size));
    json_put(object, "samples", json_count(sum->samples));
    for (enum measure i = 0; i < MEASURE_COUNT && report->profile->activities.count; i++)
        put_measure(object, sum->measures, i);
}

void add_code_place_cell(struct table *table, const struct function *function)
{
    if (*function->file)
        add_place_cell(table, function);
    else
        table_add(table, STYLE_PLAIN, "");
}

const struct function *function_or_none(const struct profile *profile, uint32_t function)
{
    static const struct function none = {.name = "", .file = "", .library = ""};
    return function == NO_ID ? &none : &profile->functions.items[function];
}

void put_function_with_id(json_t *object, const struct profile *profile, uint32_t function)
{
    json_put(object, "function_id", json_id(function));
    put_function(object, "function", function_or_none(profile, function));
}
