/* An image's unwind rules, cut into a small .eh_frame for each function. */
#pragma once

#include "formats/object/placed_image.h"

struct frame_entry {
    uint64_t start, end;
    const struct jbi_table *table;
    size_t offset;
};

struct function_rules {
    struct jbi_buffer entries; /* struct frame_entry, sorted. */
    struct jbi_buffer eh_frame;
    bool may_lack_handlers;
};

/* Both return false without memory. */
bool function_rules_index(struct function_rules *rules, struct placed_image *image);

/* Fills in the function's rules, until the next call. */
bool function_rules_fill(struct function_rules *rules, struct object_function *function);

void function_rules_free(struct function_rules *rules);
