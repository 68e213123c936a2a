#include "cli/perf_data.h"

#include "formats/perf_data.h"

struct replay_options perf_data_options;

static struct error *read_file(const struct source_file *file, struct event_sink *sink)
{
    return replay_perf_data(file, &perf_data_options, sink);
}

const struct source_format perf_data_format = {"perf.data", perf_data_recognises, read_file};
