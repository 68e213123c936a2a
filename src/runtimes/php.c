/* PHP's opcache JIT. */
#include "runtimes/row.h"

/* Code outside any function is named by its file. */
static void name_function_or_file(struct span text, struct code_name *name)
{
    bool is_file = starts_with(text.text, "/");
    name->function = is_file ? span_of("{main}") : text;
    if (is_file)
        name->file = text;
    name->tier = TIER_OPTIMIZED;
}

/* "TRACE-1$hot_a$6" is a trace, "JIT$hot_a" a whole function, and "JIT$$leave_top" a stub. */
static bool parse_name(const char *raw, struct code_name *name)
{
    struct span text = span_of(raw);
    uint32_t number = 0;
    if (starts_with(raw, "JIT$$") || starts_with(raw, "jit$$") ||
        (starts_with(raw, "ESCAPE-") && take_last_number(&text, '-', &number))) {
        name->function = span_of(raw);
        name->tier = TIER_STUB;
        return true;
    }
    if (take_prefix(&text, "JIT$")) {
        name_function_or_file(text, name);
        return true;
    }
    if (!take_prefix(&text, "TRACE-"))
        return false;
    text = span_of(text.text + strspn(text.text, "0123456789"));
    if (!take_prefix(&text, "$"))
        return false;
    /* The line is where the trace starts, and would keep a function's traces from adding up. But
     * nothing else tells closures apart. */
    take_last_number(&text, '$', &number);
    name_function_or_file(text, name);
    if (take_suffix(&text, "{closure}"))
        name->line = number;
    return true;
}

const struct runtime php_runtime = {
    .name = "PHP",
    .binaries = BINARIES("php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*.so", "opcache.so"),
    .parse_name = parse_name,
    .how_to_get_names = "start it with -d opcache.jit_debug=0x10",
};
