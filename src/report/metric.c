#include "report/metric.h"

#include "base/text.h"

const char *const metric_names[METRIC_COUNT + 1] = {
    [METRIC_DEFAULT] = "default", [METRIC_SAMPLES] = "samples",
    [METRIC_TIME] = "time",       [METRIC_CALLS] = "calls",
    [METRIC_BYTES] = "bytes",     [METRIC_ALLOCATIONS] = "allocations",
};

static const struct {
    const char *unit, *noun;
    const char *lacked, *how_to_get;
} metrics[METRIC_COUNT] = {
    [METRIC_SAMPLES] = {"samples", "sample", "samples", "run 'jitbeacon record -- CMD'"},
    [METRIC_TIME] = {"nanoseconds", NULL, "times of traced calls",
                     "run a program that calls jb_enter under 'jitbeacon record --trace timed', or "
                     "with JITBEACON=timed"},
    [METRIC_CALLS] = {"calls", "call", "traced calls",
                      "run a program that calls jb_enter under 'jitbeacon record --trace calls', "
                      "or with JITBEACON=calls"},
    [METRIC_BYTES] = {"bytes", NULL, "sizes of allocations",
                      "trace a program that gives them to jb_count_allocation"},
    [METRIC_ALLOCATIONS] = {"objects", "object", "allocations",
                            "trace a program that calls jb_count_allocation"},
};

const char *metric_unit(enum metric metric)
{
    return metrics[metric].unit;
}

struct figure metric_figure(enum metric metric, uint64_t amount)
{
    return metric == METRIC_TIME    ? figure_fine_duration(amount)
           : metric == METRIC_BYTES ? figure_bytes(amount)
                                    : figure_counted(amount, metrics[metric].noun);
}

bool profile_has_metric(const struct profile *profile, enum metric metric)
{
    const struct calls *calls = &profile->calls;
    const uint64_t amounts[METRIC_COUNT] = {
        [METRIC_SAMPLES] = profile->samples.count,
        [METRIC_TIME] = calls->time_ns,
        [METRIC_CALLS] = calls->call_count,
        [METRIC_BYTES] = calls->allocated_bytes,
        [METRIC_ALLOCATIONS] = calls->allocation_count,
    };
    return amounts[metric] > 0;
}

enum metric profile_default_metric(const struct profile *profile)
{
    for (enum metric metric = METRIC_SAMPLES; metric < METRIC_COUNT; metric++)
        if (profile_has_metric(profile, metric))
            return metric;
    return METRIC_SAMPLES;
}

struct error *metric_is_missing(const struct profile *profile, enum metric metric)
{
    AUTO(vec) text_buffer others = {0};
    for (enum metric other = METRIC_SAMPLES; other < METRIC_COUNT; other++) {
        if (!profile_has_metric(profile, other))
            continue;
        text_append(&others, span_of(others.count ? ", " : "; its metrics are: "));
        text_append(&others, span_of(metric_names[other]));
    }
    return error_suggest(
        error_new("this profile has no %s%s", metrics[metric].lacked, text_end(&others)),
        "to get them, %s", metrics[metric].how_to_get);
}
