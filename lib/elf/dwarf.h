/* DWARF 4 for generated code. Each function is a unit of its own, so that no unit's range covers
 * other code and a debugger expands only the functions that it looks at. */
#pragma once

#include "lib/elf/image.h"

enum { JBI_DWARF_RECENT_FILES = 64 };

/* A unit's table of files. One that drops out of `recent` is listed again, which is harmless. */
struct jbi_dwarf_files {
    struct jbi_buffer names;
    uint32_t count;
    struct {
        uint32_t string, number;
    } recent[JBI_DWARF_RECENT_FILES];
};

/* The function whose unit is being written. */
struct jbi_dwarf_unit {
    const struct jbi_elf_function *function;
    struct jbi_details details;
    struct jbi_dwarf_files files;
};

struct jbi_dwarf {
    struct jbi_buffer info, line, ranges;
};

void jbi_dwarf_put_abbreviations(struct jbi_buffer *section);
void jbi_dwarf_add(struct jbi_dwarf *dwarf, const struct jbi_elf_function *function);

/* ---- Between the files that write it ---- */

/* `file` is a string of the description. */
const char *jbi_dwarf_file_name(const struct jbi_dwarf_unit *unit, uint32_t file);
uint32_t jbi_dwarf_file_number(struct jbi_dwarf_unit *unit, uint32_t file);

/* The code is cut into one stretch more than it has line entries, of which the first is what comes
 * before them. Returns where this one ends; it may be empty. */
uint32_t jbi_dwarf_stretch(const struct jbi_dwarf_unit *unit, uint32_t index, struct jbi_line *row);

/* Comes last, since it lists the files that have been given numbers. */
void jbi_dwarf_put_lines(struct jbi_buffer *section, struct jbi_dwarf_unit *unit);

static inline void jbi_dwarf_put_number(struct jbi_buffer *buffer, uint64_t value, size_t size)
{
    uint8_t *room = jbi_buffer_extend(buffer, size);
    for (size_t i = 0; room && i < size; i++)
        room[i] = (uint8_t)(value >> 8 * i);
}

static inline void jbi_dwarf_put_string(struct jbi_buffer *buffer, const char *text)
{
    jbi_buffer_put(buffer, text, strlen(text) + 1);
}

/* Leaves room for the length of what follows, which jbi_dwarf_end_length fills in. */
static inline size_t jbi_dwarf_begin_length(struct jbi_buffer *buffer)
{
    jbi_dwarf_put_number(buffer, 0, sizeof(uint32_t));
    return buffer->size;
}

static inline void jbi_dwarf_end_length(struct jbi_buffer *buffer, size_t begin)
{
    uint32_t length = (uint32_t)(buffer->size - begin);
    if (!buffer->failed)
        memcpy(buffer->data + begin - sizeof length, &length, sizeof length);
}
