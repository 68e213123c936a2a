#include "record/sampler.h"

#include <errno.h>

static bool is_about_the_process(const struct error *error)
{
    return error->os_errno == ESRCH;
}

struct error *sampler_open(enum sampler_choice choice, const struct sampler_options *options,
                           struct sampler **sampler)
{
    if (choice == SAMPLER_PTRACE || options->counts_waiting)
        return ptrace_sampler_open(options, sampler);
    AUTO(error_free) struct error *denial = perf_sampler_open(options, sampler);
    if (!denial || choice == SAMPLER_PERF || is_about_the_process(denial))
        return TAKE(denial);

    AUTO(free) char *why = error_message(denial);
    AUTO(error_free) struct error *failure = ptrace_sampler_open(options, sampler);
    if (!failure) {
        AUTO(free) char *line = xformat("sampling with ptrace (%s)", why);
        options->tell(line);
        return NULL;
    }
    AUTO(free) char *why_not = error_message(failure);
    struct error *error = error_new("no sampler works: %s; %s", why, why_not);
    const char *for_perf = error_next_step(denial), *for_ptrace = error_next_step(failure);
    if (!for_perf || !for_ptrace)
        return error_suggest(error, "run 'jitbeacon doctor' to see what this machine allows");
    return error_suggest(error, "perf events: %s. ptrace: %s", for_perf, for_ptrace);
}
