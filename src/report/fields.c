#include "report/fields.h"

#include "base/clock.h"
#include "model/code_map.h"
#include "report/figure.h"
#include "report/top_rows.h"
#include "runtimes/runtime.h"

#include <inttypes.h>

enum { ROWS_FOR_A_PERSON = 30 };

size_t rows_to_show(size_t limit, bool is_json)
{
    return limit != DEFAULT_LIMIT ? limit : is_json ? NO_LIMIT : ROWS_FOR_A_PERSON;
}

void print_rows_left_out(const struct terminal *out, size_t shown, size_t count, const char *noun)
{
    if (shown == count)
        return;
    fputc('\n', out->stream);
    terminal_paragraph(out, STYLE_FAINT, 0, "%s left out; --limit N or --limit all shows more.",
                       figure_counted(count - shown, noun).text);
}

void print_command(const struct terminal *out, const struct profile *profile)
{
    if (!*profile->command)
        return;
    AUTO(free) char *command = text_printable(profile->command);
    const char *ellipsis = "";
    if (out->width && text_width(command) > out->width) {
        ellipsis = terminal_ellipsis(out);
        command[text_head(command, out->width - MIN(out->width, text_width(ellipsis))).length] = 0;
    }
    terminal_put(out, STYLE_BOLD, command);
    fprintf(out->stream, "%s\n", ellipsis);
}

enum style tier_style(const char *tier)
{
    static const struct {
        const char *tier;
        enum style style;
    } styles[] = {
        {TIER_INTERPRETED, STYLE_RED}, {TIER_BASELINE, STYLE_YELLOW}, {TIER_MIDDLE, STYLE_CYAN},
        {TIER_OPTIMIZED, STYLE_GREEN}, {TIER_JIT, STYLE_GREEN},       {TIER_NATIVE, STYLE_BLUE},
        {TIER_KERNEL, STYLE_MAGENTA},
    };
    for (size_t i = 0; i < COUNT_OF(styles); i++) {
        if (strcmp(styles[i].tier, tier) == 0)
            return styles[i].style;
    }
    return STYLE_PLAIN;
}

void add_percent_cell(struct table *table, const struct selection *selection, uint64_t samples)
{
    table_add(table, STYLE_PLAIN,
              samples ? figure_percent(samples, selection->base_count).text : "");
}

const char *amount_title(const struct selection *selection)
{
    static const char *const titles[METRIC_COUNT] = {[METRIC_SAMPLES] = "Time",
                                                     [METRIC_TIME] = "Time",
                                                     [METRIC_CALLS] = "Calls",
                                                     [METRIC_BYTES] = "Bytes",
                                                     [METRIC_ALLOCATIONS] = "Objects"};
    return titles[selection->metric];
}

static struct figure figure_amount(const struct selection *selection, uint64_t amount)
{
    uint64_t period_ns = selection->profile->period_ns;
    switch (selection->metric) {
    case METRIC_SAMPLES:
        return period_ns ? figure_duration(amount * period_ns) : (struct figure){0};
    case METRIC_TIME:
        return figure_fine_duration(amount);
    case METRIC_BYTES:
        return figure_bytes(amount);
    default:
        return figure_count(amount);
    }
}

void add_amount_cell(struct table *table, const struct selection *selection, uint64_t samples)
{
    table_add(table, STYLE_FAINT, samples ? figure_amount(selection, samples).text : "");
}

struct figure figure_moment(const struct profile *profile, uint64_t time_ns)
{
    return figure_of("%.3fs", (double)elapsed_ns(profile, time_ns) / NS_PER_S);
}

void add_moment_cell(struct table *table, const struct profile *profile, uint64_t time_ns)
{
    table_add(table, STYLE_PLAIN, time_ns ? figure_moment(profile, time_ns).text : "");
}

void add_count_cell(struct table *table, uint64_t count)
{
    table_add(table, STYLE_PLAIN, count ? figure_count(count).text : "");
}

void add_id_cell(struct table *table, uint32_t id)
{
    AUTO(free) char *text = xformat("%u", id);
    table_add(table, STYLE_PLAIN, id ? text : "");
}

void add_address_cell(struct table *table, uint64_t address)
{
    AUTO(free) char *text = xformat("0x%" PRIx64, address);
    table_add(table, STYLE_FAINT, text);
}

char *place_of(const struct function *function)
{
    return *function->file && function->line
               ? xformat("%s:%u", function->file, function->line)
               : xstrdup(*function->file ? function->file : function->library);
}

void add_place_cell(struct table *table, const struct function *function)
{
    AUTO(free) char *place = place_of(function);
    table_add(table, STYLE_FAINT, place);
}

void put_function(json_t *object, const char *name_key, const struct function *function)
{
    json_put(object, name_key, json_text(function->name));
    json_put(object, "file", json_text(function->file));
    json_put(object, "line", json_count_if(function->line, function->line));
    json_put(object, "column", json_count_if(function->column, function->column));
    json_put(object, "library", json_text(function->library));
    json_put(object, "is_named", json_boolean(function->is_named));
}

void put_load(json_t *object, const struct profile *profile, const struct code *code)
{
    uint32_t pid = code ? profile->processes.items[code->process].pid : 0;
    uint64_t time_ns = code ? code->time_ns : 0;
    json_put(object, "address", code ? json_address(code->address) : json_null());
    json_put(object, "size", code ? json_count(code->size) : json_null());
    json_put(object, "pid", json_count_if(pid, pid));
    json_put(object, "time_ns", json_count_if(time_ns, elapsed_ns(profile, time_ns)));
}

void put_samples(json_t *object, const struct selection *selection, uint64_t self, uint64_t total)
{
    const char *unit = selection->metric == METRIC_TIME ? "ns" : metric_names[selection->metric];
    json_put(object, figure_of("self_%s", unit).text, json_count(self));
    json_put(object, figure_of("total_%s", unit).text, json_count(total));
    if (selection->metric != METRIC_SAMPLES)
        return;
    uint64_t period_ns = selection->profile->period_ns;
    json_put(object, "self_ns", json_count_if(period_ns, self * period_ns));
    json_put(object, "total_ns", json_count_if(period_ns, total * period_ns));
}

const char *code_end_word(const struct profile *profile, uint32_t code)
{
    return code_map_was_unloaded(profile->code_map, code) ? "unloaded" : "replaced";
}
