/* PHP's opcache JIT. */
#include "base/file.h"
#include "runtimes/row.h"

#include <fcntl.h>
#include <glob.h>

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
    name->marks = MARK_TRACE;
    if (take_suffix(&text, "{closure}"))
        name->line = number;
    return true;
}

/* 0x10 asks for a perf map; the jitdump's flag would leave the code writable. The heading keeps the
 * user's own value: a bare [HOST] changes nothing, but with a value after it, what follows holds
 * only for a web host of that name. */
static const char settings[] = "[HOST${opcache.jit_debug}]\n"
                               "opcache.jit_debug=0x10\n";

static void add_hints(struct hints *hints)
{
    AUTO(free) char *directory = hints_make_subdirectory(hints, "php");
    if (!directory)
        return;
    AUTO(free) char *path = xformat("%s/jitbeacon.ini", directory);
    CLEANUP(auto_close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || file_write_all(fd, settings, strlen(settings)) != 0)
        return;
    /* An empty entry stands for the default directory, but an empty list for none at all. */
    const char *theirs = hints_user_value(hints, "PHP_INI_SCAN_DIR");
    hints_set(hints, "PHP_INI_SCAN_DIR", "%s%s%s", theirs ? theirs : "",
              theirs && !theirs[0] ? "" : ":", directory);
}

static bool file_sets_switch(const char *path)
{
    AUTO(free) char *text = file_read_text(path, NULL);
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (starts_with(line + strspn(line, " \t"), "opcache.jit_debug"))
            return true;
    return false;
}

/* `places` is a list of ini files and of directories that hold some, with colons between. */
static bool settings_set_switch(const struct hints *hints, const char *places)
{
    AUTO(free) char *copy = xstrdup(places ? places : "");
    char *rest = copy;
    for (const char *place; (place = strsep(&rest, ":"));) {
        if (!place[0] || hints_own_path(hints, place))
            continue;
        AUTO(free) char *pattern = xformat("%s{,/*.ini}", place);
        CLEANUP(globfree) glob_t found = {0};
        glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++)
            if (file_sets_switch(found.gl_pathv[i]))
                return true;
    }
    return false;
}

/* Only PHP knows which files it read, so a setting in any likely one keeps the map. */
static bool user_set_switch(const struct hints *hints, char *const *arguments,
                            char *const *environment)
{
    for (char *const *argument = arguments; argument && argument[0] && argument[1]; argument++)
        if ((strcmp(*argument, "-c") == 0 || strcmp(*argument, "--php-ini") == 0) &&
            settings_set_switch(hints, argument[1]))
            return true;
    return any_contains(arguments, "opcache.jit_debug") ||
           settings_set_switch(hints, environment_value(environment, "PHPRC")) ||
           settings_set_switch(hints, environment_value(environment, "PHP_INI_SCAN_DIR")) ||
           settings_set_switch(hints, "/etc/php/*/*{,/conf.d}:/{,usr/local/}etc/php*{,/conf.d}");
}

static bool wrote_for_us(const struct hints *hints, const struct announcement_file *file)
{
    char *const *arguments = file->arguments ? file->arguments : hints_arguments(hints);
    char *const *environment = file->environment ? file->environment : hints_environment(hints);
    return file->kind == ANNOUNCED_BY_PERF_MAP && hints_our_value(hints, "PHP_INI_SCAN_DIR") &&
           any_contains(environment, hints_directory(hints)) &&
           !user_set_switch(hints, arguments, environment);
}

const struct runtime php_runtime = {
    .name = "PHP",
    .command = "php",
    .binaries = LIST("php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*.so", "opcache.so"),
    .parse_name = parse_name,
    .add_hints = add_hints,
    .dies_at_file_limit = true,
    .wrote_for_us = wrote_for_us,
    .how_to_get_names = "To get names, start it with -d opcache.jit_debug=0x10.",
};
