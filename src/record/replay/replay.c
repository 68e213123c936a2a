#include "base/clock.h"
#include "base/span.h"
#include "record/native/sources.h"
#include "record/replay/jit.h"

#include <sys/utsname.h>

static void take_record(void *context, const struct perf_data_event *event,
                        const struct perf_record *record)
{
    struct replay *replay = context;
    uint16_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        if (replay->is_chosen[event - replay->data.events.items])
            replay_take_sample(replay, event, record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (mode == PERF_RECORD_MISC_KERNEL)
            replay_take_kernel_mapping(replay, record);
        else if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER)
            replay_take_mapping(replay, record);
        break;
    case PERF_RECORD_KSYMBOL:
        replay_take_kernel_mapping(replay, record);
        break;
    case PERF_RECORD_COMM:
        replay_take_name(replay, record);
        break;
    case PERF_RECORD_FORK:
        replay_take_fork(replay, record);
        break;
    case PERF_RECORD_EXIT:
        replay_take_exit(replay, record);
        break;
    default:
        break;
    }
}

static void learn_circumstances(struct replay *replay)
{
    const struct perf_data *data = &replay->data;
    const char *path = data->file->path;
    bool is_file = stat(path, &replay->status) == 0 && S_ISREG(replay->status.st_mode);
    AUTO(free) char *real = is_file ? realpath(path, NULL) : NULL;
    path = real ? real : "";
    replay->directory = xformat("%.*s", (int)(file_name_of(path) - path), path);
    replay->end_calendar_ns = data->calendar_offset_ns
                                  ? data->last_record_ns + data->calendar_offset_ns
                              : is_file ? timespec_ns(replay->status.st_mtim)
                                        : clock_ns(CLOCK_REALTIME);
    struct utsname system;
    uname(&system);
    replay->is_of_other_host = *data->host && strcmp(data->host, system.nodename) != 0;
    replay->is_of_our_machine_kind =
        !data->is_swapped &&
        (!*data->architecture || strcmp(data->architecture, system.machine) == 0);
    replay->is_monotonic = data->events.items->is_monotonic;
    VEC_FOR (event, data->events) {
        replay->marks_execs |= event->marks_execs;
        replay->unwinds |= replay->is_of_our_machine_kind &&
                           replay->is_chosen[event - data->events.items] &&
                           event->layout.sample_type & PERF_SAMPLE_STACK_USER;
    }
}

/* The steps after the samples each need memory for a while, and so they take turns. */
static void run(struct replay *replay, struct event_sink *sink)
{
    struct session *session = &replay->session;
    session_init(session, sink, NULL);
    session->is_recording = session->is_replay = true;
    session->keeps_no_bytes = replay->options->wants_only_sampled_code;
    session->is_in_haste = replay->options->is_in_haste;
    session->debug_info = replay->options->debug_info;
    if (!replay->options->is_in_haste) /* It is what earns a binary the time to be read. */
        session->duration_ns = replay->data.last_sample_ns - replay->data.first_sample_ns;
    session->period_ns = replay_period_ns(replay);
    perf_data_replay(&replay->data, take_record, replay);
    stack_table_free(&replay->stacks);
    replay_drop_caches(replay);
    replay_finish_kernel(replay);
    replay_finish_files(replay);
    native_sources_report(session);
    bool omits_idle_code = jit_report_code(replay);
    jit_free_dumps(replay);
    replay_report_recording(replay, omits_idle_code);
    session_close(session);
}

struct error *replay_perf_data(const struct source_file *file, const struct replay_options *options,
                               struct event_sink *sink)
{
    struct replay replay = {.options = options, .stacks.sink = sink};
    struct error *error = perf_data_open(file, sink, &replay.data);
    replay.session.sink = sink;
    if (!error)
        error = replay_choose_events(&replay);
    if (!error) {
        learn_circumstances(&replay);
        run(&replay, sink);
    }
    replay_free_tasks(&replay);
    VEC_FREE(replay.sampled);
    VEC_FREE(replay.frames);
    free(replay.is_chosen);
    free(replay.directory);
    perf_data_close(&replay.data);
    return error;
}
