#include "record/thread_samples.h"

#include "base/clock.h"

#define LONGEST_WAIT_NS (100 * NS_PER_MS)

struct waiting_sample {
    struct sample_event event, if_cut;
    uint64_t time_ns, count;
    size_t unproven_count;
    uint32_t unproven_stack; /* The number of the stack that just those frames make. */
};

static uint32_t add_frame(struct stack_table *stacks, uint32_t parent, uint64_t address)
{
    return stack_table_add(stacks, (struct stack_event){.parent = parent, .address = address});
}

static uint32_t add_root(struct stack_table *stacks, enum stack_root root, uint32_t process)
{
    return stack_table_add(stacks, (struct stack_event){.root = root, .address = process});
}

static uint32_t add_kernel_frames(struct stack_table *stacks, uint32_t stack,
                                  const struct taken_sample *sample)
{
    for (size_t i = sample->kernel_frame_count; i-- > 0;)
        stack = add_frame(stacks, stack, kernel_frame_address(sample, i));
    return stack;
}

static struct sample_event whole_event(struct stack_table *stacks,
                                       const struct taken_sample *sample)
{
    const struct unwound_stack *user = &sample->user;
    size_t known = user->count;
    while (known && !unwound_frame_at(user, known - 1)->tag)
        known--;
    uint32_t stack = known ? unwound_frame_at(user, known - 1)->tag
                           : add_root(stacks, user->root, sample->process);
    for (; known < user->count; known++) {
        struct unwound_frame *frame = unwound_frame_at(user, known);
        frame->tag = stack = add_frame(stacks, stack, frame->address);
    }
    struct sample_event event = sample->event;
    event.stack = add_kernel_frames(stacks, stack, sample);
    event.inferred_frames = (uint32_t)user->inferred_count;
    return event;
}

static struct sample_event cut_event(struct stack_table *stacks, const struct taken_sample *sample)
{
    const struct unwound_stack *user = &sample->user;
    uint32_t stack = add_root(stacks, ROOT_CUT, sample->process);
    for (size_t i = user->unproven_count; i < user->count; i++)
        stack = add_frame(stacks, stack, unwound_frame_at(user, i)->address);
    struct sample_event event = sample->event;
    event.stack = add_kernel_frames(stacks, stack, sample);
    event.inferred_frames = (uint32_t)(user->inferred_count - user->unproven_count);
    return event;
}

static bool is_proven(const struct thread_history *history, const struct waiting_sample *sample)
{
    size_t count = sample->unproven_count;
    return !count || (count <= MIN(history->proven_count, history->known.frames.count) &&
                      history->known.frames.items[count - 1].tag == sample->unproven_stack);
}

/* In order, so one that waits holds up the rest. */
static void release(struct thread_samples *samples, struct event_sink *sink, uint64_t time_ns)
{
    size_t done = 0;
    for (; done < samples->waiting.count; done++) {
        const struct waiting_sample *sample = &samples->waiting.items[done];
        bool is_whole = is_proven(&samples->history, sample);
        if (!is_whole && time_ns - sample->time_ns < LONGEST_WAIT_NS)
            break;
        for (uint64_t i = 0; i < sample->count; i++)
            EMIT(sink, EVENT_SAMPLE, sample->time_ns,
                 .sample = is_whole ? sample->event : sample->if_cut);
    }
    samples->waiting.count -= done;
    if (done)
        memmove(samples->waiting.items, samples->waiting.items + done,
                samples->waiting.count * sizeof *samples->waiting.items);
}

void thread_samples_add(struct thread_samples *samples, struct stack_table *stacks,
                        const struct taken_sample *sample)
{
    struct waiting_sample waiting = {.event = whole_event(stacks, sample),
                                     .time_ns = sample->time_ns,
                                     .count = sample->count,
                                     .unproven_count = sample->user.unproven_count};
    if (waiting.unproven_count) {
        waiting.unproven_stack = unwound_frame_at(&sample->user, waiting.unproven_count - 1)->tag;
        waiting.if_cut = cut_event(stacks, sample);
    }
    VEC_PUSH(samples->waiting, waiting);
    release(samples, stacks->sink, sample->time_ns);
}

void thread_samples_expire(struct thread_samples *samples, struct stack_table *stacks,
                           uint64_t time_ns)
{
    release(samples, stacks->sink, time_ns);
}

void thread_samples_flush(struct thread_samples *samples, struct stack_table *stacks)
{
    release(samples, stacks->sink, UINT64_MAX);
    thread_history_drop_tags(&samples->history);
}

void thread_samples_free(struct thread_samples *samples, struct stack_table *stacks)
{
    thread_samples_flush(samples, stacks);
    thread_history_free(&samples->history);
    VEC_FREE(samples->waiting);
}
