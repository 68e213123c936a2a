/* PyPy logs the sections whose names start with an entry of a comma-separated list, which it copies
 * from $PYPYLOG at its start into a variable with no symbol. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Finds that variable by its content, among those that lie around `neighbour`. Returns NULL, and a
 * reason for the user, unless exactly one fits. */
char **section_list_find(const void *neighbour, const char **reason);

/* `name` is `length` bytes long. */
bool section_list_selects(const char *list, const char *name, size_t length);
