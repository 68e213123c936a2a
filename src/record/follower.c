#include "record/follower.h"

#include "base/clock.h"
#include "base/vec.h"

#include <fcntl.h>

enum {
    READ_BYTES = 256 << 10,
    MOST_BYTES_PER_POLL = 4 << 20, /* So that samples get their turn. */
    FREE_STEP_BYTES = 1 << 20,
};

struct follower {
    struct follower_options options;
    struct code_stream *stream;
    struct stat file;
    VEC(uint8_t) unconsumed;
    int writable_fd; /* Open if we free what we have read. */
    uint64_t freed_to;
};

static void start_stream(struct follower *follower)
{
    const struct follower_options *options = &follower->options;
    follower->stream = (options->kind == ANNOUNCED_BY_JITDUMP
                            ? jitdump_stream_new
                            : perf_map_stream_new)(options->path, options->process, options->sink);
}

static void feed(struct follower *follower, bool is_last)
{
    struct code_chunk chunk = {follower->unconsumed.items, follower->unconsumed.count, is_last,
                               follower->options.since_ns, now_ns()};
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
    start_stream(follower);
    return follower;
}

/* The first page stays, since the process has it mapped. */
static void free_consumed(struct follower *follower)
{
    uint64_t start = MAX(follower->freed_to, (uint64_t)getpagesize());
    uint64_t end = follower->options.offset / FREE_STEP_BYTES * FREE_STEP_BYTES;
    if (follower->writable_fd < 0 || end <= start)
        return;
    fallocate(follower->writable_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
              (off_t)(end - start));
    follower->freed_to = end;
}

static void read_more(struct follower *follower, uint64_t limit)
{
    struct follower_options *options = &follower->options;
    uint64_t looked_ns = now_ns();
    struct stat now;
    if (fstat(options->fd, &now) < 0)
        return;
    uint64_t size = (uint64_t)now.st_size;
    if (size < options->offset) { /* Its writer has begun again. */
        end_stream(follower);
        start_stream(follower);
        options->offset = follower->freed_to = 0;
    }
    uint64_t end = options->offset + MIN(size - options->offset, limit);
    while (options->offset < end) {
        size_t wanted = MIN(end - options->offset, READ_BYTES);
        VEC_RESERVE(follower->unconsumed, wanted);
        ssize_t got = pread(options->fd, follower->unconsumed.items + follower->unconsumed.count,
                            wanted, (off_t)options->offset);
        if (got <= 0)
            return;
        follower->unconsumed.count += (size_t)got;
        options->offset += (uint64_t)got;
        feed(follower, false);
    }
    if (end == size)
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

void follower_consume(struct follower *follower, const char *location)
{
    struct stat named;
    if (follower->file.st_nlink != 1 || lstat(location, &named) < 0 ||
        !follower_reads(follower, &named) || unlink(location) < 0)
        return;
    AUTO(free) char *same_file = xformat("/proc/self/fd/%d", follower->options.fd);
    follower->writable_fd = open(same_file, O_WRONLY | O_CLOEXEC);
}
