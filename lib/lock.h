/* The one lock, under which everything but a lookup happens. It also starts the library at its
 * first use, and sees it through a fork. */
#pragma once

#include <stdbool.h>

/* Call it once, as early as can be. Handlers that are registered later run first at a fork, so a
 * host that announces under a lock of its own, and takes that for a fork, takes it before ours. */
void jbi_lock_guard_forks(void);

/* Returns -EDEADLK if this thread has it already, as in a listener. */
int jbi_lock(void);

/* Flushes the sinks, unless this thread is in a batch, and restores errno. */
void jbi_unlock(void);

bool jbi_is_in_batch(void);
void jbi_batch_begin(void);
int jbi_batch_end(void);
