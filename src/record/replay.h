/* Makes a profile of a recording that perf made. docs/perf-data.md is the guide. */
#pragma once

#include "formats/source.h"
#include "record/debug_info_choice.h"

#define REPLAY_ALL_EVENTS "all"

struct replay_options {
    const char *event; /* Its name, REPLAY_ALL_EVENTS, or NULL for the first that has samples. */
    enum debug_info_choice debug_info;
    bool is_in_haste; /* Where lines are a side matter, only small debug information is read. */
    bool wants_only_sampled_code; /* Neither machine code nor unsampled bodies will be looked at. */
};

struct error *replay_perf_data(const struct source_file *file, const struct replay_options *options,
                               struct event_sink *sink);
