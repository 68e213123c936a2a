/* Julia, through LLVM's perf listener. */
#include "runtimes/row.h"

/* "julia_hot_a_57" is one specialisation of hot_a, and "jfptr_hot_a_58" its boxing wrapper. */
static bool parse_name(const char *raw, struct code_name *name)
{
    struct span text = span_of(raw);
    if (take_prefix(&text, "julia_") || take_prefix(&text, "japi1_") ||
        take_prefix(&text, "japi3_"))
        name->tier = TIER_OPTIMIZED;
    else if (take_prefix(&text, "jfptr_") || take_prefix(&text, "jlcapi_"))
        name->tier = TIER_STUB;
    else
        return false;
    uint32_t counter = 0;
    if (!take_last_number(&text, '_', &counter))
        return false;
    name->function = text;
    return true;
}

static void add_hints(struct hints *hints)
{
    /* LLVM complains on standard error if it cannot map its dump, so it needs our directory. */
    if (hints_user_value(hints, "ENABLE_JITPROFILING") || !hints_directory(hints))
        return;
    hints_set(hints, "ENABLE_JITPROFILING", "01"); /* The zero tells it from a script's. */
    if (!hints_user_value(hints, "JITDUMPDIR"))
        hints_set(hints, "JITDUMPDIR", "%s", hints_directory(hints));
}

static bool wrote_for_us(const struct hints *hints, const struct announcement_file *file)
{
    return file->kind == ANNOUNCED_BY_JITDUMP &&
           writer_has_our_value(hints, file, "ENABLE_JITPROFILING");
}

const struct runtime julia_runtime = {
    .name = "Julia",
    .binaries = BINARIES("libjulia.so*", "libjulia-*.so*"),
    .parse_name = parse_name,
    .add_hints = add_hints,
    .wrote_for_us = wrote_for_us,
    .how_to_get_names = "start it with ENABLE_JITPROFILING=1",
};
