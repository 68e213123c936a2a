#include "record/thread_rows.h"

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

void thread_rows_release(struct thread_rows *rows, enum thread_row_user user)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&rows->by_tid, &at));)
        ((struct u64map_entry *)entry)->value &= ~(UINT64_C(1) << (FIRST_USER_BIT + user));
}
