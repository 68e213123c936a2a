/* The profile's ids for the threads of one process. Samples and traced calls share them, though
 * either may come first, and calls may be read after their thread has ended. */
#pragma once

#include "base/u64map.h"

struct thread_rows {
    struct u64map by_tid;
};

enum thread_row_user { ROW_FOR_SAMPLES, ROW_FOR_CALLS };

/* The id of the latest thread with this tid, unless `user` has had that already: then the tid has
 * been used again. A new id is taken from `*count`, and its event is the caller's to emit. */
uint32_t thread_rows_take(struct thread_rows *rows, int tid, enum thread_row_user user,
                          uint32_t *count, bool *is_new);

/* `user` starts afresh, and will ask for the same threads again. */
void thread_rows_release(struct thread_rows *rows, enum thread_row_user user);
