#include "base/progress.h"
#include "formats/merge/internal.h"

uint32_t *event_process_field(struct event *event)
{
    switch (event->kind) {
    case EVENT_PROCESS:
        return &event->process.id;
    case EVENT_THREAD:
        return &event->thread.process;
    case EVENT_MAPPING:
        return &event->mapping.process;
    case EVENT_CODE_LOAD:
        return &event->load.process;
    case EVENT_CODE_MOVE:
        return &event->move.process;
    case EVENT_CODE_UNLOAD:
        return &event->unload.process;
    case EVENT_CODE_PATCH:
    case EVENT_CODE_BYTES:
    case EVENT_CODE_WINDOW:
        return &event->bytes.process;
    case EVENT_CODE_READ:
        return &event->read.process;
    case EVENT_CODE_LOST:
        return event->lost_process == NO_ID ? NULL : &event->lost_process;
    case EVENT_JIT:
        return &event->jit.process;
    case EVENT_CALL_NAME:
        return &event->call_name.process;
    default:
        return NULL;
    }
}

static uint64_t place_of(const struct code_load_event *load)
{
    return hash_u64(hash_u64(load->address) + load->size);
}

uint64_t event_mark(const struct event *event)
{
    uint64_t moment = hash_u64(hash_u64(event->time_ns) + event->kind);
    switch (event->kind) {
    case EVENT_CODE_LOAD:
        return place_of(&event->load) + (event->load.is_undated || !event->time_ns ? 0 : moment);
    case EVENT_CODE_MOVE:
        return moment + event->move.to;
    case EVENT_CODE_UNLOAD:
        return moment + event->unload.address;
    case EVENT_CODE_PATCH:
        return moment + event->patch.address;
    case EVENT_JIT:
        return moment + event->jit.address;
    default:
        return 0;
    }
}

struct surveyed_process *merged_file_process(const struct merged_file *file, uint32_t id)
{
    uint64_t place = u64map_get(&file->process_places, id);
    return place ? &file->processes.items[place - 1] : NULL;
}

static struct surveyed_process *meet_process(struct merged_file *file, uint32_t id)
{
    uint64_t *place = u64map_slot(&file->process_places, id);
    if (!*place) {
        VEC_PUSH(file->processes, (struct surveyed_process){file, id, .facts.forked_from = NO_ID});
        *place = file->processes.count;
    }
    return &file->processes.items[*place - 1];
}

static void survey_process_event(struct surveyed_process *process, const struct event *event)
{
    struct merged_file *file = process->file;
    uint64_t mark = event_mark(event);
    if (mark)
        u64map_set_pointer(&process->tellers, mark, file);
    if (event->kind == EVENT_PROCESS) {
        free((char *)process->facts.name);
        process->facts = event->process;
        process->facts.name = xstrdup(event->process.name ? event->process.name : "");
        process->start_ns = event->time_ns;
        process->is_defined = true;
    } else if (event->kind == EVENT_MAPPING) {
        uint64_t start = event->mapping.address, end = start + event->mapping.size;
        if (end > start && u64map_get(&file->memory_modules, event->mapping.module))
            range_map_set(&process->memory, (struct range){start, end, NULL});
    } else if (event->kind == EVENT_CODE_LOAD) {
        struct surveyed_load load = {event->load.address, place_of(&event->load)};
        VEC_PUSH(process->loads, load);
        u64map_set_pointer(&process->tellers, load.place, file);
        if (!process->first_load_ns)
            process->first_load_ns = event->time_ns;
    } else if (event->kind == EVENT_CALL_NAME) {
        process->has_calls = file->has_calls = true;
    }
}

static void survey_recording(struct merged_file *file, const struct event *event)
{
    const struct recording_event *recording = &event->recording;
    free(file->command);
    free(file->sampler);
    file->command = xstrdup(recording->command);
    file->sampler = xstrdup(recording->sampler);
    file->period_ns = recording->period_ns;
    file->realtime_ns = recording->realtime_ns;
    file->counts_waiting = recording->counts_waiting;
    file->start_ns = event->time_ns;
}

static void survey(struct event_sink *sink, const struct event *event)
{
    struct merged_file *file = (struct merged_file *)sink;
    if (event->kind != EVENT_CODE_READ && event->kind != EVENT_CODE_WINDOW)
        file->end_ns = MAX(file->end_ns, event->time_ns);
    if (!file->command && event->time_ns && event->kind != EVENT_PROCESS)
        file->start_ns = MIN(file->start_ns, event->time_ns);
    if (event->kind == EVENT_SAMPLE) {
        file->sample_count++;
    } else if (event->kind == EVENT_STACK) {
        if (!event->stack.parent)
            meet_process(file, (uint32_t)event->stack.address)->has_samples = true;
    } else if (event->kind == EVENT_RECORDING) {
        survey_recording(file, event);
    } else if (event->kind == EVENT_MODULE && event->module.kind == MODULE_MEMORY) {
        *u64map_slot(&file->memory_modules, event->module.id) = true;
    } else if (event->kind == EVENT_CALL_COUNTS) {
        for (size_t how = 0; how < CALL_HOW_COUNT; how++)
            file->call_count += event->call_counts.entries[how];
    } else {
        struct event copy = *event;
        const uint32_t *process = event_process_field(&copy);
        if (process)
            survey_process_event(meet_process(file, *process), event);
    }
}

struct error *merged_file_survey(const char *path, struct merged_file **result)
{
    PROGRESS("looking through %s", path);
    struct merged_file *file = *result = xmalloc(sizeof *file);
    *file = (struct merged_file){.survey = {survey}, .start_ns = UINT64_MAX, .era = file};
    TRY(source_open(path, &file->source));
    TRY(source_emit(&file->source, &file->survey));
    file->start_ns = MIN(file->start_ns, file->end_ns);
    return NULL;
}

void merged_file_free(struct merged_file *file)
{
    VEC_FOR (process, file->processes) {
        free((char *)process->facts.name);
        range_map_free(&process->memory);
        VEC_FREE(process->loads);
        u64map_free(&process->tellers);
    }
    VEC_FREE(file->processes);
    u64map_free(&file->process_places);
    u64map_free(&file->memory_modules);
    free(file->command);
    free(file->sampler);
    source_close(&file->source);
    free(file);
}
