/* Unwinds the stacks of one process. */
#pragma once

#include "lib/unwind/arch.h"
#include "unwind/address_space.h"
#include "unwind/target_memory.h"

/* A thread's registers and the top of its stack, at one moment. */
struct thread_snapshot {
    struct jbi_registers registers;
    const uint8_t *stack; /* From the stack pointer up. The rest is read from the target. */
    size_t stack_size;
    uint64_t time_ns;
};

struct unwound_frame {
    uint64_t address; /* As in stack_event. */
    uint64_t sp, pc, pc_slot;
    /* The caller's to set. It stays with the frame for as long as all outer frames are the same,
     * and is 0 in a new one. */
    uint32_t tag;
    uint32_t is_guess : 1;
    uint32_t guessed_count : 31; /* In a known stack: the frames up to the last guess so far. */
};

struct frame_list {
    VEC(struct unwound_frame) frames;
};

/* What is remembered of one thread from walk to walk. A zeroed one knows nothing. */
struct thread_history {
    struct frame_list known; /* An earlier stack that was whole, outermost first. */
    enum stack_root root;
    uint64_t space_version;
    bool is_of_main_thread;
    uint64_t home_sp, home_depth; /* At the thread's entry, or 0; and how far below it has been. */
    /* The outermost `confirmed_count` known frames were in the process at that time. */
    size_t confirmed_count;
    uint64_t confirmed_ns;
    /* Frames that were read from the process at `completed_ns` can be a blend of two stacks. So
     * many of them are known not to be, because a later sample was still under them. */
    size_t proven_count;
    uint64_t completed_ns, looks_since_completion;
    uint64_t whole_ns; /* When its outer frames were last seen, in a sample or in the process. */
    uint64_t contradicted_ns, doubt_until_ns;
    unsigned contradictions, recent_contradictions; /* In quick succession, and in any. */
};

void thread_history_drop_tags(struct thread_history *history);
void thread_history_free(struct thread_history *history);

/* Valid until the next walk. Use unwound_frame_at. */
struct unwound_stack {
    size_t count;
    enum stack_root root;
    /* This many of the outermost frames rest on a guess, or are from another moment. */
    size_t inferred_count;
    /* If not 0, so many of the outermost frames are to be believed only if the history comes to
     * prove them. Otherwise the stack is cut without them. */
    size_t unproven_count;
    bool is_perishable; /* It rests on what can change unannounced: code, or the live stack. */
    bool wants_haste;   /* It would have helped to get the snapshot sooner. */
    struct unwound_frame *outer, *inner;
    size_t outer_count;
};

/* Counts from the outermost frame. */
static inline struct unwound_frame *unwound_frame_at(const struct unwound_stack *stack,
                                                     size_t index)
{
    return index < stack->outer_count ? &stack->outer[index]
                                      : &stack->inner[stack->count - 1 - index];
}

/* Hears of an address in a stack, the first time and whenever other code has come there. */
struct unwind_listener {
    void (*on_new_address)(struct unwind_listener *listener, uint64_t address, uint64_t time_ns);
};

struct unwinder;

/* All three must outlive it. `listener` may be NULL. */
struct unwinder *unwinder_new(const struct address_space *space, struct target_memory *memory,
                              struct unwind_listener *listener);
void unwinder_free(struct unwinder *unwinder);

/* Frozen memory has changed after all, between two snapshots. */
void unwinder_forget_code(struct unwinder *unwinder, uint64_t address, uint64_t size);

/* Between walks: empties its caches if they are large, well before they are full. */
void unwinder_shed(struct unwinder *unwinder);

/* The listener is to hear of each address again. */
void unwinder_forget_news(struct unwinder *unwinder);

/* The stack has at least one frame. */
struct unwound_stack unwinder_walk(struct unwinder *unwinder, struct thread_history *history,
                                   const struct thread_snapshot *snapshot);
