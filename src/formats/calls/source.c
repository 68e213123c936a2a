#include "base/span.h"
#include "formats/calls/internal.h"
#include "formats/calls_file.h"

struct file_owner {
    struct calls_owner owner;
    uint32_t thread_count;
};

static bool recognises(const uint8_t *data, size_t size)
{
    return size >= sizeof JBI_CALLS_MAGIC &&
           memcmp(data, JBI_CALLS_MAGIC, sizeof JBI_CALLS_MAGIC) == 0;
}

static uint32_t announce_thread(struct calls_owner *owner, const struct calls_thread *thread,
                                uint32_t id)
{
    if (id == NO_ID)
        id = ((struct file_owner *)owner)->thread_count++;
    EMIT(owner->sink, EVENT_THREAD, thread->start_ns,
         .thread = {id, owner->process, thread->tid, thread->name});
    return id;
}

static void emit_process(const struct jbi_calls_header *header, struct event_sink *sink)
{
    AUTO(free) char *program = xformat("%.*s", (int)sizeof header->program, header->program);
    EMIT(sink, EVENT_RECORDING, header->first.time_ns,
         .recording = {program, "", .realtime_ns = header->realtime_ns});
    EMIT(sink, EVENT_PROCESS, header->first.time_ns,
         .process = {0, header->pid, NO_ID, (uint16_t)header->machine, program});
}

static struct error *read_file(const struct source_file *file, struct event_sink *sink)
{
    AUTO(free)
    char *directory = xformat("%.*s.", (int)(file_name_of(file->path) - file->path), file->path);
    struct calls_numbering numbering = {0};
    struct file_owner owner = {.owner = {sink, &numbering, .announce_thread = announce_thread,
                                         .spare_directory = directory}};
    AUTO(calls_reader_free)
    struct calls_reader *reader = calls_reader_new(&owner.owner, file->path);
    TRY(calls_load_header(reader, file->data, file->size));
    emit_process(&reader->header, sink);
    TRY(calls_reader_finish(reader, file->data, file->size, CALLS_END_UNKNOWN, 0));
    if (!numbering.path_count && calls_file_is_damaged(reader))
        return error_suggest(
            error_new("%s is a calls file, but is cut short or damaged and has no readable calls",
                      file->path),
            "copy it again, or trace the program again");
    EMIT(sink, EVENT_END, reader->end_ns, );
    return NULL;
}

const struct source_format calls_format = {"calls", recognises, read_file};
