/* The profile's ids for the threads of one process. Samples and traced calls share them, though
 * either may come first, and calls may be read after their thread has ended. */
#pragma once

#include "base/u64map.h"

struct thread_rows {
    struct u64map by_tid;
    struct u64map outer_tids; /* By the tid in the process's own namespace, if it has one. */
    uint64_t next_listing_ns;
};

enum thread_row_user { ROW_FOR_SAMPLES, ROW_FOR_CALLS };

/* The id of the latest thread with this tid, unless `user` has had that already: then the tid has
 * been used again. A new id is taken from `*count`, and its event is the caller's to emit. */
uint32_t thread_rows_take(struct thread_rows *rows, int tid, enum thread_row_user user,
                          uint32_t *count, bool *is_new);

/* Remembers what a thread takes its own id to be. Only a living one can be asked. */
void thread_rows_learn_inner_tid(struct thread_rows *rows, int tid);

/* Our id for the thread of process `pid` that takes its own to be `inner_tid`; or 0. */
int thread_rows_outer_tid(struct thread_rows *rows, int pid, uint32_t inner_tid);

/* Drops the rows of the threads that are not among the keys of `living`. */
void thread_rows_keep_only(struct thread_rows *rows, const struct u64map *living);

void thread_rows_free(struct thread_rows *rows);

/* `user` starts afresh, and will ask for the same threads again. */
void thread_rows_release(struct thread_rows *rows, enum thread_row_user user);
