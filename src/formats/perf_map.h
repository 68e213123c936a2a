/* A perf map, read as a file of its own. code_stream.h follows one that grows. */
#pragma once

#include "formats/source.h"

extern const struct source_format perf_map_format;
