/* The first tier, which walks the tree. */
#include "code_heap.h"

#include <string.h>

struct frame {
    int64_t variables[MAX_VARIABLES];
    int64_t result;
    bool has_returned;
};

static int64_t evaluate(struct frame *frame, const struct node *node);

static int64_t apply(int64_t symbol, int64_t left, int64_t right)
{
    switch (symbol) {
    case '+':
        return (int64_t)((uint64_t)left + (uint64_t)right);
    case '-':
        return (int64_t)((uint64_t)left - (uint64_t)right);
    case '*':
        return (int64_t)((uint64_t)left * (uint64_t)right);
    case '&':
        return left & right;
    case '<':
        return left < right;
    case '>':
        return left > right;
    default:
        return left == right;
    }
}

static int64_t call(struct frame *frame, const struct node *node)
{
    int64_t arguments[MAX_VARIABLES], *end = arguments;
    for (const struct node *argument = node->left; argument; argument = argument->next)
        *end++ = evaluate(frame, argument);
    return entry_of(node->callee)(arguments);
}

static void run_block(struct frame *frame, const struct node *statement)
{
    for (; statement && !frame->has_returned; statement = statement->next)
        evaluate(frame, statement);
}

static int64_t evaluate(struct frame *frame, const struct node *node)
{
    switch (node->kind) {
    case NUMBER:
        return node->value;
    case VARIABLE:
        return frame->variables[node->value];
    case BINARY: {
        int64_t left = evaluate(frame, node->left);
        return apply(node->value, left, evaluate(frame, node->right));
    }
    case CALL:
        return call(frame, node);
    case ASSIGN:
        frame->variables[node->value] = evaluate(frame, node->left);
        break;
    case IF:
        run_block(frame, evaluate(frame, node->left) ? node->right : node->otherwise);
        break;
    case WHILE:
        while (!frame->has_returned && evaluate(frame, node->left))
            run_block(frame, node->right);
        break;
    case RETURN:
        frame->result = evaluate(frame, node->left);
        frame->has_returned = true;
        break;
    }
    return 0;
}

int64_t interpret(const int64_t *arguments, struct function *function)
{
    if (function->call_count++ == program.hot_calls) {
        compile_optimized(function);
        return entry_of(function)(arguments);
    }
    if (function->code->calls)
        ++*function->code->calls;
    struct frame frame = {0};
    memcpy(frame.variables, arguments, function->parameter_count * sizeof *arguments);
    run_block(&frame, function->body);
    return frame.result;
}

void run_program(void)
{
    jb_batch_begin();
    for (struct function *function = program.functions; function; function = function->next)
        compile_stub(function);
    jb_batch_end();

    struct frame frame = {0};
    for (const struct node *at = program.top.body; at && !frame.has_returned; at = at->next) {
        evaluate(&frame, at);
        code_heap_compact(); /* Here no generated code is on the stack. */
    }
    code_heap_report_calls();
}
