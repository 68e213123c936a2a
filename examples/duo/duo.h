/* Duo, a small language of 64-bit integers and immutable objects, with exceptions and threads. A
 * function is interpreted until it is hot, and then compiled for x86-64 or AArch64. Its tree, and
 * what the parts of the engine call in each other. */
#pragma once

#include <jitbeacon/jitbeacon.h>

#include <stdbool.h>

enum { MAX_VARIABLES = 32, MAX_TYPES = 32 };

enum node_kind { NUMBER, VARIABLE, BINARY, CALL, PRIMITIVE, ASSIGN, IF, WHILE, TRY, RETURN, RECUR };

/* Variables and operands lie on a thread's stack of values, in both tiers alike. Arguments are its
 * top, and become the callee's first variables. So all below them are the collector's roots.
 * Builtins, interpreted functions and compiled ones are all called like this. */
typedef int64_t entry_point(int64_t *arguments);

typedef _Atomic uint64_t setting;

struct node;
typedef int64_t primitive(const int64_t *operands, const struct node *node);

struct node {
    enum node_kind kind;
    uint32_t line;
    int64_t value; /* A number, a variable's slot, a field's index, or an operator's character. */
    struct node *left, *right, *otherwise; /* Operands; a list of them; or a test and blocks. */
    struct node *next;                     /* In a block, or among arguments. */
    struct function *callee;
    primitive *run;
    const struct type *type;
    const char *thread_name;
    uint32_t code_offset; /* Of a loop, in its function's latest code. */
};

struct function {
    const char *name;
    int64_t id;                               /* From jb_function. */
    unsigned parameter_count, variable_count; /* Parameters are the first variables. */
    uint32_t line;                            /* 0 until it is defined. */
    bool is_builtin;
    struct node *body;
    entry_point *_Atomic entry;
    _Atomic uint64_t call_count, *stub_calls;
    _Atomic int64_t first_argument; /* Of every call so far, unless it varies. */
    _Atomic bool first_argument_varies;
    _Atomic uint64_t refused_in_version; /* Of the rules on what may be compiled. */
    _Atomic bool has_reported_refusal;
    struct code *code; /* tiers.c locks it. */
    struct function *next;
};

struct type {
    const char *name;
    int64_t id; /* From jb_type. The profiler never sees an address in the heap. */
    unsigned index, field_count;
    const char *fields[MAX_VARIABLES];
};

struct program {
    const char *file;
    struct function *functions;
    struct function top; /* The statements outside any function. */
    struct type types[MAX_TYPES];
    unsigned type_count;
    bool prints_counters;
    char **arguments; /* Those after the file's name, up to a NULL. */
};

extern struct program program;

/* parse.c: fills in `program` from its file. */
void parse_program(void);

/* interpret.c */
void run_program(void);
int64_t interpret(int64_t *arguments, struct function *function);
/* Runs a call that has been entered, and leaves it. */
int64_t interpret_body(int64_t *arguments, struct function *function, jb_token token);

/* tiers.c. The last two take over a call from the other tier, and finish it; but
 * replace_on_stack gives false if the function may not be compiled. */
bool optimize_if_hot(struct function *function, const int64_t *arguments);
bool replace_on_stack(int64_t *variables, struct function *function, jb_token token,
                      const struct node *loop, int64_t *result);
int64_t deoptimize(int64_t *arguments, struct function *function, jb_token token);

/* tiers.c too. Each sends functions back to the interpreter: those now barred, or all. */
jb_rules_hook drop_barred_code;
void change_compiler(setting *changed, uint64_t value);

/* snapshot.c: prints what the compiler has done since the last call. */
void print_changes(void);

/* frame.c and compile.c: each gives the function new code. `how` is JB_COMPILED or JB_SPECIALIZED.
 */
void compile_stub(struct function *function);
void compile_optimized(struct function *function, enum jb_how how);

/* builtins.c: NULL if there is none. */
struct function *find_builtin(const char *name);

/* support.c */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
void *checked(void *allocation);
uint64_t now_ns(void);

/* Appends to an array from malloc. */
#define APPEND(array, count, ...)                                                                  \
    ((array) = make_room(array, count, sizeof *(array)),                                           \
     (array)[(count)++] = (__typeof__(*(array))){__VA_ARGS__})
void *make_room(void *array, size_t count, size_t item_size);
