/* Erlang/OTP's BEAM, which also runs Elixir and Gleam. */
#include "base/file.h"
#include "runtimes/lookahead.h"
#include "runtimes/row.h"

#include <glob.h>

/* An atom is quoted, or is a word that starts in lower case. */
static bool starts_with_module(const char *text)
{
    if (text[0] == '\'')
        return strstr(text, "':") != NULL;
    const char *end = text + strcspn(text, ": /");
    return text[0] >= 'a' && text[0] <= 'z' && end[0] == ':' && end[1] != ':';
}

/* "chain:hot_a/3", with a "$" before it in a perf map. */
static bool parse_name(const char *raw, struct code_name *name)
{
    struct span text = span_of(raw);
    take_prefix(&text, "$");
    bool is_prologue = take_suffix(&text, "-CodeInfoPrologue");
    name->function = text;
    name->tier = TIER_STUB;
    if (take_prefix(&text, "global::"))
        return !strpbrk(text.text, " (:");
    if (take_suffix(&text, "::codeHeader") || take_suffix(&text, "::codeFooter"))
        return true;
    uint32_t arity = 0;
    if (!take_last_number(&text, '/', &arity))
        return false;
    if (!starts_with_module(text.text))
        return false;
    name->tier = is_prologue ? TIER_STUB : TIER_BASELINE;
    return true;
}

/* Whether `launcher` is ROOT/bin/erl, or beside it, in an installation built without the JIT. */
static bool lacks_jit(const char *launcher)
{
    if (!launcher)
        return false;
    AUTO(free)
    char *pattern =
        xformat("%.*s../erts-*/bin/beam.smp", (int)(file_name_of(launcher) - launcher), launcher);
    CLEANUP(globfree) glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) != 0)
        return false;
    CLEANUP(file_contents_close) struct file_contents emulator = {0};
    AUTO(error_free)
    struct error *error = file_contents_open(found.gl_pathv[found.gl_pathc - 1], &emulator);
    /* Among its first bytes are the names that it exports. */
    return !error && !memmem(emulator.data, emulator.size, "beamasm", strlen("beamasm"));
}

/* Without its JIT, an emulator of any release refuses +JPperf. */
static bool may_run_without_jit(const struct hints *hints)
{
    AUTO(free) char *erl = lookahead_which(hints, "erl");
    AUTO(free) char *program = realpath(hints_program(hints), NULL);
    return lacks_jit(erl) || lacks_jit(program) ||
           lookahead_finds(hints, LIST("-emu_flavor emu")) ||
           any_contains(hints_environment(hints), "-emu_flavor emu") ||
           any_contains(hints_arguments(hints), "-emu_flavor");
}

/* An emulator refuses to start on a flag that it does not know, so each release gets its own, in
 * the variable that only that release reads. Every flag of the user's comes later, and wins. */
enum { FIRST_JIT_RELEASE = 24, LAST_HINTED_RELEASE = 30 };

static const char *flags_for(int release, bool can_dump)
{
    if (release == 24)
        return can_dump ? "+JPperf dump" : "+JPperf map";
    if (release == 25) /* Its frame pointers come only with both files. */
        return can_dump ? "+JPperf true" : "+JPperf map";
    return can_dump ? "+JPperf dump +JPperf fp" : "+JPperf map +JPperf fp";
}

static void add_hints(struct hints *hints)
{
    if (!directory_is_writable(SHARED_TMP) || any_contains(hints_environment(hints), "+JPperf") ||
        may_run_without_jit(hints))
        return;
    bool can_dump = directory_takes_jitdumps(SHARED_TMP);
    for (int release = FIRST_JIT_RELEASE; release <= LAST_HINTED_RELEASE; release++) {
        AUTO(free) char *variable = xformat("ERL_OTP%d_FLAGS", release);
        const char *theirs = hints_user_value(hints, variable);
        hints_set(hints, variable, "%s %s", flags_for(release, can_dump), theirs ? theirs : "");
    }
}

static bool wrote_for_us(const struct hints *hints, const struct announcement_file *file)
{
    /* The launcher turns all flags into arguments. Ours come first: a format, then "fp". */
    size_t count = 0;
    for (char *const *argument = file->arguments; argument && argument[0] && argument[1];
         argument++)
        if (ends_with(*argument, "JPperf") && ++count > 1 && strcmp(argument[1], "fp") != 0)
            return false;
    return writer_has_our_value(hints, file, "ERL_OTP25_FLAGS");
}

const struct runtime erlang_runtime = {
    .name = "Erlang",
    .command = "erl",
    .binaries = LIST("beam.smp", "beam.jit", "beam.*.smp"),
    .parse_name = parse_name,
    .add_hints = add_hints,
    .dies_at_file_limit = true,
    .wrote_for_us = wrote_for_us,
    .side_effect = "+JPperf makes Erlang's code writable and executable at once (no W^X)",
    .compiler = {.recompiles = RECOMPILES_ROUTINELY},
    .how_to_get_names = "To get names, start it with ERL_FLAGS='+JPperf true'.",
};
