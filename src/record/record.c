/* Recording a command that we start. */
#include "base/clock.h"
#include "base/text.h"
#include "lib/calls/file_format.h"
#include "lib/journal_format.h"
#include "record/command.h"
#include "record/descriptors.h"
#include "record/janitor.h"
#include "record/recorder.h"

#include <sys/wait.h>

struct launch {
    struct recorder recorder;
    char *program;
    struct signals signals;
    struct hints *hints;
    struct command command;
};

static struct error *start(struct launch *launch)
{
    struct recorder *recorder = &launch->recorder;
    const struct record_options *options = recorder->options;
    TRY(command_find(options->command[0], &launch->program));
    TRY(proc_check());
    TRY(descriptors_check());
    TRY(signals_open(&launch->signals, options->watcher));
    TRY(recorder_open_output(recorder));
    launch->hints = hints_new(launch->program, options->command, environ);
    if (options->wants_counts)
        hints_set(launch->hints, JBI_COUNTS_VARIABLE, "1");
    if (recorder_trace_list(options))
        hints_set(launch->hints, JBI_TRACE_VARIABLE, "%s", recorder_trace_list(options));
    if (!options->gives_no_hints)
        runtimes_add_hints(launch->hints);
    TRY(command_prepare(launch->program, options->command, hints_environment(launch->hints),
                        &launch->signals, &launch->command));
    janitor_start(launch->hints, launch->command.pid, options->command);
    signals_start_witness(&launch->signals, options->command);
    TRY(command_explain(&launch->command,
                        recorder_open(recorder, launch->command.pid, launch->hints)));
    AUTO(free) char *command_line = text_join_words(options->command);
    TRY(recorder_begin(recorder, command_line));
    TRY(command_release(&launch->command));
    recorder_commit(recorder);
    return NULL;
}

/* Returns whether the command has ended. */
static bool watch_command(struct launch *launch, int *wait_status)
{
    signals_relay(&launch->signals, launch->command.pid);
    struct sampler *sampler = launch->recorder.sampler;
    if (sampler->take_wait_status
            ? !sampler->take_wait_status(sampler, wait_status)
            : waitpid(launch->command.pid, wait_status, WNOHANG | WUNTRACED) <= 0)
        return false;
    if (!WIFSTOPPED(*wait_status))
        return true;
    signals_relay(&launch->signals, launch->command.pid);
    recorder_flush(&launch->recorder);
    signals_follow_stop(&launch->signals);
    return false;
}

static int follow_command(struct launch *launch)
{
    int wait_status = 0;
    while (!recorder_wait(&launch->recorder, launch->signals.fd) ||
           !watch_command(launch, &wait_status)) {
        recorder_advance(&launch->recorder);
        int number = recorder_consult_watcher(&launch->recorder, launch->command.pid);
        if (number)
            tracker_signal_job(launch->recorder.tracker, launch->command.pid, number);
    }
    recorder_end(&launch->recorder, now_ns());
    return wait_status;
}

struct error *record_run(const struct record_options *options, struct record_result *result)
{
    struct launch launch = {.recorder = recorder_of(options), .signals.fd = -1};
    struct error *error = start(&launch);
    result->wait_status = error ? 0 : follow_command(&launch);
    result->cut_short = recorder_close(&launch.recorder);
    command_cancel(&launch.command);
    if (launch.hints) {
        if (launch.command.pid > 0 && !options->gives_no_hints)
            runtimes_clean_up(launch.hints, launch.command.pid);
        hints_free(launch.hints);
    }
    janitor_dismiss();
    signals_close(&launch.signals);
    free(launch.program);
    return error;
}
