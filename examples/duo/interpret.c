/* The first tier, which walks the tree. */
#include "code_heap.h"
#include "steering.h"
#include "thread.h"

#include <string.h>

struct frame {
    struct function *function;
    int64_t *variables;
    jb_token token;
    int64_t result;
    enum { RUNNING, RETURNED, RECURRING } state;
    unsigned try_depth;
};

/* `top` is the first free place on the stack of values. */
static int64_t evaluate(struct frame *frame, int64_t *top, const struct node *node);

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

static jb_token enter(const struct function *function, enum jb_how how)
{
    self.counters.calls[how]++;
    return jb_enter_as(function->id, how);
}

static int64_t *push_all(struct frame *frame, int64_t *top, const struct node *operand)
{
    for (int64_t *end = top; operand; operand = operand->next, end++)
        *end = evaluate(frame, end, operand);
    return top;
}

/* A function enters itself, since only it knows how it runs. For a builtin, its caller does. */
static int64_t call(const struct function *callee, int64_t *arguments)
{
    jb_token token = callee->is_builtin ? enter(callee, JB_COMPILED) : 0;
    int64_t result = callee->entry(arguments);
    jb_leave(token);
    return result;
}

static void run_block(struct frame *frame, int64_t *top, const struct node *statement)
{
    for (; statement && frame->state == RUNNING; statement = statement->next)
        evaluate(frame, top, statement);
}

static void run_loop(struct frame *frame, int64_t *top, const struct node *loop)
{
    bool can_be_replaced = frame->function != &program.top && !frame->try_depth;
    for (uint64_t rounds = 0; frame->state == RUNNING; rounds++) {
        safepoint();
        if (can_be_replaced && settings.replaces_on_stack && rounds >= settings.hot_rounds &&
            replace_on_stack(frame->variables, frame->function, frame->token, loop,
                             &frame->result)) {
            frame->token = 0; /* The compiled code has left it. */
            frame->state = RETURNED;
        } else if (evaluate(frame, top, loop->left)) {
            run_block(frame, top, loop->right);
        } else {
            break;
        }
    }
}

static void run_try(struct frame *frame, int64_t *top, const struct node *node)
{
    struct handler handler = {.outer = self.handler};
    unsigned outer_depth = frame->try_depth++;
    self.handler = &handler;
    volatile bool has_caught = true;
    if (!_setjmp(handler.jump)) {
        run_block(frame, top, node->right);
        has_caught = false;
    }
    self.handler = handler.outer;
    frame->try_depth = outer_depth;
    if (has_caught) {
        jb_catch(frame->token);
        frame->variables[node->value] = self.thrown;
        run_block(frame, top, node->otherwise);
    }
}

static int64_t evaluate(struct frame *frame, int64_t *top, const struct node *node)
{
    switch (node->kind) {
    case NUMBER:
        return node->value;
    case VARIABLE:
        return frame->variables[node->value];
    case BINARY:
        top[0] = evaluate(frame, top, node->left);
        top[1] = evaluate(frame, top + 1, node->right);
        return apply(node->value, top[0], top[1]);
    case CALL:
        return call(node->callee, push_all(frame, top, node->left));
    case PRIMITIVE:
        return node->run(push_all(frame, top, node->left), node);
    case ASSIGN:
        frame->variables[node->value] = evaluate(frame, top, node->left);
        break;
    case IF:
        run_block(frame, top, evaluate(frame, top, node->left) ? node->right : node->otherwise);
        break;
    case WHILE:
        run_loop(frame, top, node);
        break;
    case TRY:
        run_try(frame, top, node);
        break;
    case RETURN:
        frame->result = evaluate(frame, top, node->left);
        frame->state = RETURNED;
        break;
    case RECUR:
        memcpy(frame->variables, push_all(frame, top, node->left),
               frame->function->parameter_count * sizeof *top);
        frame->state = RECURRING;
        break;
    }
    return 0;
}

int64_t interpret_body(int64_t *arguments, struct function *function, jb_token token)
{
    struct frame frame = {.function = function, .variables = arguments, .token = token};
    for (;; frame.state = RUNNING) {
        safepoint();
        for (unsigned i = function->parameter_count; i < function->variable_count; i++)
            arguments[i] = 0;
        run_block(&frame, arguments + function->variable_count, function->body);
        if (frame.state != RECURRING)
            break;
        self.counters.calls[JB_INTERPRETED]++;
        frame.token = jb_tail_call(frame.token, function->id, JB_INTERPRETED);
    }
    jb_leave(frame.token);
    return frame.result;
}

int64_t interpret(int64_t *arguments, struct function *function)
{
    if (optimize_if_hot(function, arguments))
        return function->entry(arguments);
    if (function->stub_calls)
        ++*function->stub_calls;
    return interpret_body(arguments, function, enter(function, JB_INTERPRETED));
}

void run_program(void)
{
    jb_batch_begin();
    for (struct function *function = program.functions; function; function = function->next)
        compile_stub(function);
    jb_batch_end();

    thread_begin("main", 0);
    struct frame frame = {.function = &program.top,
                          .variables = self.values,
                          .token = enter(&program.top, JB_INTERPRETED)};
    for (const struct node *at = program.top.body; at && frame.state == RUNNING; at = at->next) {
        evaluate(&frame, self.values + program.top.variable_count, at);
        if (thread_is_alone())
            code_heap_compact(); /* Here no generated code is on any stack. */
    }
    jb_leave(frame.token);
    thread_join_all();
    thread_end();
    code_heap_report_calls();
}
