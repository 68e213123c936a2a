/* Surveys a perf.data's records, and puts them in order of time.
 *
 * perf empties each processor's ring in turn and then marks the end of a round. What comes after a
 * round is no older than the newest record of the round before it, so two rounds wait at most. */
#include "base/sort.h"
#include "base/span.h"
#include "formats/perf_data/internal.h"

#include <inttypes.h>
#include <xxhash.h>

struct rounds {
    uint64_t newest_ns, newest_before_ns;
    uint64_t safe_ns; /* Nothing older is to come. */
};

static void finish_round(struct rounds *rounds)
{
    rounds->safe_ns = rounds->newest_before_ns;
    rounds->newest_before_ns = rounds->newest_ns;
}

/* NULL if the record is damaged. */
static struct perf_data_event *read_record(const struct perf_data *data, struct cursor bytes,
                                           struct perf_record *record)
{
    struct perf_data_event *events = data->events.items;
    if (!data->events.count)
        return NULL;
    uint64_t id = data->events.count > 1 ? perf_record_event_id(&events->layout, bytes) : 0;
    uint64_t number = u64map_get(&data->events_by_id, id);
    struct perf_data_event *event = &events[number ? number - 1 : 0];
    if (!perf_record_read(&event->layout, bytes, record) || record->time_ns > INT64_MAX)
        return NULL;
    return id && !number && record->type == PERF_RECORD_SAMPLE ? NULL : event;
}

static uint64_t key_of_path(const char *path)
{
    return XXH3_64bits(path, strlen(path));
}

struct perf_data_file *perf_data_file_at(struct perf_data *data, const char *path)
{
    uint64_t *number = u64map_slot(&data->files_by_path, key_of_path(path));
    *number = *number ? *number : data->files.count + 1;
    VEC_GROW_TO(data->files, *number);
    return &data->files.items[*number - 1];
}

static bool differ(uint64_t one, uint64_t other)
{
    return one && other && one != other;
}

const char *perf_data_build_id(const struct perf_data *data, const char *path,
                               const struct perf_mapping *mapping)
{
    uint64_t number = u64map_get(&data->files_by_path, key_of_path(path));
    if (*mapping->build_id.hex || !number)
        return mapping->build_id.hex;
    /* perf reads the ids when it ends, so they are not those of the files that had a path first. */
    const struct perf_data_file *file = &data->files.items[number - 1];
    bool was_replaced =
        differ(file->inode, mapping->inode) || differ(file->generation, mapping->generation);
    return file->build_id && !was_replaced ? file->build_id : "";
}

struct survey {
    struct record_walk walk;
    struct perf_data *data;
    struct rounds rounds;
    uint64_t damaged_count, lost_in_rings, lost_by_events;
};

static void survey_sample(struct perf_data *data, struct perf_data_event *event,
                          const struct perf_record *record)
{
    event->sample_count++;
    event->period_sum += record->sample.period;
    data->first_sample_ns = MIN(data->first_sample_ns, record->time_ns);
    data->last_sample_ns = MAX(data->last_sample_ns, record->time_ns);
}

static void survey_record(struct record_walk *walk, uint32_t type, struct cursor bytes,
                          bool is_lasting)
{
    enum { DROPPED_BY_FILTER = 1 << 15 };
    (void)is_lasting;
    struct survey *survey = (struct survey *)walk;
    struct perf_data *data = survey->data;
    if (type == TOOL_FINISHED_ROUND)
        finish_round(&survey->rounds);
    if (type >= TOOL_FIRST) {
        perf_header_take_record(data, type, bytes);
        return;
    }
    struct perf_record record;
    struct perf_data_event *event = read_record(data, bytes, &record);
    if (!event) {
        survey->damaged_count++;
        return;
    }
    survey->rounds.newest_ns = MAX(survey->rounds.newest_ns, record.time_ns);
    if (type == PERF_RECORD_SAMPLE) {
        survey_sample(data, event, &record);
    } else if (type == PERF_RECORD_LOST) {
        survey->lost_in_rings += record.lost_count;
    } else if (type == PERF_RECORD_LOST_SAMPLES && !(record.misc & DROPPED_BY_FILTER)) {
        survey->lost_by_events += record.lost_count;
    } else if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) {
        /* As when perf describes the running processes last, or code was injected. */
        data->has_untrue_rounds |= record.time_ns < survey->rounds.safe_ns;
        struct perf_data_file *file = perf_data_file_at(data, record.name);
        file->inode = record.mapping.inode;
        file->generation = record.mapping.generation;
    }
}

static void add_parts_of_threads(struct perf_data *data)
{
    for (size_t i = 0;; i++) {
        AUTO(free) char *path = xformat("%s.%zu", data->file->path, i);
        struct perf_data_part part = {.path = string_pool_add(&data->strings, path, strlen(path))};
        AUTO(error_free) struct error *absence = file_contents_open(path, &part.contents);
        if (absence)
            return;
        part.records = cursor_over(part.contents.data, part.contents.size);
        part.records.swapped = data->is_swapped;
        VEC_PUSH(data->parts, part);
        data->has_untrue_rounds = true;
    }
}

struct error *perf_data_open(const struct source_file *file, struct event_sink *notes,
                             struct perf_data *data)
{
    *data = (struct perf_data){file,
                               .command = "",
                               .host = "",
                               .kernel_release = "",
                               .architecture = "",
                               .first_sample_ns = UINT64_MAX};
    TRY(perf_header_read(data, notes));
    if (data->is_directory)
        add_parts_of_threads(data);
    struct survey survey = {{survey_record, notes}, .data = data};
    VEC_FOR (part, data->parts)
        perf_part_walk(part, &survey.walk);
    if (!data->events.count)
        return error_suggest(
            error_new("%s is a perf.data, but does not say what was recorded", file->path),
            "see whether 'perf record' failed, or copy the file again");
    if (survey.damaged_count)
        emit_note(notes, NOTE_WARNING, "%s: skipped %" PRIu64 " damaged record%s", file->path,
                  survey.damaged_count, survey.damaged_count == 1 ? "" : "s");
    perf_header_name_events(data);
    data->first_sample_ns = MIN(data->first_sample_ns, data->last_sample_ns);
    data->last_record_ns = survey.rounds.newest_ns;
    /* Since 6.1, perf ends with each event's own count of what the rings had reported. */
    data->lost_samples = MAX(survey.lost_in_rings, survey.lost_by_events);
    return NULL;
}

void perf_data_close(struct perf_data *data)
{
    VEC_FOR (part, data->parts)
        file_contents_close(&part->contents);
    VEC_FREE(data->parts);
    VEC_FREE(data->events);
    VEC_FREE(data->files);
    u64map_free(&data->events_by_id);
    u64map_free(&data->files_by_path);
    string_pool_free(&data->strings);
}

struct waiting_record {
    uint64_t time_ns;
    const uint8_t *bytes;
    uint32_t size;
    bool is_copy;
};

struct sorter {
    struct record_walk walk;
    const struct perf_data *data;
    perf_data_visit_fn *visit;
    void *context;
    struct rounds rounds;
    VEC(struct waiting_record) waiting;
    uint64_t oldest_ns; /* Of those. */
};

static void release_until(struct sorter *sorter, uint64_t time_ns)
{
    if (sorter->oldest_ns > time_ns)
        return;
    VEC_SORT_BY(sorter->waiting, .time_ns);
    size_t kept = 0;
    VEC_FOR (waiting, sorter->waiting) {
        if (waiting->time_ns > time_ns) {
            sorter->waiting.items[kept++] = *waiting;
            continue;
        }
        struct cursor bytes = {waiting->bytes, waiting->size, .swapped = sorter->data->is_swapped};
        struct perf_record record;
        const struct perf_data_event *event = read_record(sorter->data, bytes, &record);
        record.time_ns = waiting->time_ns;
        if (event)
            sorter->visit(sorter->context, event, &record);
        if (waiting->is_copy)
            free((void *)waiting->bytes);
    }
    sorter->waiting.count = kept;
    sorter->oldest_ns = kept ? sorter->waiting.items->time_ns : UINT64_MAX;
}

static void sort_record(struct record_walk *walk, uint32_t type, struct cursor bytes,
                        bool is_lasting)
{
    struct sorter *sorter = (struct sorter *)walk;
    struct rounds *rounds = &sorter->rounds;
    if (type == TOOL_FINISHED_ROUND && !sorter->data->has_untrue_rounds) {
        finish_round(rounds);
        release_until(sorter, rounds->safe_ns);
    }
    struct perf_record record;
    const struct perf_data_event *event =
        type < TOOL_FIRST ? read_record(sorter->data, bytes, &record) : NULL;
    if (!event)
        return;
    /* One that has no time keeps its place in the file. */
    if (!(event->layout.sample_type & PERF_SAMPLE_TIME))
        record.time_ns = rounds->newest_ns + 1;
    else if (type != PERF_RECORD_SAMPLE && !event->layout.has_trailer)
        record.time_ns = rounds->newest_ns;
    rounds->newest_ns = MAX(rounds->newest_ns, record.time_ns);
    sorter->oldest_ns = MIN(sorter->oldest_ns, record.time_ns);
    VEC_PUSH(sorter->waiting,
             (struct waiting_record){record.time_ns,
                                     is_lasting ? bytes.data : xmemdup(bytes.data, bytes.len),
                                     (uint32_t)bytes.len, !is_lasting});
}

void perf_data_replay(const struct perf_data *data, perf_data_visit_fn *visit, void *context)
{
    struct sorter sorter = {{.visit = sort_record}, data, visit, context, .oldest_ns = UINT64_MAX};
    VEC_FOR (part, data->parts)
        perf_part_walk(part, &sorter.walk);
    release_until(&sorter, UINT64_MAX);
    VEC_FREE(sorter.waiting);
    VEC_FOR (part, data->parts)
        file_view_release_pages(part->records.data, part->records.len);
}
