#include "cli/code_input.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "report/annotate/annotate.h"
#include "report/fields.h"
#include "report/figure.h"
#include "report/top_rows.h"

#include <inttypes.h>

enum { BODIES_FOR_A_PERSON = 10 };

static struct annotator_options settings = {.at_ns = NO_TIME};
static struct annotate_options output;
static uint32_t running_pid;
static bool takes_all, is_raw;

static const char *const syntax_names[] = {[SYNTAX_INTEL] = "intel", [SYNTAX_ATT] = "att", NULL};

static struct error *check_usage(const struct invocation *call)
{
    if (settings.at_ns != NO_TIME && (running_pid || settings.as_emitted))
        return error_new("--at does not go with %s", running_pid ? "-p" : "--emitted");
    if (is_raw && (output.is_json || takes_all))
        return error_new("--raw writes one body's bytes, so it does not go with %s",
                         takes_all ? "--all" : "--json");
    if (is_raw && call->out.width)
        return error_suggest(error_new("--raw does not write to a terminal"),
                             "redirect it to a file; --bytes shows the bytes in a listing");
    return check_time_span(settings.filter.from_ns, settings.filter.to_ns);
}

static struct error *write_raw(struct annotator *annotator, const struct choice *choice,
                               FILE *stream)
{
    CLEANUP(code_image_free) struct code_image image = {0};
    uint32_t id = 0;
    TRY(annotate_find_bytes(annotator, choice, &id, &image));
    message_print("%s of %s, for the address 0x%" PRIx64, figure_counted(image.size, "byte").text,
                  body_function(&annotator->bodies, id)->name, image.address);
    if (choice->chosen.count > 1)
        print_detail("this is body %u, one of %zu; give an id or an address for another", id,
                     choice->chosen.count);
    if (image.caveat)
        print_detail("%s", image.caveat);
    if (image.is_unknown)
        print_detail("some of them are not those that ran; --bytes shows which");
    fwrite(image.bytes, 1, image.size, stream);
    return NULL;
}

static struct error *run_annotate(struct invocation *call)
{
    struct code_input input = {0};
    struct error *error = code_input_of(call, running_pid, false, &input);
    error = error ? error : check_usage(call);
    if (error)
        return usage_error(call, error);
    AUTO(profile_close) struct profile *profile = NULL;
    TRY(code_input_open(call, &input, &profile));
    TRY(input_refuse_calls_alone(profile, input_paths(call)));
    settings.live_pid = (int)running_pid;
    const char *name = input.name;
    if (name ? !*name : !takes_all && !profile->samples.count)
        return usage_error(call, error_suggest(error_new("which function?"),
                                               "give its name, or --all; 'jitbeacon code' lists "
                                               "the names"));
    AUTO(annotator_close) struct annotator *annotator = NULL;
    TRY(annotator_open(profile, &settings, &annotator));
    CLEANUP(choice_free) struct choice choice = {0};
    error = choice_make(annotator, name, takes_all, &choice);
    if (error && choice.candidates.count) {
        struct terminal messages = terminal_of(stderr, STDERR_FILENO);
        annotate_print_candidates(annotator, &choice, &messages);
        return error_suggest(error, "give a whole name, a body's id, an address or FILE:LINE; "
                                    "or add --all for all of them");
    }
    TRY(error);
    if (is_raw)
        return write_raw(annotator, &choice, call->out.stream);
    if (output.limit == DEFAULT_LIMIT)
        output.limit = takes_all || output.is_json ? NO_LIMIT : BODIES_FOR_A_PERSON;
    return annotate_print(annotator, &choice, &output, &call->out);
}

static const struct option_spec options[] = {
    PROCESS_OPTION(running_pid, "A running process, instead of a file"),
    {"all", .help = "Every function that NAME matches; without NAME, everything",
     .target = &takes_all},
    {"hot", .help = "Only the instructions near samples and changes",
     .target = &output.look.is_hot_only},
    {"syntax", 0, "SYNTAX", "For x86-64", value_choice, &settings.syntax, .choices = syntax_names},
    {"bytes", .help = "Show each instruction's bytes", .target = &output.look.shows_bytes},
    {"samples", .help = "Show numbers of samples, not shares", .target = &output.look.shows_counts},
    {"at", 0, "TIME", "The code as it was at this time after the start: 1.5, 1.5s or 200ms",
     value_time, .target = &settings.at_ns},
    {"emitted", .help = "The code as it was emitted, before any change",
     .target = &settings.as_emitted},
    SOURCE_OPTION(output.source_directory),
    PID_OPTION(settings.filter.pid),
    {"thread", 0, "TID|NAME", "Only this thread's samples", value_text,
     .target = &settings.filter.thread},
    {"from", 0, "TIME", "Only samples from this time on", value_time,
     .target = &settings.filter.from_ns},
    {"to", 0, "TIME", "Only samples before this time", value_duration,
     .target = &settings.filter.to_ns},
    {"limit", 'n', "N|all", "How many bodies (default 10; with --all or --json, all)", value_limit,
     .target = &output.limit},
    {"raw", .help = "Write the bytes of the hottest body, for another tool", .target = &is_raw},
    PERF_DATA_OPTIONS,
    JSON_OPTION(output.is_json),
    {0},
};

static const struct example examples[] = {
    {"annotate", "The hottest function in the last recording"},
    {"annotate parse --hot", "Where in parse the time goes"},
    {"annotate jit-4242.dump --all --syntax att", "Everything in a jitdump"},
    {"annotate -p 4242 app.js:12", "A function in a running process"},
    {"annotate parse --at 1.5 --raw > parse.bin", "Its bytes at one moment"},
    {0},
};

const struct subcommand annotate_command = {
    .name = "annotate",
    .summary = "Show a function's machine code with its samples, source and patches",
    .operands = "[FILE... | -p PID] [NAME] [OPTIONS]",
    .description =
        "Lists each compiled body of a function in FILE (default " DEFAULT_PROFILE "), hottest "
        "first. NAME is a name or a part of one, a pattern with * and ?, a body's id, an address "
        "or FILE:LINE. FILE may also be a jitdump, a journal of libjitbeacon or a PYPYLOG.",
    .options = options,
    .examples = examples,
    .max_operands = ANY_NUMBER_OF_FILES,
    .run = run_annotate,
};
