/* PyPy. The sitecustomize that CPython's row puts on the path loads adapters/pypy. */
#include "runtimes/row.h"

/* The adapter needs PyPy to have a list of log sections, which it then extends. This one selects
 * nothing and names a file that cannot be made, so a PyPy without the adapter acts as if it were
 * not set. The %d keeps the variable for children. */
#define IDLE_LOG "for-jitbeacon:/dev/null/%d"

static void add_hints(struct hints *hints)
{
    const char *theirs = hints_user_value(hints, "PYPYLOG");
    if (!theirs || !theirs[0])
        hints_set(hints, "PYPYLOG", "%s", IDLE_LOG);
}

const struct runtime pypy_runtime = {
    .name = "PyPy",
    .command = "pypy3",
    .binaries = LIST("pypy", "pypy[0-9]*", "libpypy*.so*"),
    .announcers = LIST("*/pypy/adapter.so"),
    .add_hints = add_hints,
    .compiler =
        {
            .unit = COMPILES_TRACES,
            .announces_through_library = true,
            .on_deoptimizing = "Its code counts on globals and classes staying as they are. Keep "
                               "state that changes in instances.",
            .on_aborting =
                "For a trace that is too long, split the loop's body or raise --jit trace_limit. "
                "Otherwise look for code that changes globals or classes, or that reads frames.",
            .on_bridging = "Keep the types, classes or functions that reach it few, or give each "
                           "kind a loop of its own.",
        },
    .how_to_get_names = "To get names, start PyPy under 'jitbeacon record', without -S, -E or -I, "
                        "as the same user, and add to PYTHONPATH rather than replacing it.",
};
