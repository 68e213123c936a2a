/* Text from a profiled program is any bytes. These make it fit to show. They read it as UTF-8,
 * whatever the user's locale. The caller frees every string that they return. */
#pragma once

#include "base/span.h"
#include "base/vec.h"

typedef VEC(char) text_buffer;

void text_append(text_buffer *buffer, struct span text);

/* What is no character becomes U+FFFD, and so does NUL. */
void text_append_character(text_buffer *buffer, uint32_t code_point);

/* Ends the text with a NUL that is not counted. */
NEVER_NULL char *text_end(text_buffer *buffer);

/* With a space between them. `words` is ended by NULL. */
NEVER_NULL char *text_join_words(char *const *words);

/* Spells out controls, bidi overrides and invalid bytes, as in \n, \x1b and \u202e. */
NEVER_NULL char *text_printable(const char *text);

/* Replaces each invalid byte with U+FFFD. */
NEVER_NULL char *text_valid_utf8(const char *text);

/* One word for a POSIX shell, quoted only if it has to be. */
NEVER_NULL char *text_shell_word(const char *text);

/* The columns that printable text takes in a terminal. */
size_t text_width(const char *text);

/* The longest start, or end, of printable text that takes at most `width` columns. */
struct span text_head(const char *text, size_t width);
const char *text_tail(const char *text, size_t width);
