/* The second tier. Its IR has one accumulator, and numbered slots on the stack of values. */
#include "frame.h"
#include "heap.h"
#include "probes.h"
#include "steering.h"

#include <stdlib.h>
#include <sys/param.h>

enum { SLOT_BYTES = 8 };

struct compiler {
    struct assembler out;
    int32_t next_slot, frame_size;
    uint32_t body_offset;
    uint32_t *returns; /* Jumps to the epilogue. */
    size_t return_count;
};

/* The function whose tree is being compiled: the code's own, or one that is inlined. */
struct scope {
    int32_t first_slot;
    uint32_t inlined, depth, try_depth;
};

static void compile_node(struct compiler *compiler, struct scope scope, struct node *node);

static void load(struct assembler *out, int32_t slot)
{
    mark_note(out, "load s%d", slot);
    emit_load(out, ACCUMULATOR, SLOTS, slot * SLOT_BYTES);
}

static void store(struct assembler *out, int32_t slot)
{
    mark_note(out, "store s%d", slot);
    emit_store(out, ACCUMULATOR, SLOTS, slot * SLOT_BYTES);
}

/* A slot is taken only once it has a value, so the collector meets no stale ones. Returns the
 * first. */
static int32_t push_all(struct compiler *compiler, struct scope scope, const struct node *parent)
{
    int32_t first = compiler->next_slot;
    for (struct node *operand = parent->left; operand; operand = operand->next) {
        compile_node(compiler, scope, operand);
        mark_line(&compiler->out, parent->line, scope.inlined);
        store(&compiler->out, compiler->next_slot++);
    }
    return first;
}

static void clear_locals(struct assembler *out, const struct function *function, int32_t first_slot)
{
    for (unsigned i = function->parameter_count; i < function->variable_count; i++) {
        emit_clear(out);
        store(out, first_slot + (int32_t)i);
    }
}

static void compile_binary(struct compiler *compiler, struct scope scope, struct node *node)
{
    struct assembler *out = &compiler->out;
    int32_t left = push_all(compiler, scope, node);
    compile_node(compiler, scope, node->right);
    mark_line(out, node->line, scope.inlined);
    mark_note(out, "binary s%d %c", left, (char)node->value);
    emit_binary(out, (char)node->value, left * SLOT_BYTES);
}

/* A function is inlined if it is one return statement. */
static bool should_inline(const struct node *node, uint32_t depth)
{
    const struct node *body = node->kind == CALL ? node->callee->body : NULL;
    return body && body->kind == RETURN && depth < settings.inline_depth;
}

/* Whether the node, once its calls are inlined, is the making of an object of that type. */
static bool makes(const struct node *node, const struct type *type, uint32_t depth)
{
    while (should_inline(node, depth++))
        node = node->callee->body->left;
    return node->run == heap_allocate && node->type == type;
}

static void compile_field_only(struct compiler *compiler, struct scope scope, struct node *node,
                               const struct node *field);

/* Samples learn of an inlined call from the jb_inline, and the call profiler from the probes. With
 * `field`, only that much of the result is wanted. */
static void compile_inlined(struct compiler *compiler, struct scope scope, struct node *node,
                            const struct node *field)
{
    struct assembler *out = &compiler->out;
    const struct function *callee = node->callee;
    int32_t first = push_all(compiler, scope, node);
    compiler->next_slot = first + (int32_t)callee->variable_count;
    mark_note(out, "inline %s", callee->name);
    clear_locals(out, callee, first);
    APPEND(out->inlines, out->inline_count, .name = callee->name, .line = callee->line,
           .caller = scope.inlined, .call_line = node->line);
    struct scope inner = {first, (uint32_t)out->inline_count, scope.depth + 1, scope.try_depth};
    mark_line(out, callee->body->line, inner.inlined);
    probe_enter(out, token_at(inner.depth), callee, JB_INLINED);
    if (field)
        compile_field_only(compiler, inner, callee->body->left, field);
    else
        compile_node(compiler, inner, callee->body->left);
    probe_leave(out, token_at(inner.depth));
}

/* An object that is made only to have one field read need not be made. */
static void compile_field_only(struct compiler *compiler, struct scope scope, struct node *node,
                               const struct node *field)
{
    mark_line(&compiler->out, node->line, scope.inlined);
    if (node->kind == CALL) {
        compile_inlined(compiler, scope, node, field);
    } else {
        int32_t first = push_all(compiler, scope, node);
        probe_avoided_allocation(&compiler->out, node->type);
        load(&compiler->out, first + (int32_t)field->value);
    }
    mark_line(&compiler->out, node->line, scope.inlined);
}

static void compile_primitive(struct compiler *compiler, struct scope scope, struct node *node)
{
    struct assembler *out = &compiler->out;
    if (node->run == heap_read_field && makes(node->left, node->type, scope.depth)) {
        compile_field_only(compiler, scope, node->left, node);
        return;
    }
    int32_t first = push_all(compiler, scope, node);
    if (node->run == heap_read_field)
        mark_note(out, "field %s", node->type->fields[node->value]);
    else
        mark_note(out, "new %s", node->type ? node->type->name : "thread");
    emit_address(out, FIRST, SLOTS, first * SLOT_BYTES);
    emit_number(out, SECOND, (intptr_t)node);
    emit_call(out, (uintptr_t)node->run);
}

static void compile_call(struct compiler *compiler, struct scope scope, struct node *node)
{
    struct assembler *out = &compiler->out;
    struct function *callee = node->callee;
    int32_t first = push_all(compiler, scope, node);
    if (callee->is_builtin)
        probe_enter(out, token_at(scope.depth + 1), callee, JB_COMPILED);
    mark_note(out, "call %s", callee->name);
    emit_address(out, FIRST, SLOTS, first * SLOT_BYTES);
    if (callee->is_builtin) {
        emit_call(out, (uintptr_t)callee->entry);
        probe_leave(out, token_at(scope.depth + 1));
        return;
    }
    uint32_t offset = emit_linked_call(out);
    APPEND(out->code.call_sites, out->code.call_site_count, offset, callee);
}

static void compile_block(struct compiler *compiler, struct scope scope, struct node *node)
{
    for (; node; node = node->next)
        compile_node(compiler, scope, node);
}

static void compile_branch(struct compiler *compiler, struct scope scope, struct node *node)
{
    struct assembler *out = &compiler->out;
    node->code_offset = here(out);
    if (node->kind == WHILE)
        emit_safepoint(out);
    compile_node(compiler, scope, node->left);
    mark_note(out, "%s", node->kind == IF ? "if" : "while");
    uint32_t skip = emit_jump_if_zero(out, ACCUMULATOR);
    compile_block(compiler, scope, node->right);
    mark_line(out, node->line, scope.inlined);
    if (node->kind == WHILE) {
        emit_jump_back(out, node->code_offset);
        land(out, skip);
        return;
    }
    uint32_t onward = emit_jump(out);
    land(out, skip);
    compile_block(compiler, scope, node->otherwise);
    land(out, onward);
}

static void compile_try(struct compiler *compiler, struct scope scope, struct node *node)
{
    struct assembler *out = &compiler->out;
    struct scope inner = scope;
    compiler->frame_size = MAX(compiler->frame_size, handler_at(scope.try_depth + 1));
    mark_note(out, "try");
    uint32_t caught = open_try(out, scope.try_depth);
    inner.try_depth++;
    compile_block(compiler, inner, node->right);
    close_try(out, scope.try_depth);
    uint32_t onward = emit_jump(out);

    land(out, caught);
    mark_line(out, node->line, scope.inlined);
    probe_catch(out, token_at(0));
    close_try(out, scope.try_depth);
    load_thrown(out);
    store(out, (int32_t)node->value);
    compile_block(compiler, scope, node->otherwise);
    land(out, onward);
}

static void compile_return(struct compiler *compiler, struct scope scope, struct node *node)
{
    struct assembler *out = &compiler->out;
    compile_node(compiler, scope, node->left);
    mark_line(out, node->line, scope.inlined);
    mark_note(out, "return");
    if (scope.try_depth)
        close_try(out, 0);
    uint32_t jump = emit_jump(out);
    APPEND(compiler->returns, compiler->return_count, jump);
}

static void compile_recur(struct compiler *compiler, struct scope scope, struct node *node)
{
    struct assembler *out = &compiler->out;
    int32_t first = push_all(compiler, scope, node);
    for (int32_t slot = first; slot < compiler->next_slot; slot++) {
        load(out, slot);
        store(out, slot - first);
    }
    if (scope.try_depth)
        close_try(out, 0);
    probe_tail_call(out, token_at(0), out->code.function, out->code.how);
    emit_jump_back(out, compiler->body_offset);
}

/* Leaves the node's value in the accumulator. */
static void compile_node(struct compiler *compiler, struct scope scope, struct node *node)
{
    struct assembler *out = &compiler->out;
    int32_t first_free_slot = compiler->next_slot;
    mark_line(out, node->line, scope.inlined);
    switch (node->kind) {
    case NUMBER:
        mark_note(out, "number %lld", (long long)node->value);
        emit_number(out, ACCUMULATOR, node->value);
        break;
    case VARIABLE:
        if (out->code.how == JB_SPECIALIZED && scope.first_slot + node->value == 0)
            emit_number(out, ACCUMULATOR, out->code.function->first_argument);
        else
            load(out, scope.first_slot + (int32_t)node->value);
        break;
    case BINARY:
        compile_binary(compiler, scope, node);
        break;
    case CALL:
        if (should_inline(node, scope.depth))
            compile_inlined(compiler, scope, node, NULL);
        else
            compile_call(compiler, scope, node);
        break;
    case PRIMITIVE:
        compile_primitive(compiler, scope, node);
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
    case TRY:
        compile_try(compiler, scope, node);
        break;
    case RETURN:
        compile_return(compiler, scope, node);
        break;
    case RECUR:
        compile_recur(compiler, scope, node);
        break;
    }
    mark_line(out, node->line, scope.inlined);
    compiler->next_slot = first_free_slot;
}

void compile_optimized(struct function *function, enum jb_how how)
{
    struct compiler compiler = {.out = assembler_begin(function, how),
                                .next_slot = (int32_t)function->variable_count,
                                .frame_size = handler_at(0)};
    struct assembler *out = &compiler.out;
    emit_prologue(out, 0);
    if (out->code.calls) {
        mark_note(out, "count");
        emit_shared_count(out, out->code.calls);
    }
    probe_enter(out, token_at(0), function, how);
    uint32_t deoptimized = how == JB_SPECIALIZED ? emit_guard(out, function) : 0;
    compiler.body_offset = here(out);
    emit_safepoint(out);
    clear_locals(out, function, 0);

    compile_block(&compiler, (struct scope){0}, function->body);

    mark_line(out, function->line, 0);
    emit_clear(out);
    for (size_t i = 0; i < compiler.return_count; i++)
        land(out, compiler.returns[i]);
    free(compiler.returns);
    probe_leave(out, token_at(0));
    if (deoptimized)
        land(out, deoptimized);
    int32_t frame_size = roundup(compiler.frame_size, 16); /* Calls need that alignment. */
    resize_frame(out, frame_size);
    emit_epilogue(out, frame_size);
    if (settings.replaces_on_stack)
        emit_loop_entry(out, frame_size);
    assembler_finish(out);
}
