/* The questions and answers of GNU addr2line. */
#pragma once

#include "model/symbolizer.h"

#include <stdio.h>

struct addr2line_options {
    bool shows_address, shows_function, shows_inlined, demangles, is_pretty, cuts_directories;
};

/* Answers each of `questions`, which NULL ends. If there are none, answers each line of standard
 * input, and flushes whenever it would wait for more. */
void addr2line_answer(struct symbolizer *symbolizer, const struct addr2line_options *options,
                      char *const *questions, FILE *out);
