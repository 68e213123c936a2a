#include "lib/description.h"

#include <endian.h>

static void read_row(struct jbi_description description, uint64_t offset, void *row, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint32_t)) {
        uint32_t word = jbi_description_word(description, offset + at);
        memcpy((char *)row + at, &word, sizeof word);
    }
}

static void check_rows(struct jbi_description description, struct jbi_rows *rows, size_t row_size)
{
    if (rows->offset + (uint64_t)rows->count * row_size > description.size)
        *rows = (struct jbi_rows){0};
}

struct jbi_details jbi_description_details(struct jbi_description description)
{
    struct jbi_details details = {0};
    uint32_t offset = jbi_description_word(description, JBI_AT_DETAILS);
    if (!offset)
        return details;
    read_row(description, offset, &details, sizeof details);
    check_rows(description, &details.lines, sizeof(struct jbi_line));
    check_rows(description, &details.inlines, sizeof(struct jbi_inline));
    check_rows(description, &details.notes, sizeof(struct jbi_note));
    check_rows(description, &details.eh_frame, 1);
    return details;
}

struct jbi_line jbi_description_line(struct jbi_description description, struct jbi_rows lines,
                                     uint32_t index)
{
    struct jbi_line line;
    read_row(description, lines.offset + (uint64_t)index * sizeof line, &line, sizeof line);
    return line;
}

struct jbi_inline jbi_description_inline(struct jbi_description description,
                                         struct jbi_rows inlines, uint32_t number)
{
    struct jbi_inline call = {0};
    if (number && number <= inlines.count)
        read_row(description, inlines.offset + (uint64_t)(number - 1) * sizeof call, &call,
                 sizeof call);
    call.caller = call.caller < number ? call.caller : 0;
    return call;
}

struct jbi_note jbi_description_note(struct jbi_description description, struct jbi_rows notes,
                                     uint32_t index)
{
    struct jbi_note note;
    read_row(description, notes.offset + (uint64_t)index * sizeof note, &note, sizeof note);
    return note;
}

struct jbi_line jbi_description_line_at(struct jbi_description description,
                                        const struct jbi_details *details, uint32_t offset)
{
    uint32_t low = 0;
    for (uint32_t high = details->lines.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        uint64_t row = details->lines.offset + (uint64_t)middle * sizeof(struct jbi_line);
        if (jbi_description_word(description, row + offsetof(struct jbi_line, offset)) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? jbi_description_line(description, details->lines, low - 1)
               : (struct jbi_line){.file = details->file};
}

size_t jbi_description_copy_string(struct jbi_description description, uint32_t offset, char *to,
                                   size_t capacity)
{
    size_t length = 0;
    /* Strings start on a word. */
    for (uint64_t at = offset; offset; at += sizeof(uint32_t)) {
        uint32_t word = jbi_description_word(description, at);
        if (capacity - length <= sizeof word) {
            memcpy(to + length, &word, capacity - length - 1);
            length += strnlen(to + length, capacity - length - 1);
            break;
        }
        memcpy(to + length, &word, sizeof word);
        uint32_t bytes = le32toh(word), zeros = (bytes - 0x01010101) & ~bytes & 0x80808080;
        if (zeros)
            return length + (unsigned)__builtin_ctz(zeros) / 8;
        length += sizeof word;
    }
    to[length] = '\0';
    return length;
}

const char *jbi_description_string(struct jbi_description description, uint32_t offset)
{
    const char *bytes = (const char *)description.words;
    bool is_whole =
        offset && offset < description.size && memchr(bytes + offset, 0, description.size - offset);
    return is_whole ? bytes + offset : "";
}
