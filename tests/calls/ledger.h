/* What a program should have counted, to be compared with its file. A figure belongs to a place,
 * which is a thread's name and a path in it, such as "T0;f1;f2". */
#pragma once

#include "traced.h"

extern const char *const age_words[], *const gc_kind_words[];

/* Forgets all. From then on, with `is_flat`, only the innermost frame of a call counts, and for
 * other figures no place does. */
void ledger_reset(bool is_flat);

void expect_call(const char *place, unsigned how);
void expect(const char *place, const char *figure, const char *detail, int64_t amount);

/* Prints the differences, and returns how many there are. */
size_t ledger_compare(const struct profile *profile);
