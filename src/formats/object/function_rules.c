#include "formats/object/function_rules.h"

#include "formats/dwarf/rows.h"
#include "lib/eh_frame/writer.h"

enum { FDE_START_OFFSET = 8, BYTES_PER_WORK = 8 };

static bool is_unresolved(const struct placed_image *image, uint64_t offset)
{
    size_t index = rows_search(&image->unresolved, sizeof offset, offset);
    return index < ROW_COUNT(image->unresolved, offset) &&
           ROWS(image->unresolved, uint64_t)[index] == offset;
}

/* Returns how many entries were for code that was not loaded. */
static size_t add_entries(struct function_rules *rules, struct placed_image *image,
                          const struct jbi_table *table)
{
    size_t unloaded_count = 0;
    struct jbi_fde fde;
    enum jbi_cfi_entry found;
    for (size_t at = 0, next = 0; (found = jbi_cfi_read(table, &next, &fde)) != JBI_CFI_END;
         at = next) {
        if (found != JBI_CFI_FDE)
            continue;
        if (!budget_take(&image->budget, fde.initial_instructions.len / BYTES_PER_WORK))
            break;
        if (!table->is_debug_frame && is_unresolved(image, at + FDE_START_OFFSET))
            unloaded_count++;
        else
            ROW_PUSH(rules->entries, struct frame_entry, fde.start, fde.end, table, at);
    }
    return unloaded_count;
}

static int by_start_then_table(const void *left, const void *right)
{
    const struct frame_entry *a = left, *b = right;
    return a->start != b->start ? rows_order(a->start, b->start)
                                : a->table->is_debug_frame - b->table->is_debug_frame;
}

bool function_rules_index(struct function_rules *rules, struct placed_image *image)
{
    rules->may_lack_handlers =
        add_entries(rules, image, &image->eh_frame) < ROW_COUNT(image->unresolved, uint64_t);
    add_entries(rules, image, &image->debug_frame);
    rows_sort(&rules->entries, sizeof(struct frame_entry), by_start_then_table);
    return !rules->entries.failed;
}

bool function_rules_fill(struct function_rules *rules, struct object_function *function)
{
    const struct frame_entry *entries = ROWS(rules->entries, struct frame_entry);
    struct jbi_eh_writer writer = {.buffer = &rules->eh_frame, .encoding = PE_ABSPTR};
    uint64_t covered = function->address, end = function->address + function->size;
    rules->eh_frame.size = 0;
    for (size_t i = rows_search(&rules->entries, sizeof *entries, covered);
         i < ROW_COUNT(rules->entries, *entries) && entries[i].start < end; i++) {
        struct jbi_fde fde;
        size_t offset = entries[i].offset;
        if (entries[i].start < covered ||
            jbi_cfi_read(entries[i].table, &offset, &fde) != JBI_CFI_FDE)
            continue;
        covered = fde.end;
        function->may_lack_handlers = rules->may_lack_handlers;
        jbi_eh_begin_fde(&writer, &fde);
        jbi_buffer_put(writer.buffer, fde.instructions.data, fde.instructions.len);
        jbi_eh_end_fde(&writer);
    }
    jbi_eh_end_table(&writer);
    function->opts.eh_frame = rules->eh_frame.data;
    function->opts.eh_frame_size = rules->eh_frame.size;
    return !rules->eh_frame.failed;
}

void function_rules_free(struct function_rules *rules)
{
    jbi_buffer_free(&rules->entries);
    jbi_buffer_free(&rules->eh_frame);
}
