/* libjitbeacon's calls file, read as a source of its own. calls/reader.h follows a live one. */
#pragma once

#include "formats/source.h"

extern const struct source_format calls_format;
