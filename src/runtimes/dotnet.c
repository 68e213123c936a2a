/* .NET's CoreCLR. */
#include "runtimes/row.h"

static const struct {
    const char *word, *tier;
} tiers[] = {
    {"PreJIT]", TIER_PRECOMPILED},
    {"ReadyToRun]", TIER_PRECOMPILED},
    {"MinOptJitted]", TIER_BASELINE},
    {"QuickJitted]", TIER_BASELINE},
    {"Tier0]", TIER_BASELINE},
    {"InstrumentedTier]", TIER_BASELINE},
    {"InstrumentedTierOptimized]", TIER_MIDDLE},
    {"Optimized]", TIER_OPTIMIZED},
    {"OptimizedTier1]", TIER_OPTIMIZED},
    {"OptimizedTier1OSR]", TIER_OPTIMIZED},
    {"Interpreter]", TIER_INTERPRETED},
};

static const char *take_tier(struct span *text)
{
    const char *bracket = matching_bracket(*text, '[', ']');
    if (!bracket)
        return NULL;
    *text = span_between(text->text, bracket);
    for (size_t i = 0; i < COUNT_OF(tiers); i++)
        if (strcmp(bracket + 1, tiers[i].word) == 0)
            return tiers[i].tier;
    return NULL;
}

/* "stub Allocate<FixupPrecode>", or before .NET 8 "stub<12> GenerateResolveStub<...>". */
static bool parse_stub(struct span text, struct code_name *name)
{
    const char *space = strchr(text.text, ' ');
    if (!space || !ends_with(space, ">") ||
        !(take_prefix(&text, "stub ") || take_prefix(&text, "stub<")))
        return false;
    name->function = span_of(space + 1);
    name->tier = TIER_STUB;
    return true;
}

/* "int32 [Assembly] Type::method(int32,int32)[Tier]". The parameters stay, to keep overloads
 * apart, and the assembly stands for the file. */
static bool parse_name(const char *raw, struct code_name *name)
{
    struct span text = span_of(raw);
    if (parse_stub(text, name))
        return true;
    const char *tier = take_tier(&text);
    const char *method = strstr(raw, "::");
    if (!method || !matching_bracket(text, '(', ')'))
        return false;
    /* The return type has brackets of its own, as in "class [System.Runtime]System.Uri[] ". */
    for (const char *open = strstr(raw, " ["); open && open < method;
         open = strstr(open + 1, " [")) {
        const char *close = open + 2 + strcspn(open + 2, "[]");
        if (close >= method || !starts_with(close, "] ") || close + 2 > span_end(text))
            continue;
        name->file = span_between(open + 2, close);
        name->function = span_between(close + 2, span_end(text));
        name->tier = strstr(method, "::IL_STUB_") ? TIER_STUB : tier;
        /* A generic method's type arguments are not in its name, only "!!0" for the first. */
        name->marks =
            (ends_with(raw, "OSR]") ? MARK_OSR : 0) | (strstr(raw, "!!") ? MARK_SPECIALIZED : 0);
        return true;
    }
    return false;
}

static bool user_has_set(const struct hints *hints, const char *setting)
{
    AUTO(free) char *name = xformat("DOTNET_%s", setting);
    AUTO(free) char *old_name = xformat("COMPlus_%s", setting);
    return hints_user_value(hints, name) || hints_user_value(hints, old_name);
}

static void add_hints(struct hints *hints)
{
    if (user_has_set(hints, "PerfMapEnabled"))
        return;
    /* 2 asks for the jitdump alone. The zero tells our setting from a script's. */
    hints_set(hints, "DOTNET_PerfMapEnabled", "02");
    /* By default .NET 10 announces stubs in blocks, and writes those records short. */
    if (!user_has_set(hints, "PerfMapStubGranularity"))
        hints_set(hints, "DOTNET_PerfMapStubGranularity", "2");
    if (user_has_set(hints, "PerfMapJitDumpPath"))
        return;
    AUTO(free) char *directory = hints_make_subdirectory(hints, dotnet_runtime.shared_subdirectory);
    if (directory)
        hints_set(hints, "DOTNET_PerfMapJitDumpPath", "%s", directory);
}

static bool wrote_for_us(const struct hints *hints, const struct announcement_file *file)
{
    return writer_has_our_value(hints, file, "DOTNET_PerfMapEnabled");
}

/* What is still in our directory was asked for by a script, which expects it in the usual place. */
static void clean_up(const struct hints *hints, int command_pid)
{
    (void)command_pid;
    const char *directory = hints_our_value(hints, "DOTNET_PerfMapJitDumpPath");
    if (directory)
        hand_over_files(directory, SHARED_TMP);
}

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .command = "dotnet",
    .binaries = LIST("libcoreclr.so"),
    .parse_name = parse_name,
    .add_hints = add_hints,
    .dies_at_file_limit = true,
    .wrote_for_us = wrote_for_us,
    .shared_subdirectory = "dotnet",
    .clean_up = clean_up,
    .compiler =
        {
            .tiers_up = true,
            .on_recompiling = "Look for dynamic methods, expression trees or load contexts that "
                              "are made anew each time, and keep one.",
            .on_low_tier = "Build in the Release configuration, and look for "
                           "MethodImplOptions.NoOptimization or an attached debugger.",
        },
    .how_to_get_names =
        "To get names, start it with DOTNET_PerfMapEnabled=2 DOTNET_PerfMapStubGranularity=2.",
};
