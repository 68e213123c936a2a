/* Jumps drawn in a margin. Short ones get the lanes nearest the code, and loops the outer ones. */
#pragma once

#include "base/text.h"
#include "report/annotate/listing.h"

enum { JUMP_LANES = 4, LOOP_LANES = 3, LANES = JUMP_LANES + LOOP_LANES };

struct arrows {
    const row_list *rows;
    uint8_t (*cells)[LANES]; /* For each row, from the code outward. */
    uint8_t *marks;
    bool is_used[LANES];
};

struct arrows arrows_draw(const row_list *rows);
void arrows_free(struct arrows *arrows);

/* Appends the margin beside a row, or that of a line of text above it. Each has the same width. */
void arrows_append(const struct arrows *arrows, uint32_t row, bool is_above, bool has_unicode,
                   text_buffer *line);
size_t arrows_width(const struct arrows *arrows);
