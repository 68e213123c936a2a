#pragma once

#include "runtimes/runtime.h"

bool v8_parse_name(const char *raw, struct code_name *name);

/* A bytecode handler, or a builtin for one operator or property access. */
bool v8_is_step(const char *function);
