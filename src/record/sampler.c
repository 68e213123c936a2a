#include "record/sampler.h"

struct error *sampler_open(enum sampler_choice choice, const struct sampler_options *options,
                           struct sampler **sampler)
{
    if (choice == SAMPLER_PTRACE || options->counts_waiting)
        return error_suggest(error_new("this release has no ptrace sampler"), "use --sampler perf");
    return perf_sampler_open(options, sampler);
}
