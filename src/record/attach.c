/* Recording a process that is running already. */
#include "base/clock.h"
#include "record/adapter_loading.h"
#include "record/descriptors.h"
#include "record/recorder.h"
#include "record/running.h"
#include "record/signals.h"

struct attachment {
    struct recorder recorder;
    struct running_process target;
    struct signals signals;
};

static struct error *start(struct attachment *attachment)
{
    struct recorder *recorder = &attachment->recorder;
    const struct record_options *options = recorder->options;
    struct running_process *target = &attachment->target;
    TRY(descriptors_check());
    TRY(running_process_open((int)options->pid, target));
    TRY(signals_open(&attachment->signals, options->watcher));
    TRY(recorder_open_output(recorder));
    if (!options->gives_no_hints)
        adapter_load_into(target);
    /* The sampler comes first, so that it reports whatever changes while we look round. */
    TRY(recorder_open(recorder, target->pid, NULL));
    running_process_observe(target, recorder->tracker);
    AUTO(free) char *command_line = running_process_command(target);
    TRY(recorder_begin(recorder, command_line));
    recorder_commit(recorder);
    return NULL;
}

static void follow_process(struct attachment *attachment)
{
    struct recorder *recorder = &attachment->recorder;
    const struct record_options *options = recorder->options;
    uint64_t end_ns = options->duration_ns ? recorder->begin_ns + options->duration_ns : UINT64_MAX;
    AUTO(free)
    char *span = options->duration_ns
                     ? xformat("for %g s", (double)options->duration_ns / (double)NS_PER_S)
                     : xstrdup("until it ends");
    AUTO(free)
    char *line = xformat("recording process %d (%s) %s; Ctrl-C stops the recording",
                         attachment->target.pid, attachment->target.name, span);
    tracker_end(recorder->tracker, end_ns);
    recorder_advance(recorder); /* It asks libjitbeacon for events, which the user may now cause. */
    if (!options->watcher)
        options->tell(line);

    while (now_ns() < end_ns && !running_process_has_ended(&attachment->target)) {
        if (recorder_wait(recorder, attachment->signals.fd) &&
            signals_take_end_request(&attachment->signals))
            break;
        recorder_advance(recorder);
        if (recorder_consult_watcher(recorder, attachment->target.pid))
            break;
    }
    recorder_end(recorder, MIN(now_ns(), end_ns));
}

struct error *record_attach(const struct record_options *options, struct record_result *result)
{
    struct attachment attachment = {
        .recorder = recorder_of(options), .target.pid_fd = -1, .signals.fd = -1};
    struct error *error = start(&attachment);
    if (!error)
        follow_process(&attachment);
    *result = (struct record_result){.cut_short = recorder_close(&attachment.recorder)};
    signals_close(&attachment.signals);
    running_process_close(&attachment.target);
    return error;
}
