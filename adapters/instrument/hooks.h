/* What the wrappers of libc's functions need from the hooks. */
#pragma once

#include "frames.h"

#define EXPORTED __attribute__((visibility("default")))

/* Whether any instrumented code has run. Until then the wrappers stay out of the way. */
bool hooks_have_run(void);

/* Replaces the thread's open calls, and returns the old ones. NULL stands for a coroutine that has
 * made no call yet. */
struct frames *hooks_exchange_frames(struct frames *frames);

/* Between these, the hooks of a signal handler wait. False if this thread is already there. */
#define HOOKS_HOLD() hooks_hold(__builtin_dwarf_cfa(), __builtin_return_address(0))
bool hooks_hold(const void *sp, const void *return_address);
void hooks_release(void);
