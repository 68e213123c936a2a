#include "cli/code_input.h"

#include "cli/input.h"
#include "cli/messages.h"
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
static bool looks_like_a_file(const char *operand)
{
    static const char *const patterns[] = {"-",       "/*",     "./*",        "../*",
                                           "*.jbp",   "*.dump", "*.jitdump",  "*.journal",
                                           "*.calls", "*.zst",  "*perf-*.map"};
    for (size_t i = 0; i < COUNT_OF(patterns) && !strchr(operand, ':'); i++)
        if (fnmatch(patterns[i], operand, 0) == 0)
            return true;
    return false;
}

/* A lone operand is a file if there is one, unless that is a program: `annotate main` must work
 * beside ./main. */
static bool names_a_file(const char *operand)
{
    return is_data_file(operand) || looks_like_a_file(operand) || access(DEFAULT_PROFILE, F_OK) < 0;
}

struct error *code_input_of(const struct invocation *call, uint32_t pid, bool has_name,
                            struct code_input *input)
{
    char **operands = call->operands;
    if (pid && operands[0] && (operands[1] || is_data_file(operands[0])))
        return error_suggest(error_new("give -p PID or a file, not both"),
                             "--pid PID chooses one process in a file");
    bool has_file = !pid && operands[0] && (has_name || operands[1] || names_a_file(operands[0]));
    *input = (struct code_input){pid, has_file ? operands[0] : NULL, operands[has_file]};
    if (has_name && input->name)
        return error_new("give a function's name once, with or without --name");
    return NULL;
}

struct error *code_input_open(const struct code_input *input, struct profile **profile)
{
    if (input->pid) {
        TRY(code_of_process((int)input->pid, profile));
        print_notes(*profile, NOTE_WARNING);
        return NULL;
    }
    struct invocation reading = {.operands = (char *[]){input->file, NULL}};
    struct error *error = input_open(&reading, profile);
    if (error && input->file && !input->name && access(input_path(&reading), F_OK) < 0 &&
        !strpbrk(input->file, "/."))
        return error_suggest(error, "give a file and a function; the file may be left out if it "
                                    "is " DEFAULT_PROFILE);
    return error;
}
