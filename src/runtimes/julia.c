/* Julia, through LLVM's perf listener. */
#include "runtimes/row.h"

#include <sys/statvfs.h>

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

/* LLVM ends the process if a write to its dump has failed. */
static const char *obstacle(const struct hints *hints)
{
    enum { AMPLE_BYTES = 64 << 20 };
    const char *theirs = hints ? hints_user_value(hints, "JITDUMPDIR") : NULL;
    const char *directory = theirs || !hints ? theirs : hints_directory(hints);
    struct statvfs mount;
    if (!directory || statvfs(directory, &mount) < 0 || !mount.f_blocks ||
        mount.f_bavail * mount.f_frsize >= AMPLE_BYTES)
        return NULL;
    return "it would die if its list of names filled the disk; set TMPDIR, or JITDUMPDIR if you "
           "use "
           "that, to a place with 64 MiB free";
}

static void add_hints(struct hints *hints)
{
    if (hints_user_value(hints, "ENABLE_JITPROFILING") || obstacle(hints))
        return;
    const char *theirs = hints_user_value(hints, "JITDUMPDIR");
    AUTO(free)
    char *ours = theirs ? NULL : hints_make_subdirectory(hints, julia_runtime.shared_subdirectory);
    /* LLVM complains on standard error if it cannot write and map its dump. */
    if (theirs ? !directory_takes_jitdumps(theirs) : !ours)
        return;
    hints_set(hints, "ENABLE_JITPROFILING", "01"); /* The zero tells it from a script's. */
    if (ours)
        hints_set(hints, "JITDUMPDIR", "%s", ours);
}

static bool wrote_for_us(const struct hints *hints, const struct announcement_file *file)
{
    return file->kind == ANNOUNCED_BY_JITDUMP &&
           writer_has_our_value(hints, file, "ENABLE_JITPROFILING");
}

static void remove_if_empty(const char *directory)
{
    rmdir(directory);
}

static void clean_up(const struct hints *hints, int command_pid)
{
    (void)command_pid;
    const char *ours = hints_our_value(hints, "JITDUMPDIR");
    const char *theirs = hints_user_value(hints, "JITDUMPDIR");
    const char *home = hints_user_value(hints, "HOME");
    /* What is still in our directory was asked for by a script, which expects the usual place. */
    if (ours && home)
        hand_over_files(ours, home);
    if (theirs && hints_our_value(hints, "ENABLE_JITPROFILING") &&
        for_each_match(theirs, ".debug/jit/llvm-IR-jit-*", remove_if_empty) > 0) {
        for_each_match(theirs, ".debug/jit", remove_if_empty);
        for_each_match(theirs, ".debug", remove_if_empty);
    }
}

const struct runtime julia_runtime = {
    .name = "Julia",
    .command = "julia",
    .binaries = LIST("libjulia.so*", "libjulia-*.so*"),
    .parse_name = parse_name,
    .add_hints = add_hints,
    .obstacle = obstacle,
    .dies_at_file_limit = true,
    .wrote_for_us = wrote_for_us,
    .shared_subdirectory = "llvm",
    .clean_up = clean_up,
    .compiler = {.recompiles = RECOMPILES_ROUTINELY},
    .how_to_get_names = "To get names, start it with ENABLE_JITPROFILING=1.",
};
