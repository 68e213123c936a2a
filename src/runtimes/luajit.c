/* LuaJIT. */
#include "runtimes/row.h"

const struct runtime luajit_runtime = {
    .name = "LuaJIT",
    .command = "luajit",
    .binaries = LIST("luajit", "luajit-*", "libluajit*.so*"),
};
