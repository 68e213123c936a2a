/* A file with a name that perf dictates, which grows by whole records, one write at a time. */
#pragma once

#include "lib/files.h"
#include "lib/sink.h"

#include <sys/stat.h>
#include <sys/types.h>

struct jbi_appender {
    struct jbi_file file;
    char *path;     /* Absolute. It is kept while the sink is off, to go on with the same file. */
    pid_t pid;      /* Whose it is. A sink that is off is not told of a fork. */
    bool is_shared; /* Others may append too. */
    uint64_t end;
    uint64_t complete_before_ns; /* Code from before this time is in the file already. */
    struct jbi_buffer pending;
};

/* Whether the file from before jbi_appender_close is still there. If so, it is open again. */
bool jbi_appender_resume(struct jbi_appender *appender);

/* Starts on the file at `path`, which is created if there is none. Returns 0 if so; 1 with `status`
 * filled if it was there; -ELOOP for a link; -EPERM for another user's or an irregular file. */
int jbi_appender_open(struct jbi_appender *appender, const char *path, struct stat *status);

/* Puts an empty file in place of the open one. */
int jbi_appender_replace(struct jbi_appender *appender);

/* Writes all that is pending, or nothing. */
int jbi_appender_flush(struct jbi_appender *appender);

/* After each event: an endless batch must not take endless memory. */
int jbi_appender_limit(struct jbi_appender *appender);

void jbi_appender_close(struct jbi_appender *appender);

static inline bool jbi_appender_has(const struct jbi_appender *appender,
                                    const struct jbi_event *event)
{
    return event->is_replayed && event->time_ns < appender->complete_before_ns;
}
