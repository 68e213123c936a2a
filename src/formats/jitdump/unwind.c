#include "formats/jitdump/unwind.h"

/* Where the first FDE's start address lies, or 0 if the bytes are not a CIE and then an FDE. */
static size_t find_start_field(struct cursor section)
{
    for (bool has_cie = false;; has_cie = true) {
        uint32_t length = cursor_u32(&section);
        size_t start = section.pos;
        struct cursor entry = cursor_slice(&section, length);
        uint32_t cie_distance = cursor_u32(&entry);
        if (cie_distance) {
            bool is_fde = has_cie && cie_distance <= start && cursor_left(&entry) >= 8;
            return is_fde ? start + sizeof cie_distance : 0;
        }
        uint8_t version = cursor_u8(&entry);
        if (version != 1 && version != 3)
            return 0;
    }
}

void jitdump_unwind_set(struct jitdump_unwind *unwind, const struct jitdump_record *record,
                        struct cursor bytes)
{
    jitdump_unwind_forget(unwind);
    /* What reads the table later takes it to be in this machine's byte order. */
    if (record->is_swapped)
        return;
    size_t size = record->content_size - JITDUMP_UNWINDING_INFO_SIZE - record->eh_frame_hdr_size;
    /* perf wants .eh_frame before its header; the specification says after. */
    const size_t orders[] = {0, record->eh_frame_hdr_size};
    for (size_t i = 0; size && i < COUNT_OF(orders); i++) {
        cursor_seek(&bytes, JITDUMP_UNWINDING_INFO_SIZE + orders[i]);
        struct cursor section = cursor_slice(&bytes, size);
        unwind->start_field = find_start_field(section);
        if (unwind->start_field) {
            VEC_RESERVE(unwind->eh_frame, size);
            cursor_copy(&section, unwind->eh_frame.items, size);
            unwind->eh_frame.count = size;
            unwind->bytes_before = orders[i];
            return;
        }
    }
}

void jitdump_unwind_attach(struct jitdump_unwind *unwind, struct code_load_event *load)
{
    size_t size = unwind->eh_frame.count;
    if (!size)
        return;
    jitdump_unwind_forget(unwind);
    struct cursor field = cursor_over(unwind->eh_frame.items + unwind->start_field, 8);
    struct cursor wide_field = field;
    uint64_t distance = unwind->start_field + (uint64_t)(int32_t)cursor_u32(&field);
    uint32_t covered = cursor_u32(&field);

    /* perf puts the data at the next multiple of 8 after the code. */
    uint64_t address = load->address + roundup(load->size, 8);
    if (address + unwind->bytes_before + distance == load->address)
        address += unwind->bytes_before;
    /* The record names no address, so only its FDE can show that it is another load's. */
    bool fits = address + distance == load->address && covered <= roundup(load->size, 8);
    if (fits || cursor_u64(&wide_field) == load->address)
        load->unwind_table = (struct code_unwind_table){unwind->eh_frame.items, size, address};
}
