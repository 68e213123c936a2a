/* A command's options are one table, from which both parsing and help come. */
#pragma once

#include "base/error.h"

struct option_spec {
    const char *name;
    char letter;            /* 0 if it has no short form. */
    const char *value_name; /* NULL for a switch, which sets the bool at `target`. */
    const char *help;       /* NULL leaves it out of the help. */
    /* One of cli/values.h. It says what was expected; the parser adds the option and the value. */
    struct error *(*parse)(const struct option_spec *option, const char *text);
    void *target;
    const char *const *choices; /* For value_choice. Ended by NULL. */
    const char *const *words;   /* Likewise for another parser: what a shell is to offer. */
    bool has_no_default;        /* Otherwise it is the first of the choices. */
    size_t max;                 /* For value_count. */
    bool ignores_value;         /* A switch that may also be given as --name=VALUE. */
};

struct parsed_arguments {
    char **operands; /* Ended by NULL. They are moved to the start of `arguments`. */
    size_t operand_count;
    bool wants_help;
};

/* `arguments` starts with the command's name. Every table also takes -h and --help. */
struct error *options_parse(const struct option_spec *options, bool stops_at_operand, int count,
                            char **arguments, struct parsed_arguments *parsed);
