#include "frame.h"

#include "thread.h"

int32_t token_at(uint32_t depth)
{
    return (int32_t)(depth * sizeof(jb_token));
}

/* After the tokens of the function, of each depth of inlining, and of a builtin below those. */
int32_t handler_at(uint32_t try_depth)
{
    return (int32_t)(token_at(MAX_INLINE_DEPTH + 2) + try_depth * sizeof(struct handler));
}

void emit_safepoint(struct assembler *out)
{
    mark_note(out, "safepoint");
    uint32_t none = emit_jump_if_word_is_zero(out, jb_requests);
    emit_call(out, (uintptr_t)jb_poll);
    land(out, none);
}

uint32_t emit_guard(struct assembler *out, const struct function *function)
{
    mark_note(out, "guard s0 == %lld", (long long)function->first_argument);
    emit_number(out, ACCUMULATOR, function->first_argument);
    uint32_t holds = emit_jump_if_first_slot_is_equal(out);
    emit_address(out, FIRST, SLOTS, 0);
    emit_number(out, SECOND, (intptr_t)function);
    emit_load(out, THIRD, FRAME, token_at(0));
    emit_call(out, (uintptr_t)deoptimize);
    uint32_t finished = emit_jump(out);
    land(out, holds);
    return finished;
}

void emit_loop_entry(struct assembler *out, int32_t frame_size)
{
    out->code.loop_entry_offset = here(out);
    mark_note(out, "loop entry");
    emit_prologue(out, frame_size);
    emit_store(out, SECOND, FRAME, token_at(0));
    emit_jump_to(out, THIRD);
}

uint32_t open_try(struct assembler *out, uint32_t try_depth)
{
    emit_load_thread_local(out, ACCUMULATOR, &self.handler);
    emit_store(out, ACCUMULATOR, FRAME, handler_at(try_depth) + offsetof(struct handler, outer));
    emit_address(out, FIRST, FRAME, handler_at(try_depth));
    emit_store_thread_local(out, FIRST, &self.handler);
    emit_call(out, (uintptr_t)_setjmp);
    return emit_jump_unless_int_is_zero(out);
}

void close_try(struct assembler *out, uint32_t try_depth)
{
    emit_load(out, SPARE, FRAME, handler_at(try_depth) + offsetof(struct handler, outer));
    emit_store_thread_local(out, SPARE, &self.handler);
}

void load_thrown(struct assembler *out)
{
    emit_load_thread_local(out, ACCUMULATOR, &self.thrown);
}

/* An interpreted function gets a stub of its own, so that native stacks have its name. */
void compile_stub(struct function *function)
{
    struct assembler out = assembler_begin(function, JB_INTERPRETED);
    function->stub_calls = out.code.calls;
    emit_stub(&out, (uintptr_t)interpret, function);
    assembler_finish(&out);
}
