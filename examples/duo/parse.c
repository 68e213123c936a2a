/* program    = { "fn" NAME names block | "type" NAME names | statement }
 * names      = "(" [ NAME { "," NAME } ] ")"
 * block      = "{" { statement } "}"
 * statement  = "if" expression block [ "else" block ] | "while" expression block
 *            | "try" block "catch" NAME block | "return" expression | "recur" arguments
 *            | NAME "=" expression | expression
 * expression = operand { ( "<" | ">" | "==" | "&" | "+" | "-" | "*" ) operand }
 * operand    = atom { "." NAME }
 * atom       = NUMBER | NAME [ arguments ] | "spawn" NAME arguments [ "as" NAME ]
 *            | "(" expression ")"
 * arguments  = "(" [ expression { "," expression } ] ")"
 *
 * A comment runs from # to the end of the line. Variables are local, and start at 0. A type comes
 * before its uses, is called to make an object, and has fields that no other has. `recur` is a tail
 * call of the function that it is in. */
#include "heap.h"
#include "thread.h"
#include "tokens.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 500, TIGHTEST = 4 };

struct scope {
    struct function *function;
    char names[MAX_VARIABLES][MAX_TOKEN_BYTES];
};

static unsigned nesting;

static void go_deeper(void)
{
    if (++nesting > MAX_NESTING)
        REFUSE("this is nested more than %d deep", MAX_NESTING);
}

static struct node *new_node(enum node_kind kind)
{
    struct node *node = checked(malloc(sizeof *node));
    *node = (struct node){.kind = kind, .line = line};
    return node;
}

static unsigned slot_of(struct scope *scope, const char name[static MAX_TOKEN_BYTES])
{
    for (unsigned slot = 0; slot < scope->function->variable_count; slot++)
        if (strcmp(scope->names[slot], name) == 0)
            return slot;
    if (scope->function->variable_count == MAX_VARIABLES)
        REFUSE("a function has at most %d variables", MAX_VARIABLES);
    memcpy(scope->names[scope->function->variable_count], name, MAX_TOKEN_BYTES);
    return scope->function->variable_count++;
}

static const struct type *find_type(const char *name)
{
    for (unsigned i = 0; i < program.type_count; i++)
        if (strcmp(program.types[i].name, name) == 0)
            return &program.types[i];
    return NULL;
}

static const struct type *find_field(const char *name, int64_t *index)
{
    for (unsigned i = 0; i < program.type_count; i++)
        for (*index = 0; *index < program.types[i].field_count; ++*index)
            if (strcmp(program.types[i].fields[*index], name) == 0)
                return &program.types[i];
    return NULL;
}

static void check_count(const char *name, unsigned here, unsigned elsewhere)
{
    if (here != elsewhere)
        REFUSE("%s has %u arguments here, and %u elsewhere", name, here, elsewhere);
}

/* A call may come before the definition, and all mentions must agree. */
static struct function *mention(const char *name, unsigned parameter_count)
{
    struct function *function = find_builtin(name), **place = &program.functions;
    for (; *place && !function; place = &(*place)->next)
        function = strcmp((*place)->name, name) == 0 ? *place : NULL;
    if (!function) {
        function = *place = checked(malloc(sizeof *function));
        *function =
            (struct function){.name = checked(strdup(name)), .parameter_count = parameter_count};
    }
    check_count(name, parameter_count, function->parameter_count);
    if (function->is_builtin)
        function->id = jb_function(name, NULL, 0);
    return function;
}

static struct node *parse_expression(struct scope *scope, int loosest);

/* After the "(". Returns how many there are. */
static unsigned parse_arguments(struct scope *scope, struct node *call)
{
    unsigned count = 0;
    for (struct node **end = &call->left; !take(")"); end = &(*end)->next) {
        require(!count++ || take(","), ", or )");
        *end = parse_expression(scope, 1);
    }
    return count;
}

static void parse_call(struct scope *scope, struct node *call, const char *name)
{
    unsigned count = parse_arguments(scope, call);
    call->type = find_type(name);
    call->kind = call->type ? PRIMITIVE : CALL;
    if (call->type) {
        check_count(name, count, call->type->field_count);
        call->run = heap_allocate;
    } else {
        call->callee = mention(name, count);
    }
}

static void parse_spawn(struct scope *scope, struct node *spawn)
{
    char name[MAX_TOKEN_BYTES];
    take_name(name);
    require(take("("), "(");
    parse_call(scope, spawn, name);
    if (spawn->kind != CALL || spawn->callee->is_builtin)
        REFUSE("%s is not one of the program's functions", name);
    if (take("as"))
        take_name(name);
    spawn->kind = PRIMITIVE;
    spawn->run = thread_spawn;
    spawn->thread_name = checked(strdup(name));
}

static struct node *parse_atom(struct scope *scope)
{
    if (take("(")) {
        struct node *inner = parse_expression(scope, 1);
        require(take(")"), ")");
        return inner;
    }
    struct node *node = new_node(isdigit(*token) ? NUMBER : VARIABLE);
    if (node->kind == NUMBER) {
        char *end;
        errno = 0;
        node->value = strtoll(token, &end, 10);
        if (*end || errno)
            REFUSE("%s is not a 64-bit number", token);
        advance();
        return node;
    }
    char name[MAX_TOKEN_BYTES];
    take_name(name);
    if (strcmp(name, "spawn") == 0)
        parse_spawn(scope, node);
    else if (take("("))
        parse_call(scope, node, name);
    else
        node->value = slot_of(scope, name);
    return node;
}

static struct node *parse_operand(struct scope *scope)
{
    struct node *operand = parse_atom(scope);
    for (; take("."); go_deeper()) {
        struct node *field = new_node(PRIMITIVE);
        field->run = heap_read_field;
        field->left = operand;
        field->type = find_field(token, &field->value);
        require(field->type, "a field of an earlier type");
        advance();
        operand = field;
    }
    return operand;
}

/* Of the token as an operator, or 0. */
static int precedence(void)
{
    static const char *const levels[TIGHTEST] = {"<>=", "&", "+-", "*"};
    for (int level = 0; level < TIGHTEST && *token && strcmp(token, "=") != 0; level++)
        if (strchr(levels[level], *token))
            return level + 1;
    return 0;
}

static struct node *parse_expression(struct scope *scope, int loosest)
{
    unsigned outer_nesting = nesting;
    go_deeper();
    struct node *left = parse_operand(scope);
    for (int level; (level = precedence()) >= loosest; go_deeper()) {
        struct node *binary = new_node(BINARY);
        binary->value = (unsigned char)*token;
        advance();
        binary->left = left;
        binary->right = parse_expression(scope, level + 1);
        left = binary;
    }
    nesting = outer_nesting;
    return left;
}

static struct node *parse_block(struct scope *scope);

static void note_change(struct scope *scope, int64_t slot)
{
    if (slot == 0)
        scope->function->first_argument_varies = true;
}

static struct node *parse_try(struct scope *scope)
{
    struct node *node = new_node(TRY);
    char name[MAX_TOKEN_BYTES];
    node->right = parse_block(scope);
    require(take("catch"), "catch");
    take_name(name);
    node->value = slot_of(scope, name);
    note_change(scope, node->value);
    node->otherwise = parse_block(scope);
    return node;
}

static struct node *parse_recur(struct scope *scope)
{
    struct node *node = new_node(RECUR);
    if (scope->function == &program.top)
        REFUSE("%s is outside any function", "recur");
    require(take("("), "(");
    check_count(scope->function->name, parse_arguments(scope, node),
                scope->function->parameter_count);
    note_change(scope, 0);
    return node;
}

static struct node *parse_statement(struct scope *scope)
{
    if (take("try"))
        return parse_try(scope);
    if (take("recur"))
        return parse_recur(scope);
    bool is_if = strcmp(token, "if") == 0, is_while = strcmp(token, "while") == 0;
    if (is_if || is_while || strcmp(token, "return") == 0) {
        struct node *node = new_node(is_if ? IF : is_while ? WHILE : RETURN);
        advance();
        node->left = parse_expression(scope, 1);
        node->right = node->kind == RETURN ? NULL : parse_block(scope);
        node->otherwise = is_if && take("else") ? parse_block(scope) : NULL;
        return node;
    }
    struct node *node = parse_expression(scope, 1);
    if (node->kind == VARIABLE && take("=")) {
        node->kind = ASSIGN;
        note_change(scope, node->value);
        node->left = parse_expression(scope, 1);
    }
    return node;
}

static struct node *parse_block(struct scope *scope)
{
    struct node *first = NULL;
    go_deeper();
    require(take("{"), "{");
    for (struct node **end = &first; !take("}"); end = &(*end)->next) {
        require(*token, "}");
        *end = parse_statement(scope);
    }
    nesting--;
    return first;
}

/* A new name, and the names in brackets after it, which become the scope's variables. */
static void parse_header(struct scope *scope, char name[static MAX_TOKEN_BYTES])
{
    char parameter[MAX_TOKEN_BYTES];
    take_name(name);
    if (find_type(name) || find_builtin(name))
        REFUSE("%s is defined already", name);
    require(take("("), "(");
    for (unsigned count = 0; !take(")"); count++) {
        require(!count || take(","), ", or )");
        take_name(parameter);
        if (slot_of(scope, parameter) != count)
            REFUSE("two parameters are called %s", parameter);
    }
}

static void parse_function(void)
{
    uint32_t first_line = line;
    char name[MAX_TOKEN_BYTES];
    struct function header = {0};
    struct scope scope = {.function = &header};
    parse_header(&scope, name);
    scope.function = mention(name, header.variable_count);
    if (scope.function->line)
        REFUSE("%s is defined already", name);
    scope.function->line = first_line;
    scope.function->id = jb_function(name, program.file, (int)first_line);
    scope.function->variable_count = header.variable_count;
    scope.function->body = parse_block(&scope);
}

static void parse_type(void)
{
    char name[MAX_TOKEN_BYTES];
    struct function header = {0};
    struct scope scope = {.function = &header};
    parse_header(&scope, name);
    if (program.type_count == MAX_TYPES)
        REFUSE("a program has at most %d types", MAX_TYPES);
    struct type *type = &program.types[program.type_count];
    *type = (struct type){
        .name = checked(strdup(name)), .id = jb_type(name), .index = program.type_count};
    for (int64_t index; type->field_count < header.variable_count; type->field_count++) {
        const char *field = scope.names[type->field_count];
        if (find_field(field, &index))
            REFUSE("two types have a field called %s", field);
        type->fields[type->field_count] = checked(strdup(field));
    }
    program.type_count++;
}

void parse_program(void)
{
    program.top.id = jb_function(program.top.name, program.file, 1);
    struct scope scope = {.function = &program.top};
    open_source();
    for (struct node **end = &program.top.body; *token;) {
        if (take("fn")) {
            parse_function();
        } else if (take("type")) {
            parse_type();
        } else {
            *end = parse_statement(&scope);
            end = &(*end)->next;
        }
    }
    close_source();
    for (const struct function *function = program.functions; function; function = function->next)
        if (!function->line)
            fail("%s: %s is called but never defined", program.file, function->name);
}
