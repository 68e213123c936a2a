/* A child process that runs one instruction at a time. Any failure ends the test. */
#pragma once

#include "live_process.h"

#include <sys/user.h>

struct tracee {
    int pid;
    struct user_regs_struct registers;
    int pending_signal; /* The next step delivers it, and stops at the start of its handler. */
    struct live_process process;
};

PRINTF_LIKE(1) _Noreturn void give_up(const char *format, ...);

/* Runs it to its program's entry point. */
void tracee_start(struct tracee *tracee, char *const *argv);

/* False once it has exited. */
bool tracee_step(struct tracee *tracee);

size_t tracee_read(struct tracee *tracee, uint64_t address, void *to, size_t size);
void tracee_write(const struct tracee *tracee, uint64_t address, void *from, size_t size);

/* What a perf sample would hold. Valid until the next call. */
struct thread_snapshot tracee_snapshot(struct tracee *tracee);
