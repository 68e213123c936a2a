/* All that is not a result goes to standard error, made printable. */
#pragma once

#include "model/profile.h"

PRINTF_LIKE(1) void message_print(const char *format, ...);

/* A line that belongs to the message before it. */
PRINTF_LIKE(1) void print_detail(const char *format, ...);

void error_print(const struct error *error);
void print_notes(const struct profile *profile, enum note_level level);
