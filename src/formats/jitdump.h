/* perf's jitdump, read as a file of its own. code_stream.h follows one that grows. */
#pragma once

#include "formats/source.h"

extern const struct source_format jitdump_format;
