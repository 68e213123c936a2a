/* Duo, a small language of 64-bit integers. A function is interpreted until it is hot, and then
 * compiled for x86-64. Its tree, and what the parts of the engine call in each other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_VARIABLES = 32 };

enum node_kind { NUMBER, VARIABLE, BINARY, CALL, ASSIGN, IF, WHILE, RETURN };

struct node {
    enum node_kind kind;
    uint32_t line;
    int64_t value;           /* A number, a variable's slot, or an operator's character. */
    struct function *callee; /* Of a call, whose arguments are the list at `left`. */
    struct node *left, *right, *otherwise; /* Operands; or a condition and its blocks. */
    struct node *next;                     /* In a block, or among arguments. */
};

/* Builtins, interpreted functions and compiled ones are all called like this. */
typedef int64_t entry_point(const int64_t *arguments);

struct function {
    const char *name;
    unsigned parameter_count, variable_count; /* Parameters are the first variables. */
    entry_point *builtin;
    uint32_t line; /* 0 until it is defined. */
    struct node *body;
    uint64_t call_count;
    struct code *code;
    struct function *next;
};

struct program {
    const char *file;
    struct function *functions;
    struct function top; /* The statements outside any function. */
    uint64_t hot_calls;  /* A function is compiled when it has been interpreted this often. */
    char **arguments;    /* Those after the file's name, up to a NULL. */
};

extern struct program program;

/* parse.c: fills in `program` from its file. */
void parse_program(void);

/* interpret.c */
void run_program(void);
int64_t interpret(const int64_t *arguments, struct function *function);

/* compile.c: each gives the function new code. */
void compile_stub(struct function *function);
void compile_optimized(struct function *function);

/* builtins.c: NULL if there is none. */
struct function *find_builtin(const char *name);

/* support.c */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
void *checked(void *allocation);

/* Appends to an array from malloc. */
#define APPEND(array, count, ...)                                                                  \
    ((array) = make_room(array, count, sizeof *(array)),                                           \
     (array)[(count)++] = (__typeof__(*(array))){__VA_ARGS__})
void *make_room(void *array, size_t count, size_t item_size);
