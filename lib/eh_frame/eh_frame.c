#include "lib/eh_frame.h"

#include "lib/eh_frame/sources.h"

#include <errno.h>

int jbi_eh_frame_describe(struct jbi_buffer *buffer, uint64_t start, uint32_t size,
                          const struct jb_code_opts *opts)
{
    struct jbi_eh_writer writer = {
        .buffer = buffer, .encoding = JBI_STORED_ENCODING, .code_start = start, .code_size = size};
    int rc = 0;
    if (opts->eh_frame_size && opts->unwind_step_count)
        rc = -EINVAL;
    else if (opts->eh_frame_size)
        rc = jbi_eh_from_section(&writer, opts->eh_frame, opts->eh_frame_size);
    else if (opts->unwind_step_count || opts->flags & JB_CODE_FRAMELESS)
        rc = jbi_eh_from_steps(&writer, opts->unwind_steps, opts->unwind_step_count);
    jbi_eh_end_table(&writer);
    return rc;
}

struct jbi_table jbi_eh_frame_table(struct jbi_description description, uint64_t code_address)
{
    struct jbi_rows bytes = jbi_description_details(description).eh_frame;
    if (!bytes.count)
        return (struct jbi_table){0};
    return (struct jbi_table){.data = (const uint8_t *)description.words + bytes.offset,
                              .size = bytes.count,
                              .text_address = code_address};
}

void jbi_eh_frame_place(struct jbi_buffer *buffer, struct jbi_description description,
                        const struct jbi_eh_frame_placement *placement)
{
    struct jbi_table table = jbi_eh_frame_table(description, placement->code_address);
    struct jbi_eh_writer writer = {.buffer = buffer,
                                   .encoding =
                                       placement->is_relative ? PE_PCREL | PE_SDATA4 : PE_ABSPTR,
                                   .buffer_address = placement->table_address - buffer->size};
    struct jbi_fde fde;
    for (size_t offset = 0; jbi_cfi_next(&table, &offset, &fde);) {
        jbi_eh_begin_fde(&writer, &fde);
        jbi_buffer_put(buffer, fde.instructions.data, fde.instructions.len);
        jbi_eh_end_fde(&writer);
    }
    if (!placement->omits_terminator)
        jbi_eh_end_table(&writer);
}
