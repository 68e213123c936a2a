#include "record/announced/follower.h"

#include "base/clock.h"
#include "base/vec.h"
#include "formats/journal.h"
#include "record/janitor.h"
#include "runtimes/files.h"

#include <fcntl.h>

enum {
    READ_BYTES = 256 << 10,
    MOST_BYTES_PER_POLL = 4 << 20,    /* So that samples get their turn. */
    SPARE_ROOM_BYTES = 256,           /* So many zeros at a file's end are yet to be written. */
    SPARE_ROOM_READ_BYTES = 64 << 10, /* Those are read again at each poll. */
    REMEMBERED_BYTES = 64,
};

struct follower {
    struct follower_options options;
    struct code_stream *stream;
    struct stat file;
    VEC(uint8_t) unconsumed;
    int writable_fd; /* Open if we free what we have read. */
    uint64_t freed_to;
    bool has_spare_room;            /* It is sized first and filled later, as through a mapping. */
    uint8_t last[REMEMBERED_BYTES]; /* Of a perf map: what we read last. */
    size_t last_size;
    struct jbi_journal_header journal;
};

static void start_stream(struct follower *follower)
{
    const struct follower_options *options = &follower->options;
    static __typeof__(jitdump_stream_new) *const makers[] = {
        [ANNOUNCED_BY_JITDUMP] = jitdump_stream_new,
        [ANNOUNCED_BY_PERF_MAP] = perf_map_stream_new,
        [ANNOUNCED_BY_JOURNAL] = journal_stream_new,
    };
    follower->stream = makers[options->kind](options->path, options->process, options->sink);
}

static void feed(struct follower *follower, bool is_last)
{
    struct code_chunk chunk = {follower->unconsumed.items,
                               follower->unconsumed.count,
                               is_last,
                               follower->options.since_ns,
                               now_ns(),
                               follower->options.lead_ns};
    if (follower->options.is_finished && follower->options.kind == ANNOUNCED_BY_JITDUMP)
        chunk.earliest_ns = chunk.latest_ns = 0;
    size_t done = follower->stream->feed(follower->stream, &chunk);
    follower->unconsumed.count -= done;
    if (done)
        memmove(follower->unconsumed.items, chunk.data + done, follower->unconsumed.count);
}

static void end_stream(struct follower *follower)
{
    VEC_RESERVE(follower->unconsumed, 1);
    feed(follower, true);
    follower->stream->free(follower->stream);
    VEC_FREE(follower->unconsumed);
}

struct follower *follower_new(const struct follower_options *options)
{
    struct follower *follower = xcalloc(1, sizeof *follower);
    follower->options = *options;
    follower->options.path = xstrdup(options->path);
    follower->writable_fd = -1;
    fstat(options->fd, &follower->file);
    follower->file.st_size = 0; /* None of it has been looked at. */
    start_stream(follower);
    return follower;
}

static void free_consumed(struct follower *follower)
{
    if (follower->writable_fd >= 0)
        follower->freed_to =
            free_file_up_to(follower->writable_fd, follower->freed_to, follower->options.offset);
}

static size_t size_without_final_zeros(const uint8_t *bytes, size_t size)
{
    while (size && !bytes[size - 1])
        size--;
    return size;
}

static bool ends_in_spare_room(int fd, off_t size)
{
    uint8_t end[SPARE_ROOM_BYTES];
    return size >= SPARE_ROOM_BYTES &&
           pread(fd, end, sizeof end, size - SPARE_ROOM_BYTES) == sizeof end &&
           size_without_final_zeros(end, sizeof end) == 0;
}

/* A map that was written anew between two polls may be no shorter than before. */
static bool has_begun_again(const struct follower *follower, const struct stat *now)
{
    const struct follower_options *options = &follower->options;
    if ((uint64_t)now->st_size < options->offset)
        return true;
    size_t size = follower->last_size;
    if (!size || follower->writable_fd >= 0 ||
        (now->st_size == follower->file.st_size &&
         timespec_ns(now->st_mtim) == timespec_ns(follower->file.st_mtim)))
        return false;
    uint8_t bytes[REMEMBERED_BYTES];
    return pread(options->fd, bytes, size, (off_t)(options->offset - size)) != (ssize_t)size ||
           memcmp(bytes, follower->last, size) != 0;
}

/* Returns whether there was any. */
static bool read_piece(struct follower *follower, uint64_t end)
{
    struct follower_options *options = &follower->options;
    size_t most = follower->has_spare_room ? SPARE_ROOM_READ_BYTES : READ_BYTES;
    size_t wanted = MIN(end - options->offset, most);
    VEC_RESERVE(follower->unconsumed, wanted);
    uint8_t *piece = follower->unconsumed.items + follower->unconsumed.count;
    ssize_t got = pread(options->fd, piece, wanted, (off_t)options->offset);
    size_t size = got < 0 ? 0 : (size_t)got;
    if (follower->has_spare_room)
        size = size_without_final_zeros(piece, size);
    if (!size)
        return false;
    if (options->kind == ANNOUNCED_BY_PERF_MAP) {
        follower->last_size = MIN(size, REMEMBERED_BYTES);
        memcpy(follower->last, piece + size - follower->last_size, follower->last_size);
    }
    follower->unconsumed.count += size;
    options->offset += size;
    feed(follower, false);
    return true;
}

static bool read_journal_header(int fd, struct jbi_journal_header *header)
{
    uint8_t bytes[sizeof *header];
    return pread(fd, bytes, sizeof bytes, 0) == sizeof bytes &&
           journal_read_header(bytes, sizeof bytes, header);
}

/* A journal is sized ahead, and its header says how much of it has been written. The kernel may
 * copy that word in pieces while it grows, so the lower of two readings counts. */
static void read_more_of_journal(struct follower *follower, uint64_t limit)
{
    struct follower_options *options = &follower->options;
    struct jbi_journal_header header, again;
    if (!read_journal_header(options->fd, &header) ||
        (header.end > options->offset && !read_journal_header(options->fd, &again)))
        return;
    if (header.end > options->offset)
        header.end = MIN(header.end, again.end);
    follower->journal = header;
    uint64_t end = options->offset + MIN(header.end - MIN(options->offset, header.end), limit);
    while (options->offset < end && read_piece(follower, end))
        continue;
    free_consumed(follower);
}

static void read_more(struct follower *follower, uint64_t limit)
{
    struct follower_options *options = &follower->options;
    if (options->kind == ANNOUNCED_BY_JOURNAL) {
        read_more_of_journal(follower, limit);
        return;
    }
    uint64_t looked_ns = now_ns();
    struct stat now;
    if (fstat(options->fd, &now) < 0)
        return;
    uint64_t size = (uint64_t)now.st_size;
    if (has_begun_again(follower, &now)) {
        end_stream(follower);
        start_stream(follower);
        options->offset = follower->freed_to = follower->last_size = 0;
    }
    if (now.st_size != follower->file.st_size)
        follower->has_spare_room = ends_in_spare_room(options->fd, now.st_size);
    follower->file = now;
    uint64_t end = options->offset + MIN(size - options->offset, limit);
    while (options->offset < end && read_piece(follower, end))
        continue;
    if (end == size || options->offset < end)
        options->since_ns = looked_ns;
    free_consumed(follower);
}

void follower_poll(struct follower *follower)
{
    read_more(follower, MOST_BYTES_PER_POLL);
}

void follower_catch_up(struct follower *follower)
{
    read_more(follower, UINT64_MAX);
}

void follower_finish(struct follower *follower)
{
    follower_catch_up(follower);
    end_stream(follower);
    close(follower->options.fd);
    auto_close(&follower->writable_fd);
    free((char *)follower->options.path);
    free(follower);
}

bool follower_reads(const struct follower *follower, const struct stat *file)
{
    return follower->file.st_dev == file->st_dev && follower->file.st_ino == file->st_ino;
}

int follower_writer_error(const struct follower *follower)
{
    return follower->options.offset >= follower->journal.end ? follower->journal.error : 0;
}

bool follower_was_orphaned(const struct follower *follower)
{
    struct stat now;
    return follower->writable_fd < 0 && fstat(follower->options.fd, &now) == 0 && !now.st_nlink;
}

void follower_consume(struct follower *follower, const char *location)
{
    struct stat named;
    bool is_in_memory = follower->options.kind == ANNOUNCED_BY_JOURNAL && !follower->file.st_nlink;
    if (!is_in_memory && (follower->file.st_nlink != 1 || lstat(location, &named) < 0 ||
                          !follower_reads(follower, &named) || unlink(location) < 0))
        return;
    AUTO(free) char *same_file = xformat("/proc/self/fd/%d", follower->options.fd);
    follower->writable_fd = open(same_file, O_WRONLY | O_CLOEXEC);
    /* A journal stops by itself once nobody reads it. */
    if (follower->options.kind != ANNOUNCED_BY_JOURNAL)
        janitor_entrust(follower->writable_fd);
}
