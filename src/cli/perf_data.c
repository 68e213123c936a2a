#include "cli/perf_data.h"

#include "formats/perf_data.h"

#include <malloc.h>

struct replay_options perf_data_options;

static struct error *read_file(const struct source_file *file, struct event_sink *sink)
{
    /* Each step of a replay frees large tables, which malloc would otherwise come to keep. */
    enum { LEAST_MAPPED_BYTES = 512 << 10 };
    mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED_BYTES);
    return replay_perf_data(file, &perf_data_options, sink);
}

const struct source_format perf_data_format = {"perf.data", perf_data_recognises, read_file};
