/* A blocking write that a stop has cut short returns what it has done so far, which many programs
 * never expect. So do a few kinds of read. This has the thread make further calls for the rest, and
 * then gives the program the sum. */
#pragma once

#include "record/arch_calls.h"
#include "record/ptrace/task.h"

struct transfer {
    bool is_active; /* The thread's registers are not the program's. */
    struct user_regs_struct original;
    uint64_t done;
};

/* Judged by the call's arguments alone. */
bool transfer_can_be_cut(const struct system_call *call);

/* Whether the call has returned with a part of its work, where it should have waited. */
bool transfer_was_cut(const struct task *task, const struct system_call *call);

/* Each of these changes `user`, which the caller must give to the thread. */
void transfer_begin(struct transfer *transfer, const struct task *task,
                    struct user_regs_struct *user);

/* One of the further calls has returned. */
void transfer_advance(struct transfer *transfer, const struct task *task,
                      struct user_regs_struct *user);

/* Makes the program's call return what has been done. */
void transfer_settle(struct transfer *transfer, struct user_regs_struct *user);
