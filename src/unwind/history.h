/* Reusing a thread's earlier stack. Where a walk meets one of its frames and the return addresses
 * above are still in place, the rest need not be walked; and where the copy of the stack ends
 * first, the earlier stack supplies the part that is missing. */
#pragma once

#include "unwind/stack_window.h"
#include "unwind/unwinder.h"

/* Where a walk has met the known stack. */
struct meeting {
    size_t shared;   /* How many known frames lie above. */
    size_t uncopied; /* How many of those lie beyond the snapshot's copy. */
};

/* Only frames with fewer than `*limit` above them are tried. A near miss lowers it. */
bool history_meet(const struct thread_history *history, const struct thread_snapshot *snapshot,
                  const struct unwound_frame *frame, size_t *limit, struct meeting *meeting);

/* Whether the process still had the outermost `count` known frames after `time_ns`. */
bool history_confirm(struct thread_history *history, struct stack_window *window, size_t count,
                     uint64_t time_ns);

/* The process now has other frames above the same ones, so a recent sample may have had either. */
void history_contradict(struct thread_history *history);

/* Whether its outer frames have changed often lately. */
bool history_is_restless(const struct thread_history *history);

/* Whether a stack has other frames than the known one, further out than a short copy would reach,
 * though both have the same frame at that depth. */
bool history_differs_far_out(const struct thread_history *history,
                             const struct unwound_stack *stack);

/* Makes the stack the known one if that is of use, and then points it there. */
void history_remember(struct thread_history *history, struct unwound_stack *stack);
