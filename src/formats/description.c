#include "formats/description.h"

#include "lib/eh_frame.h"

static void read_inlines(struct description_reader *reader, struct jbi_description description,
                         struct jbi_rows rows)
{
    reader->inlines.count = 0;
    for (uint32_t number = 1; number <= rows.count; number++) {
        struct jbi_inline call = jbi_description_inline(description, rows, number);
        VEC_PUSH(reader->inlines,
                 (struct inlined_call){jbi_description_string(description, call.name),
                                       jbi_description_string(description, call.file), call.line,
                                       call.caller, call.call_line, NULL});
    }
}

/* Both tables end at the first row that cannot be right. */
static void read_lines(struct description_reader *reader, struct jbi_description description,
                       struct jbi_rows rows)
{
    reader->lines.count = reader->line_inlines.count = 0;
    for (uint32_t i = 0, offset = 0; i < rows.count; i++) {
        struct jbi_line line = jbi_description_line(description, rows, i);
        if (line.offset < offset || line.inlined > reader->inlines.count)
            break;
        offset = line.offset;
        VEC_PUSH(reader->lines,
                 (struct source_line){offset, line.line,
                                      jbi_description_string(description, line.file)});
        VEC_PUSH(reader->line_inlines, line.inlined);
    }
}

static void read_notes(struct description_reader *reader, struct jbi_description description,
                       struct jbi_rows rows)
{
    reader->notes.count = 0;
    for (uint32_t i = 0, offset = 0; i < rows.count; i++) {
        struct jbi_note note = jbi_description_note(description, rows, i);
        if (note.offset < offset)
            break;
        offset = note.offset;
        VEC_PUSH(reader->notes,
                 (struct code_note){offset, jbi_description_string(description, note.text)});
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
