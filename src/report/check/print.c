#include "report/check/check.h"
#include "report/figure.h"
#include "report/json.h"

enum { INDENT = 9 };

static const struct {
    const char *name, *plural;
    enum style style;
} levels[] = {
    [FAULT_ERROR] = {"error", "errors", STYLE_RED},
    [FAULT_WARNING] = {"warning", "warnings", STYLE_YELLOW},
    [FAULT_REMARK] = {"remark", "remarks", STYLE_FAINT},
};

/* The rules that were broken, the gravest first. Returns how many. */
static size_t list_broken(const struct faults *faults, enum rule_id broken[static RULE_COUNT])
{
    size_t count = 0;
    for (enum fault_level level = 0; level < FAULT_LEVEL_COUNT; level++)
        for (enum rule_id id = 0; id < RULE_COUNT; id++)
            if (faults->of[id].count && check_rules[id].level == level)
                broken[count++] = id;
    return count;
}

static const char *position_name(const struct faults *faults)
{
    return faults->is_map ? "line" : "offset";
}

static void print_contents(const char *path, const struct faults *faults,
                           const struct terminal *out)
{
    const struct {
        uint64_t count;
        const char *noun;
    } parts[] = {{faults->load_count, faults->is_map ? "symbol" : "load"},
                 {faults->move_count, "move"},
                 {faults->line_table_count, "line table"},
                 {faults->unwind_table_count, "unwind table"}};
    AUTO(vec) text_buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i].count)
            continue;
        text_append(&text, span_of(", "));
        text_append(&text, span_of(figure_counted(parts[i].count, parts[i].noun).text));
    }
    terminal_paragraph(out, STYLE_BOLD, 0, "%s: %s%s", path, faults->format, text_end(&text));
}

static void print_label(const struct terminal *out, enum style style, const char *label,
                        bool is_heading)
{
    int gap = INDENT - (int)strlen(label);
    fprintf(out->stream, "%*s", is_heading ? 0 : gap - 1, "");
    terminal_put(out, style, label);
    fprintf(out->stream, "%*s", is_heading ? gap : 1, "");
}

static void print_places(const struct faults *faults, const struct fault *fault,
                         const struct terminal *out)
{
    VEC_FOR (place, fault->places) {
        print_label(out, STYLE_FAINT, place == fault->places.items ? "where:" : "", false);
        if (place->position == WHOLE_FILE)
            terminal_paragraph(out, STYLE_PLAIN, INDENT, "%s", place->detail);
        else
            terminal_paragraph(out, STYLE_PLAIN, INDENT, "%s %" PRIu64 ": %s",
                               position_name(faults), place->position, place->detail);
    }
    if (fault->count > fault->places.count) {
        print_label(out, STYLE_FAINT, "", false);
        terminal_paragraph(out, STYLE_FAINT, INDENT, "and %s more, %s in all",
                           figure_count(fault->count - fault->places.count).text,
                           figure_count(fault->count).text);
    }
}

static void print_fault(const struct faults *faults, enum rule_id id, const struct terminal *out)
{
    const struct rule *rule = &check_rules[id];
    const struct fault *fault = &faults->of[id];
    fputc('\n', out->stream);
    print_label(out, levels[rule->level].style, levels[rule->level].name, true);
    terminal_paragraph(out, STYLE_BOLD, INDENT, "%s [%s]", rule->title, rule->name);
    print_places(faults, fault, out);
    print_label(out, STYLE_FAINT, "effect:", false);
    if (fault->lost_load_count)
        terminal_paragraph(out, STYLE_PLAIN, INDENT, "%s Here that is %s of %s.", rule->effect,
                           figure_count(fault->lost_load_count).text,
                           figure_counted(faults->load_count, "load").text);
    else
        terminal_paragraph(out, STYLE_PLAIN, INDENT, "%s", rule->effect);
    print_label(out, STYLE_FAINT, "fix:", false);
    terminal_paragraph(out, STYLE_PLAIN, INDENT, "%s", rule->fix);
}

void check_print_text(const char *path, const struct faults *faults, const struct terminal *out)
{
    print_contents(path, faults, out);
    enum rule_id broken[RULE_COUNT];
    size_t count = list_broken(faults, broken), errors = faults_kinds(faults, FAULT_ERROR);
    for (size_t i = 0; i < count; i++)
        print_fault(faults, broken[i], out);
    fputc('\n', out->stream);
    terminal_paragraph(out, errors ? STYLE_RED : STYLE_GREEN, 0, "%s, %s, %s",
                       figure_counted(errors, "error").text,
                       figure_counted(faults_kinds(faults, FAULT_WARNING), "warning").text,
                       figure_counted(faults_kinds(faults, FAULT_REMARK), "remark").text);
    if (errors)
        return;
    terminal_paragraph(
        out, STYLE_FAINT, 0, "If perf still shows no names, check what the file cannot show: %s.",
        faults->is_map ? "that the code is in anonymous memory, not a memfd, and that perf inject "
                         "was given no jitdump of this process"
                       : "that the process maps it with PROT_EXEC, that perf records with -k 1, "
                         "and that each load's time is before its code first runs");
}

static json_t *json_places(const struct faults *faults, const struct fault *fault)
{
    json_t *places = must_allocate(json_array());
    VEC_FOR (place, fault->places) {
        json_t *object = json_object();
        json_put(object, position_name(faults),
                 json_count_if(place->position != WHOLE_FILE, place->position));
        json_put(object, "detail", json_text(place->detail));
        json_array_append_new(places, object);
    }
    return places;
}

void check_print_json(const char *path, const struct faults *faults, FILE *stream)
{
    json_t *header = json_object();
    json_put(header, "file", json_text(path));
    json_put(header, "format", json_text(faults->format));
    json_put(header, "loads", json_count(faults->load_count));
    json_put(header, "moves", json_count(faults->move_count));
    json_put(header, "line_tables", json_count(faults->line_table_count));
    json_put(header, "unwind_tables", json_count(faults->unwind_table_count));
    for (enum fault_level level = 0; level < FAULT_LEVEL_COUNT; level++)
        json_put(header, levels[level].plural, json_count(faults_kinds(faults, level)));
    struct json_rows rows = json_rows_begin(stream, header, "findings");
    enum rule_id broken[RULE_COUNT];
    for (size_t i = 0, count = list_broken(faults, broken); i < count; i++) {
        const struct rule *rule = &check_rules[broken[i]];
        const struct fault *fault = &faults->of[broken[i]];
        json_t *object = json_object();
        json_put(object, "rule", json_text(rule->name));
        json_put(object, "level", json_text(levels[rule->level].name));
        json_put(object, "title", json_text(rule->title));
        json_put(object, "count", json_count(fault->count));
        json_put(object, "lost_loads",
                 json_count_if(fault->lost_load_count, fault->lost_load_count));
        json_put(object, "places", json_places(faults, fault));
        json_put(object, "effect", json_text(rule->effect));
        json_put(object, "fix", json_text(rule->fix));
        json_rows_add(&rows, object);
    }
    json_rows_end(&rows);
}
