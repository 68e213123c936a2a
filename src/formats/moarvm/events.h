/* What the rows of a MoarVM profile mean, as events. docs/runtimes/moarvm.md has the rules. */
#pragma once

#include "formats/source.h"

struct error *moar_emit_profile(const struct source_file *file, struct event_sink *sink);
