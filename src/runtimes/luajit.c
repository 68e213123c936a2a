/* LuaJIT. It announces nothing by itself, so LUA_INIT loads adapters/luajit. */
#include "runtimes/luajit.h"

#include "runtimes/adapters.h"
#include "runtimes/row.h"

#include <stdio.h>

/* Every Lua runs this, and goes on if the module is gone or will not load. The user's own code
 * follows on the same line, so that its errors have the same line numbers. */
#define LOAD_ADAPTER                                                                               \
    "if jit then local open = package.loadlib(\"%s\", \"luaopen_jitbeacon\") "                     \
    "if open then open() end end "

/* The tail call keeps us out of tracebacks. */
#define RUN_FILE "local run, why = loadfile(\"%s\") if run then return run() end error(why, 0)"

/* What stands between the quotes of a Lua string. */
static char *escaped(const char *text)
{
    char *result = xcalloc(4 * strlen(text) + 1, 1), *end = result;
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            end += sprintf(end, "\\%03d", *text);
        else
            *end++ = *text;
    }
    return result;
}

static char *users_code(const char *theirs)
{
    if (theirs[0] == '@') {
        AUTO(free) char *path = escaped(theirs + 1);
        return xformat(RUN_FILE, path);
    }
    return xstrdup(theirs);
}

void luajit_run_first(struct hints *hints, const char *code)
{
    const char *theirs = hints_user_value(hints, "LUA_INIT");
    /* A #! line, a byte order mark and bytecode are valid only at the very start. */
    if (theirs && theirs[0] && strchr("#\xef\x1b", theirs[0]))
        return;
    AUTO(free) char *rest = users_code(theirs ? theirs : "");
    hints_set(hints, "LUA_INIT", "%s%s", code, rest);
}

static void add_hints(struct hints *hints)
{
    AUTO(free) char *module = adapter_find("luajit/jitbeacon.so");
    if (!module)
        return;
    AUTO(free) char *path = escaped(module);
    AUTO(free) char *code = xformat(LOAD_ADAPTER, path);
    luajit_run_first(hints, code);
}

const struct runtime luajit_runtime = {
    .name = "LuaJIT",
    .command = "luajit",
    .binaries = LIST("luajit", "luajit-*", "libluajit*.so*"),
    .announcers = LIST("*/luajit/jitbeacon.so"),
    .add_hints = add_hints,
    .compiler =
        {
            .unit = COMPILES_TRACES,
            .announces_through_library = true,
            .on_aborting = "Move what LuaJIT cannot compile out of the loop, or stop the attempts "
                           "with jit.off(f). 'luajit -jv' prints each abort.",
            .on_bridging = "Keep the types or functions that reach it few, or replace the branch "
                           "with a table lookup.",
        },
    .how_to_get_names = "LuaJIT is named through LUA_INIT, which -E and programs that embed it "
                        "ignore. To get names there, load the adapter with the one line that "
                        "docs/runtimes/luajit.md gives.",
};
