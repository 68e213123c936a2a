/* The figures of a recording that goes on. Each refresh names the whole window anew, so a name that
 * comes late still counts; what leaves the window is added to the past. */
#pragma once

#include "model/live/history.h"
#include "report/terminal.h"
#include "report/top/tally.h"

struct monitor {
    struct history *history;
    uint64_t window_ns;
    uint32_t tid;            /* The one thread that counts, or 0. */
    struct profile *profile; /* Of the last refresh, */
    struct tally window;     /* as is this. */
    struct tally past, threads_past;
};

struct monitor monitor_of(uint64_t window_ns);
void monitor_free(struct monitor *monitor);

void monitor_refresh(struct monitor *monitor, uint64_t now_ns);

/* It shows from the next refresh. A thread's past starts where the window does now. */
void monitor_choose_thread(struct monitor *monitor, uint32_t tid);

/* The past and the window together. The caller frees it. */
struct tally monitor_whole(const struct monitor *monitor);

/* Lists the bodies of a function that have samples in `profile`, which was made with bytes. With
 * `is_fresh`, the code is also read from its process. */
struct error *monitor_annotate(struct profile *profile, bool is_fresh, uint64_t key, uint32_t tid,
                               const struct terminal *out);
