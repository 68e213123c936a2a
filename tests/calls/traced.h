/* Running a traced program in a child, and asking what its file says. */
#pragma once

#include "model/profile.h"
#include "support.h"

enum { MIB = 1 << 20 };

/* A test whose body runs in a child of its own, in an empty directory. It asserts with CHECK. */
#define TRACED_TEST(name)                                                                          \
    static void name##_body(void);                                                                 \
    TEST(name)                                                                                     \
    {                                                                                              \
        assert_int_equal(run_traced(name##_body), 0);                                              \
    }                                                                                              \
    static void name##_body(void)

#define CHECK_BETWEEN(value, low, high) check_between(__FILE__, __LINE__, #value, value, low, high)
#define CHECK_EQUAL(value, wanted) CHECK_BETWEEN(value, wanted, wanted)
void check_between(const char *file, int line, const char *text, int64_t value, int64_t low,
                   int64_t high);

/* Returns as run_in_child does. */
int run_traced(void (*body)(void));

void use_smallest_budget(void);           /* Before tracing is switched on. */
int64_t numbered_function(size_t number); /* "f0", "f1" and so on. */

/* Makes each of 2^(depth + 1) - 2 paths of f0 and f1 once. */
void call_every_path(unsigned depth);
void call(int64_t function);
void run_thread(void *(*body)(void *), void *argument);

struct profile *open_calls_of(pid_t pid);
int64_t calls_file_bytes(void);

const char *stack_name(const struct profile *profile, uint32_t stack);
/* As "a;b;c", in static storage. A very long one loses its start. */
const char *stack_text(const struct profile *profile, uint32_t stack);

uint64_t entries_of(const struct traced_path *path);
uint64_t calls_of_path(const struct profile *profile, const char *text);
uint64_t calls_of_function(const struct profile *profile, const char *name); /* NULL: of all. */
struct call_thread_event sum_of_threads(const struct profile *profile);
bool has_note(const struct profile *profile, const char *part);
