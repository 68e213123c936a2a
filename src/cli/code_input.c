#include "cli/code_input.h"

#include "base/span.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "formats/source.h"
#include "record/stacks.h"

#include <fnmatch.h>
#include <sys/stat.h>

static bool is_data_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode) &&
           (!(status.st_mode & S_IXUSR) || strchr(path, '.'));
}

/* So that a slip in a file's name is not taken for a function. "console.log" may be one. */
static bool is_named_like_a_profile(const char *operand)
{
    static const char *const patterns[] = {"-",           "/dev/*",     "*.jbp",      "*.dump",
                                           "*.jitdump",   "*.journal",  "*.calls",    "*.zst",
                                           "*perf-*.map", "*perf.data", "*perf.data*"};
    for (size_t i = 0; i < COUNT_OF(patterns) && !strchr(operand, ':'); i++)
        if (fnmatch(patterns[i], operand, 0) == 0)
            return true;
    return false;
}

static bool looks_like_a_path(const char *operand)
{
    return !strchr(operand, ':') &&
           (starts_with(operand, "/") || starts_with(operand, "./") || starts_with(operand, "../"));
}

/* A lone operand is a file if there is one, unless that is a program: `annotate main` must work
 * beside ./main. */
static bool names_a_file(const char *operand)
{
    return is_data_file(operand) || is_named_like_a_profile(operand) ||
           looks_like_a_path(operand) || access(DEFAULT_PROFILE, F_OK) < 0;
}

/* After a file, it takes more: `code app.jbp parse` must work beside any ./parse. */
static bool names_another_file(const char *operand)
{
    struct stat status;
    if (is_named_like_a_profile(operand))
        return true;
    if (stat(operand, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    CLEANUP(source_close) struct opened_source source;
    AUTO(error_free) struct error *error = source_open(operand, &source);
    return !error && source.format;
}

struct error *code_input_of(struct invocation *call, uint32_t pid, bool has_name,
                            struct code_input *input)
{
    char **operands = call->operands, **last = operands;
    if (pid && operands[0] && (operands[1] || is_data_file(operands[0])))
        return error_suggest(error_new("%s takes -p PID or a file, not both", call->command->name),
                             "--pid PID chooses one process in a file");
    while (last[0] && last[1])
        last++;
    bool ends_in_file =
        !pid && *last &&
        (last == operands ? has_name || names_a_file(*last) : names_another_file(*last));
    *input = (struct code_input){pid, ends_in_file ? NULL : TAKE(*last)};
    if (has_name && input->name)
        return error_new("give a function's name once, with or without --name");
    return NULL;
}

struct error *code_input_open(const struct invocation *call, const struct code_input *input,
                              struct profile **profile)
{
    if (input->pid) {
        TRY(code_of_process((int)input->pid, profile));
        print_notes(*profile, NOTE_WARNING);
        return NULL;
    }
    struct error *error = input_open(call, profile);
    const char *file = call->operands[0];
    if (error && file && !input->name && access(file, F_OK) < 0 && !strpbrk(file, "/."))
        return error_suggest(error, "give a file and a function; the file may be left out if it "
                                    "is " DEFAULT_PROFILE);
    return error;
}
