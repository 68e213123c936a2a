/* Divides an image's code into functions, by its symbols, debug information and unwind rules. */
#pragma once

#include "formats/object/debug_tables.h"
#include "formats/object/function_rules.h"

struct function_bounds {
    uint64_t start, end;
    const char *name; /* May be NULL. */
};

/* Appends them in order of address. False without memory. */
bool function_bounds_find(const struct placed_image *image, const struct debug_tables *tables,
                          const struct function_rules *rules, struct jbi_buffer *functions);
