#include "lib/eh_frame/index.h"

#include "lib/buffer.h"

#include <stdlib.h>

enum { SMALL_SECTION_BYTES = 2048 };

static struct jbi_table last_section;
static struct jbi_buffer index_rows;

static int by_start(const void *left, const void *right)
{
    const struct jbi_eh_index_row *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* A damaged section gets no index. */
static void build(const struct jbi_table *section)
{
    struct jbi_fde fde;
    enum jbi_cfi_entry found = JBI_CFI_OTHER;
    for (size_t offset = 0; found == JBI_CFI_OTHER || found == JBI_CFI_FDE;) {
        struct jbi_eh_index_row row = {.offset = (uint32_t)offset};
        if ((found = jbi_cfi_read(section, &offset, &fde)) == JBI_CFI_FDE) {
            row.start = fde.start;
            jbi_buffer_put(&index_rows, &row, sizeof row);
        }
    }
    if (found == JBI_CFI_DAMAGED || index_rows.failed)
        jbi_buffer_free(&index_rows);
    else if (index_rows.size)
        qsort(index_rows.data, index_rows.size / sizeof(struct jbi_eh_index_row),
              sizeof(struct jbi_eh_index_row), by_start);
}

static bool is_current(const struct jbi_table *section, const struct jbi_eh_index_row *row)
{
    struct jbi_fde fde;
    size_t offset = row->offset;
    return jbi_cfi_read(section, &offset, &fde) == JBI_CFI_FDE && fde.start == row->start;
}

/* The memory may hold another section by now. So the code's entries and their two neighbours must
 * still be where they were, and none may have been asked for before. */
static const struct jbi_eh_index_row *take(const struct jbi_table *section, uint64_t start,
                                           uint64_t size, size_t *count)
{
    struct jbi_eh_index_row *rows = (struct jbi_eh_index_row *)index_rows.data;
    size_t row_count = index_rows.size / sizeof *rows, first = 0, end;
    for (size_t high = row_count; first < high;) {
        size_t middle = first + (high - first) / 2;
        if (rows[middle].start < start)
            first = middle + 1;
        else
            high = middle;
    }
    for (end = first; end < row_count && rows[end].start - start < size; end++) {
        if (rows[end].is_taken)
            return NULL;
        rows[end].is_taken = true;
    }
    for (size_t i = first ? first - 1 : 0; i <= end && i < row_count; i++)
        if (!is_current(section, &rows[i]))
            return NULL;
    *count = end - first;
    return *count ? &rows[first] : NULL;
}

const struct jbi_eh_index_row *jbi_eh_index_find(const struct jbi_table *section, uint64_t start,
                                                 uint64_t size, size_t *count)
{
    if (section->size <= SMALL_SECTION_BYTES || section->size > UINT32_MAX)
        return NULL;
    bool is_repeated = section->data == last_section.data && section->size == last_section.size;
    last_section = *section;
    if (is_repeated && !index_rows.size)
        build(section);
    const struct jbi_eh_index_row *rows = is_repeated ? take(section, start, size, count) : NULL;
    if (!rows)
        jbi_buffer_free(&index_rows);
    return rows;
}
