/* Entering and leaving have a fast path in the generated code. A simpler JIT can test the switch
 * and then call, as probe_avoided_allocation does. */
#include "probes.h"

#include "thread.h"

/* Returns the jump that takes the fast path past what follows. */
static uint32_t begin_slow_path(struct assembler *out, const struct misses *misses)
{
    uint32_t done = emit_jump(out);
    for (size_t i = 0; i < misses->count; i++)
        land(out, misses->jumps[i]);
    return done;
}

void probe_enter(struct assembler *out, int32_t token_at, const struct function *function,
                 enum jb_how how)
{
    struct misses misses = {0};
    mark_note(out, "enter %s", function->name);
    emit_thread_count(out, &self.counters.calls[how]);
    uint32_t off = emit_jump_if_word_is_zero(out, jb_calls_switch);
    emit_fast_enter(out, &misses, (int32_t)function->id, how);
    uint32_t done = begin_slow_path(out, &misses);
    emit_small_number(out, FIRST, (int32_t)function->id);
    emit_small_number(out, SECOND, how);
    emit_call(out, (uintptr_t)jb_enter_as);
    land(out, off);
    land(out, done);
    emit_store(out, ACCUMULATOR, FRAME, token_at);
}

/* It goes by the token and not by the switch, which may have changed during the call. */
void probe_leave(struct assembler *out, int32_t token_at)
{
    struct misses misses = {0};
    mark_note(out, "leave");
    emit_load(out, FIRST, FRAME, token_at);
    uint32_t untraced = emit_jump_if_zero(out, FIRST);
    emit_store(out, ACCUMULATOR, FRAME, token_at); /* The token's place is free for the result. */
    emit_fast_leave(out, &misses);
    uint32_t done = begin_slow_path(out, &misses);
    emit_call(out, (uintptr_t)jb_leave);
    land(out, done);
    emit_load(out, ACCUMULATOR, FRAME, token_at);
    land(out, untraced);
}

void probe_catch(struct assembler *out, int32_t token_at)
{
    mark_note(out, "catch");
    emit_load(out, FIRST, FRAME, token_at);
    emit_call(out, (uintptr_t)jb_catch);
}

void probe_tail_call(struct assembler *out, int32_t token_at, const struct function *function,
                     enum jb_how how)
{
    mark_note(out, "tail call");
    emit_thread_count(out, &self.counters.calls[how]);
    emit_load(out, FIRST, FRAME, token_at);
    emit_small_number(out, SECOND, (int32_t)function->id);
    emit_small_number(out, THIRD, how);
    emit_call(out, (uintptr_t)jb_tail_call);
    emit_store(out, ACCUMULATOR, FRAME, token_at);
}

void probe_avoided_allocation(struct assembler *out, const struct type *type)
{
    mark_note(out, "no new %s", type->name);
    emit_thread_count(out, &self.counters.types[type->index].avoided);
    uint32_t off = emit_jump_if_word_is_zero(out, jb_calls_switch);
    emit_small_number(out, FIRST, (int32_t)type->id);
    emit_call(out, (uintptr_t)jb_count_avoided_allocation);
    land(out, off);
}
