#include "record/stacks/stack_taker.h"

struct stack_taker stack_taker_open(void)
{
    struct stack_taker taker = {.builder = profile_builder_new(), .queue = observations_new()};
    taker.tracker = tracker_new(profile_builder_sink(taker.builder), NULL, taker.queue);
    return taker;
}

bool stack_taker_take(struct stack_taker *taker, struct dumped_thread *thread,
                      const struct jbi_registers *registers, uint64_t time_ns)
{
    taker->process->session->defers_symbols = true;
    tracker_adopt_thread(taker->tracker, taker->process, (int)thread->tid, thread->name);
    struct observation seen = {OBSERVED_SAMPLE, time_ns, taker->process->pid, (int)thread->tid,
                               .sample.user = {.registers = *registers, .time_ns = time_ns}};
    struct unwound_stack stack = tracker_take_sample(taker->tracker, &seen);
    thread->problem = NULL;
    thread->sample = taker->sample_count++;
    thread->addresses.count = 0;
    for (size_t i = stack.count; i-- > 0;)
        VEC_PUSH(thread->addresses, unwound_frame_at(&stack, i)->pc);
    return stack.root == ROOT_THREAD && !stack.inferred_count;
}

struct profile *stack_taker_finish(struct stack_taker *taker, const char *command)
{
    session_report_deferred(taker->process->session);
    tracker_finish(taker->tracker);
    observations_free(taker->queue);
    struct profile *profile = profile_builder_finish(taker->builder);
    profile->command = profile_string(profile, command);
    return profile;
}
