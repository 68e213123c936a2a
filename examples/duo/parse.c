/* program    = { "fn" NAME "(" [ NAME { "," NAME } ] ")" block | statement }
 * block      = "{" { statement } "}"
 * statement  = "if" expression block [ "else" block ] | "while" expression block
 *            | "return" expression | NAME "=" expression | expression
 * expression = operand { ( "<" | ">" | "==" | "&" | "+" | "-" | "*" ) operand }
 * operand    = NUMBER | NAME | NAME "(" [ expression { "," expression } ] ")" | "(" expression ")"
 *
 * A comment runs from # to the end of the line. Variables are local, and start at 0. */
#include "duo.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TOKEN_BYTES = 64, MAX_NESTING = 500, TIGHTEST = 4 };

struct scope {
    struct function *function;
    char names[MAX_VARIABLES][MAX_TOKEN_BYTES];
};

static FILE *source;
static uint32_t line = 1;
static char token[MAX_TOKEN_BYTES]; /* "" at the end of the file. */
static unsigned nesting;

#define REFUSE(format, ...) fail("%s:%u: " format, program.file, line, __VA_ARGS__)

static bool is_word(int character)
{
    return isalnum(character) || character == '_';
}

static void advance(void)
{
    int next = getc(source);
    for (bool in_comment = false; next != EOF && (in_comment || next == '#' || isspace(next));
         next = getc(source)) {
        in_comment = next != '\n' && (in_comment || next == '#');
        line += next == '\n';
    }
    size_t length = 0;
    for (bool goes_on = next != EOF; goes_on; length++) {
        if (length + 1 == sizeof token || !isgraph(next))
            REFUSE("a word is at most %d characters of ASCII", MAX_TOKEN_BYTES - 1);
        token[length] = (char)next;
        next = getc(source);
        goes_on = is_word(*token) ? is_word(next) : *token == '=' && next == '=' && !length;
        if (!goes_on)
            ungetc(next, source);
    }
    token[length] = '\0';
}

static bool take(const char *text)
{
    bool is_there = strcmp(token, text) == 0;
    if (is_there)
        advance();
    return is_there;
}

static void require(bool is_there, const char *what)
{
    if (!is_there)
        REFUSE("expected %s before %s", what, *token ? token : "the end of the file");
}

static void take_name(char name[static MAX_TOKEN_BYTES])
{
    require(is_word(*token) && !isdigit(*token), "a name");
    memcpy(name, token, MAX_TOKEN_BYTES);
    advance();
}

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
    if (function->parameter_count != parameter_count)
        REFUSE("%s has %u arguments here, and %u elsewhere", name, parameter_count,
               function->parameter_count);
    return function;
}

static struct node *parse_expression(struct scope *scope, int loosest);

static void parse_call(struct scope *scope, struct node *call, const char *name)
{
    unsigned count = 0;
    for (struct node **end = &call->left; !take(")"); end = &(*end)->next) {
        require(!count++ || take(","), ", or )");
        *end = parse_expression(scope, 1);
    }
    call->kind = CALL;
    call->callee = mention(name, count);
}

static struct node *parse_operand(struct scope *scope)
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
    if (take("("))
        parse_call(scope, node, name);
    else
        node->value = slot_of(scope, name);
    return node;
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

static struct node *parse_statement(struct scope *scope)
{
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

static void parse_function(void)
{
    uint32_t first_line = line;
    char name[MAX_TOKEN_BYTES], parameter[MAX_TOKEN_BYTES];
    struct function header = {0};
    struct scope scope = {.function = &header};
    take_name(name);
    require(take("("), "(");
    for (unsigned count = 0; !take(")"); count++) {
        require(!count || take(","), ", or )");
        take_name(parameter);
        if (slot_of(&scope, parameter) != count)
            REFUSE("two parameters are called %s", parameter);
    }
    scope.function = mention(name, header.variable_count);
    if (scope.function->line || scope.function->builtin)
        REFUSE("%s is defined already", name);
    scope.function->line = first_line;
    scope.function->variable_count = header.variable_count;
    scope.function->body = parse_block(&scope);
}

void parse_program(void)
{
    if (!(source = fopen(program.file, "re")))
        fail("cannot open %s: %s", program.file, strerror(errno));
    struct scope scope = {.function = &program.top};
    advance();
    for (struct node **end = &program.top.body; *token;) {
        if (take("fn")) {
            parse_function();
        } else {
            *end = parse_statement(&scope);
            end = &(*end)->next;
        }
    }
    if (ferror(source))
        fail("cannot read %s: %s", program.file, strerror(errno));
    fclose(source);
    for (const struct function *function = program.functions; function; function = function->next)
        if (!function->line)
            fail("%s: %s is called but never defined", program.file, function->name);
}
