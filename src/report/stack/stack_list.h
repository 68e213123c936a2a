/* Every thread's stack, for a person or as JSON. */
#pragma once

#include "model/stack_dump.h"
#include "report/terminal.h"

struct stack_list_options {
    bool is_json;
    bool is_full; /* Recursion is not folded, and threads with the same stack are not grouped. */
};

void stack_list_print(const struct stack_dump *dump, const struct stack_list_options *options,
                      const struct terminal *out);
