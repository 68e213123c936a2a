/* Erlang/OTP's BEAM, which also runs Elixir and Gleam. */
#include "runtimes/row.h"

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
    /* An atom is a word that starts in lower case, or is quoted. */
    if (text.text[0] == '\'' ? !strstr(text.text, "':")
                             : text.text[0] < 'a' || text.text[strcspn(text.text, ": /")] != ':')
        return false;
    name->tier = is_prologue ? TIER_STUB : TIER_BASELINE;
    return true;
}

/* An emulator refuses to start on a flag that it does not know, so each release gets its own, in
 * the variable that only that release reads. Every flag of the user's comes later, and wins. */
enum { FIRST_JIT_RELEASE = 24, FIRST_FRAME_POINTER_RELEASE = 25, LAST_HINTED_RELEASE = 30 };

static void add_hints(struct hints *hints)
{
    if (!directory_is_writable(SHARED_TMP) || any_contains(hints_environment(hints), "+JPperf"))
        return;
    const char *format = directory_takes_jitdumps(SHARED_TMP) ? "dump" : "map";
    for (int release = FIRST_JIT_RELEASE; release <= LAST_HINTED_RELEASE; release++) {
        AUTO(free) char *variable = xformat("ERL_OTP%d_FLAGS", release);
        const char *theirs = hints_user_value(hints, variable);
        hints_set(hints, variable, "+JPperf %s%s %s", format,
                  release >= FIRST_FRAME_POINTER_RELEASE ? " +JPperf fp" : "",
                  theirs ? theirs : "");
    }
}

static bool wrote_for_us(const struct hints *hints, const struct announcement_file *file)
{
    return writer_has_our_value(hints, file, "ERL_OTP25_FLAGS");
}

const struct runtime erlang_runtime = {
    .name = "Erlang",
    .binaries = BINARIES("beam.smp", "beam.jit", "beam.*.smp"),
    .parse_name = parse_name,
    .add_hints = add_hints,
    .wrote_for_us = wrote_for_us,
    .side_effect = "+JPperf made Erlang's code writable and executable at once (no W^X)",
    .how_to_get_names = "start it with ERL_FLAGS='+JPperf true'",
};
