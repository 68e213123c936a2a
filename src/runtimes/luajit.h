#pragma once

#include "runtimes/hints.h"

/* Has every Lua run one line of code before the user's own LUA_INIT, if that allows it. */
void luajit_run_first(struct hints *hints, const char *code);
