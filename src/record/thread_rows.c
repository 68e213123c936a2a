#include "record/thread_rows.h"

#include "base/clock.h"
#include "record/proc.h"

enum { FIRST_USER_BIT = 32 }; /* An entry is the id, and above it a bit for each user. */
#define IS_IN_USE (UINT64_C(1) << 63)

uint32_t thread_rows_take(struct thread_rows *rows, int tid, enum thread_row_user user,
                          uint32_t *count, bool *is_new)
{
    uint64_t *row = u64map_slot(&rows->by_tid, (uint64_t)tid);
    uint64_t user_bit = UINT64_C(1) << (FIRST_USER_BIT + user);
    *is_new = !*row || *row & user_bit;
    *row = (*is_new ? (*count)++ : *row) | user_bit | IS_IN_USE;
    return (uint32_t)*row;
}

void thread_rows_learn_inner_tid(struct thread_rows *rows, int tid)
{
    *u64map_slot(&rows->outer_tids, (uint64_t)proc_read_inner_tid(tid)) = (uint64_t)tid;
}

int thread_rows_outer_tid(struct thread_rows *rows, int pid, uint32_t inner_tid)
{
    if (!u64map_get(&rows->outer_tids, inner_tid) && now_ns() >= rows->next_listing_ns) {
        uint64_t began_ns = now_ns();
        AUTO(vec) thread_ids threads = proc_list_threads(pid);
        VEC_FOR (tid, threads)
            thread_rows_learn_inner_tid(rows, *tid);
        /* Many that have ended would each cost a listing of all that live. */
        rows->next_listing_ns = now_ns() + (now_ns() - began_ns);
    }
    return inner_tid ? (int)u64map_get(&rows->outer_tids, inner_tid) : 0;
}

void thread_rows_keep_only(struct thread_rows *rows, const struct u64map *living)
{
    struct thread_rows kept = {.next_listing_ns = rows->next_listing_ns};
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&rows->by_tid, &at));)
        if (u64map_get(living, entry->key))
            *u64map_slot(&kept.by_tid, entry->key) = entry->value;
    for (size_t at = 0; (entry = u64map_next(&rows->outer_tids, &at));)
        if (u64map_get(living, entry->value))
            *u64map_slot(&kept.outer_tids, entry->key) = entry->value;
    thread_rows_free(rows);
    *rows = kept;
}

void thread_rows_free(struct thread_rows *rows)
{
    u64map_free(&rows->by_tid);
    u64map_free(&rows->outer_tids);
}

void thread_rows_release(struct thread_rows *rows, enum thread_row_user user)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&rows->by_tid, &at));)
        ((struct u64map_entry *)entry)->value &= ~(UINT64_C(1) << (FIRST_USER_BIT + user));
}
