/* Passes announced code on to the profile, with its times on perf's clock.
 *
 * Without `-k mono` that clock is off from a jitdump's by an unknown amount. But no load precedes
 * the mapping of the file, and no sample precedes the load of its code, which bounds the amount
 * from both sides. Each load then gets a span of time, as a line of a live perf map does. */
#include "base/clock.h"
#include "base/sort.h"
#include "model/profile.h"
#include "record/replay/jit.h"

enum { CLOCK_DRIFT_PARTS = 10000, CHUNK_BYTES = 256 << 10 };

/* What is to be added to a jitdump's times. */
struct clock_bounds {
    int64_t least, most;
    bool has_least, has_most;
};

struct code_filter {
    struct event_sink sink;
    struct replay *replay;
    const struct jit_dump *dump; /* NULL for a perf map. */
    struct clock_bounds clock;
    bool strips_idle_code, omits_idle_code;
};

/* The index of the first sampled address that is not below `address`. */
static size_t sampled_from(const struct replay *replay, uint64_t address)
{
    return address
               ? COUNT_UP_TO(replay->sampled.items, replay->sampled.count, .address, address - 1)
               : 0;
}

static bool is_sampled_within(const struct replay *replay, size_t index, uint64_t address,
                              uint64_t size)
{
    return index < replay->sampled.count && replay->sampled.items[index].address - address < size;
}

static void sort_sampled(struct replay *replay)
{
    VEC_SORT_BY(replay->sampled, .address);
    size_t kept = 0;
    VEC_FOR (sampled, replay->sampled)
        if (!kept || replay->sampled.items[kept - 1].address != sampled->address)
            replay->sampled.items[kept++] = *sampled;
    replay->sampled.count = kept;
}

struct clock_search {
    const struct replay *replay;
    struct range_map loaded;
    struct clock_bounds bounds;
};

static void bound_by_samples(void *context, const struct jitdump_record *record,
                             struct cursor bytes)
{
    (void)bytes;
    struct clock_search *search = context;
    const struct replay *replay = search->replay;
    if (record->id != JITDUMP_LOAD)
        return;
    size_t first = sampled_from(replay, record->address), end = first;
    for (; is_sampled_within(replay, end, record->address, record->code_size); end++) {
        const struct range *loaded = range_map_find(&search->loaded, end);
        uint64_t sample_ns = replay->sampled.items[end].first_ns;
        int64_t lead = (int64_t)(sample_ns - record->time);
        if (loaded) {
            end = loaded->end - 1;
        } else if (sample_ns != UINT64_MAX &&
                   (!search->bounds.has_most || lead < search->bounds.most)) {
            search->bounds.most = lead;
            search->bounds.has_most = true;
        }
    }
    if (first < end)
        range_map_set(&search->loaded, (struct range){first, end, NULL});
}

static struct clock_bounds bound_clock(const struct replay *replay, const struct jit_dump *dump)
{
    struct clock_search search = {replay, .bounds = {(int64_t)(dump->marker_ns - dump->first_ns),
                                                     .has_least = dump->marker_ns != 0}};
    jit_walk_dump(dump, bound_by_samples, &search);
    range_map_free(&search.loaded);
    struct clock_bounds found = search.bounds;
    int64_t most = found.has_most ? found.most : found.has_least ? found.least : 0;
    int64_t least = found.has_least ? found.least : most;
    return (struct clock_bounds){MIN(least, most), MAX(least, most), found.has_least, true};
}

static uint64_t shifted(uint64_t time_ns, int64_t by, int64_t margin)
{
    int64_t result = (int64_t)(time_ns + (uint64_t)by + (uint64_t)margin);
    return (uint64_t)MAX(result, 1);
}

static void move_to_perfs_clock(const struct code_filter *filter, struct event *event)
{
    uint64_t time_ns = event->time_ns, first_ns = filter->dump->first_ns;
    int64_t drift = (int64_t)((time_ns - MIN(time_ns, first_ns)) / CLOCK_DRIFT_PARTS);
    event->time_ns = shifted(time_ns, filter->clock.most, drift);
    if (event->kind != EVENT_CODE_LOAD)
        return;
    event->load.is_undated = true;
    event->load.earliest_ns =
        filter->clock.has_least ? shifted(time_ns, filter->clock.least, -drift) : 0;
}

/* Its first line stays, since that can be what tells its function from another. */
static void strip(struct code_load_event *load)
{
    while (load->line_count && !load->lines->line) {
        load->lines++;
        load->line_count--;
    }
    load->line_count = MIN(load->line_count, 1);
}

/* Returns whether the profile is to have the load at all. */
static bool trim_load(const struct code_filter *filter, struct code_load_event *load)
{
    const struct replay *replay = filter->replay;
    if (!replay->options->wants_only_sampled_code)
        return true;
    load->unwind_table.size = 0;
    load->bytes = NULL;
    if (!filter->strips_idle_code ||
        is_sampled_within(replay, sampled_from(replay, load->address), load->address, load->size))
        return true;
    strip(load);
    return !filter->omits_idle_code;
}

static void pass_on(struct event_sink *sink, const struct event *given)
{
    struct code_filter *filter = (struct code_filter *)sink;
    struct replay *replay = filter->replay;
    const struct jit_dump *dump = filter->dump;
    struct event event = *given;
    if (event.kind == EVENT_CODE_LOAD && !trim_load(filter, &event.load))
        return;
    if (dump && (event.kind == EVENT_CODE_LOAD || event.kind == EVENT_CODE_MOVE)) {
        if (event.time_ns && !replay->is_monotonic)
            move_to_perfs_clock(filter, &event);
        /* A process that lived on has written what is no part of the recording. */
        if (replay->is_monotonic && replay->session.sample_count &&
            event.time_ns > replay->data.last_record_ns)
            return;
        if (event.time_ns &&
            (event.time_ns < dump->begin_ns || (dump->end_ns && event.time_ns >= dump->end_ns)))
            return;
        *(event.kind == EVENT_CODE_LOAD ? &event.load.process : &event.move.process) =
            replay_process_id(replay, jit_writer_of(replay, dump, &event));
    }
    replay->session.sink->emit(replay->session.sink, &event);
}

/* A piece at a time, so that what has been read stops counting as our memory. */
static void feed_and_free(struct code_stream *stream, const struct file_contents *contents)
{
    size_t done = 0, end = 0;
    do {
        end = MIN(end + MAX(CHUNK_BYTES, end - done), contents->size);
        done += stream->feed(stream, &(struct code_chunk){contents->data + done, end - done,
                                                          .is_last = end == contents->size});
        file_view_release_pages(contents->data, done);
    } while (end < contents->size);
    stream->free(stream);
}

static void report_dump(struct code_filter filter, const struct jit_dump *dump)
{
    struct replay *replay = filter.replay;
    if (dump->problem && dump->owner->ran_generated_code)
        session_note(&replay->session, NOTE_WARNING,
                     "the jitdump %s %s, so its code has no names; put the recording's own beside "
                     "the perf.data",
                     dump->marked_path, dump->problem);
    if (!dump->path || !dump->contents.size)
        return;
    filter.dump = dump;
    filter.strips_idle_code &= !dump->has_moves;
    if (!replay->is_monotonic) {
        filter.clock = bound_clock(replay, dump);
        session_note(&replay->session, NOTE_INFO,
                     "perf's clock is not the jitdump's, so loads are dated by the samples around "
                     "them; 'perf record -k mono' makes their times exact");
    }
    uint32_t process = replay_process_id(replay, dump->owner);
    feed_and_free(jitdump_stream_new(dump->path, process, &filter.sink), &dump->contents);
}

static bool has_dump(const struct replayed_process *process)
{
    for (; process; process = process->forked_from)
        for (const struct jit_dump *dump = process->dumps; dump; dump = dump->next)
            if (dump->path)
                return true;
    return false;
}

static bool report_map(struct code_filter filter, struct replayed_process *process)
{
    struct replay *replay = filter.replay;
    AUTO(free) char *path = jit_find_map(replay, process);
    struct file_contents contents;
    AUTO(error_free) struct error *error = path ? file_contents_open(path, &contents) : NULL;
    if (error)
        session_note(&replay->session, NOTE_WARNING, "cannot read %s: %s", path,
                     strerror(error->os_errno));
    if (!path || error)
        return false;
    if (contents.size)
        feed_and_free(perf_map_stream_new(path, replay_process_id(replay, process), &filter.sink),
                      &contents);
    file_contents_close(&contents);
    return true;
}

/* Of the programs that had a pid in turn, the last to run generated code wrote its files. */
static struct replayed_process *last_to_generate(const struct replay *replay,
                                                 const struct replayed_process *process)
{
    struct replayed_process *last = u64map_get_pointer(&replay->processes, (uint32_t)process->pid);
    while (last && !last->ran_generated_code)
        last = last->earlier;
    return last;
}

static void report_other_files(struct code_filter filter, struct replayed_process *process)
{
    struct replay *replay = filter.replay;
    if (!process->ran_generated_code || last_to_generate(replay, process) != process)
        return;
    if (!process->dumps) {
        jit_seek_unmarked_dump(replay, process);
        if (process->dumps)
            report_dump(filter, process->dumps);
    }
    /* A map repeats what a jitdump says, and only exact times keep it from overruling that. */
    bool has_map = (replay->is_monotonic || !has_dump(process)) && report_map(filter, process);
    if (!has_map && !process->dumps && !process->forked_from)
        session_note(&replay->session, NOTE_INFO,
                     "%s ran generated code, but left neither a jitdump nor a perf map; "
                     "'jitbeacon record' has a runtime announce its code",
                     process->name);
}

bool jit_report_code(struct replay *replay)
{
    sort_sampled(replay);
    uint64_t load_count = 0;
    VEC_FOR (dump, replay->dumps)
        load_count += (*dump)->load_count;
    struct code_filter filter = {{pass_on}, .replay = replay};
    filter.strips_idle_code = replay->options->wants_only_sampled_code && replay->sampled.count;
    /* Findings rest on all of a function's bodies, but with so many they are not looked for. */
    filter.omits_idle_code = filter.strips_idle_code && load_count > PROFILE_SMALL_CODE_COUNT;
    VEC_FOR (dump, replay->dumps)
        report_dump(filter, *dump);
    VEC_FOR (process, replay->all_processes)
        report_other_files(filter, *process);
    return filter.omits_idle_code;
}
