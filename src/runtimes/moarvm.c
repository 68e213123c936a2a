/* MoarVM, which runs Raku. */
#include "runtimes/row.h"

/* "hot_a(chain.raku:5)". Both parts may have brackets: "circumfix:<( )>", "ABC1 (A::Module)". */
static bool parse_name(const char *raw, struct code_name *name)
{
    struct span text = span_of(raw);
    const char *open = matching_bracket(text, '(', ')');
    if (!open)
        return false;
    name->file = span_between(open + 1, span_end(text) - 1);
    name->function = open > raw ? span_between(raw, open) : span_of(ANONYMOUS_FUNCTION);
    name->tier = TIER_OPTIMIZED;
    return take_last_number(&name->file, ':', &name->line) && (open == raw || open[-1] != ' ');
}

static void add_hints(struct hints *hints)
{
    /* Any value will do, so ours is one that no script would choose. */
    if (!hints_user_value(hints, "MVM_JIT_PERF_MAP"))
        hints_set(hints, "MVM_JIT_PERF_MAP", "jitbeacon");
}

static bool wrote_for_us(const struct hints *hints, const struct announcement_file *file)
{
    return file->kind == ANNOUNCED_BY_PERF_MAP &&
           writer_has_our_value(hints, file, "MVM_JIT_PERF_MAP");
}

const struct runtime moarvm_runtime = {
    .name = "MoarVM",
    .command = "raku",
    .binaries = LIST("libmoar.so*", "moar"),
    .parse_name = parse_name,
    .add_hints = add_hints,
    .dies_at_file_limit = true,
    .wrote_for_us = wrote_for_us,
    .compiler = {.recompiles = RECOMPILES_ROUTINELY},
    .how_to_get_names = "To get names, start it with MVM_JIT_PERF_MAP=1.",
};
