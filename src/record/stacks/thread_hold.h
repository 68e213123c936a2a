/* Stopping a thread once, and letting it go on as if nothing had happened. If we die in between,
 * the kernel lets it go, with any signal that it was about to get. One thread of ours must make all
 * these calls, and end afterwards: only that frees a thread that never stopped. */
#pragma once

#include "record/ptrace/task.h"

enum hold_state { HOLD_NONE, HOLD_ASKED, HOLD_STOPPED, HOLD_ENDED };

struct thread_hold {
    struct task task;
    enum hold_state state;
    int signal; /* That it is to get when it goes on. */
    struct jbi_registers registers;
};

/* Whether it sleeps in a system call that a stop would cut short or prolong. */
bool hold_would_disturb(const struct task *task);

/* Returns 0 or an errno value. */
int hold_ask(struct thread_hold *hold);

/* Brings `state` up to date, without waiting. */
void hold_check(struct thread_hold *hold);

void hold_release(struct thread_hold *hold);
