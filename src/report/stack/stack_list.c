#include "report/stack/stack_list.h"

#include "report/fields.h"
#include "report/figure.h"

#include <inttypes.h>

enum { LONGEST_CYCLE = 64, FEWEST_FOLDED = 6, MOST_THREADS_NAMED = 16 };

struct listed_frame {
    uint64_t address;
    const struct frame *frame;
    struct function function; /* With the line that the frame is at, where that is known. */
    bool is_inferred;
};

/* Innermost first. */
typedef VEC(struct listed_frame) frame_rows;

static const struct stack *stack_of(const struct profile *profile,
                                    const struct dumped_thread *thread)
{
    return &profile->stacks.items[profile->samples.items[thread->sample].stack];
}

static uint32_t inferred_count(const struct profile *profile, const struct dumped_thread *thread)
{
    bool has_any = thread->sample < profile->inferred_frames.count;
    return has_any ? profile->inferred_frames.items[thread->sample] : 0;
}

static frame_rows list_frames(const struct profile *profile, const struct dumped_thread *thread)
{
    frame_rows rows = {0};
    if (thread->problem)
        return rows;
    const struct stack *node = stack_of(profile, thread);
    for (size_t at = 0; at < thread->addresses.count;) {
        const struct frame *frame = &profile->frames.items[node->frame];
        struct listed_frame row = {thread->addresses.items[at], frame,
                                   profile->functions.items[frame->function],
                                   node->depth <= inferred_count(profile, thread)};
        if (frame->line) {
            row.function.file = frame->file;
            row.function.line = frame->line;
            row.function.column = 0;
        }
        VEC_PUSH(rows, row);
        at += !frame->inlined;
        node = &profile->stacks.items[node->parent];
    }
    return rows;
}

/* The caller frees it. */
static char *signal_name(int signal)
{
    const char *name = sigabbrev_np(signal);
    return name ? xformat("SIG%s", name) : xformat("signal %d", signal);
}

static json_t *frame_as_json(const struct listed_frame *row)
{
    json_t *object = json_object();
    json_put(object, "address", json_address(row->address));
    put_function(object, "function", &row->function);
    json_put(object, "tier", json_text(row->frame->tier));
    json_put(object, "is_inferred", json_boolean(row->is_inferred));
    json_put(object, "is_inlined", json_boolean(row->frame->inlined));
    return object;
}

static json_t *thread_as_json(const struct profile *profile, const struct dumped_thread *thread)
{
    static const char *const ends[] = {
        [ROOT_THREAD] = "whole", [ROOT_CUT] = "cut", [ROOT_OWN_STACK] = "own stack"};
    AUTO(free) char *signal = thread->signal ? signal_name(thread->signal) : xstrdup("");
    json_t *object = json_object(), *frames = json_array();
    json_put(object, "tid", json_count(thread->tid));
    json_put(object, "name", json_text(thread->name));
    json_put(object, "state", json_text(thread->state));
    json_put(object, "signal", json_text(signal));
    json_put(object, "fault_address",
             thread->has_fault_address ? json_address(thread->fault_address) : json_null());
    json_put(object, "end",
             json_text(thread->problem ? "" : ends[stack_of(profile, thread)->root]));
    json_put(object, "problem", json_text(thread->problem ? thread->problem : ""));
    AUTO(vec) frame_rows rows = list_frames(profile, thread);
    VEC_FOR (row, rows)
        json_array_append_new(frames, frame_as_json(row));
    json_put(object, "frames", frames);
    return object;
}

static void print_json(const struct stack_dump *dump, FILE *stream)
{
    const struct profile *profile = dump->profile;
    json_t *header = json_object();
    json_put(header, "pid", json_count(profile->processes.items[0].pid));
    json_put(header, "name", json_text(profile->processes.items[0].name));
    json_put(header, "command", json_text(profile->command));
    json_put(header, "stopped_ns", json_count(dump->stopped_ns));
    struct json_rows rows = json_rows_begin(stream, header, "threads");
    VEC_FOR (thread, dump->threads)
        json_rows_add(&rows, thread_as_json(profile, thread));
    json_rows_end(&rows);
}

/* Recursion may go through several calls in one function. */
static bool are_alike(const struct listed_frame *a, const struct listed_frame *b)
{
    return a->is_inferred == b->is_inferred &&
           (a->function.is_named ? a->frame->function == b->frame->function
                                 : a->address == b->address);
}

struct repetition {
    size_t cycle, times;
};

/* How the frames from `at` on repeat the ones just before, none of which come before `floor`. */
static struct repetition find_repetition(const frame_rows *rows, size_t floor, size_t at)
{
    for (size_t cycle = 1; cycle <= MIN(at - floor, LONGEST_CYCLE); cycle++) {
        size_t end = at;
        while (end < rows->count && are_alike(&rows->items[end], &rows->items[end - cycle]))
            end++;
        size_t times = (end - at) / cycle;
        if (times > 1 && times * cycle >= FEWEST_FOLDED)
            return (struct repetition){cycle, times};
    }
    return (struct repetition){0};
}

static void add_frame_row(struct table *table, size_t index, const struct listed_frame *row)
{
    AUTO(free) char *number = xformat("%zu", index);
    table_add(table, STYLE_FAINT, number);
    add_address_cell(table, row->address);
    table_add(table, STYLE_PLAIN, row->function.name);
    table_add(table, tier_style(row->frame->tier), row->frame->tier);
    add_place_cell(table, &row->function);
    if (row->is_inferred)
        table_add(table, STYLE_YELLOW, row->frame->inlined ? "inlined, inferred" : "inferred");
    else
        table_add(table, STYLE_FAINT, row->frame->inlined ? "inlined" : "");
}

static void add_fold_row(struct table *table, struct repetition repetition)
{
    AUTO(free)
    char *text = repetition.cycle == 1
                     ? xformat("... %s more times", figure_count(repetition.times).text)
                     : xformat("... the last %zu frames, %s more times", repetition.cycle,
                               figure_count(repetition.times).text);
    for (size_t i = 0; i < table->column_count; i++)
        table_add(table, STYLE_FAINT, table->columns[i].kind == COLUMN_NAME ? text : "");
}

static void print_frames(const struct profile *profile, const struct dumped_thread *thread,
                         bool is_full, const struct terminal *out)
{
    static const struct column columns[] = {
        {"#", COLUMN_NUMBER, false},      {"Address", COLUMN_NUMBER, true},
        {"Function", COLUMN_NAME, false}, {"Tier", COLUMN_WORD, false},
        {"Place", COLUMN_PATH, false},    {"Note", COLUMN_WORD, false},
    };
    static const char *const ends[] = {
        [ROOT_THREAD] = "The stack is whole.",
        [ROOT_CUT] = "The stack is cut: the next caller could not be found.",
        [ROOT_OWN_STACK] = "The stack ends at the entry of a stack that the program made.",
    };
    TABLE(table, columns);
    AUTO(vec) frame_rows rows = list_frames(profile, thread);
    for (size_t at = 0, floor = 0; at < rows.count;) {
        struct repetition repetition = find_repetition(&rows, is_full ? at : floor, at);
        if (repetition.times) {
            add_fold_row(&table, repetition);
            floor = at += repetition.cycle * repetition.times;
        } else {
            add_frame_row(&table, at, &rows.items[at]);
            at++;
        }
    }
    table_print(&table, out);
    enum stack_root root = stack_of(profile, thread)->root;
    terminal_paragraph(out, root == ROOT_CUT ? STYLE_YELLOW : STYLE_FAINT, 0, "%s", ends[root]);
}

typedef VEC(const struct dumped_thread *) thread_group;

PRINTF_LIKE(2) static void append(text_buffer *text, const char *format, ...)
{
    AUTO(free) char *more = NULL;
    FORMAT_ARGUMENTS(more, format);
    text_append(text, span_of(more));
}

/* As in "Threads 7 8 (pool) 9 (timer), sleeping". */
static void print_heading(const thread_group *group, const struct terminal *out)
{
    AUTO(vec) text_buffer text = {0};
    append(&text, group->count > 1 ? "Threads" : "Thread");
    size_t shown = MIN(group->count, MOST_THREADS_NAMED);
    for (size_t i = 0; i < shown; i++) {
        const struct dumped_thread *thread = group->items[i];
        append(&text, " %" PRIu32, thread->tid);
        if (*thread->name &&
            (i + 1 == shown || strcmp(thread->name, group->items[i + 1]->name) != 0))
            append(&text, " (%s)", thread->name);
    }
    if (shown < group->count)
        append(&text, " and %s more", figure_count(group->count - shown).text);
    const struct dumped_thread *first = group->items[0];
    if (*first->state)
        append(&text, ", %s", first->state);
    if (first->signal) {
        AUTO(free) char *name = signal_name(first->signal);
        append(&text, ", got %s", name);
    }
    if (first->has_fault_address)
        append(&text, " at address 0x%" PRIx64, first->fault_address);
    fputc('\n', out->stream);
    terminal_paragraph(out, STYLE_BOLD, 0, "%s", text_end(&text));
}

/* Equal for threads that are shown together. */
static uint64_t group_key(const struct profile *profile, const struct dumped_thread *thread)
{
    uint64_t stack =
        key_of_pair(profile->samples.items[thread->sample].stack, inferred_count(profile, thread));
    return hash_u64(stack) + (uintptr_t)thread->state;
}

static void print_text(const struct stack_dump *dump, bool is_full, const struct terminal *out)
{
    const struct profile *profile = dump->profile;
    AUTO(vec) VEC(thread_group) groups = {0};
    CLEANUP(u64map_free) struct u64map index = {0};
    VEC_FOR (thread, dump->threads) {
        uint64_t alone = 0;
        uint64_t *slot = is_full || thread->problem || thread->signal
                             ? &alone
                             : u64map_slot(&index, group_key(profile, thread));
        if (!*slot)
            *slot = groups.count + 1;
        VEC_GROW_TO(groups, *slot);
        VEC_PUSH(groups.items[*slot - 1], thread);
    }

    print_command(out, profile);
    fprintf(out->stream, "Process %" PRIu32 ", %s\n", profile->processes.items[0].pid,
            figure_counted(dump->threads.count, "thread").text);
    VEC_FOR (group, groups) {
        print_heading(group, out);
        if (group->items[0]->problem)
            terminal_paragraph(out, STYLE_YELLOW, 0, "No stack: %s.", group->items[0]->problem);
        else
            print_frames(profile, group->items[0], is_full, out);
        VEC_FREE(*group);
    }
}

void stack_list_print(const struct stack_dump *dump, const struct stack_list_options *options,
                      const struct terminal *out)
{
    if (options->is_json)
        print_json(dump, out->stream);
    else
        print_text(dump, options->is_full, out);
}
