/* perf.data as a kind of source. Reading one takes the unwinder, which lies above the formats. */
#pragma once

#include "record/replay.h"

/* clang-format off */
#define PERF_DATA_OPTIONS                                                                          \
    {"event", 0, "NAME|all", "Of a perf.data with several events, this one (default: the first)",  \
     value_text, .target = &perf_data_options.event},                                              \
    {"debug-info", 0, "WHICH", "Of a perf.data, whose native lines to read; auto skips binaries "  \
     "where that is slow", value_choice, &perf_data_options.debug_info,                            \
     .choices = debug_info_choices}
/* clang-format on */

extern struct replay_options perf_data_options;
extern const struct source_format perf_data_format;
