/* Ruby's YJIT and ZJIT. Their switches would turn the JIT on, so adapters/ruby works from inside.
 * The names that are read here are those of a map that the user has asked for. */
#include "runtimes/adapters.h"
#include "runtimes/row.h"

/* "[JIT] hot_a@chain.rb:4" is one basic block. Its line is left out, so that blocks add up. */
static bool parse_name(const char *raw, struct code_name *name)
{
    struct span text = span_of(raw);
    if (!take_prefix(&text, "[JIT] ") && !take_prefix(&text, "zjit::"))
        return false;
    const char *at = strchr(text.text, '@');
    uint32_t line = 0;
    if (!at || !take_last_number(&text, ':', &line)) {
        name->function = text;
        name->tier = TIER_STUB;
        return true;
    }
    at += at[1] == '@'; /* The unary operators are called "-@" and "+@". */
    name->function = span_between(text.text, at);
    name->file = span_between(at + 1, span_end(text));
    name->tier = TIER_OPTIMIZED;
    return true;
}

static bool disables_gems(const char *options)
{
    return options && strstr(options, "--disable") && strstr(options, "gem");
}

/* RUBYOPT stops a Ruby that cannot read the file. So it is only for the command itself, where the
 * adapter takes it away again. */
static bool needs_switch(const struct hints *hints)
{
    if (!starts_with(file_name_of(hints_program(hints)), "ruby"))
        return false;
    for (char *const *argument = hints_arguments(hints); *argument; argument++)
        if (disables_gems(*argument))
            return true;
    return disables_gems(hints_user_value(hints, "RUBYOPT"));
}

static void add_hints(struct hints *hints)
{
    AUTO(free) char *adapter = hints_directory(hints) ? adapter_find("ruby") : NULL;
    if (!adapter)
        return;
    /* The link's path is fit for any list, and leads nowhere once the recording is over. */
    AUTO(free) char *link = xformat("%s/ruby", hints_directory(hints));
    if (symlink(adapter, link) != 0)
        return;
    const char *theirs = hints_user_value(hints, "RUBYLIB");
    bool has_theirs = theirs && theirs[0];
    hints_set(hints, "RUBYLIB", "%s%s%s", link, has_theirs ? ":" : "", has_theirs ? theirs : "");
    if (needs_switch(hints)) {
        const char *options = hints_user_value(hints, "RUBYOPT");
        hints_set(hints, "RUBYOPT", "-r%s/preload.rb%s%s", link, options ? " " : "",
                  options ? options : "");
    }
}

const struct runtime yjit_runtime = {
    .name = "Ruby",
    .command = "ruby",
    .binaries = LIST("ruby", "ruby[0-9]*", "libruby*.so*"),
    .announcers = LIST("*/ruby/jitbeacon.so"),
    .parse_name = parse_name,
    .add_hints = add_hints,
    .dies_at_file_limit = true,
    .compiler = {.unit = COMPILES_BLOCKS, .announces_through_library = true},
    .how_to_get_names = "Names need Ruby 3.3 or later, run as the recorder's user, with RubyGems "
                        "on and our entry in RUBYLIB. "
                        "Or start it with --yjit-perf, which turns YJIT on.",
};
