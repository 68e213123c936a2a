#include "record/recorder.h"

#include "base/clock.h"
#include "base/file.h"
#include "formats/jbp.h"
#include "lib/calls/file_format.h"
#include "record/slices/slicer.h"

#include <poll.h>

/* What a recorder that is killed can lose. */
#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)

static const struct {
    const char *list;
    uint32_t mode;
} traces[] = {
    [TRACE_CALLS] = {"calls", JBI_SWITCH_CALLS},
    [TRACE_TIMED] = {"timed", JBI_SWITCH_TIMED},
    [TRACE_TIMELINE] = {"timed,timeline", JBI_SWITCH_TIMED | JBI_SWITCH_TIMELINE},
    [TRACE_NONE] = {NULL, 0},
};

const char *recorder_trace_list(const struct record_options *options)
{
    return traces[options->trace].list;
}

static void tee(struct event_sink *sink, const struct event *event)
{
    const struct recorder *recorder = (struct recorder *)sink;
    const struct record_watcher *watcher = recorder->options->watcher;
    if (watcher)
        watcher->sink->emit(watcher->sink, event);
    if (recorder->slicer)
        slicer_sink(recorder->slicer)->emit(slicer_sink(recorder->slicer), event);
    if (recorder->writer)
        jbp_writer_sink(recorder->writer)->emit(jbp_writer_sink(recorder->writer), event);
}

static struct event_sink *sink_of(struct recorder *recorder)
{
    return recorder->options->watcher || recorder->slicer ? &recorder->tee
                                                          : jbp_writer_sink(recorder->writer);
}

struct error *recorder_open_output(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    return record_has_one_file(options) ? output_open(options->output, &recorder->output) : NULL;
}

struct recorder recorder_of(const struct record_options *options)
{
    return (struct recorder){
        {tee}, .options = options, .output.fd = -1, .queue = observations_new()};
}

static uint64_t period_of(const struct recorder *recorder)
{
    return NS_PER_S / recorder->options->frequency_hz;
}

struct error *recorder_open(struct recorder *recorder, int pid, const struct hints *hints)
{
    const struct record_options *options = recorder->options;
    /* Each process can need a few. A command has been forked, and keeps its own limit. */
    raise_descriptor_limit();
    struct sampler_options sampling = {.pid = pid,
                                       .period_ns = period_of(recorder),
                                       .queue = recorder->queue,
                                       .is_attach = !hints,
                                       .counts_waiting = options->counts_waiting,
                                       .tell = options->tell};
    TRY(sampler_open(options->sampler, &sampling, &recorder->sampler));
    recorder->writer = record_has_one_file(options) ? jbp_writer_new(recorder->output.fd) : NULL;
    recorder->slicer = options->every_ns || options->orders ? slicer_new(options) : NULL;
    recorder->tracker = tracker_new(sink_of(recorder), hints, recorder->queue);
    if (options->watcher || recorder->slicer)
        tracker_name_at_once(recorder->tracker);
    /* Each slice reads its own. */
    tracker_read_debug_info(recorder->tracker,
                            recorder->slicer && !recorder->writer ? DEBUG_INFO_NONE
                                                                  : options->debug_info,
                            period_of(recorder));
    if (!options->gives_no_hints)
        tracker_give_hints(recorder->tracker);
    return NULL;
}

struct error *recorder_begin(struct recorder *recorder, const char *command_line)
{
    const struct record_options *options = recorder->options;
    recorder->begin_ns = recorder->flushed_ns = now_ns();
    tracker_begin(recorder->tracker, recorder->begin_ns);
    tracker_collect_calls(recorder->tracker, traces[options->trace].mode);
    struct event start = {EVENT_RECORDING, recorder->begin_ns,
                          .recording = {command_line, recorder->sampler->name, period_of(recorder),
                                        clock_ns(CLOCK_REALTIME), options->counts_waiting}};
    sink_of(recorder)->emit(sink_of(recorder), &start);
    int os_errno = recorder->writer ? jbp_writer_flush(recorder->writer) : 0;
    if (os_errno)
        return error_suggest(error_os(os_errno, "cannot write the profile to %s", options->output),
                             "%s", output_advice(os_errno));
    if (recorder->slicer)
        TRY(slicer_begin(recorder->slicer, recorder->tracker, &start));
    return options->orders ? options->open_for_orders(options->context) : NULL;
}

void recorder_commit(struct recorder *recorder)
{
    output_commit(&recorder->output);
    if (recorder->slicer)
        slicer_commit(recorder->slicer);
}

bool recorder_wait(const struct recorder *recorder, int fd)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    struct sampler *sampler = recorder->sampler;
    /* Regular looks can fall in step with code that comes and goes, and always find it there. */
    uint64_t mean_ns = (uint64_t)tracker_pause_ms(recorder->tracker) * NS_PER_MS;
    uint64_t pause_ns = mean_ns * 3 / 4 + hash_u64(now_ns()) % (mean_ns / 2);
    if (sampler->pause)
        sampler->pause(sampler, pause_ns);
    struct timespec timeout = timespec_of_ns(sampler->pause ? 0 : pause_ns);
    return ppoll(&watched, 1, &timeout, NULL) > 0;
}

void recorder_flush(struct recorder *recorder)
{
    /* After a failure we go on, to remove the files that runtimes write for us. */
    if (recorder->writer)
        jbp_writer_flush(recorder->writer);
    if (recorder->slicer)
        slicer_flush(recorder->slicer);
    recorder->flushed_ns = now_ns();
}

void recorder_advance(struct recorder *recorder)
{
    uint64_t time_ns = now_ns();
    recorder->sampler->collect(recorder->sampler);
    tracker_advance(recorder->tracker, time_ns);
    if (recorder->slicer)
        slicer_advance(recorder->slicer, time_ns);
    if (time_ns - recorder->flushed_ns >= FLUSH_INTERVAL_NS)
        recorder_flush(recorder);
}

int recorder_consult_watcher(const struct recorder *recorder, int pid)
{
    struct record_watcher *watcher = recorder->options->watcher;
    return watcher ? watcher->look(watcher, pid) : 0;
}

void recorder_end(struct recorder *recorder, uint64_t time_ns)
{
    tracker_end(recorder->tracker, time_ns);
    EMIT(sink_of(recorder), EVENT_END, time_ns, );
    if (recorder->options->watcher)
        recorder->options->watcher->end(recorder->options->watcher);
}

struct error *recorder_close(struct recorder *recorder)
{
    if (recorder->tracker)
        tracker_withdraw_hints(recorder->tracker);
    if (recorder->sampler)
        recorder->sampler->close(recorder->sampler);
    if (recorder->tracker)
        tracker_finish(recorder->tracker);
    struct error *gaps = recorder->slicer ? slicer_finish(recorder->slicer) : NULL;
    int write_errno = recorder->writer ? jbp_writer_finish(recorder->writer) : 0;
    bool was_begun = recorder->output.fd >= 0 && !recorder->output.is_provisional;
    int close_errno = output_close(&recorder->output);
    observations_free(recorder->queue);
    if (!was_begun || (!write_errno && !close_errno))
        return gaps;
    error_free(gaps);
    int os_errno = write_errno ? write_errno : close_errno;
    return error_suggest(error_os(os_errno, "the profile stops early: cannot write to %s",
                                  recorder->options->output),
                         "it holds what was recorded until then; %s", output_advice(os_errno));
}
