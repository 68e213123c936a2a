#include "frame.h"

#include "thread.h"

#define LOAD_THREAD "\x48\x8b\x04\x25"   /* mov rax, [...] */
#define RCX_TO_THREAD "\x48\x89\x0c\x25" /* mov [...], rcx */

int32_t token_at(uint32_t depth)
{
    return (int32_t)(depth * sizeof(jb_token));
}

/* After the tokens of the function, of each depth of inlining, and of a builtin below those. */
int32_t handler_at(uint32_t try_depth)
{
    return (int32_t)(token_at(MAX_INLINE_DEPTH + 2) + try_depth * sizeof(struct handler));
}

uint32_t emit_prologue(struct assembler *out, int32_t frame_size)
{
    EMIT(out, "\x53"); /* push rbx */
    mark_step(out, JB_UNWIND_PUSH, JB_RBX, 0);
    uint32_t size_at = emit_32(out, "\x48\x81\xec", frame_size); /* sub rsp, ... */
    mark_step(out, JB_UNWIND_ALLOCATE, JB_RSP, frame_size);
    EMIT(out, "\x48\x89\xfb"); /* mov rbx, rdi */
    return size_at;
}

void emit_epilogue(struct assembler *out, int32_t frame_size)
{
    emit_32(out, "\x48\x81\xc4", frame_size); /* add rsp, ... */
    mark_step(out, JB_UNWIND_ALLOCATE, JB_RSP, -frame_size);
    EMIT(out, "\x5b"); /* pop rbx */
    mark_step(out, JB_UNWIND_POP, JB_RBX, 0);
    EMIT(out, "\xc3"); /* ret */
}

void emit_safepoint(struct assembler *out)
{
    mark_note(out, "safepoint");
    emit_64(out, "\xa1", (intptr_t)jb_requests);               /* mov eax, [...] */
    uint32_t none = emit_32(out, "\x85\xc0" JUMP_IF_EQUAL, 0); /* test eax, eax */
    emit_call(out, (uintptr_t)jb_poll);
    land(out, none);
}

uint32_t emit_guard(struct assembler *out, const struct function *function)
{
    mark_note(out, "guard s0 == %lld", (long long)function->first_argument);
    emit_64(out, LOAD_NUMBER, function->first_argument);
    uint32_t holds = emit_32(out, "\x48\x39\x03" JUMP_IF_EQUAL, 0); /* cmp [rbx], rax */
    emit_32(out, PASS_SLOTS, 0);
    emit_64(out, PASS_SECOND, (intptr_t)function);
    emit_32(out, "\x48\x8b\x94\x24", token_at(0)); /* mov rdx, [rsp + ...] */
    emit_call(out, (uintptr_t)deoptimize);
    uint32_t finished = emit_32(out, JUMP, 0);
    land(out, holds);
    return finished;
}

void emit_loop_entry(struct assembler *out, int32_t frame_size)
{
    out->code.loop_entry_offset = here(out);
    mark_note(out, "loop entry");
    emit_prologue(out, frame_size);
    emit_32(out, "\x48\x89\xb4\x24", token_at(0)); /* mov [rsp + ...], rsi */
    EMIT(out, "\xff\xe2");                         /* jmp rdx */
}

uint32_t open_try(struct assembler *out, uint32_t try_depth)
{
    emit_thread_local(out, LOAD_THREAD, &self.handler);
    emit_32(out, STORE_FRAME, handler_at(try_depth) + offsetof(struct handler, outer));
    emit_32(out, "\x48\x8d\xbc\x24", handler_at(try_depth));   /* lea rdi, [rsp + ...] */
    emit_thread_local(out, "\x48\x89\x3c\x25", &self.handler); /* mov [...], rdi */
    emit_call(out, (uintptr_t)_setjmp);
    return emit_32(out, "\x85\xc0" JUMP_IF_NOT_EQUAL, 0); /* test eax, eax */
}

void close_try(struct assembler *out, uint32_t try_depth)
{
    /* mov rcx, [rsp + ...] */
    emit_32(out, "\x48\x8b\x8c\x24", handler_at(try_depth) + offsetof(struct handler, outer));
    emit_thread_local(out, RCX_TO_THREAD, &self.handler);
}

void load_thrown(struct assembler *out)
{
    emit_thread_local(out, LOAD_THREAD, &self.thrown);
}

/* An interpreted function gets a stub of its own, so that native stacks have its name. */
void compile_stub(struct function *function)
{
    struct assembler out = assembler_begin(function, JB_INTERPRETED);
    function->stub_calls = out.code.calls;
    EMIT(&out, "\x55"); /* push rbp */
    mark_step(&out, JB_UNWIND_PUSH, JB_RBP, 0);
    emit_64(&out, PASS_SECOND, (intptr_t)function);
    emit_call(&out, (uintptr_t)interpret);
    EMIT(&out, "\x5d"); /* pop rbp */
    mark_step(&out, JB_UNWIND_POP, JB_RBP, 0);
    EMIT(&out, "\xc3"); /* ret */
    assembler_finish(&out);
}
