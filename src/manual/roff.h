/* Plain text in a man page. */
#pragma once

#include "base/memory.h"

#include <stdio.h>

/* The page's title line, and its NAME section. */
void roff_begin(FILE *out, const char *name, int section, const char *summary);

void roff_escape(FILE *out, const char *text);

/* Writes `request`, which is roff, and then the text as lines that roff takes literally. */
PRINTF_LIKE(3) void roff(FILE *out, const char *request, const char *format, ...);
