#include "report/call_fields.h"

#include <jitbeacon/jitbeacon.h>

enum { PATH_FRAMES_FOR_A_PERSON = 40 };

const char *const how_words[CALL_HOW_COUNT] = {
    [JB_INTERPRETED] = "interpreted",
    [JB_SPECIALIZED] = "specialized",
    [JB_COMPILED] = "compiled",
    [JB_INLINED] = "inlined",
};

const char *const timing_names[] = {
    [TIMING_NONE] = "none", [TIMING_SAMPLED] = "sampled", [TIMING_EXACT] = "exact"};

void add_bytes_cell(struct table *table, uint64_t bytes)
{
    table_add(table, STYLE_PLAIN, bytes ? figure_bytes(bytes).text : "");
}

void add_duration_cell(struct table *table, enum style style, uint64_t ns)
{
    table_add(table, style, ns ? figure_fine_duration(ns).text : "");
}

void add_share_cell(struct table *table, enum style style, uint64_t part, uint64_t whole)
{
    table_add(table, style, part ? figure_percent(part, whole).text : "");
}

char *thread_title(const struct profile *profile, uint32_t thread)
{
    const struct thread *task = &profile->threads.items[thread];
    return *task->name ? xformat("%s (%u)", task->name, task->tid)
                       : xformat("thread %u", task->tid);
}

char *function_title(const struct function *function)
{
    bool is_anonymous = strstr(function->name, "(anonymous)") || strstr(function->name, "<anon") ||
                        strstr(function->name, "<lambda>");
    if (!is_anonymous || !*function->file || !function->line)
        return xstrdup(function->name);
    return xformat("%s %s:%u", function->name, file_name_of(function->file), function->line);
}

static void append_step(text_buffer *text, const struct profile *profile, struct path_step step)
{
    struct function function = call_label_function(profile, step.label);
    AUTO(free) char *title = function_title(&function);
    text_append(text, span_of(title));
    text_append(text, span_of(step.is_recursive ? " *" : ""));
}

char *path_text(const struct profile *profile, const call_path *path, size_t depth)
{
    size_t shown = depth == DEFAULT_LIMIT ? PATH_FRAMES_FOR_A_PERSON : depth;
    /* The way in matters less than the way to the end. */
    size_t head = shown / 4, omitted = path->count - MIN(path->count, shown);
    text_buffer text = {0};
    for (size_t i = 0; i < path->count; i++) {
        text_append(&text, span_of(i ? " > " : ""));
        if (i == head && omitted > 1) {
            text_append(&text,
                        span_of(figure_of("... %s", figure_counted(omitted, "frame").text).text));
            i += omitted - 1;
        } else {
            append_step(&text, profile, path->items[i]);
        }
    }
    text_append(&text, span_of(path->count ? "" : OUTSIDE_ANY_CALL));
    return text_end(&text);
}

json_t *path_json(const struct profile *profile, const call_path *path)
{
    json_t *steps = json_array();
    VEC_FOR (step, *path) {
        struct function function = call_label_function(profile, step->label);
        json_t *object = json_object();
        json_put(object, "name", json_text(function.name));
        json_put(object, "file", json_text(function.file));
        json_put(object, "line", json_count_if(function.line, function.line));
        json_put(object, "is_recursive", json_boolean(step->is_recursive));
        json_array_append_new(steps, object);
    }
    return steps;
}

void print_recursion_legend(const struct terminal *out)
{
    terminal_paragraph(out, STYLE_FAINT, 0, "* Recursive: calls that repeat are shown once.");
}

void print_section(const struct terminal *out, const char *title)
{
    fputc('\n', out->stream);
    terminal_paragraph(out, STYLE_BOLD, 0, "%s", title);
}

void put_thread(json_t *object, const struct profile *profile, uint32_t thread)
{
    const struct thread *task = &profile->threads.items[thread];
    uint32_t pid = profile->processes.items[task->process].pid;
    json_put(object, "name", json_text(task->name));
    json_put(object, "pid", json_count_if(pid, pid));
    json_put(object, "tid", json_count(task->tid));
}

void put_calls(json_t *object, const struct selection *selection, uint64_t calls)
{
    if (is_traced(selection))
        json_put(object, "calls", json_count(calls));
}

void put_call_counts(json_t *object, const struct call_sums *sums)
{
    json_put(object, "calls", json_count(sums->calls));
    for (size_t how = 0; how < CALL_HOW_COUNT; how++)
        json_put(object, figure_of("%s_calls", how_words[how]).text,
                 json_count(sums->entries[how]));
    json_put(object, "osr_count", json_count(sums->osr_count));
    json_put(object, "deoptimization_count", json_count(sums->deoptimization_count));
}

void put_allocations(json_t *object, const struct allocation_sums *sums)
{
    json_put(object, "allocations", json_count(sums->count));
    json_put(object, "bytes", json_count_if(sums->bytes || !sums->count, sums->bytes));
    json_put(object, "avoided_allocations", json_count(sums->avoided_count));
    json_put(object, "specialized_allocations", json_count(sums->specialized_count));
    json_put(object, "compiled_allocations", json_count(sums->compiled_count));
}
