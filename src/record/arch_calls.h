/* System calls, as they show in the registers of a thread that ptrace has stopped. */
#pragma once

#include <stdint.h>
#include <sys/user.h>

enum { NO_SYSTEM_CALL = -1 };

struct system_call {
    long number; /* NO_SYSTEM_CALL also for a program with another word size. */
    uint64_t arguments[6];
    long result;
    uint64_t sp;
};

struct system_call arch_system_call(const struct user_regs_struct *user);

void arch_set_result(struct user_regs_struct *user, long result);

/* The thread is on its way out of a system call. It will make `call` from the same place. */
void arch_call_again(struct user_regs_struct *user, const struct system_call *call);

/* C libraries put what it points to just above a new thread's stack. */
uint64_t arch_thread_pointer(const struct user_regs_struct *user);

/* For a process that has just made an exec. Sets its registers, and returns a word of code for its
 * program counter, so that it calls execve. The word is 0 if that cannot be done. */
uint64_t arch_prepare_exec(struct user_regs_struct *user, uint64_t path, uint64_t arguments,
                           uint64_t environment);
