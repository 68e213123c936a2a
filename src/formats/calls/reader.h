/* Turns a calls file (lib/calls/file_format.h) into the events of call_event.h, again and again
 * while it is being written. Each call takes the file's bytes as they are then, aligned to 8; they
 * may move and grow between calls, and change during one. Nothing in them is trusted.
 *
 * Process and thread events are the caller's to emit. */
#pragma once

#include "base/error.h"
#include "formats/event.h"

/* The last ids that were given out. All the readers of one source share it. */
struct calls_numbering {
    uint32_t name_count, path_count;
};

struct calls_thread {
    uint32_t tid;
    uint32_t number; /* From 1. It tells apart the threads of a file that had the same tid. */
    uint32_t
        sharer_count; /* Not 0 if it stands for that many threads; `tid` is then any of them. */
    uint64_t start_ns;
    const char *name;
};

/* The caller embeds this, and keeps it for as long as the reader. */
struct calls_owner {
    struct event_sink *sink;
    struct calls_numbering *numbering;
    uint32_t process;
    bool samples_time; /* The caller will give time to the threads that read no clock. */
    /* Returns the id of a thread whose event has been emitted. `id` is NO_ID the first time; after
     * that the thread has been renamed, and the result is ignored. */
    uint32_t (*announce_thread)(struct calls_owner *owner, const struct calls_thread *thread,
                                uint32_t id);
    /* May be NULL. Where to open a binary that the process knows by `path`; the reader frees it. */
    char *(*locate_binary)(struct calls_owner *owner, const char *path);
    const char *spare_directory; /* May be NULL. Where to look if that is not the right build. */
};

struct calls_reader;

/* Whether these bytes start with a whole header. A new file may not yet. */
bool calls_file_is_recognised(const uint8_t *data, size_t size);

/* `label` names the file or its process in notes, and is copied. */
struct calls_reader *calls_reader_new(struct calls_owner *owner, const char *label);
void calls_reader_free(struct calls_reader *reader);
DEFINE_AUTO(struct calls_reader *, calls_reader_free)

/* Emits what is new since the last call. Its cost grows with the number of nodes. It is an error if
 * the header is of no use; other damage is told by calls_reader_finish. */
struct error *calls_reader_update(struct calls_reader *reader, const uint8_t *data, size_t size);

/* In place of the first update: what was counted before `time_ns`, which is now, is left out. */
struct error *calls_reader_skip(struct calls_reader *reader, const uint8_t *data, size_t size,
                                uint64_t time_ns);

/* A reading of the processor's counter, on the writer's machine. The writer may have taken its own
 * long ago and close together, which gives only a rough rate. */
void calls_reader_calibrate(struct calls_reader *reader, uint64_t ticks, uint64_t time_ns);

/* The path of the frame at this address of the writer's, as of the last update; or 0. */
uint32_t calls_reader_path_at(const struct calls_reader *reader, uint64_t address);

enum calls_ending {
    CALLS_END_UNKNOWN,   /* The file alone must say. */
    CALLS_END_PROCESS,   /* The process exited, was killed or called exec. */
    CALLS_END_RECORDING, /* It goes on. */
};

/* The last update. It also credits open calls with the time up to `end_ns` (CLOCK_MONOTONIC, or 0
 * if that is not known), unless the file has an earlier end; and it emits timelines and notes. */
struct error *calls_reader_finish(struct calls_reader *reader, const uint8_t *data, size_t size,
                                  enum calls_ending ending, uint64_t end_ns);
