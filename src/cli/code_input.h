/* The operands "[FILE... | -p PID] [NAME]" of the commands that show code. */
#pragma once

#include "cli/command.h"
#include "model/profile.h"

struct code_input {
    uint32_t pid;     /* Or 0. */
    const char *name; /* Or NULL. */
};

/* Takes NAME out of the operands, which leaves the files. With `has_name`, an option gave the name,
 * so that a lone operand is a file. An error is wrong usage. */
struct error *code_input_of(struct invocation *call, uint32_t pid, bool has_name,
                            struct code_input *input);

/* Also prints the profile's warnings. */
struct error *code_input_open(const struct invocation *call, const struct code_input *input,
                              struct profile **profile);
