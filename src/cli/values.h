/* The kinds of value that an option takes, each with the type of its target. */
#pragma once

#include "cli/options.h"

/* const char *, not empty. */
struct error *value_text(const struct option_spec *option, const char *text);
/* const char *, the path of one that exists. */
struct error *value_directory(const struct option_spec *option, const char *text);
/* An enum: the index in `choices`. */
struct error *value_choice(const struct option_spec *option, const char *text);
/* uint32_t, from 1 to `max`. */
struct error *value_count(const struct option_spec *option, const char *text);
/* size_t: a number of rows, or NO_LIMIT for "all" and 0. */
struct error *value_limit(const struct option_spec *option, const char *text);
/* double, from 0 to 100. */
struct error *value_percent(const struct option_spec *option, const char *text);
/* double: a percentage that may be over 100. */
struct error *value_growth(const struct option_spec *option, const char *text);
/* uint64_t nanoseconds, from 1.5, 1.5s or 200ms. The second refuses 0. */
struct error *value_time(const struct option_spec *option, const char *text);
struct error *value_duration(const struct option_spec *option, const char *text);

/* "a, b or c", which the caller frees. */
char *choices_in_words(const char *const *choices);
