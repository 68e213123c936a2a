/* The back end for x86-64. The accumulator is rax, and the slots are at rbx. */
#include "machine.h"
#include "thread.h"

#include <string.h>

#if defined(__x86_64__)

#define LOAD_NUMBER "\x48\xb8" /* mov rax, ... */
#define JUMP_IF_EQUAL "\x0f\x84"
#define JUMP_IF_NOT_EQUAL "\x0f\x85"

#define EMIT(out, bytes) emit(out, bytes, sizeof(bytes) - 1)

enum { WIDE = 0x48, STORE = 0x89, LOAD = 0x8b, ADDRESS = 0x8d };
enum { FRAME_SIZE_OFFSET = 4, FRAME_SIZE_STEP = 1 }; /* In the prologue. */

/* rax, rdi, rsi, rdx and rcx, as instructions number them. */
static const uint8_t numbers[] = {
    [ACCUMULATOR] = 0, [FIRST] = 7, [SECOND] = 6, [THIRD] = 2, [SPARE] = 1};

#define OPCODE(...) ((const char *)(const uint8_t[]){__VA_ARGS__, 0})

/* Each is an instruction that ends in a number. emit_32 returns the offset of that number. */

static void emit_8(struct assembler *out, const char *opcode, int8_t number)
{
    emit(out, opcode, strlen(opcode));
    emit(out, &number, sizeof number);
}

static uint32_t emit_32(struct assembler *out, const char *opcode, int32_t number)
{
    emit(out, opcode, strlen(opcode));
    emit(out, &number, sizeof number);
    return here(out) - sizeof number;
}

static void emit_64(struct assembler *out, const char *opcode, int64_t number)
{
    emit(out, opcode, strlen(opcode));
    emit(out, &number, sizeof number);
}

static void rewrite_32(struct assembler *out, uint32_t offset, int32_t number)
{
    memcpy(out->code.start + offset, &number, sizeof number);
}

void emit_clear(struct assembler *out)
{
    EMIT(out, "\x31\xc0"); /* xor eax, eax */
}

void emit_number(struct assembler *out, enum reg to, int64_t number)
{
    emit_64(out, OPCODE(WIDE, 0xb8 + numbers[to]), number);
}

void emit_small_number(struct assembler *out, enum reg to, uint32_t number)
{
    emit_32(out, OPCODE(0xb8 + numbers[to]), (int32_t)number);
}

static void emit_memory(struct assembler *out, uint8_t opcode, enum reg reg, enum base base,
                        int32_t offset)
{
    uint8_t operand = numbers[reg] << 3;
    emit_32(out,
            base == SLOTS ? OPCODE(WIDE, opcode, 0x83 | operand)
                          : OPCODE(WIDE, opcode, 0x84 | operand, 0x24),
            offset);
}

void emit_load(struct assembler *out, enum reg to, enum base base, int32_t offset)
{
    emit_memory(out, LOAD, to, base, offset);
}

void emit_store(struct assembler *out, enum reg from, enum base base, int32_t offset)
{
    emit_memory(out, STORE, from, base, offset);
}

void emit_address(struct assembler *out, enum reg to, enum base base, int32_t offset)
{
    emit_memory(out, ADDRESS, to, base, offset);
}

void emit_binary(struct assembler *out, char symbol, int32_t offset)
{
    EMIT(out, "\x48\x89\xc1"); /* mov rcx, rax */
    emit_load(out, ACCUMULATOR, SLOTS, offset);
    if (symbol == '+') {
        EMIT(out, "\x48\x01\xc8");
    } else if (symbol == '-') {
        EMIT(out, "\x48\x29\xc8");
    } else if (symbol == '*') {
        EMIT(out, "\x48\x0f\xaf\xc1");
    } else if (symbol == '&') {
        EMIT(out, "\x48\x21\xc8");
    } else {
        EMIT(out, "\x48\x39\xc8\x0f"); /* cmp rax, rcx; setl, setg or sete al; movzx eax, al */
        emit(out, symbol == '<' ? "\x9c" : symbol == '>' ? "\x9f" : "\x94", 1);
        EMIT(out, "\xc0\x0f\xb6\xc0");
    }
}

static void emit_thread_local(struct assembler *out, const char *opcode, const void *variable)
{
    EMIT(out, "\x64"); /* fs: */
    emit_32(out, opcode, (int32_t)((intptr_t)variable - (intptr_t)__builtin_thread_pointer()));
}

void emit_load_thread_local(struct assembler *out, enum reg to, const void *variable)
{
    emit_thread_local(out, OPCODE(WIDE, LOAD, 0x04 | numbers[to] << 3, 0x25), variable);
}

void emit_store_thread_local(struct assembler *out, enum reg from, const void *variable)
{
    emit_thread_local(out, OPCODE(WIDE, STORE, 0x04 | numbers[from] << 3, 0x25), variable);
}

void emit_thread_count(struct assembler *out, const uint64_t *counter)
{
    emit_thread_local(out, "\x48\xff\x04\x25", counter); /* inc qword [...] */
}

void emit_shared_count(struct assembler *out, const _Atomic uint64_t *counter)
{
    emit_64(out, LOAD_NUMBER, (intptr_t)counter);
    EMIT(out, "\xf0\x48\xff\x00"); /* lock inc qword [rax] */
}

uint32_t emit_jump(struct assembler *out)
{
    return emit_32(out, "\xe9", 0);
}

uint32_t emit_jump_if_zero(struct assembler *out, enum reg reg)
{
    emit(out, OPCODE(WIDE, 0x85, 0xc0 | numbers[reg] << 3 | numbers[reg]), 3); /* test */
    return emit_32(out, JUMP_IF_EQUAL, 0);
}

uint32_t emit_jump_if_word_is_zero(struct assembler *out, const uint32_t *word)
{
    emit_64(out, "\xa1", (intptr_t)word);             /* mov eax, [...] */
    return emit_32(out, "\x85\xc0" JUMP_IF_EQUAL, 0); /* test eax, eax */
}

uint32_t emit_jump_unless_int_is_zero(struct assembler *out)
{
    return emit_32(out, "\x85\xc0" JUMP_IF_NOT_EQUAL, 0); /* test eax, eax */
}

uint32_t emit_jump_if_first_slot_is_equal(struct assembler *out)
{
    return emit_32(out, "\x48\x39\x03" JUMP_IF_EQUAL, 0); /* cmp [rbx], rax */
}

void aim(struct assembler *out, uint32_t jump, uint32_t offset)
{
    rewrite_32(out, jump, (int32_t)(offset - jump - sizeof(int32_t)));
}

void emit_jump_to(struct assembler *out, enum reg address)
{
    emit(out, OPCODE(0xff, 0xe0 | numbers[address]), 2);
}

void emit_call(struct assembler *out, uintptr_t function)
{
    emit_64(out, LOAD_NUMBER, (int64_t)function);
    EMIT(out, "\xff\xd0"); /* call rax */
}

uint32_t emit_linked_call(struct assembler *out)
{
    while ((here(out) + 1) % sizeof(int32_t))
        EMIT(out, "\x90"); /* nop */
    return emit_32(out, "\xe8", 0);
}

uint32_t linked_call_word(const uint8_t *at, const uint8_t *target)
{
    return (uint32_t)(target - (at + sizeof(int32_t)));
}

void emit_prologue(struct assembler *out, int32_t frame_size)
{
    EMIT(out, "\x53"); /* push rbx */
    mark_step(out, JB_UNWIND_PUSH, JB_RBX, 0);
    emit_32(out, "\x48\x81\xec", frame_size); /* sub rsp, ... */
    mark_step(out, JB_UNWIND_ALLOCATE, JB_RSP, frame_size);
    EMIT(out, "\x48\x89\xfb"); /* mov rbx, rdi */
}

void resize_frame(struct assembler *out, int32_t frame_size)
{
    rewrite_32(out, FRAME_SIZE_OFFSET, frame_size);
    out->steps[FRAME_SIZE_STEP].value = frame_size;
}

void emit_epilogue(struct assembler *out, int32_t frame_size)
{
    emit_32(out, "\x48\x81\xc4", frame_size); /* add rsp, ... */
    mark_step(out, JB_UNWIND_ALLOCATE, JB_RSP, -frame_size);
    EMIT(out, "\x5b"); /* pop rbx */
    mark_step(out, JB_UNWIND_POP, JB_RBX, 0);
    EMIT(out, "\xc3"); /* ret */
}

void emit_stub(struct assembler *out, uintptr_t function, const void *second)
{
    EMIT(out, "\x55"); /* push rbp */
    mark_step(out, JB_UNWIND_PUSH, JB_RBP, 0);
    emit_number(out, SECOND, (intptr_t)second);
    emit_call(out, function);
    EMIT(out, "\x5d"); /* pop rbp */
    mark_step(out, JB_UNWIND_POP, JB_RBP, 0);
    EMIT(out, "\xc3"); /* ret */
}

/* The rest is the sequences of "Emitting it" in the call profiler's manual, with r8 in the place of
 * rbx. */

static void miss(struct assembler *out, struct misses *misses, const char *jump)
{
    misses->jumps[misses->count++] = emit_32(out, jump, 0);
}

static void load_calls(struct assembler *out)
{
    emit_thread_local(out, "\x4c\x8b\x04\x25", &self.calls); /* mov r8, [...] */
}

/* With the mode in eax. */
static void check_mode(struct assembler *out, struct misses *misses)
{
    load_calls(out);
    emit_8(out, "\x41\x3b\x40", IN_CALLS(mode)); /* cmp eax, [r8 + ...] */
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
    emit_8(out, "\x41\x23\x50", IN_CALLS(mask));     /* and edx, [r8 + ...] */
    emit_8(out, "\x49\x03\x50", IN_CALLS(table));    /* add rdx, [r8 + ...] */
    EMIT(out, "\x48\x8b\x12");                       /* mov rdx, [rdx] */
    miss(out, misses, "\x48\x85\xd2" JUMP_IF_EQUAL); /* test rdx, rdx */
    emit_32(out, "\x48\x81\x3a", id);                /* cmp qword [rdx], ... */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
    emit_8(out, "\x48\x39\x7a", IN_NODE(parent)); /* cmp [rdx + ...], rdi */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
}

/* Tells samplers that the node rdx is now the innermost. */
static void publish(struct assembler *out)
{
    emit_8(out, "\x49\x8b\x48", IN_CALLS(position)); /* mov rcx, [r8 + ...] */
    EMIT(out, "\x48\x89\x11");                       /* mov [rcx], rdx */
}

void emit_fast_enter(struct assembler *out, struct misses *misses, int32_t id, enum jb_how how)
{
    check_mode(out, misses);
    emit_8(out, "\x41\x8b\x48", IN_CALLS(top));   /* mov ecx, [r8 + ...] */
    emit_8(out, "\x41\x3b\x48", IN_CALLS(limit)); /* cmp ecx, [r8 + ...] */
    miss(out, misses, JUMP_IF_EQUAL);
    emit_8(out, "\x49\x8b\x70", IN_CALLS(frames)); /* mov rsi, [r8 + ...] */
    EMIT(out, "\x48\x01\xce");                     /* add rsi, rcx */
    emit_8(out, "\x48\x8b\x7e", IN_FRAME(node));   /* mov rdi, [rsi + ...] */
    find_child(out, misses, id);
    emit_8(out, "\x48\xff\x42",
           IN_NODE(counts) + how * sizeof(uint64_t)); /* inc qword [rdx + ...] */
    emit_8(out, "\x83\xc1", CALL_FRAME_BYTES);        /* add ecx, ... */
    emit_8(out, "\x41\x89\x48", IN_CALLS(top));       /* mov [r8 + ...], ecx */
    emit_64(out, LOAD_NUMBER, JB_TOKEN_STEP);
    emit_8(out, "\x49\x03\x40", IN_CALLS(serial));                   /* add rax, [r8 + ...] */
    emit_8(out, "\x49\x89\x40", IN_CALLS(serial));                   /* mov [r8 + ...], rax */
    EMIT(out, "\x48\x09\xc8");                                       /* or rax, rcx */
    emit_8(out, "\x48\x89\x46", CALL_FRAME_BYTES + IN_FRAME(token)); /* mov [rsi + ...], rax */
    emit_8(out, "\x48\x89\x56", CALL_FRAME_BYTES + IN_FRAME(node));  /* mov [rsi + ...], rdx */
    emit_8(out, "\x48\xc7\x46", CALL_FRAME_BYTES + IN_FRAME(key));   /* mov qword [rsi + ...], id */
    emit(out, &id, sizeof id);
    publish(out);
}

void emit_fast_leave(struct assembler *out, struct misses *misses)
{
    load_calls(out);
    EMIT(out, "\x41\xf6\x00\x02"); /* test byte [r8], JB_CALLS_TIMED */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
    EMIT(out, "\x89\xf9");                      /* mov ecx, edi */
    emit_8(out, "\x41\x3b\x48", IN_CALLS(top)); /* cmp ecx, [r8 + ...] */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
    emit_8(out, "\x49\x8b\x70", IN_CALLS(frames)); /* mov rsi, [r8 + ...] */
    EMIT(out, "\x48\x39\x3c\x0e");                 /* cmp [rsi + rcx], rdi */
    miss(out, misses, JUMP_IF_NOT_EQUAL);
    emit_8(out, "\x83\xe9", CALL_FRAME_BYTES);       /* sub ecx, ... */
    emit_8(out, "\x41\x89\x48", IN_CALLS(top));      /* mov [r8 + ...], ecx */
    emit_8(out, "\x48\x8b\x54\x0e", IN_FRAME(node)); /* mov rdx, [rsi + rcx + ...] */
    publish(out);
}

#endif
