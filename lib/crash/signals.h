/* The signals that mean a crash. */
#pragma once

#include <signal.h>

enum { JBI_KERNEL_MASK_BYTES = 8 }; /* A sigset_t is larger. */

enum { JBI_CRASH_SIGNAL_COUNT = 7 };

extern const struct jbi_crash_signal {
    int number;
    const char *name;
    const char *causes[9]; /* By si_code. */
} jbi_crash_signals[JBI_CRASH_SIGNAL_COUNT];

/* `number` is one of them. */
unsigned jbi_crash_signal_index(int number);

/* Blocks all others, and unblocks these if `how` is SIG_SETMASK. */
void jbi_block_other_signals(int how, sigset_t *old);
