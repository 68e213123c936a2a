/* The formats in which other tools read a profile. */
#pragma once

#include "report/selection.h"

#include <stdio.h>

struct export_format {
    const char *name, *summary;
    struct error *(*write)(const struct selection *selection, FILE *out);
};

extern const struct export_format export_formats[]; /* Ended by one with no name. */

struct error *export_folded(const struct selection *selection, FILE *out);
