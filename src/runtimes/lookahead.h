/* What can be told about the command before it runs, without running anything. */
#pragma once

#include "runtimes/hints.h"

/* The first line of the program if it is a script, else NULL. The caller frees it. */
char *lookahead_shebang(const struct hints *hints);

/* Whether one of `words` (ended by NULL) stands, as a whole, in the command's arguments, in the
 * start of a text file that it runs or names, or in ./package.json. It finds the switches that
 * the usual wrappers pass to a runtime; those further down stay hidden. */
bool lookahead_finds(const struct hints *hints, const char *const *words);

/* The real path of what `name` would run by the user's PATH, or NULL. The caller frees it. */
char *lookahead_which(const struct hints *hints, const char *name);
