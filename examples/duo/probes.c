/* Entering and leaving are the sequences of "Emitting it" in docs/call-profiler.md, with r8 in the
 * place of rbx. A simpler JIT can test the switch and then call, as probe_avoided_allocation does.
 */
#include "probes.h"

#include "thread.h"

#define FIRST_FROM_FRAME "\x48\x8b\xbc\x24" /* mov rdi, [rsp + ...] */
#define FIRST_IS "\xbf"                     /* mov edi, ... */
#define SECOND_IS "\xbe"                    /* mov esi, ... */
#define THIRD_IS "\xba"                     /* mov edx, ... */

#define CALLS(field) offsetof(struct jb_calls, field)
#define NODE(field) offsetof(struct jb_call_node, field)
#define FRAME(field) ((int)offsetof(struct jb_call_frame, field))

enum { FRAME_BYTES = sizeof(struct jb_call_frame), MAX_MISSES = 6 };

/* The jumps that a fast path takes when it does not apply. */
struct misses {
    uint32_t jumps[MAX_MISSES];
    size_t count;
};

/* One of Duo's own counters. */
static void count(struct assembler *out, const uint64_t *counter)
{
    emit_thread_local(out, "\x48\xff\x04\x25", counter); /* inc qword [...] */
}

static void load_mode(struct assembler *out)
{
    emit_64(out, "\xa1", (intptr_t)jb_calls_switch); /* mov eax, [...] */
}

/* Returns a jump that is taken, with 0 in rax, while tracing is off. */
static uint32_t skip_if_off(struct assembler *out)
{
    load_mode(out);
    return emit_32(out, "\x85\xc0" JUMP_IF_EQUAL, 0); /* test eax, eax */
}

static void miss(struct assembler *out, struct misses *misses, const char *jump)
{
    misses->jumps[misses->count++] = emit_32(out, jump, 0);
}

/* Returns the jump that takes the fast path past what follows. */
static uint32_t begin_slow_path(struct assembler *out, const struct misses *misses)
{
    uint32_t done = emit_32(out, JUMP, 0);
    for (size_t i = 0; i < misses->count; i++)
        land(out, misses->jumps[i]);
    return done;
}

static void load_calls(struct assembler *out)
{
    emit_thread_local(out, "\x4c\x8b\x04\x25", &self.calls); /* mov r8, [...] */
}

/* With the mode in eax. Reading the clock is left to the library. */
static void check_mode(struct assembler *out, struct misses *misses)
{
    load_calls(out);
    emit_8(out, "\x41\x3b\x40", CALLS(mode)); /* cmp eax, [r8 + ...] */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
    emit_8(out, "\xa8", JB_CALLS_TIMED); /* test al, ... */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
}

/* Finds the child rdx of the node rdi, if it is in the first slot that it could have. */
static void find_child(struct assembler *out, struct misses *misses, int32_t id)
{
    EMIT(out, "\x48\x89\xfa");        /* mov rdx, rdi */
    emit_8(out, "\x48\xc1\xe2", 16);  /* shl rdx, ... */
    emit_32(out, "\x48\x81\xc2", id); /* add rdx, ... */
    emit_64(out, LOAD_NUMBER, (int64_t)JB_CALLS_HASH_FACTOR);
    EMIT(out, "\x48\x0f\xaf\xd0");                   /* imul rdx, rax */
    emit_8(out, "\x48\xc1\xea", 32);                 /* shr rdx, ... */
    emit_8(out, "\x41\x23\x50", CALLS(mask));        /* and edx, [r8 + ...] */
    emit_8(out, "\x49\x03\x50", CALLS(table));       /* add rdx, [r8 + ...] */
    EMIT(out, "\x48\x8b\x12");                       /* mov rdx, [rdx] */
    miss(out, misses, "\x48\x85\xd2" JUMP_IF_EQUAL); /* test rdx, rdx */
    emit_32(out, "\x48\x81\x3a", id);                /* cmp qword [rdx], ... */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
    emit_8(out, "\x48\x39\x7a", NODE(parent)); /* cmp [rdx + ...], rdi */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
}

/* Tells samplers that the node rdx is now the innermost. */
static void publish(struct assembler *out)
{
    emit_8(out, "\x49\x8b\x48", CALLS(position)); /* mov rcx, [r8 + ...] */
    EMIT(out, "\x48\x89\x11");                    /* mov [rcx], rdx */
}

/* Leaves the token in rax. */
static void push(struct assembler *out, struct misses *misses, int32_t id, enum jb_how how)
{
    check_mode(out, misses);
    emit_8(out, "\x41\x8b\x48", CALLS(top));   /* mov ecx, [r8 + ...] */
    emit_8(out, "\x41\x3b\x48", CALLS(limit)); /* cmp ecx, [r8 + ...] */
    miss(out, misses, JUMP_IF_EQUAL);
    emit_8(out, "\x49\x8b\x70", CALLS(frames)); /* mov rsi, [r8 + ...] */
    EMIT(out, "\x48\x01\xce");                  /* add rsi, rcx */
    emit_8(out, "\x48\x8b\x7e", FRAME(node));   /* mov rdi, [rsi + ...] */
    find_child(out, misses, id);
    emit_8(out, "\x48\xff\x42", NODE(counts) + how * sizeof(uint64_t)); /* inc qword [rdx + ...] */
    emit_8(out, "\x83\xc1", FRAME_BYTES);                               /* add ecx, ... */
    emit_8(out, "\x41\x89\x48", CALLS(top));                            /* mov [r8 + ...], ecx */
    emit_64(out, LOAD_NUMBER, JB_TOKEN_STEP);
    emit_8(out, "\x49\x03\x40", CALLS(serial));              /* add rax, [r8 + ...] */
    emit_8(out, "\x49\x89\x40", CALLS(serial));              /* mov [r8 + ...], rax */
    EMIT(out, "\x48\x09\xc8");                               /* or rax, rcx */
    emit_8(out, "\x48\x89\x46", FRAME_BYTES + FRAME(token)); /* mov [rsi + ...], rax */
    emit_8(out, "\x48\x89\x56", FRAME_BYTES + FRAME(node));  /* mov [rsi + ...], rdx */
    emit_8(out, "\x48\xc7\x46", FRAME_BYTES + FRAME(key));   /* mov qword [rsi + ...], id */
    emit(out, &id, sizeof id);
    publish(out);
}

/* Of the token in rdi. */
static void pop(struct assembler *out, struct misses *misses)
{
    load_calls(out);
    EMIT(out, "\x41\xf6\x00\x02"); /* test byte [r8], JB_CALLS_TIMED */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
    EMIT(out, "\x89\xf9");                   /* mov ecx, edi */
    emit_8(out, "\x41\x3b\x48", CALLS(top)); /* cmp ecx, [r8 + ...] */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
    emit_8(out, "\x49\x8b\x70", CALLS(frames)); /* mov rsi, [r8 + ...] */
    EMIT(out, "\x48\x39\x3c\x0e");              /* cmp [rsi + rcx], rdi */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
    emit_8(out, "\x83\xe9", FRAME_BYTES);         /* sub ecx, ... */
    emit_8(out, "\x41\x89\x48", CALLS(top));      /* mov [r8 + ...], ecx */
    emit_8(out, "\x48\x8b\x54\x0e", FRAME(node)); /* mov rdx, [rsi + rcx + ...] */
    publish(out);
}

void probe_enter(struct assembler *out, int32_t token_at, const struct function *function,
                 enum jb_how how)
{
    struct misses misses = {0};
    mark_note(out, "enter %s", function->name);
    count(out, &self.counters.calls[how]);
    uint32_t off = skip_if_off(out);
    push(out, &misses, (int32_t)function->id, how);
    uint32_t done = begin_slow_path(out, &misses);
    emit_32(out, FIRST_IS, (int32_t)function->id);
    emit_32(out, SECOND_IS, how);
    emit_call(out, (uintptr_t)jb_enter_as);
    land(out, off);
    land(out, done);
    emit_32(out, STORE_FRAME, token_at);
}

/* It goes by the token and not by the switch, which may have changed during the call. */
void probe_leave(struct assembler *out, int32_t token_at)
{
    struct misses misses = {0};
    mark_note(out, "leave");
    emit_32(out, FIRST_FROM_FRAME, token_at);
    uint32_t untraced = emit_32(out, "\x48\x85\xff" JUMP_IF_EQUAL, 0); /* test rdi, rdi */
    emit_32(out, STORE_FRAME, token_at); /* The token's place is free for the result. */
    pop(out, &misses);
    uint32_t done = begin_slow_path(out, &misses);
    emit_call(out, (uintptr_t)jb_leave);
    land(out, done);
    emit_32(out, LOAD_FRAME, token_at);
    land(out, untraced);
}

void probe_catch(struct assembler *out, int32_t token_at)
{
    mark_note(out, "catch");
    emit_32(out, FIRST_FROM_FRAME, token_at);
    emit_call(out, (uintptr_t)jb_catch);
}

void probe_tail_call(struct assembler *out, int32_t token_at, const struct function *function,
                     enum jb_how how)
{
    mark_note(out, "tail call");
    count(out, &self.counters.calls[how]);
    emit_32(out, FIRST_FROM_FRAME, token_at);
    emit_32(out, SECOND_IS, (int32_t)function->id);
    emit_32(out, THIRD_IS, how);
    emit_call(out, (uintptr_t)jb_tail_call);
    emit_32(out, STORE_FRAME, token_at);
}

void probe_avoided_allocation(struct assembler *out, const struct type *type)
{
    mark_note(out, "no new %s", type->name);
    count(out, &self.counters.types[type->index].avoided);
    uint32_t off = skip_if_off(out);
    emit_32(out, FIRST_IS, (int32_t)type->id);
    emit_call(out, (uintptr_t)jb_count_avoided_allocation);
    land(out, off);
}
