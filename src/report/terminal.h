/* A stream that a person reads, and what it can show. */
#pragma once

#include "base/memory.h"

#include <stdio.h>

struct terminal {
    FILE *stream;
    size_t width; /* 0 if it is no terminal, and lines may be of any length. */
    bool has_colour, has_unicode;
};

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_FAINT,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW,
    STYLE_BLUE,
    STYLE_MAGENTA,
    STYLE_CYAN,
};

/* `stream` writes to `fd`. */
struct terminal terminal_of(FILE *stream, int fd);

/* `text` is printable. */
void terminal_put(const struct terminal *terminal, enum style style, const char *text);

/* The same for any bytes. */
void terminal_put_any(const struct terminal *terminal, enum style style, const char *text);

/* Makes the text printable and ends the line, which has `indent` columns in it already. Breaks it
 * between words to fit a terminal, and indents the rest likewise. */
PRINTF_LIKE(4)
void terminal_paragraph(const struct terminal *terminal, enum style style, size_t indent,
                        const char *format, ...);

static inline const char *terminal_ellipsis(const struct terminal *terminal)
{
    return terminal->has_unicode ? "…" : "..";
}
