/* Samples of different events do not add up, so a profile has one event unless it is asked for
 * more. Then each stack starts with a frame that names its event. */
#include "base/clock.h"
#include "base/span.h"
#include "base/text.h"
#include "record/replay/state.h"

#include <inttypes.h>

enum { MAX_LISTED_EVENTS = 12, LIGHT_PERIOD_PARTS = 10 };

/* No processor has addresses here. */
#define EVENT_FRAMES_START (UINT64_C(1) << 62)

/* On a processor with two kinds of core, perf opens one event for each, and says which kind in the
 * upper half of the configuration. */
static bool is_same_on_other_cores(const struct perf_data_event *a, const struct perf_data_event *b)
{
    return a->type == b->type && (a->type == PERF_TYPE_HARDWARE || a->type == PERF_TYPE_HW_CACHE) &&
           a->config != b->config && (uint32_t)a->config == (uint32_t)b->config;
}

/* "cycles" fits "cycles:pp" and "cpu_core/cycles/", and "cpu-clock" fits "cpu-clock/period=9/". */
static bool fits_loosely(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    for (const char *at = name; at; at = strchr(at, '/'), at = at ? at + 1 : NULL)
        if (length && strncasecmp(at, wanted, length) == 0 && strchr(":/,", at[length]))
            return true;
    return false;
}

static const struct perf_data_event *find_event(const struct perf_data *data, const char *wanted)
{
    VEC_FOR (event, data->events)
        if (wanted ? strcmp(event->name, wanted) == 0 : event->sample_count > 0)
            return event;
    VEC_FOR (event, data->events)
        if (!wanted || fits_loosely(event->name, wanted))
            return event;
    return NULL;
}

/* "cycles (97), instructions (80)", which the caller frees. */
static char *list_events(const struct replay *replay, bool are_chosen)
{
    text_buffer list = {0};
    size_t count = 0;
    VEC_FOR (event, replay->data.events) {
        if (!event->sample_count ||
            replay->is_chosen[event - replay->data.events.items] != are_chosen ||
            count++ >= MAX_LISTED_EVENTS)
            continue;
        AUTO(free)
        char *item =
            xformat("%s%s (%" PRIu64 ")", count > 1 ? ", " : "", event->name, event->sample_count);
        text_append(&list, span_of(item));
    }
    text_append(&list, span_of(count > MAX_LISTED_EVENTS ? " and others" : count ? "" : "none"));
    return text_end(&list);
}

struct error *replay_choose_events(struct replay *replay)
{
    const struct perf_data *data = &replay->data;
    const char *wanted = replay->options->event, *path = data->file->path;
    bool wants_all = wanted && strcmp(wanted, REPLAY_ALL_EVENTS) == 0;
    replay->is_chosen = xcalloc(data->events.count, sizeof *replay->is_chosen);
    const struct perf_data_event *first = find_event(data, wants_all ? NULL : wanted);
    if (!first) {
        AUTO(free) char *known = list_events(replay, false);
        return error_suggest(error_new("%s has no event named '%s'", path, wanted),
                             "its events with samples are: %s", known);
    }
    bool is_exact = wanted && strcmp(first->name, wanted) == 0;
    uint64_t total = 0, chosen_total = 0;
    VEC_FOR (event, data->events) {
        bool is_alike = event == first || (!is_exact && is_same_on_other_cores(first, event));
        replay->is_chosen[event - data->events.items] = is_alike || wants_all;
        replay->labels_events |= wants_all && !is_alike && event->sample_count;
        total += event->sample_count;
        chosen_total += is_alike ? event->sample_count : 0;
    }
    AUTO(free) char *chosen = list_events(replay, true);
    AUTO(free) char *others = list_events(replay, false);
    if (replay->labels_events)
        emit_note(replay->session.sink, NOTE_WARNING,
                  "%s has %" PRIu64 " samples of different events: %s; each stack starts with its "
                  "event, and sums across them mean little; --event NAME chooses one",
                  path, total, chosen);
    else if (!wanted && chosen_total < total)
        emit_note(replay->session.sink, NOTE_WARNING,
                  "%s has %" PRIu64 " samples of different events; this shows %s, and --event NAME "
                  "shows another: %s",
                  path, total, chosen, others);
    return NULL;
}

static const struct perf_data_event *first_chosen(const struct replay *replay)
{
    VEC_FOR (event, replay->data.events)
        if (event->sample_count && replay->is_chosen[event - replay->data.events.items])
            return event;
    return replay->data.events.items;
}

uint64_t replay_period_ns(const struct replay *replay)
{
    const struct perf_data_event *event = first_chosen(replay);
    bool is_clock = event->type == PERF_TYPE_SOFTWARE && event->config <= PERF_COUNT_SW_TASK_CLOCK;
    bool is_cycles =
        event->type == PERF_TYPE_HARDWARE && (uint32_t)event->config == PERF_COUNT_HW_CPU_CYCLES;
    if (replay->labels_events || !(is_clock || is_cycles))
        return 0;
    return event->frequency_hz ? NS_PER_S / event->frequency_hz : is_clock ? event->period : 0;
}

void replay_weigh_sample(struct replay *replay, const struct perf_data_event *event,
                         uint64_t period)
{
    replay->light_samples +=
        period < event->period_sum / MAX(event->sample_count, 1) / LIGHT_PERIOD_PARTS;
}

uint64_t replay_event_frame(struct replay *replay, struct replayed_process *process,
                            const struct perf_data_event *event)
{
    const struct perf_data *data = &replay->data;
    struct session *session = &replay->session;
    size_t known = session->binaries.all.count;
    struct binary *binary = binaries_get_absent(&session->binaries, "[events]", MODULE_NATIVE);
    replay_report_mapping(replay, process,
                          &(struct mapping){.binary = binary,
                                            .address = EVENT_FRAMES_START,
                                            .size = data->events.count});
    for (size_t i = 0; binary->id == known && i < data->events.count; i++)
        EMIT(session->sink, EVENT_SYMBOL, 0,
             .symbol = {binary->id, i, 1, data->events.items[i].name});
    return EVENT_FRAMES_START + (uint64_t)(event - data->events.items);
}

void replay_report_recording(struct replay *replay, bool omits_idle_code)
{
    enum { ONE_IN = 10 };
    const struct perf_data *data = &replay->data;
    struct session *session = &replay->session;
    AUTO(free)
    char *sampler = xformat("perf record (%s)",
                            replay->labels_events ? "several events" : first_chosen(replay)->name);
    EMIT(session->sink, EVENT_RECORDING, data->first_sample_ns,
         .recording = {data->command, sampler, session->period_ns,
                       data->calendar_offset_ns ? data->first_sample_ns + data->calendar_offset_ns
                                                : 0,
                       .omits_idle_code = omits_idle_code});
    EMIT(session->sink, EVENT_END, data->last_sample_ns, );
    if (data->lost_samples)
        EMIT(session->sink, EVENT_SAMPLES_LOST, 0, .lost_count = data->lost_samples);
    if (replay->light_samples * ONE_IN > session->sample_count)
        emit_note(session->sink, NOTE_WARNING,
                  "each sample counts once, though %" PRIu64 " of them stand for under a tenth of "
                  "the mean number of events; 'perf record -c COUNT' makes them all equal",
                  replay->light_samples);
}
