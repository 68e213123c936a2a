#include "record/record.h"

#include "base/clock.h"
#include "formats/jbp.h"
#include "record/command.h"
#include "record/output.h"
#include "record/sampler.h"
#include "record/tracker.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* What a recorder that is killed can lose. */
#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)

struct recorder {
    const struct record_options *options;
    char *program;
    struct signals signals;
    struct output output;
    struct jbp_writer *writer;
    struct hints *hints;
    struct command command;
    struct observations *queue;
    struct tracker *tracker;
    struct sampler *sampler;
    int write_errno;
};

static void close_recorder(struct recorder *recorder)
{
    if (recorder->sampler)
        recorder->sampler->close(recorder->sampler);
    command_cancel(&recorder->command);
    if (recorder->tracker)
        tracker_finish(recorder->tracker);
    if (recorder->writer)
        recorder->write_errno = jbp_writer_finish(recorder->writer);
    int close_errno = output_close(&recorder->output);
    recorder->write_errno = recorder->write_errno ? recorder->write_errno : close_errno;
    if (recorder->hints) {
        if (recorder->command.pid > 0)
            runtimes_clean_up(recorder->hints, recorder->command.pid);
        hints_free(recorder->hints);
    }
    observations_free(recorder->queue);
    signals_close(&recorder->signals);
    free(recorder->program);
}

static char *join_words(char *const *words)
{
    AUTO(vec) VEC(char) text = {0};
    for (; *words; words++) {
        VEC_RESERVE(text, strlen(*words) + 1);
        text.count = (size_t)(stpcpy(text.items + text.count, *words) - text.items);
        VEC_PUSH(text, words[1] ? ' ' : '\0');
    }
    return TAKE(text.items);
}

/* Each process can need a few descriptors. The command has been forked, and keeps its own limit. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static struct error *start(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    TRY(command_find(options->command[0], &recorder->program));
    TRY(signals_open(&recorder->signals));
    TRY(output_open(options->output, &recorder->output));
    recorder->hints = hints_new(recorder->program, options->command, environ);
    runtimes_add_hints(recorder->hints);
    TRY(command_prepare(recorder->program, options->command, hints_environment(recorder->hints),
                        &recorder->signals, &recorder->command));
    signals_start_witness(&recorder->signals, options->command);
    raise_descriptor_limit();

    struct sampler_options sampling = {.pid = recorder->command.pid,
                                       .period_ns = NS_PER_S / options->frequency_hz,
                                       .queue = recorder->queue,
                                       .counts_waiting = options->counts_waiting,
                                       .tell = options->tell};
    TRY(sampler_open(options->sampler, &sampling, &recorder->sampler));
    recorder->writer = jbp_writer_new(recorder->output.fd);
    struct event_sink *sink = jbp_writer_sink(recorder->writer);
    recorder->tracker = tracker_new(sink, recorder->hints, recorder->queue);
    AUTO(free) char *command_line = join_words(options->command);
    EMIT(sink, EVENT_RECORDING, now_ns(),
         .recording = {command_line, recorder->sampler->name, sampling.period_ns,
                       clock_ns(CLOCK_REALTIME), options->counts_waiting});
    int os_errno = jbp_writer_flush(recorder->writer);
    if (os_errno)
        return error_suggest(error_os(os_errno, "cannot write the profile to %s", options->output),
                             "make room, or choose another place with -o FILE");
    TRY(command_release(&recorder->command));
    output_commit(&recorder->output);
    return NULL;
}

/* Returns whether the command has ended. */
static bool watch_command(struct recorder *recorder, int *wait_status)
{
    signals_relay(&recorder->signals, recorder->command.pid);
    struct sampler *sampler = recorder->sampler;
    if (sampler->take_wait_status
            ? !sampler->take_wait_status(sampler, wait_status)
            : waitpid(recorder->command.pid, wait_status, WNOHANG | WUNTRACED) <= 0)
        return false;
    if (!WIFSTOPPED(*wait_status))
        return true;
    signals_relay(&recorder->signals, recorder->command.pid);
    jbp_writer_flush(recorder->writer);
    signals_follow_stop(&recorder->signals);
    return false;
}

static int follow_command(struct recorder *recorder)
{
    struct pollfd signalled = {.fd = recorder->signals.fd, .events = POLLIN};
    uint64_t flushed_ns = now_ns();
    int wait_status = 0;
    while (poll(&signalled, 1, tracker_pause_ms(recorder->tracker)) <= 0 ||
           !watch_command(recorder, &wait_status)) {
        uint64_t time_ns = now_ns();
        recorder->sampler->collect(recorder->sampler);
        tracker_advance(recorder->tracker, time_ns);
        if (time_ns - flushed_ns >= FLUSH_INTERVAL_NS) {
            /* After a failure we go on, to remove the files that runtimes write for us. */
            jbp_writer_flush(recorder->writer);
            flushed_ns = time_ns;
        }
    }
    EMIT(jbp_writer_sink(recorder->writer), EVENT_END, now_ns(), );
    return wait_status;
}

struct error *record_run(const struct record_options *options, struct record_result *result)
{
    struct recorder recorder = {
        .options = options, .signals.fd = -1, .output.fd = -1, .queue = observations_new()};
    struct error *error = start(&recorder);
    *result = (struct record_result){.wait_status = error ? 0 : follow_command(&recorder)};
    close_recorder(&recorder);
    if (!error && recorder.write_errno)
        result->cut_short = error_suggest(
            error_os(recorder.write_errno, "the profile stops early: cannot write to %s",
                     options->output),
            "it holds what was recorded until then; make room, or choose another place with -o");
    return error;
}
