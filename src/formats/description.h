/* Turns one of libjitbeacon's descriptions, from its journal or its registry, into a load. */
#pragma once

#include "base/vec.h"
#include "formats/event.h"
#include "lib/description.h"

/* Room that is used again for each load. A zeroed one is ready. */
struct description_reader {
    struct code_details details;
    VEC(struct source_line) lines;
    VEC(uint32_t) line_inlines;
    VEC(struct inlined_call) inlines;
    VEC(struct code_note) notes;
    struct jbi_buffer eh_frame;
    uint64_t text_budget; /* How many more bytes of strings the rows may refer to. */
};

/* Fills in `load`, which has its address, from any bytes. The result points into `description` and
 * `reader`, until the next call. */
void description_read(struct description_reader *reader, struct jbi_description description,
                      struct code_load_event *load);
void description_reader_free(struct description_reader *reader);
