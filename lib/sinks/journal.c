/* The journal (lib/journal_format.h), which the jitbeacon command reads. An event is a copy into a
 * shared mapping, with no system call, and is safe from the moment that it has been made.
 *
 * There can be two: the host's own, and one that a recorder has asked for. */
#include "lib/buffer.h"
#include "lib/files.h"
#include "lib/journal_format.h"
#include "lib/registry/registry.h"
#include "lib/sink.h"
#include "lib/unwind/arch.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_WINDOW_BYTES = 16 << 10,
    LARGEST_WINDOW_BYTES = 1 << 20,
    MAX_CARRIED_CODE_BYTES = 64 << 20,
    /* A recorder frees what it has read. If this much is left, it has gone. */
    MAX_UNREAD_BYTES = 256 << 20,
    ALL_DETAILS = JB_WANT_LINES | JB_WANT_INLINES | JB_WANT_UNWIND | JB_WANT_NOTES | JB_WANT_BYTES |
                  JB_WANT_PATCHES | JB_WANT_EVENTS,
};

struct journal {
    struct jbi_file file;
    struct jbi_journal_header *header;
    void *marker; /* Only a recorder's has one. */
    uint8_t *window;
    uint64_t window_offset, window_size, end;
};

static struct journal own, recorders;

static int move_window(struct journal *journal, uint64_t wanted)
{
    uint64_t page = (uint64_t)getpagesize(), offset = journal->end / page * page;
    uint64_t size = MIN(MAX(2 * journal->window_size, FIRST_WINDOW_BYTES), LARGEST_WINDOW_BYTES);
    size = roundup(MAX(size, journal->end - offset + wanted), page);
    struct stat status;
    if (journal == &recorders && fstat(journal->file.fd, &status) == 0 &&
        status.st_blocks > MAX_UNREAD_BYTES / 512)
        return -EFBIG;
    int rc = jbi_file_allocate(&journal->file, offset, size);
    if (rc < 0)
        return rc;
    void *window = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        journal->file.fd, (off_t)offset);
    if (window == MAP_FAILED)
        return -errno;
    if (journal->window)
        munmap(journal->window, journal->window_size);
    journal->window = window;
    journal->window_offset = offset;
    journal->window_size = size;
    return 0;
}

static void close_journal(struct journal *journal)
{
    if (journal->window)
        munmap(journal->window, journal->window_size);
    if (journal->header)
        munmap(journal->header, sizeof *journal->header);
    if (journal->marker)
        munmap(journal->marker, 1);
    jbi_file_close(&journal->file);
    *journal = (struct journal){.file.fd = -1};
}

static int begin(struct journal *journal)
{
    int rc = move_window(journal, sizeof *journal->header);
    void *header = rc < 0 ? MAP_FAILED
                          : mmap(NULL, sizeof *journal->header, PROT_READ | PROT_WRITE, MAP_SHARED,
                                 journal->file.fd, 0);
    if (header == MAP_FAILED)
        return rc < 0 ? rc : -errno;
    journal->header = header;
    journal->end = sizeof *journal->header;
    *journal->header = (struct jbi_journal_header){
        JBI_JOURNAL_MAGIC, JBI_JOURNAL_VERSION, JBI_MACHINE, (uint32_t)getpid(), 0, journal->end};
    if (journal != &recorders)
        return 0;
    journal->marker = jbi_file_mark(&journal->file);
    return journal->marker ? 0 : -errno;
}

static int begin_or_close(void *journal)
{
    int rc = begin(journal);
    if (rc < 0)
        close_journal(journal);
    return rc;
}

static struct jbi_file_start start_of(struct journal *journal)
{
    return (struct jbi_file_start){&journal->file, ".journal", begin_or_close, journal};
}

static struct jbi_description pack_jit(const struct jbi_event *event, struct jbi_buffer *packed)
{
    const struct jb_jit_event *jit = event->jit;
    struct jbi_journal_jit numbers = {jit->kind,           jit->unit,        jit->line,
                                      jit->offset,         jit->guard_count, jit->operation_count,
                                      event->parent_start, jit->number,      jit->guard,
                                      jit->count,          jit->duration_ns};
    jbi_buffer_reset(packed);
    jbi_buffer_put(packed, &numbers, sizeof numbers);
    const char *texts[JBI_JIT_TEXTS] = {jit->name, jit->file, jit->tier, jit->reason};
    for (size_t i = 0; i < JBI_JIT_TEXTS; i++)
        jbi_buffer_put(packed, texts[i] ? texts[i] : "", (texts[i] ? strlen(texts[i]) : 0) + 1);
    jbi_buffer_align(packed, sizeof(uint32_t));
    return (struct jbi_description){(const void *)packed->data, (uint32_t)packed->size};
}

static int append(struct journal *journal, const struct jbi_event *event)
{
    static struct jbi_buffer packed;
    struct jbi_description description = event->jit ? pack_jit(event, &packed) : event->description;
    if (event->jit && packed.failed)
        return 0; /* No name depends on it. */
    bool is_patch = event->kind == JB_EVENT_PATCH;
    struct jbi_journal_record record = {
        .kind = (uint16_t)event->kind,
        .time_ns = event->time_ns,
        .id = event->id,
        .start = event->start + event->patch_offset,
        .size = is_patch ? event->patch_size : event->size,
        .description_size = event->kind == JB_EVENT_LOAD || event->jit ? description.size : 0,
        .old_start = event->old_start,
    };
    record.has_bytes = event->bytes && record.size <= MAX_CARRIED_CODE_BYTES;
    record.record_size = (uint32_t)roundup(
        sizeof record + record.description_size + (record.has_bytes ? record.size : 0), 8);
    if (journal->end + record.record_size > journal->window_offset + journal->window_size) {
        int rc = move_window(journal, record.record_size);
        if (rc < 0) {
            journal->header->error = -rc;
            return rc;
        }
    }
    uint8_t *at =
        mempcpy(journal->window + (journal->end - journal->window_offset), &record, sizeof record);
    at = mempcpy(at, description.words, record.description_size);
    if (record.has_bytes)
        memcpy(at, event->bytes, record.size);
    journal->end += record.record_size;
    JBI_STORE(journal->header->end, journal->end);
    return 0;
}

static int open_own(bool is_after_fork)
{
    (void)is_after_fork;
    struct jbi_file_start start = start_of(&own);
    return jbi_file_start_own(&start);
}

static void close_own(bool is_inherited)
{
    (void)is_inherited;
    close_journal(&own);
}

static int append_own(const struct jbi_event *event)
{
    return append(&own, event);
}

const struct jbi_sink jbi_journal_sink = {
    .name = "journal",
    .wants = ALL_DETAILS,
    .is_per_process = true,
    .open = open_own,
    .close = close_own,
    .event = append_own,
};

static uint32_t recorder_demand(void)
{
    uint32_t control = JBI_LOAD(jbi_registry.control);
    return control ? control : *jbi_recorder_directory() ? UINT32_MAX : 0;
}

static int open_recorders(bool is_after_fork)
{
    struct jbi_file_start start = start_of(&recorders);
    int rc = jbi_file_start_recorders(&start, JBI_LOAD(jbi_registry.control));
    /* A recorder gives a child its parent's code. */
    return rc == 0 && is_after_fork ? JBI_NEEDS_NO_REPLAY : rc;
}

static void close_recorders(bool is_inherited)
{
    (void)is_inherited;
    close_journal(&recorders);
}

static int append_recorders(const struct jbi_event *event)
{
    return append(&recorders, event);
}

const struct jbi_sink jbi_recorder_sink = {
    .wants = ALL_DETAILS,
    .is_per_process = true,
    .open = open_recorders,
    .close = close_recorders,
    .event = append_recorders,
    .demand = recorder_demand,
};
