/* The HotSpot JVM. adapters/jvm announces its code; the names read here are its own perf map's. */
#include "runtimes/hotspot.h"

/* "int Chain.hot_a(int, int)". The parameters stay, to keep overloads apart. */
static bool parse_name(const char *raw, struct code_name *name)
{
    name->function = span_of(raw);
    if (strcmp(raw, "Interpreter") == 0) {
        name->tier = TIER_INTERPRETED;
        return true;
    }
    if (ends_with(raw, " Runtime1 stub") || ends_with(raw, " throw_exception") ||
        starts_with(raw, "StubRoutines (") || starts_with(raw, "I2C/C2I adapters")) {
        name->tier = TIER_STUB;
        return true;
    }
    const char *space = raw + strcspn(raw, " (:");
    if (*space != ' ' || !ends_with(raw, ")"))
        return false;
    const char *method = space + 1, *open = method + strcspn(method, " (:");
    name->function = span_of(method);
    return *open == '(' && memchr(method, '.', (size_t)(open - method)) && !strchr(open, ':');
}

const struct runtime hotspot_runtime = {
    .name = "HotSpot",
    .command = "java",
    .binaries = LIST("libjvm.so"),
    .announcers = LIST("*/jitbeacon-jvm.so"),
    .parse_name = parse_name,
    .announces_late = true,
    .add_hints = hotspot_add_hints,
    .obstacle = hotspot_obstacle,
    .attach = hotspot_attach,
    .side_effect =
        "the JVM prints one line about JAVA_TOOL_OPTIONS, through which it gets our agent",
    .compiler =
        {
            .recompiles = RECOMPILES_AFTER_DEOPTIMIZING,
            .tiers_up = true,
            .has_plain_stubs = true,
            .announces_through_library = true,
            .on_deoptimizing =
                "Look for classes that are loaded late, and for types or branches that change from "
                "phase to phase. Flight Recorder's jdk.Deoptimization event has each reason.",
            .on_low_tier =
                "Split it if it is very large, and look for -XX:TieredStopAtLevel or a full code "
                "cache. -XX:+PrintCompilation prints the compiles that were skipped.",
        },
    .how_to_get_names = "To get names, have any script that sets JAVA_TOOL_OPTIONS keep what is in "
                        "it, or attach with 'record -p' to a JVM that allows it.",
};
