/* Numbers as people read them. Use one within an expression: puts(figure_count(n).text). */
#pragma once

#include "base/memory.h"

struct figure {
    char text[64];
};

/* What does not fit is cut off. */
PRINTF_LIKE(1) struct figure figure_of(const char *format, ...);

struct figure figure_count(uint64_t count);                     /* 12,345 */
struct figure figure_counted(uint64_t count, const char *noun); /* 1 sample, 2 samples */
struct figure figure_duration(uint64_t ns);                     /* 1.25s, 340ms */
struct figure figure_fine_duration(uint64_t ns);                /* 1.25s, 34.0ms, 2.50us, 12ns */
struct figure figure_bytes(uint64_t bytes);                     /* 1.5 MiB */

/* Never rounds to 0.0% or 100.0%. */
struct figure figure_percent(uint64_t part, uint64_t whole);
