/* Entering and leaving are the sequences of "Emitting it" in docs/call-profiler.md, which call the
 * library only for a new path or a change of mode. A simpler JIT can test the switch and then call,
 * as probe_avoided_allocation does. In the sequences, eax is the mode and rsi the jb_calls. */
#include "probes.h"

#include "thread.h"

#define FIRST_FROM_FRAME "\x48\x8b\xbc\x24" /* mov rdi, [rsp + ...] */
#define FIRST_IS "\xbf"                     /* mov edi, ... */
#define SECOND_IS "\xbe"                    /* mov esi, ... */
#define THIRD_IS "\xba"                     /* mov edx, ... */

#define CALLS(field) offsetof(struct jb_calls, field)
#define NODE(field) offsetof(struct jb_call_node, field)
#define POSITION(field) offsetof(struct jb_call_position, field)
#define FRAME(field) ((int)offsetof(struct jb_call_frame, field))

enum { FRAME_BYTES = sizeof(struct jb_call_frame), MAX_MISSES = 3 };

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

/* Duo links the library when it is built, so jb_calls_self is at one place in every thread. */
static void load_calls(struct assembler *out, struct misses *misses)
{
    emit_thread_local(out, "\x48\x8b\x34\x25", &jb_calls_self); /* mov rsi, [...] */
    emit_8(out, "\x3b\x46", CALLS(mode));                       /* cmp eax, [rsi + ...] */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
}

/* As jb_calls_slot: finds the child r9 of the node r8. */
static void find_child(struct assembler *out, struct misses *misses, int32_t key)
{
    emit_64(out, "\x48\xba", (int64_t)(key * JB_CALLS_HASH_FACTOR)); /* mov rdx, ... */
    EMIT(out, "\x4c\x31\xc2");                                       /* xor rdx, r8 */
    emit_64(out, "\x49\xb9", (int64_t)JB_CALLS_HASH_FACTOR);         /* mov r9, ... */
    EMIT(out, "\x49\x0f\xaf\xd1");                                   /* imul rdx, r9 */
    emit_8(out, "\x48\xc1\xea", 32);                                 /* shr rdx, ... */
    emit_8(out, "\x4c\x8b\x56", CALLS(table));                       /* mov r10, [rsi + ...] */
    uint32_t next_slot = here(out);
    emit_8(out, "\x23\x56", CALLS(mask));            /* and edx, [rsi + ...] */
    EMIT(out, "\x4d\x8b\x0c\x12");                   /* mov r9, [r10 + rdx] */
    emit_8(out, "\x83\xc2", sizeof(void *));         /* add edx, ... */
    miss(out, misses, "\x4d\x85\xc9" JUMP_IF_EQUAL); /* test r9, r9 */
    emit_32(out, "\x49\x81\x39", key);               /* cmp qword [r9], ... */
    emit_jump_back(out, JUMP_IF_NOT_EQUAL, next_slot);
    emit_8(out, "\x4d\x39\x41", NODE(parent)); /* cmp [r9 + ...], r8 */
    emit_jump_back(out, JUMP_IF_NOT_EQUAL, next_slot);
}

/* As jb_calls_move: from the node r8 to the node r9. */
static void move(struct assembler *out)
{
    emit_8(out, "\x48\x8b\x4e", CALLS(position)); /* mov rcx, [rsi + ...] */
    emit_8(out, "\xa8", JB_CALLS_TIMED);          /* test al, ... */
    uint32_t untimed = emit_32(out, JUMP_IF_EQUAL, 0);
    EMIT(out, "\x0f\x31\x48\xc1\xe2\x20");              /* rdtsc; shl rdx, 32 */
    EMIT(out, "\x48\x09\xd0\x48\x89\xc2");              /* or rax, rdx; mov rdx, rax */
    emit_8(out, "\x48\x2b\x41", POSITION(since_ticks)); /* sub rax, [rcx + ...] */
    emit_8(out, "\x49\x01\x40", NODE(ticks));           /* add [r8 + ...], rax */
    emit_8(out, "\x48\x89\x51", POSITION(since_ticks)); /* mov [rcx + ...], rdx */
    land(out, untimed);
    emit_8(out, "\x4c\x89\x49", POSITION(node)); /* mov [rcx + ...], r9 */
}

/* As jb_calls_push: leaves the token in rax. */
static void push(struct assembler *out, struct misses *misses, int32_t key, enum jb_how how)
{
    load_calls(out, misses);
    emit_8(out, "\x8b\x4e", CALLS(top));   /* mov ecx, [rsi + ...] */
    emit_8(out, "\x3b\x4e", CALLS(limit)); /* cmp ecx, [rsi + ...] */
    miss(out, misses, JUMP_IF_EQUAL);
    emit_8(out, "\x48\x8b\x7e", CALLS(frames)); /* mov rdi, [rsi + ...] */
    EMIT(out, "\x48\x01\xcf");                  /* add rdi, rcx */
    emit_8(out, "\x4c\x8b\x47", FRAME(node));   /* mov r8, [rdi + ...] */
    find_child(out, misses, key);
    emit_8(out, "\x49\xff\x41", NODE(counts) + how * sizeof(uint64_t)); /* inc qword [r9 + ...] */
    emit_8(out, "\x83\xc1", FRAME_BYTES);                               /* add ecx, ... */
    emit_64(out, "\x48\xba", JB_TOKEN_STEP);                            /* mov rdx, ... */
    emit_8(out, "\x48\x03\x56", CALLS(serial));                         /* add rdx, [rsi + ...] */
    emit_8(out, "\x48\x89\x56", CALLS(serial));                         /* mov [rsi + ...], rdx */
    EMIT(out, "\x48\x09\xca");                                          /* or rdx, rcx */
    emit_8(out, "\x48\x89\x57", FRAME_BYTES + FRAME(token));            /* mov [rdi + ...], rdx */
    emit_8(out, "\x4c\x89\x4f", FRAME_BYTES + FRAME(node));             /* mov [rdi + ...], r9 */
    emit_32(out, "\xba", key);                                          /* mov edx, ... */
    emit_8(out, "\x48\x89\x57", FRAME_BYTES + FRAME(key));              /* mov [rdi + ...], rdx */
    emit_8(out, "\x89\x4e", CALLS(top));                                /* mov [rsi + ...], ecx */
    move(out);
    emit_8(out, "\x48\x8b\x47", FRAME_BYTES + FRAME(token)); /* mov rax, [rdi + ...] */
}

/* As jb_calls_pop, of the token in rdi. */
static void pop(struct assembler *out, struct misses *misses)
{
    load_mode(out);
    load_calls(out, misses);
    EMIT(out, "\x89\xf9");               /* mov ecx, edi */
    emit_8(out, "\x3b\x4e", CALLS(top)); /* cmp ecx, [rsi + ...] */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
    emit_8(out, "\x48\x8b\x56", CALLS(frames)); /* mov rdx, [rsi + ...] */
    EMIT(out, "\x48\x01\xca");                  /* add rdx, rcx */
    emit_8(out, "\x48\x3b\x7a", FRAME(token));  /* cmp rdi, [rdx + ...] */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
    emit_8(out, "\x83\xe9", FRAME_BYTES);                   /* sub ecx, ... */
    emit_8(out, "\x89\x4e", CALLS(top));                    /* mov [rsi + ...], ecx */
    emit_8(out, "\x4c\x8b\x42", FRAME(node));               /* mov r8, [rdx + ...] */
    emit_8(out, "\x4c\x8b\x4a", FRAME(node) - FRAME_BYTES); /* mov r9, [rdx + ...] */
    move(out);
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
    emit_call(out, (uintptr_t)jb_calls_enter_key);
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
    emit_call(out, (uintptr_t)jb_calls_leave_token);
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
