/* V8's names: "JS:*hot_a /dir/chain.js:4:15", "Builtin:ArrayMap", "JS:add-3-liftoff". */
#include "runtimes/v8_names.h"

#include "runtimes/row.h"

#include <ctype.h>
#include <stdio.h>

/* V8 cuts its names off at 4096 bytes. */
static _Thread_local char decoded[4096 + 16];

static bool take_function_tag(struct span *text, const char **tier)
{
    if (take_prefix(text, "InterpretedFunction:")) {
        *tier = TIER_INTERPRETED;
        return true;
    }
    return take_prefix(text, "JS:") || take_prefix(text, "LazyCompile:") ||
           take_prefix(text, "Function:") || take_prefix(text, "Eval:") ||
           take_prefix(text, "Script:");
}

static void take_tier_mark(struct span *text, struct code_name *name)
{
    /* "o" marks on-stack replacement, and "'" code that is specialised to one closure. */
    const char **tier = &name->tier;
    if (starts_with(text->text, "o+") || starts_with(text->text, "o*"))
        name->marks |= MARK_OSR;
    if (take_prefix(text, "~"))
        *tier = TIER_INTERPRETED;
    else if (take_prefix(text, "^"))
        *tier = TIER_BASELINE;
    else if (take_prefix(text, "+") || take_prefix(text, "o+"))
        *tier = TIER_MIDDLE;
    else if (take_prefix(text, "*") || take_prefix(text, "o*"))
        *tier = TIER_OPTIMIZED;
    else
        return;
    take_prefix(text, "'");
}

static bool starts_like_a_location(struct span text)
{
    if (text.length == 0 || take_prefix(&text, "/") || take_prefix(&text, "node:") ||
        take_prefix(&text, "data:"))
        return true;
    size_t scheme = 0;
    while (scheme < text.length &&
           (islower((uint8_t)text.text[scheme]) || text.text[scheme] == '-'))
        scheme++;
    text = span_between(text.text + scheme, span_end(text));
    return scheme > 0 && take_prefix(&text, "://");
}

/* Both the function and the script may have spaces in them. */
static const char *space_before_script(struct span text)
{
    if (text.length > 0 && text.text[0] == ' ')
        return text.text;
    const char *first = NULL, *second = NULL;
    for (const char *space = span_end(text);
         (space = memrchr(text.text, ' ', (size_t)(space - text.text)));) {
        if (starts_like_a_location(span_between(space + 1, span_end(text))))
            return space;
        second = first;
        first = space;
    }
    bool is_accessor = take_prefix(&text, "get ") || take_prefix(&text, "set ");
    return is_accessor && second ? second : first;
}

static struct span path_of_script(struct span script)
{
    if (!take_prefix(&script, "file://") || !memchr(script.text, '%', script.length) ||
        script.length > sizeof decoded)
        return script;
    size_t length = 0;
    for (const char *at = script.text, *end = span_end(script); at < end; at++) {
        long escaped = 0;
        if (*at == '%' && end - at > 2 && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]))
            escaped = strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
        decoded[length++] = (char)(escaped ? escaped : *at);
        at += escaped ? 2 : 0;
    }
    return (struct span){decoded, length};
}

static bool parse_wasm(struct span text, struct code_name *name)
{
    const char *tier = take_suffix(&text, "-liftoff")    ? TIER_BASELINE
                       : take_suffix(&text, "-turbofan") ? TIER_OPTIMIZED
                                                         : NULL;
    struct span bare = text;
    uint32_t index = 0;
    if (!tier || !take_last_number(&bare, '-', &index))
        return false;
    bool needs_index = bare.length == 0 || starts_with(bare.text, "<wasm-unnamed>");
    name->function = needs_index ? text : bare;
    name->tier = starts_with(text.text, "wasm-to-") ? TIER_STUB : tier;
    return true;
}

static void parse_function(struct span text, struct code_name *name)
{
    take_tier_mark(&text, name);
    uint32_t last = 0;
    if (take_last_number(&text, ':', &last)) {
        if (take_last_number(&text, ':', &name->line))
            name->column = last;
        else
            name->line = last;
        const char *space = space_before_script(text);
        if (space) {
            name->file = path_of_script(span_between(space + 1, span_end(text)));
            text = span_between(text.text, space);
        }
    }
    name->function = text.length ? text : span_of(ANONYMOUS_FUNCTION);
}

/* "RegExp.< src: 'a+' flags: 'g'". The sign tells one-byte from two-byte subjects. */
static bool parse_regexp(struct span text, struct code_name *name)
{
    if (!take_prefix(&text, "RegExp.< src: '") && !take_prefix(&text, "RegExp.> src: '"))
        return false;
    const char *quote = take_suffix(&text, "'") ? memrchr(text.text, '\'', text.length) : NULL;
    struct span source = quote ? span_between(text.text, quote) : text;
    struct span flags = span_of("");
    if (quote && take_suffix(&source, "' flags: "))
        flags = span_between(quote + 1, span_end(text));
    (void)snprintf(decoded, sizeof decoded, "RegExp:/%.*s/%.*s", (int)source.length, source.text,
                   (int)flags.length, flags.text);
    name->function = span_of(decoded);
    return true;
}

bool v8_parse_name(const char *raw, struct code_name *name)
{
    struct span text = span_of(raw);
    const char *colon = strchr(raw, ':');
    if (!colon || colon[1] == ':') /* C++, as in "JS::Call". */
        return false;
    name->function = text;
    if (take_function_tag(&text, &name->tier)) {
        if (!parse_wasm(text, name))
            parse_function(text, name);
        return true;
    }
    if (parse_regexp(text, name) || take_prefix(&text, "RegExp:"))
        name->tier = TIER_OPTIMIZED;
    else if (take_prefix(&text, "BytecodeHandler:"))
        name->tier = TIER_INTERPRETED;
    else if (take_prefix(&text, "Builtin:") || take_prefix(&text, "Stub:") ||
             take_prefix(&text, "Handler:") || take_prefix(&text, "Callback:"))
        name->tier = TIER_STUB;
    return name->tier != NULL;
}

bool v8_is_step(const char *function)
{
    /* Builtins go by their symbols while they run from the binary, and not from a copy. */
    struct span text = span_of(function);
    if (!take_prefix(&text, "Builtin:") && !take_prefix(&text, "Builtins_"))
        return starts_with(function, "BytecodeHandler:");
    return ends_with(function, "Handler") || strstr(function, "Baseline") ||
           strstr(function, "LoadIC") || strstr(function, "StoreIC");
}
