#include "formats/description.h"

#include "lib/eh_frame.h"

/* Any number of rows can refer to one long string, and whoever takes the load goes through each. */
enum { TEXT_BYTES_IN_ANY_LOAD = 1 << 20, TEXT_BYTES_PER_BYTE = 128 };

/* NULL once the budget is spent. */
static const char *take_string(struct description_reader *reader,
                               struct jbi_description description, uint32_t offset)
{
    if (!reader->text_budget)
        return NULL;
    const char *text = jbi_description_string(description, offset);
    /* It looks for the end of a string that has none up to the end of the block. */
    bool is_endless = !*text && offset && offset < description.size &&
                      text != (const char *)description.words + offset;
    reader->text_budget -= MIN(reader->text_budget, is_endless ? description.size : strlen(text));
    return text;
}

static void read_inlines(struct description_reader *reader, struct jbi_description description,
                         struct jbi_rows rows)
{
    reader->inlines.count = 0;
    for (uint32_t number = 1; number <= rows.count; number++) {
        struct jbi_inline call = jbi_description_inline(description, rows, number);
        const char *name = take_string(reader, description, call.name);
        const char *file = take_string(reader, description, call.file);
        if (!file)
            break;
        VEC_PUSH(reader->inlines,
                 (struct inlined_call){name, file, call.line, call.caller, call.call_line, NULL});
    }
}

/* Both tables end at the first row that cannot be right. */
static void read_lines(struct description_reader *reader, struct jbi_description description,
                       struct jbi_rows rows)
{
    reader->lines.count = reader->line_inlines.count = 0;
    const char *file = NULL;
    for (uint32_t i = 0, offset = 0, file_offset = 0; i < rows.count; i++) {
        struct jbi_line line = jbi_description_line(description, rows, i);
        if (!file || line.file != file_offset)
            file = take_string(reader, description, file_offset = line.file);
        if (!file || line.offset < offset || line.inlined > reader->inlines.count)
            break;
        offset = line.offset;
        VEC_PUSH(reader->lines, (struct source_line){offset, line.line, file});
        VEC_PUSH(reader->line_inlines, line.inlined);
    }
}

static void read_notes(struct description_reader *reader, struct jbi_description description,
                       struct jbi_rows rows)
{
    reader->notes.count = 0;
    for (uint32_t i = 0, offset = 0; i < rows.count; i++) {
        struct jbi_note note = jbi_description_note(description, rows, i);
        const char *text = take_string(reader, description, note.text);
        if (!text || note.offset < offset)
            break;
        offset = note.offset;
        VEC_PUSH(reader->notes, (struct code_note){offset, text});
    }
}

static struct code_unwind_table read_unwind_table(struct description_reader *reader,
                                                  struct jbi_description description,
                                                  uint64_t address)
{
    struct jbi_buffer *table = &reader->eh_frame;
    jbi_buffer_reset(table);
    jbi_eh_frame_place(table, description,
                       &(struct jbi_eh_frame_placement){.code_address = address});
    return (struct code_unwind_table){table->data, table->failed ? 0 : table->size, address};
}

void description_read(struct description_reader *reader, struct jbi_description description,
                      struct code_load_event *load)
{
    struct jbi_details details = jbi_description_details(description);
    reader->text_budget = TEXT_BYTES_IN_ANY_LOAD + (uint64_t)description.size * TEXT_BYTES_PER_BYTE;
    read_inlines(reader, description, details.inlines);
    read_lines(reader, description, details.lines);
    read_notes(reader, description, details.notes);
    reader->details = (struct code_details){
        .tier = jbi_description_string(description, details.tier),
        .file = jbi_description_string(description, details.file),
        .line = details.line,
        .inlines = reader->inlines.items,
        .inline_count = reader->inlines.count,
        .line_inlines = reader->inlines.count ? reader->line_inlines.items : NULL,
        .notes = reader->notes.items,
        .note_count = reader->notes.count,
    };
    load->name = jbi_description_name(description);
    load->lines = reader->lines.items;
    load->line_count = reader->lines.count;
    load->details = &reader->details;
    if (details.eh_frame.count)
        load->unwind_table = read_unwind_table(reader, description, load->address);
}

void description_reader_free(struct description_reader *reader)
{
    VEC_FREE(reader->lines);
    VEC_FREE(reader->line_inlines);
    VEC_FREE(reader->inlines);
    VEC_FREE(reader->notes);
    jbi_buffer_free(&reader->eh_frame);
}
