/* A knob's values, and their text. `jitbeacon ctl` judges them as the library does. */
#pragma once

#include "lib/knobs/page_format.h"

enum { JBI_VALUE_TEXT_BYTES = JBI_KNOB_CHOICES_BYTES };

/* "integer", "real", "boolean" or "choice"; NULL for another. */
const char *jbi_knob_type_name(uint32_t type);

/* NULL past the last. */
const char *jbi_knob_choice(const struct jbi_shown_knob *knob, size_t index);

/* Returns 0, -ERANGE, or -EINVAL if it is not of the knob's type. */
int jbi_knob_check(const struct jbi_shown_knob *knob, double value);

/* Reads a number, a boolean's or a choice's word in either case, and checks it. */
int jbi_knob_parse(const struct jbi_shown_knob *knob, const char *text, double *value);

/* The shortest text that reads back as the same number, in any locale. These return `text`. */
char *jbi_number_text(double value, char text[static JBI_VALUE_TEXT_BYTES]);

/* The same, but a word for a boolean or a choice. */
char *jbi_knob_text(const struct jbi_shown_knob *knob, double value,
                    char text[static JBI_VALUE_TEXT_BYTES]);
