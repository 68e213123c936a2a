/* Ruby's YJIT. Only its names are read: its switch would also turn the JIT on. */
#include "runtimes/row.h"

/* "[JIT] hot_a@chain.rb:4" is one basic block. Its line is left out, so that blocks add up. */
static bool parse_name(const char *raw, struct code_name *name)
{
    struct span text = span_of(raw);
    if (!take_prefix(&text, "[JIT] "))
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

const struct runtime yjit_runtime = {
    .name = "Ruby",
    .command = "ruby",
    .binaries = LIST("ruby", "ruby[0-9]*", "libruby*.so*"),
    .parse_name = parse_name,
    .how_to_get_names = "To get names, start it with --yjit-perf, which turns YJIT on.",
};
