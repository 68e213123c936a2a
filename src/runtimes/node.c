/* Node.js. Every Node loads adapters/node, which writes a jitdump to our directory. V8's own
 * jitdump also has source lines, but goes to the working directory, and where that is read-only V8
 * prints a log on standard output. So only a Node that we start ourselves is asked for it. */
#include "runtimes/adapters.h"
#include "runtimes/lookahead.h"
#include "runtimes/row.h"
#include "runtimes/v8_names.h"

/* Node takes an underscore for a dash. This spelling tells our switch from the user's. */
#define OUR_PERF_PROF "--perf_prof "

static bool has_option(const struct hints *hints, const char *option)
{
    const char *options = hints_user_value(hints, "NODE_OPTIONS");
    AUTO(free) char *shebang = lookahead_shebang(hints);
    return any_contains(hints_arguments(hints), option) || (options && strstr(options, option)) ||
           (shebang && strstr(shebang, option));
}

static bool has_any_option(const struct hints *hints, const char *const *options)
{
    for (; *options; options++)
        if (has_option(hints, *options))
            return true;
    return false;
}

static bool is_node(const char *path)
{
    return strcmp(file_name_of(path), "node") == 0 || strcmp(file_name_of(path), "nodejs") == 0;
}

static bool command_is_node(const struct hints *hints)
{
    AUTO(free) char *shebang = lookahead_shebang(hints);
    if (!shebang) {
        /* A version manager's "node" may be a link to a launcher. */
        AUTO(free) char *program = realpath(hints_program(hints), NULL);
        return program && is_node(program);
    }
    char *rest = shebang + strlen("#!");
    for (const char *word; (word = strsep(&rest, " \t"));)
        if (word[0] && word[0] != '-' && strcmp(file_name_of(word), "env") != 0)
            return is_node(word);
    return false;
}

static bool can_use_v8_dump(const struct hints *hints)
{
    /* The user's own logs must stay as they are, and a Node that only starts others does not run
     * our script, which keeps the switch from spreading. */
    const char *const *in_the_way =
        LIST("--perf-prof", "--perf_prof", "--perf-basic", "--perf_basic", "--prof", "--log-",
             "--log_", "--logfile", "--jitless", "--lite", "--run", "--test", "--watch",
             "--build-snapshot", "--snapshot-blob", "-sea-config", "--build-sea");
    /* V8 would overwrite an old dump that has the same pid. */
    return command_is_node(hints) && !has_any_option(hints, in_the_way) &&
           directory_takes_jitdumps(".") && for_each_match(".", "jit-*.dump", NULL) == 0;
}

/* Node dies if its permission model or a policy refuses a preloaded script. */
static bool may_refuse_script(const struct hints *hints)
{
    const char *const *words = LIST("--permission", "--experimental-permission",
                                    "--experimental-policy", "\"permission\":");
    const char *options = hints_user_value(hints, "NODE_OPTIONS");
    return lookahead_finds(hints, words) ||
           (options && (strstr(options, "-permission") || strstr(options, "-policy")));
}

/* Node ignores NODE_OPTIONS in such a file once the environment has one. */
static bool would_hide_env_file(const struct hints *hints)
{
    return !hints_user_value(hints, "NODE_OPTIONS") && has_option(hints, "--env-file") &&
           lookahead_finds(hints, LIST("NODE_OPTIONS"));
}

/* Quotes are known since Node 12, so they are used only when needed. */
static char *quoted(const char *path)
{
    if (!strpbrk(path, " \"\\"))
        return xstrdup(path);
    char *text = xcalloc(2 * strlen(path) + 3, 1), *end = text;
    *end++ = '"';
    for (; *path; path++) {
        if (*path == '"' || *path == '\\')
            *end++ = '\\';
        *end++ = *path;
    }
    *end = '"';
    return text;
}

static void add_hints(struct hints *hints)
{
    if (would_hide_env_file(hints))
        return;
    const char *theirs = hints_user_value(hints, "NODE_OPTIONS");
    const char *space = theirs ? " " : "";
    theirs = theirs ? theirs : "";
    AUTO(free) char *script = adapter_find("node/preload.cjs");
    if (script && !may_refuse_script(hints)) {
        AUTO(free) char *argument = quoted(script);
        hints_set(hints, "NODE_OPTIONS", "%s--require %s%s%s",
                  can_use_v8_dump(hints) ? OUR_PERF_PROF : "", argument, space, theirs);
        if (hints_directory(hints))
            hints_set(hints, "JITBEACON_NODE_DIR", "%s", hints_directory(hints));
    } else if (has_any_option(hints, LIST("--permission", "--experimental-permission")) &&
               !has_any_option(hints, LIST("--permission-", "--allow-child", "--allow-worker")) &&
               can_use_v8_dump(hints)) {
        /* This Node can start no other, so the switch is safe without the script. */
        hints_set(hints, "NODE_OPTIONS", OUR_PERF_PROF "--interpreted-frames-native-stack%s%s",
                  space, theirs);
    }
}

static bool asked_for_v8_dump(const struct hints *hints)
{
    const char *options = hints_our_value(hints, "NODE_OPTIONS");
    return options && starts_with(options, OUR_PERF_PROF);
}

static bool wrote_for_us(const struct hints *hints, const struct announcement_file *file)
{
    return file->kind == ANNOUNCED_BY_JITDUMP && asked_for_v8_dump(hints) &&
           (file->environment ? writer_has_our_value(hints, file, "NODE_OPTIONS") &&
                                    !any_contains(file->arguments, "--perf-prof")
                              : file->is_of_command);
}

/* A Node that stopped before it ran our script has left its log, and perhaps its dump. */
static void clean_up(const struct hints *hints, int command_pid)
{
    if (!asked_for_v8_dump(hints))
        return;
    AUTO(free) char *dump = xformat("jit-%d.dump", command_pid);
    AUTO(free) char *log = xformat("isolate-0x*-%d-v8.log", command_pid);
    remove_own_file(dump);
    for_each_match(".", log, remove_own_file);
}

const struct runtime node_runtime = {
    .name = "Node",
    .command = "node",
    .binaries = LIST("node", "nodejs", "libnode.so*"),
    .parse_name = v8_parse_name,
    .add_hints = add_hints,
    .wrote_for_us = wrote_for_us,
    .clean_up = clean_up,
    .compiler =
        {
            .recompiles = RECOMPILES_AFTER_DEOPTIMIZING,
            .tiers_up = true,
            .keeps_baseline = true,
            .is_step = v8_is_step,
            .on_deoptimizing = "Give it values of one type, and objects with the same properties "
                               "in the same order. 'node --trace-deopt' prints each reason.",
            .on_low_tier = "Split it if it is very large, and look for flags such as --no-opt, "
                           "--max-opt or --jitless. 'node --trace-opt' prints what V8 decides.",
        },
    .how_to_get_names = "To get names, have any script that sets NODE_OPTIONS keep what is in it, "
                        "or start Node with --perf-prof --interpreted-frames-native-stack.",
};
