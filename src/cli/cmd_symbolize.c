#include "cli/input.h"
#include "cli/messages.h"
#include "report/symbolize/addr2line.h"

#include <errno.h>
#include <signal.h>

static struct addr2line_options settings;
static struct code_query query = {.elapsed_ns = LAST_LOADED};
static const char *path = "a.out", *section, *ignored_text;
static bool wants_version, ignored_switch;

static struct error *run_symbolize(struct invocation *call)
{
    if (wants_version) {
        fprintf(call->out.stream, "jitbeacon %s\n", jb_version());
        return NULL;
    }
    AUTO(elf_file_close) struct elf_file *binary = symbolizer_open_binary(path);
    AUTO(profile_close) struct profile *profile = NULL;
    if (!binary) {
        struct error *error = profile_open(path, &profile);
        if (error && error->os_errno == EACCES)
            return input_explain(call, error);
        if (error)
            return error_suggest(error, "give -e an ELF binary, a profile, a jitdump, a perf map "
                                        "or a journal");
        TRY(input_refuse_calls_alone(profile, (const char *[]){path, NULL}));
        print_notes(profile, NOTE_WARNING);
    }
    if (binary && (query.pid || query.elapsed_ns != LAST_LOADED))
        return usage_error(call, error_new("--at and --pid are for generated code, not a binary"));
    if (!binary && section)
        return usage_error(call, error_new("--section is for a binary, not generated code"));
    query.wants_function_names = settings.demangles;
    AUTO(symbolizer_close) struct symbolizer *symbolizer = NULL;
    struct error *refusal = binary ? symbolizer_of_binary(binary, section, &symbolizer)
                                   : symbolizer_of_profile(profile, query, &symbolizer);
    if (refusal)
        return error_wrap(refusal, "cannot look up addresses in %s", path);

    signal(SIGPIPE, SIG_DFL); /* The input may never end. */
    addr2line_answer(symbolizer, &settings, call->operands, call->out.stream);
    fflush(call->out.stream);
    /* Programs that run addr2line show its messages amid their own output. */
    AUTO(error_free) struct error *shortfall = symbolizer->shortfall(symbolizer);
    if (shortfall && !call->is_drop_in)
        error_print(shortfall);
    return NULL;
}

static const struct option_spec options[] = {
    {"exe", 'e', "FILE", "What the addresses are in (default a.out)", value_text, .target = &path},
    {"addresses", 'a', .help = "Print each address first", .target = &settings.shows_address},
    {"functions", 'f', .help = "Print function names", .target = &settings.shows_function},
    {"inlines", 'i', .help = "Also print the functions that the code was inlined into",
     .target = &settings.shows_inlined},
    {"demangle", 'C', .help = "Make names readable", .target = &settings.demangles,
     .ignores_value = true},
    {"pretty-print", 'p', .help = "Print one line for each frame", .target = &settings.is_pretty},
    {"basenames", 's', .help = "Leave out directories", .target = &settings.cuts_directories},
    {"section", 'j', "NAME", "Addresses count from the start of this section", value_text,
     .target = &section},
    {"at", 0, "TIME",
     "The generated code at this time after the start: 1.5, 1.5s or 200ms "
     "(default: the last at each address)",
     value_time, .target = &query.elapsed_ns},
    PID_OPTION(query.pid),
    {"version", 'V', .help = "Print the version", .target = &wants_version},
    /* The rest of addr2line's options change nothing here. */
    {"target", 'b', "FORMAT", NULL, value_text, .target = &ignored_text},
    {"recurse-limit", 'R', .target = &ignored_switch},
    {"no-recurse-limit", 'r', .target = &ignored_switch},
    {"recursion-limit", .target = &ignored_switch},
    {"no-recursion-limit", .target = &ignored_switch},
    {0},
};

static const struct example examples[] = {
    {"symbolize -e ./server -Cfip 0x4f2a1", "A function, and those that it was inlined into"},
    {"symbolize -e libfoo.so -f parse+0x1c", "An offset from a symbol"},
    {"symbolize -e jit-4242.dump -f --at 1.5s 0x7f3a10002040", "The generated code there, then"},
    {0},
};

const struct subcommand symbolize_command = {
    .name = "symbolize",
    .summary = "Turn addresses into functions, files and lines",
    .operands = "-e FILE [OPTIONS] [ADDRESS...]",
    .description =
        "Prints the source of each ADDRESS, in hex, or of each line of standard input, as GNU "
        "addr2line does. FILE is an ELF binary, or a profile, jitdump, perf map or journal. Run "
        "under the name addr2line, jitbeacon is this command.",
    .options = options,
    .examples = examples,
    .max_operands = SIZE_MAX,
    .run = run_symbolize,
};
