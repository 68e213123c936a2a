/* The search table of an .eh_frame_hdr, in the one form that linkers write. */
#pragma once

#include "lib/unwind/cfi_codes.h"

#include <stdbool.h>
#include <stdint.h>

struct jbi_search_header {
    uint8_t version, frames_encoding, count_encoding, row_encoding;
    int32_t frames;
    uint32_t count;
};

#define JBI_SEARCH_HEADER_START 1, PE_PCREL | PE_SDATA4, PE_UDATA4, PE_DATAREL | PE_SDATA4

/* Both count from the header. Rows are in order of `start`. */
struct jbi_search_row {
    int32_t start, entry;
};

typedef bool jbi_row_reader(void *source, uint64_t index, struct jbi_search_row *row);

/* The address of the last entry that starts at or before `address`, or 0. */
static inline uint64_t jbi_search_rows(uint64_t header_address, uint64_t count, uint64_t address,
                                       jbi_row_reader *read_row, void *source)
{
    uint64_t entry = 0;
    for (uint64_t low = 0, high = count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct jbi_search_row row;
        if (!read_row(source, middle, &row))
            return 0;
        if (header_address + (uint64_t)row.start <= address) {
            entry = header_address + (uint64_t)row.entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return entry;
}
