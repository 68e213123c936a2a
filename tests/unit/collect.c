#include "collect.h"

#include "unit.h"

static void keep_string(struct arena *storage, const char **text)
{
    if (*text)
        *text = arena_string(storage, *text, strlen(*text));
}

static void keep_bytes(struct arena *storage, const uint8_t **bytes, size_t size)
{
    if (*bytes)
        *bytes = arena_copy(storage, *bytes, size);
}

static void keep_load(struct arena *storage, struct code_load_event *load)
{
    keep_string(storage, &load->name);
    keep_bytes(storage, &load->bytes, load->size);
    keep_bytes(storage, &load->unwind_table.eh_frame, load->unwind_table.size);
    if (!load->line_count)
        return;
    struct source_line *lines = arena_copy(storage, load->lines, load->line_count * sizeof *lines);
    for (size_t i = 0; i < load->line_count; i++)
        keep_string(storage, &lines[i].file);
    load->lines = lines;
}

static void collect(struct event_sink *sink, const struct event *event)
{
    struct collector *collector = (struct collector *)sink;
    struct arena *storage = &collector->storage;
    struct event copy = *event;
    switch (copy.kind) {
    case EVENT_RECORDING:
        keep_string(storage, &copy.recording.command);
        keep_string(storage, &copy.recording.sampler);
        break;
    case EVENT_PROCESS:
        keep_string(storage, &copy.process.name);
        break;
    case EVENT_THREAD:
        keep_string(storage, &copy.thread.name);
        break;
    case EVENT_MODULE:
        keep_string(storage, &copy.module.path);
        keep_string(storage, &copy.module.build_id);
        break;
    case EVENT_SYMBOL:
        keep_string(storage, &copy.symbol.name);
        break;
    case EVENT_CODE_LOAD:
        keep_load(storage, &copy.load);
        break;
    case EVENT_CODE_READ:
        keep_bytes(storage, &copy.read.bytes, copy.read.size);
        break;
    case EVENT_CODE_BYTES:
    case EVENT_CODE_WINDOW:
        keep_bytes(storage, &copy.bytes.bytes, copy.bytes.size);
        break;
    case EVENT_CALL_NAME:
        keep_string(storage, &copy.call_name.name);
        keep_string(storage, &copy.call_name.file);
        keep_string(storage, &copy.call_name.library);
        break;
    case EVENT_NOTE:
        keep_string(storage, &copy.note.text);
        break;
    default:
        break;
    }
    VEC_PUSH(collector->events, copy);
}

struct collector collector_new(void)
{
    return (struct collector){.sink = {collect}};
}

void collector_free(struct collector *collector)
{
    VEC_FREE(collector->events);
    arena_free(&collector->storage);
}

size_t collector_count(const struct collector *collector, enum event_kind kind)
{
    size_t count = 0;
    VEC_FOR (event, collector->events)
        count += event->kind == kind;
    return count;
}

const struct event *collector_get(const struct collector *collector, enum event_kind kind,
                                  size_t index)
{
    size_t count = 0;
    VEC_FOR (event, collector->events)
        if (event->kind == kind && count++ == index)
            return event;
    fail_msg("wanted event %zu of kind %d, but there are %zu", index, kind, count);
    abort();
}

size_t collector_count_notes(const struct collector *collector, enum note_level level,
                             const char *text)
{
    size_t count = 0;
    VEC_FOR (event, collector->events)
        count += event->kind == EVENT_NOTE && event->note.level == level &&
                 strstr(event->note.text, text);
    return count;
}
