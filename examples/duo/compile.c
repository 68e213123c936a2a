/* The second tier. Its IR has one accumulator, which is rax, and numbered slots on the stack. There
 * is no frame pointer, so tools depend on the unwind steps. */
#include "assembler.h"

#include <stdlib.h>

enum { MAX_INLINE_DEPTH = 3, SLOT_BYTES = 8 };

#define LOAD_SLOT "\x48\x8b\x84\x24"  /* mov rax, [rsp + ...] */
#define STORE_SLOT "\x48\x89\x84\x24" /* mov [rsp + ...], rax */
#define LOAD_NUMBER "\x48\xb8"        /* mov rax, ... */
#define CALL_RAX "\xff\xd0"
#define CLEAR_RAX "\x31\xc0"
#define JUMP "\xe9"
#define JUMP_IF_ZERO "\x48\x85\xc0\x0f\x84" /* test rax, rax; jz ... */

struct compiler {
    struct assembler out;
    int32_t next_slot, slot_count;
    uint32_t *returns; /* Jumps to the epilogue. */
    size_t return_count;
};

/* The function whose tree is being compiled: the code's own, or one that is inlined. */
struct scope {
    int32_t first_slot;
    uint32_t inlined, depth;
};

static void compile_node(struct compiler *compiler, struct scope scope, const struct node *node);

static int32_t take_slots(struct compiler *compiler, unsigned count)
{
    int32_t first = compiler->next_slot;
    compiler->next_slot += (int32_t)count;
    if (compiler->slot_count < compiler->next_slot)
        compiler->slot_count = compiler->next_slot;
    return first;
}

static void store(struct assembler *out, int32_t slot)
{
    mark_note(out, "store s%d", slot);
    emit_32(out, STORE_SLOT, slot * SLOT_BYTES);
}

static void land(struct assembler *out, uint32_t jump)
{
    rewrite_32(out, jump, (int32_t)(here(out) - jump - sizeof(int32_t)));
}

static void clear_locals(struct assembler *out, const struct function *function, int32_t first_slot)
{
    for (unsigned i = function->parameter_count; i < function->variable_count; i++) {
        EMIT(out, CLEAR_RAX);
        store(out, first_slot + (int32_t)i);
    }
}

static void compile_binary(struct compiler *compiler, struct scope scope, const struct node *node)
{
    struct assembler *out = &compiler->out;
    int32_t left = take_slots(compiler, 1);
    compile_node(compiler, scope, node->left);
    store(out, left);
    compile_node(compiler, scope, node->right);
    mark_line(out, node->line, scope.inlined);
    mark_note(out, "binary s%d %c", left, (char)node->value);
    EMIT(out, "\x48\x89\xc1"); /* mov rcx, rax */
    emit_32(out, LOAD_SLOT, left * SLOT_BYTES);
    if (node->value == '+') {
        EMIT(out, "\x48\x01\xc8");
    } else if (node->value == '-') {
        EMIT(out, "\x48\x29\xc8");
    } else if (node->value == '*') {
        EMIT(out, "\x48\x0f\xaf\xc1");
    } else if (node->value == '&') {
        EMIT(out, "\x48\x21\xc8");
    } else {
        EMIT(out, "\x48\x39\xc8\x0f"); /* cmp rax, rcx; setl, setg or sete al; movzx eax, al */
        emit(out, node->value == '<' ? "\x9c" : node->value == '>' ? "\x9f" : "\x94", 1);
        EMIT(out, "\xc0\x0f\xb6\xc0");
    }
}

/* A function is inlined if it is one return statement. */
static bool should_inline(const struct function *callee, struct scope scope)
{
    return callee->body && callee->body->kind == RETURN && scope.depth < MAX_INLINE_DEPTH;
}

static void compile_call(struct compiler *compiler, struct scope scope, const struct node *node)
{
    struct assembler *out = &compiler->out;
    struct function *callee = node->callee;
    bool is_inlined = should_inline(callee, scope);
    int32_t first =
        take_slots(compiler, is_inlined ? callee->variable_count : callee->parameter_count);
    int32_t slot = first;
    for (const struct node *argument = node->left; argument; argument = argument->next) {
        compile_node(compiler, scope, argument);
        mark_line(out, node->line, scope.inlined);
        store(out, slot++);
    }
    mark_note(out, "%s %s", is_inlined ? "inline" : "call", callee->name);
    if (is_inlined) {
        clear_locals(out, callee, first);
        APPEND(out->inlines, out->inline_count, .name = callee->name, .line = callee->line,
               .caller = scope.inlined, .call_line = node->line);
        struct scope inner = {first, (uint32_t)out->inline_count, scope.depth + 1};
        compile_node(compiler, inner, callee->body->left);
        return;
    }
    emit_32(out, "\x48\x8d\xbc\x24", first * SLOT_BYTES); /* lea rdi, [rsp + ...] */
    if (callee->builtin) {
        emit_64(out, LOAD_NUMBER, (intptr_t)callee->builtin);
        EMIT(out, CALL_RAX);
    } else {
        uint32_t offset = emit_32(out, "\xe8", 0); /* The heap links it. */
        APPEND(out->code.call_sites, out->code.call_site_count, offset, callee);
    }
}

static void compile_block(struct compiler *compiler, struct scope scope, const struct node *node)
{
    for (; node; node = node->next)
        compile_node(compiler, scope, node);
}

static void compile_branch(struct compiler *compiler, struct scope scope, const struct node *node)
{
    struct assembler *out = &compiler->out;
    uint32_t top = here(out);
    compile_node(compiler, scope, node->left);
    mark_note(out, "%s", node->kind == IF ? "if" : "while");
    uint32_t skip = emit_32(out, JUMP_IF_ZERO, 0);
    compile_block(compiler, scope, node->right);
    mark_line(out, node->line, scope.inlined);
    uint32_t onward = emit_32(out, JUMP, 0);
    land(out, skip);
    compile_block(compiler, scope, node->otherwise);
    if (node->kind == IF)
        land(out, onward);
    else
        rewrite_32(out, onward, (int32_t)(top - here(out)));
}

/* Leaves the node's value in rax. */
static void compile_node(struct compiler *compiler, struct scope scope, const struct node *node)
{
    struct assembler *out = &compiler->out;
    int32_t first_free_slot = compiler->next_slot;
    mark_line(out, node->line, scope.inlined);
    switch (node->kind) {
    case NUMBER:
        mark_note(out, "number %lld", (long long)node->value);
        emit_64(out, LOAD_NUMBER, node->value);
        break;
    case VARIABLE:
        mark_note(out, "load s%d", scope.first_slot + (int32_t)node->value);
        emit_32(out, LOAD_SLOT, (scope.first_slot + (int32_t)node->value) * SLOT_BYTES);
        break;
    case BINARY:
        compile_binary(compiler, scope, node);
        break;
    case CALL:
        compile_call(compiler, scope, node);
        break;
    case ASSIGN:
        compile_node(compiler, scope, node->left);
        mark_line(out, node->line, scope.inlined);
        store(out, scope.first_slot + (int32_t)node->value);
        break;
    case IF:
    case WHILE:
        compile_branch(compiler, scope, node);
        break;
    case RETURN: {
        compile_node(compiler, scope, node->left);
        mark_line(out, node->line, scope.inlined);
        mark_note(out, "return");
        uint32_t jump = emit_32(out, JUMP, 0);
        APPEND(compiler->returns, compiler->return_count, jump);
        break;
    }
    }
    mark_line(out, node->line, scope.inlined);
    compiler->next_slot = first_free_slot;
}

void compile_optimized(struct function *function)
{
    struct compiler compiler = {.out = assembler_begin(function)};
    struct assembler *out = &compiler.out;
    uint32_t frame_size_at = emit_32(out, "\x48\x81\xec", 0); /* sub rsp, ... */
    mark_step(out, JB_UNWIND_ALLOCATE, JB_RSP, 0);
    if (out->code.calls) {
        mark_note(out, "count");
        emit_64(out, LOAD_NUMBER, (intptr_t)out->code.calls);
        EMIT(out, "\x48\xff\x00"); /* inc qword [rax] */
    }
    take_slots(&compiler, function->variable_count);
    for (int32_t slot = 0; slot < (int32_t)function->parameter_count; slot++) {
        emit_32(out, "\x48\x8b\x87", slot * SLOT_BYTES); /* mov rax, [rdi + ...] */
        store(out, slot);
    }
    clear_locals(out, function, 0);

    compile_block(&compiler, (struct scope){0}, function->body);

    mark_line(out, function->line, 0);
    EMIT(out, CLEAR_RAX);
    for (size_t i = 0; i < compiler.return_count; i++)
        land(out, compiler.returns[i]);
    free(compiler.returns);
    /* With the return address, an odd number of slots keeps the stack aligned. */
    int32_t frame_size = (compiler.slot_count | 1) * SLOT_BYTES;
    rewrite_32(out, frame_size_at, frame_size);
    out->steps[0].value = frame_size;
    emit_32(out, "\x48\x81\xc4", frame_size); /* add rsp, ... */
    mark_step(out, JB_UNWIND_ALLOCATE, JB_RSP, -frame_size);
    EMIT(out, "\xc3"); /* ret */
    assembler_finish(out, "optimized");
}

/* An interpreted function gets a stub of its own, so that native stacks have its name. */
void compile_stub(struct function *function)
{
    struct assembler out = assembler_begin(function);
    EMIT(&out, "\x55"); /* push rbp */
    mark_step(&out, JB_UNWIND_PUSH, JB_RBP, 0);
    emit_64(&out, "\x48\xbe", (intptr_t)function); /* mov rsi, ... */
    emit_64(&out, LOAD_NUMBER, (intptr_t)interpret);
    EMIT(&out, CALL_RAX "\x5d"); /* pop rbp */
    mark_step(&out, JB_UNWIND_POP, JB_RBP, 0);
    EMIT(&out, "\xc3"); /* ret */
    assembler_finish(&out, "interpreted");
}
