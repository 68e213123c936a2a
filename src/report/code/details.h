/* The tables of one body, and what became of it, as JSON. */
#pragma once

#include "report/fields.h"

/* Adds "moves", "patches" and, for code from libjitbeacon, "lines", "inlines" and "notes"; each
 * only if it has any rows. */
void put_code_details(json_t *object, const struct profile *profile, uint32_t index);
