/* One function's share of the debug tables, in the form that jb_code_load takes. */
#pragma once

#include "formats/object/debug_tables.h"
#include "formats/object/object_code.h"

/* Room that is used again for each function of one image. A zeroed one is ready. */
struct function_source {
    struct jbi_buffer lines, inlines;
    struct jbi_buffer scopes;  /* That of each of `inlines`. */
    uint32_t *inline_of_scope; /* Its number in `inlines`, or 0. */
};

/* Fills in the file, line, lines and inlined calls, until the next call. False without memory. */
bool function_source_fill(struct function_source *source, struct debug_tables *tables,
                          struct object_function *function);
void function_source_free(struct function_source *source);
