#include "record/native/function_table.h"

#include "base/intern.h"

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

/* Without the place of its declaration, a function is at least in the file that it runs in. */
static const char *file_of(const struct source_frame *frame)
{
    return or_empty(frame->function_file ? frame->function_file : frame->file);
}

static uint32_t add_call(struct function_table *table, uint32_t caller,
                         const struct source_frame *callee, const struct source_frame *call)
{
    struct inlined_call row;
    memset(&row, 0, sizeof row); /* Its padding is compared too. */
    row.name = or_empty(callee->function);
    row.file = file_of(callee);
    row.line = callee->function_file ? callee->function_line : 0;
    row.caller = caller;
    row.call_line = call->file ? call->line : 0;
    row.call_file = or_empty(call->file);
    return 1 + VEC_INTERN(table->inlines, &table->inline_index, &row);
}

void function_table_add(struct function_table *table, uint32_t offset, struct source_frames frames)
{
    struct source_line line = {offset, 0, ""};
    uint32_t number = 0;
    if (frames.count) {
        const struct source_frame *own = &frames.items[frames.count - 1];
        if (!table->name) {
            table->name = or_empty(own->function);
            table->details.file = file_of(own);
            table->details.line = own->function_file ? own->function_line : 0;
        }
        for (size_t i = frames.count - 1; i-- > 0;)
            number = add_call(table, number, &frames.items[i], &frames.items[i + 1]);
        if (frames.items[0].file)
            line = (struct source_line){offset, frames.items[0].line, frames.items[0].file};
    }
    size_t count = table->lines.count;
    const struct source_line *last = count ? &table->lines.items[count - 1] : NULL;
    if (last ? last->line == line.line && last->file == line.file &&
                   table->line_inlines.items[count - 1] == number
             : !frames.count)
        return;
    VEC_PUSH(table->lines, line);
    VEC_PUSH(table->line_inlines, number);
}

struct code_load_event function_table_body(struct function_table *table)
{
    struct code_details *details = &table->details;
    details->tier = "";
    details->file = or_empty(details->file);
    details->inlines = table->inlines.items;
    details->inline_count = table->inlines.count;
    details->line_inlines = table->inlines.count ? table->line_inlines.items : NULL;
    return (struct code_load_event){.name = or_empty(table->name),
                                    .lines = table->lines.items,
                                    .line_count = table->lines.count,
                                    .details = details};
}

void function_table_free(struct function_table *table)
{
    VEC_FREE(table->lines);
    VEC_FREE(table->line_inlines);
    VEC_FREE(table->inlines);
    u64map_free(&table->inline_index);
}
