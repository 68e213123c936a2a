/* PostgreSQL. The recorder makes it announce its code: see record/postgres.h. */
#include "runtimes/row.h"

/* "evalexpr_2_4" evaluates an expression, and "deform_2_5" takes a tuple apart. The numbers count a
 * backend's modules and functions: they are new each time a query runs, and the same for unrelated
 * queries in two backends. So only the kind makes a function. */
static bool parse_name(const char *raw, struct code_name *name)
{
    struct span text = span_of(raw);
    uint32_t function = 0, module = 0;
    if (!take_last_number(&text, '_', &function) || !take_last_number(&text, '_', &module))
        return false;
    name->function = text;
    return (take_prefix(&text, "evalexpr") || take_prefix(&text, "deform")) && !text.length;
}

const struct runtime postgres_runtime = {
    .name = "PostgreSQL",
    .command = "postgres",
    .binaries = LIST("postgres", "postmaster"),
    .announcers = LIST("*/postgres"),
    .compiles_with_llvm = true,
    .is_named_without_hints = true,
    .parse_name = parse_name,
    .side_effect = "While it is recorded, PostgreSQL shows jit_profiling_support or "
                   "jit_debugging_support as on.",
    .compiler = {.recompiles = RECOMPILES_ROUTINELY},
    .how_to_get_names = "To get names, record the postmaster from before the session connects, or "
                        "set jit_profiling_support = on in postgresql.conf and connect anew.",
};
