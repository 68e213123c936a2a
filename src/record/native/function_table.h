/* One native function's line table and inlined calls, gathered address by address. */
#pragma once

#include "base/u64map.h"
#include "base/vec.h"
#include "formats/debug_info.h"
#include "formats/event.h"

/* Zeroed, it is empty. Its strings are those of the frames that it was given. */
struct function_table {
    const char *name;
    struct code_details details;
    VEC(struct source_line) lines;
    VEC(uint32_t) line_inlines;
    VEC(struct inlined_call) inlines;
    struct u64map inline_index;
};

/* Offsets must rise. */
void function_table_add(struct function_table *table, uint32_t offset, struct source_frames frames);

/* Valid until the table changes. It has neither extent nor bytes. */
struct code_load_event function_table_body(struct function_table *table);

void function_table_free(struct function_table *table);
