#include "report/top_rows.h"

/* Gathers contenders at the front. Whenever there are twice too many, the better half stays, and
 * its last one is the bar that most later items fail in one comparison. */
size_t keep_top(void *items, size_t count, size_t item_size, size_t limit,
                int (*compare)(const void *, const void *))
{
    char *bytes = items;
    size_t kept = count;
    if (limit && limit < count / 2) {
        const char *bar = bytes + (limit - 1) * item_size;
        kept = 2 * limit;
        for (size_t i = kept; i < count; i++) {
            if (kept == 2 * limit) {
                qsort(bytes, kept, item_size, compare);
                kept = limit;
            }
            if (compare(bytes + i * item_size, bar) < 0)
                memcpy(bytes + kept++ * item_size, bytes + i * item_size, item_size);
        }
    }
    vec_sort(bytes, kept, item_size, compare);
    return MIN(kept, limit);
}
