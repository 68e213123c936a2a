/* A jitdump's unwind record, kept for the load that follows it. */
#pragma once

#include "base/vec.h"
#include "formats/jitdump/record.h"

/* Zeroed, it is empty. */
struct jitdump_unwind {
    VEC(uint8_t) eh_frame;
    size_t bytes_before; /* The .eh_frame_hdr, if that came first. */
    size_t start_field;  /* Where the first FDE says which code it is for. */
};

/* Replaces what was kept. `bytes` is the whole record. */
void jitdump_unwind_set(struct jitdump_unwind *unwind, const struct jitdump_record *record,
                        struct cursor bytes);

/* Gives `load` the table if it describes that code, valid until the next is set. */
void jitdump_unwind_attach(struct jitdump_unwind *unwind, struct code_load_event *load);

static inline void jitdump_unwind_forget(struct jitdump_unwind *unwind)
{
    unwind->eh_frame.count = 0;
}
