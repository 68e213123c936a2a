/* A target is a family of parsers. The first byte of an input chooses the parser, the second how it
 * is used, and the rest is what it reads. */
#pragma once

#include "base/vec.h"

enum { INPUT_PREFIX_BYTES = 2 };

struct input {
    const uint8_t *data; /* An allocation of just that size, so that a read past it is seen. */
    size_t size;
    unsigned variant;
};

/* Whoever wants seeds embeds this as its first member. */
struct seeds {
    void (*add)(struct seeds *seeds, const void *data, size_t size);
};

struct parser {
    const char *name;
    /* Whether it got anything out of the input, as it must of each seed. */
    bool (*read)(struct input input);
    void (*make_seeds)(struct seeds *seeds);
};

struct target {
    const char *name;
    const struct parser *parsers;
    size_t parser_count;
};

#define TARGET(name, ...)                                                                          \
    static const struct parser parsers[] = {__VA_ARGS__};                                          \
    const struct target name##_target = {#name, parsers, COUNT_OF(parsers)}

extern const struct target announced_target, calls_target, core_target, elf_target, jbp_target,
    logs_target, machine_code_target, memory_target, perf_data_target, text_target;

/* Ends the program if there is none. */
const struct target *target_named(const char *name);

typedef VEC(uint8_t) byte_list;
typedef VEC(byte_list) input_list;

/* Whole inputs, with their prefixes. */
input_list target_seeds(const struct target *target);
void input_list_free(input_list *inputs);

/* Aborts if the input takes too much processor time, or leaves a descriptor open. */
bool target_run(const struct target *target, const uint8_t *data, size_t size);

/* Aborts, in any build, unless it holds. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : requirement_failed(#condition, __FILE__, __LINE__))
_Noreturn void requirement_failed(const char *condition, const char *file, int line);
