/* The file that PYPYLOG=SECTIONS:FILE makes PyPy write. */
#pragma once

#include "formats/source.h"

extern const struct source_format pypy_log_format;
