/* The user's command as a subject: its runs are checked against the baseline's, and logged. */
#pragma once

#include "tune/output.h"
#include "tune/tune.h"

struct trials {
    struct subject subject;
    const struct tune_options *options;
    const struct tunable *tunable; /* NULL until a run has shown which it is. */
    bool is_direct;                /* The runtime is the command's own program. */
    struct knob_space space;
    int input_fd;
    struct expected_output out, err;
    struct tune_log log;
    uint64_t start_ns;
    double spent_earlier;
    size_t count, runs;
    struct error *error; /* Why it was abandoned, unless by a signal. */
};

/* Whatever the result, call trials_close. */
struct error *trials_open(struct trials *trials, const struct tune_options *options);
void trials_close(struct trials *trials);

/* Runs the command as it is, and learns its JIT, its knobs and its output. It logs nothing. */
struct error *trials_probe(struct trials *trials, double limit, struct logged_run *run);

/* Logs a run of trials_probe, or replaces it with the one from an earlier sitting. */
struct error *trials_log_probe(struct trials *trials, struct logged_run *run);

PRINTF_LIKE(2) void trials_tell(const struct trials *trials, const char *format, ...);
