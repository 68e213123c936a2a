/* Hides our stops from a thread's system calls. Two things disturb a call that would otherwise have
 * gone on: our interrupts, and signals that the program ignores, which do wake a traced thread. */
#pragma once

#include "record/ptrace/transfer.h"

/* The kernel's own results, which it turns into EINTR or a restart before the program sees them. */
enum { RESTART_IF_ALLOWED = 512, RESTART_UNLESS_HANDLED = 514, RESTART_WITH_BLOCK = 516 };

/* A zeroed one is of a thread that runs freely. */
struct call_watch {
    unsigned calls_left; /* The thread stops at each system call, for so many more. */
    bool is_inside;
    bool is_shielded;  /* It is in a call that an interrupt would cut short. */
    bool is_restarted; /* It is to make `call` again, or has. */
    struct system_call call;
    uint64_t entered_ns;
    uint64_t deadline_ns; /* When the restarted call would have timed out, or 0. */
    int cut_fd;           /* Of the last transfer that was cut. */
    struct transfer transfer;
};

/* Whether a stop has made the call fail, where it should have gone on waiting. */
bool call_was_broken(const struct system_call *call);

/* Whether the call would start its timeout afresh if a stop broke it and it were restarted. */
bool call_loses_its_timeout(const struct task *task, const struct system_call *call);

struct tracee;

/* These two get the registers of a stopped thread, and change the thread's as needed. */

/* It has stopped for an interrupt (`signal` is 0) or for a signal that it is about to get. */
void calls_repair(struct tracee *tracee, struct user_regs_struct user, int signal);

/* It has stopped on its way into a system call, or out of one. */
void calls_follow(struct tracee *tracee, struct user_regs_struct user);

/* Leaves the thread as the program expects it, for job control or for us to go. */
void calls_abandon(struct tracee *tracee);
