/* The HotSpot JVM. Only its names are read. */
#include "runtimes/row.h"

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
    .parse_name = parse_name,
    .how_to_get_names =
        "To get names, run 'jcmd PID Compiler.perfmap' (Java 17 or later) just before you look, or "
        "start it with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
        "-XX:+PreserveFramePointer.",
};
