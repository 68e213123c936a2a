/* Counts how often the exits of a trace return to the interpreter, and reports them now and then.
 */
#pragma once

#include <stdint.h>

struct exit_counts;

/* Each exit is at the start of `code` until it is placed. NULL if memory has run out. */
struct exit_counts *exits_new(uint32_t exit_count, int64_t code);
void exits_place(struct exit_counts *counts, uint32_t exit, int64_t code, uint32_t offset);

/* These take NULL, and exits that do not exist. */
void exits_count(struct exit_counts *counts, uint32_t exit);
void exits_report(struct exit_counts *counts, uint32_t exit);

/* Reports what is left, as the end of the process does. */
void exits_free(struct exit_counts *counts);
