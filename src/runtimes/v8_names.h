#pragma once

#include "runtimes/runtime.h"

bool v8_parse_name(const char *raw, struct code_name *name);
