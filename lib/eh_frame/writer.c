#include "lib/eh_frame/writer.h"

static void put_u32(struct jbi_buffer *buffer, uint32_t value)
{
    jbi_buffer_put(buffer, &value, sizeof value);
}

static void put_number(struct jbi_buffer *buffer, uint8_t encoding, uint64_t number)
{
    if ((encoding & PE_FORMAT_MASK) == PE_ULEB128)
        jbi_buffer_put_uleb(buffer, number);
    else if ((encoding & PE_FORMAT_MASK) == PE_SDATA4)
        put_u32(buffer, (uint32_t)number);
    else
        jbi_buffer_put(buffer, &number, sizeof number);
}

static void put_pointer(const struct jbi_eh_writer *writer, uint8_t encoding, uint64_t address)
{
    uint64_t base = 0;
    if ((encoding & PE_BASE_MASK) == PE_TEXTREL)
        base = writer->code_start;
    else if ((encoding & PE_BASE_MASK) == PE_PCREL)
        base = writer->buffer_address + writer->buffer->size;
    put_number(writer->buffer, encoding, address - base);
}

/* What lies in the code moves with it. */
static uint8_t encoding_of(const struct jbi_eh_writer *writer, struct jbi_eh_pointer pointer)
{
    bool is_in_code = pointer.address - writer->code_start < writer->code_size;
    return (is_in_code ? JBI_STORED_ENCODING : PE_ABSPTR) | (pointer.is_indirect ? PE_INDIRECT : 0);
}

static size_t begin_entry(struct jbi_buffer *buffer, uint32_t id)
{
    put_u32(buffer, 0);
    put_u32(buffer, id);
    return buffer->size - 2 * sizeof id;
}

static void end_entry(const struct jbi_eh_writer *writer, size_t at)
{
    struct jbi_buffer *buffer = writer->buffer;
    size_t alignment = writer->encoding == JBI_STORED_ENCODING ? 4 : 8;
    jbi_buffer_put(buffer, (const uint8_t[8]){CFA_NOP}, (at - buffer->size) % alignment);
    uint32_t length = (uint32_t)(buffer->size - at - sizeof length);
    if (!buffer->failed)
        memcpy(buffer->data + at, &length, sizeof length);
}

/* Augmentation data is short, so its length takes one byte. */
static size_t begin_augmentation(struct jbi_buffer *buffer)
{
    jbi_buffer_put_byte(buffer, 0);
    return buffer->size;
}

static void end_augmentation(struct jbi_buffer *buffer, size_t at)
{
    if (!buffer->failed)
        buffer->data[at - 1] = (uint8_t)(buffer->size - at);
}

static void put_cie(const struct jbi_eh_writer *writer, const struct jbi_fde *fde)
{
    struct jbi_buffer *buffer = writer->buffer;
    size_t at = begin_entry(buffer, 0);
    jbi_buffer_put_byte(buffer, 1); /* The version. */
    jbi_buffer_put_byte(buffer, 'z');
    jbi_buffer_put(buffer, "P", fde->personality.is_present);
    jbi_buffer_put(buffer, "L", fde->lsda.is_present);
    jbi_buffer_put_byte(buffer, 'R');
    jbi_buffer_put(buffer, "S", fde->is_signal_frame);
    jbi_buffer_put(buffer, "B", fde->signs_with_key_b);
    jbi_buffer_put(buffer, "G", fde->has_tagged_stack);
    jbi_buffer_put_byte(buffer, '\0');
    jbi_buffer_put_uleb(buffer, fde->code_alignment);
    jbi_buffer_put_sleb(buffer, fde->data_alignment);
    jbi_buffer_put_byte(buffer, (uint8_t)fde->return_register);

    size_t data_at = begin_augmentation(buffer);
    if (fde->personality.is_present) {
        uint8_t encoding = encoding_of(writer, fde->personality);
        jbi_buffer_put_byte(buffer, encoding);
        put_pointer(writer, encoding, fde->personality.address);
    }
    if (fde->lsda.is_present)
        jbi_buffer_put_byte(buffer, encoding_of(writer, fde->lsda));
    jbi_buffer_put_byte(buffer, writer->encoding);
    end_augmentation(buffer, data_at);

    jbi_buffer_put(buffer, fde->initial_instructions.data, fde->initial_instructions.len);
    end_entry(writer, at);
}

void jbi_eh_begin_fde(struct jbi_eh_writer *writer, const struct jbi_fde *fde)
{
    struct jbi_buffer *buffer = writer->buffer;
    size_t at = buffer->size;
    put_cie(writer, fde);
    size_t size = buffer->size - at;
    if (!buffer->failed && size == writer->cie_size &&
        memcmp(buffer->data + at, buffer->data + writer->cie_at, size) == 0) {
        buffer->size = at;
    } else {
        writer->cie_at = at;
        writer->cie_size = size;
    }

    writer->fde_at =
        begin_entry(buffer, (uint32_t)(buffer->size + sizeof(uint32_t) - writer->cie_at));
    put_pointer(writer, writer->encoding, fde->start);
    put_number(buffer, writer->encoding, fde->end - fde->start);
    size_t data_at = begin_augmentation(buffer);
    if (fde->lsda.is_present)
        put_pointer(writer, encoding_of(writer, fde->lsda), fde->lsda.address);
    end_augmentation(buffer, data_at);
}

void jbi_eh_end_fde(struct jbi_eh_writer *writer)
{
    end_entry(writer, writer->fde_at);
}

void jbi_eh_end_table(struct jbi_eh_writer *writer)
{
    if (writer->cie_size)
        put_u32(writer->buffer, 0);
}

void jbi_eh_put_advance(struct jbi_buffer *buffer, uint32_t distance)
{
    if (distance > UINT16_MAX) {
        jbi_buffer_put_byte(buffer, CFA_ADVANCE_LOC4);
        put_u32(buffer, distance);
    } else if (distance > UINT8_MAX) {
        jbi_buffer_put_byte(buffer, CFA_ADVANCE_LOC2);
        jbi_buffer_put(buffer, &(uint16_t){(uint16_t)distance}, sizeof(uint16_t));
    } else if (distance > CFA_OPERAND_MASK) {
        jbi_buffer_put_byte(buffer, CFA_ADVANCE_LOC1);
        jbi_buffer_put_byte(buffer, distance);
    } else if (distance) {
        jbi_buffer_put_byte(buffer, CFA_ADVANCE_LOC | distance);
    }
}
