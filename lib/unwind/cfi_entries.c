/* Finding and parsing the entries of a call frame table. */
#include "lib/unwind/cfi.h"
#include "lib/unwind/cfi_search.h"

static uint64_t take_encoded_number(struct cursor *c, uint8_t encoding)
{
    switch (encoding & PE_FORMAT_MASK) {
    case PE_ABSPTR:
    case PE_UDATA8:
    case PE_SDATA8:
        return cursor_u64(c);
    case PE_ULEB128:
        return cursor_uleb(c);
    case PE_SLEB128:
        return (uint64_t)cursor_sleb(c);
    case PE_UDATA2:
        return cursor_u16(c);
    case PE_SDATA2:
        return (uint64_t)(int16_t)cursor_u16(c);
    case PE_UDATA4:
        return cursor_u32(c);
    case PE_SDATA4:
        return (uint64_t)(int32_t)cursor_u32(c);
    default:
        c->failed = true;
        return 0;
    }
}

uint64_t jbi_cfi_take_pointer(struct cursor *c, const struct jbi_table *table, uint8_t encoding)
{
    if (c->failed)
        return 0;
    uint64_t here = table->address + (uint64_t)(c->data + c->pos - table->data);
    uint64_t number = take_encoded_number(c, encoding);
    switch (encoding & PE_BASE_MASK) {
    case PE_ABSPTR:
        return number;
    case PE_PCREL:
        return here + number;
    case PE_TEXTREL:
        return table->text_address + number;
    case PE_DATAREL:
        return table->address + number;
    default:
        c->failed = true;
        return 0;
    }
}

static struct jbi_eh_pointer take_eh_pointer(struct cursor *c, const struct jbi_table *table,
                                             uint8_t encoding)
{
    if (encoding == PE_OMIT)
        return (struct jbi_eh_pointer){0};
    struct cursor ahead = *c;
    bool is_null =
        !take_encoded_number(&ahead, encoding) && (encoding & PE_BASE_MASK) != PE_TEXTREL;
    return (struct jbi_eh_pointer){jbi_cfi_take_pointer(c, table, encoding), !is_null,
                                   encoding & PE_INDIRECT};
}

struct entry {
    struct cursor body; /* After the id. Failed at the terminator. */
    size_t end, cie_offset;
    bool is_cie, is_terminator;
};

static struct entry entry_at(const struct jbi_table *frames, size_t offset)
{
    struct cursor c = cursor_over(frames->data, frames->size);
    cursor_seek(&c, offset);
    uint64_t length = cursor_u32(&c);
    bool is_wide = length == UINT32_MAX;
    if (is_wide)
        length = cursor_u64(&c);
    size_t id_offset = c.pos;
    struct entry entry = {.is_terminator = !length && !c.failed};
    entry.body = cursor_slice(&c, length);
    entry.end = c.pos;
    if (frames->is_debug_frame) {
        entry.cie_offset = is_wide ? cursor_u64(&entry.body) : cursor_u32(&entry.body);
        entry.is_cie = entry.cie_offset == (is_wide ? UINT64_MAX : UINT32_MAX);
    } else {
        uint32_t distance = cursor_u32(&entry.body);
        entry.cie_offset = id_offset - distance;
        entry.is_cie = distance == 0;
    }
    return entry;
}

struct augmentation {
    bool has_data;
    uint8_t lsda_encoding;
};

static bool parse_cie(const struct jbi_table *frames, size_t offset, struct jbi_fde *fde,
                      struct augmentation *augmentation)
{
    struct entry cie = entry_at(frames, offset);
    struct cursor *c = &cie.body;
    uint8_t version = cursor_u8(c);
    const char *letters = cursor_string(c);
    if (version >= 4)
        cursor_take(c, 2); /* The sizes of an address and of a segment selector. */
    fde->code_alignment = cursor_uleb(c);
    fde->data_alignment = cursor_sleb(c);
    fde->return_register = version == 1 ? cursor_u8(c) : cursor_uleb(c);
    fde->is_signal_frame = fde->signs_with_key_b = fde->has_tagged_stack = false;
    fde->pointer_encoding = PE_ABSPTR;
    fde->personality = (struct jbi_eh_pointer){0};
    *augmentation = (struct augmentation){letters[0] == 'z', PE_OMIT};
    struct cursor data = cursor_slice(c, augmentation->has_data ? cursor_uleb(c) : 0);
    for (const char *letter = letters + augmentation->has_data; *letter; letter++) {
        if (*letter == 'R')
            fde->pointer_encoding = cursor_u8(&data);
        else if (*letter == 'P')
            fde->personality = take_eh_pointer(&data, frames, cursor_u8(&data));
        else if (*letter == 'L')
            augmentation->lsda_encoding = cursor_u8(&data);
        else if (*letter == 'S')
            fde->is_signal_frame = true;
        else if (*letter == 'B')
            fde->signs_with_key_b = true;
        else if (*letter == 'G')
            fde->has_tagged_stack = true;
        else
            return false;
    }
    fde->initial_instructions = cursor_slice(c, cursor_left(c));
    return cie.is_cie && !c->failed && !data.failed;
}

static bool parse_fde(const struct jbi_table *frames, struct entry entry, struct jbi_fde *fde)
{
    struct cursor *c = &entry.body;
    struct augmentation augmentation;
    if (c->failed || entry.is_cie || !parse_cie(frames, entry.cie_offset, fde, &augmentation))
        return false;
    fde->start = jbi_cfi_take_pointer(c, frames, fde->pointer_encoding);
    fde->end = fde->start + take_encoded_number(c, fde->pointer_encoding);
    struct cursor data = cursor_slice(c, augmentation.has_data ? cursor_uleb(c) : 0);
    fde->lsda = take_eh_pointer(&data, frames, data.len ? augmentation.lsda_encoding : PE_OMIT);
    fde->instructions = cursor_slice(c, cursor_left(c));
    return !c->failed && !data.failed && fde->start <= fde->end;
}

enum jbi_cfi_entry jbi_cfi_read(const struct jbi_table *frames, size_t *offset, struct jbi_fde *fde)
{
    struct entry entry = entry_at(frames, *offset);
    if (*offset >= frames->size || entry.is_terminator)
        return JBI_CFI_END;
    *offset = entry.body.failed ? frames->size : entry.end;
    if (entry.is_cie && !entry.body.failed)
        return JBI_CFI_OTHER;
    if (!parse_fde(frames, entry, fde))
        return JBI_CFI_DAMAGED;
    return fde->start < fde->end ? JBI_CFI_FDE : JBI_CFI_OTHER;
}

bool jbi_cfi_next(const struct jbi_table *frames, size_t *offset, struct jbi_fde *fde)
{
    for (enum jbi_cfi_entry found; (found = jbi_cfi_read(frames, offset, fde)) != JBI_CFI_END;)
        if (found == JBI_CFI_FDE)
            return true;
    return false;
}

bool jbi_cfi_scan(const struct jbi_table *frames, uint64_t address, struct jbi_fde *fde)
{
    for (size_t offset = 0; jbi_cfi_next(frames, &offset, fde);)
        if (fde->start <= address && address < fde->end)
            return true;
    return false;
}

/* Returns the search table's rows, each a start address and an entry's address. */
static struct cursor parse_header(const struct jbi_table *header, uint64_t *frames_address)
{
    struct cursor c = cursor_over(header->data, header->size);
    uint8_t version = cursor_u8(&c), pointer_encoding = cursor_u8(&c);
    uint8_t count_encoding = cursor_u8(&c), row_encoding = cursor_u8(&c);
    *frames_address = jbi_cfi_take_pointer(&c, header, pointer_encoding);
    uint64_t count = jbi_cfi_take_pointer(&c, header, count_encoding);
    /* Every linker writes this form. */
    c.failed =
        c.failed || version != 1 || row_encoding != (PE_DATAREL | PE_SDATA4) || count > UINT32_MAX;
    return cursor_slice(&c, count * sizeof(struct jbi_search_row));
}

uint64_t jbi_cfi_frames_address(const struct jbi_table *header)
{
    uint64_t address;
    return parse_header(header, &address).failed ? 0 : address;
}

static bool take_search_row(void *rows, uint64_t index, struct jbi_search_row *row)
{
    memcpy(row, ((const struct cursor *)rows)->data + index * sizeof *row, sizeof *row);
    return true;
}

bool jbi_cfi_search(const struct jbi_table *header, const struct jbi_table *frames,
                    uint64_t address, struct jbi_fde *fde)
{
    uint64_t frames_address;
    struct cursor rows = parse_header(header, &frames_address);
    uint64_t entry_address = jbi_search_rows(
        header->address, rows.len / sizeof(struct jbi_search_row), address, take_search_row, &rows);
    return entry_address &&
           parse_fde(frames, entry_at(frames, entry_address - frames->address), fde) &&
           fde->start <= address && address < fde->end;
}
