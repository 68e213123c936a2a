#include "base/progress.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "record/stacks.h"
#include "report/destination.h"
#include "report/export/export.h"

#include <sys/stat.h>

static struct {
    const struct export_format *format;
    const char *output;
    uint32_t running_pid;
    struct sample_filter filter;
    struct export_options options;
} settings = {.options.warn = message_print};

static struct error *value_format(const struct option_spec *option, const char *text)
{
    AUTO(vec) VEC(const char *) names = {0};
    for (const struct export_format *format = export_formats; format->name; format++)
        VEC_PUSH(names, format->name);
    VEC_PUSH(names, NULL);
    unsigned index = 0;
    TRY(value_choice(&(struct option_spec){.target = &index, .choices = names.items}, text));
    *(const struct export_format **)option->target = &export_formats[index];
    return NULL;
}

static struct term format_at(size_t index)
{
    return (struct term){export_formats[index].name, export_formats[index].summary};
}

static bool has_options_for_samples(void)
{
    const struct sample_filter *filter = &settings.filter;
    return filter->name || filter->thread || filter->state || filter->from_ns || filter->to_ns ||
           filter->by_line || filter->metric || settings.options.depth;
}

static struct error *export_sources(struct invocation *call, struct destination *output)
{
    if (has_options_for_samples() || settings.filter.pid || settings.filter.has_no_inlines)
        return usage_error(
            call, error_suggest(
                      error_new("--format %s keeps all that the files hold, so it takes no filter",
                                settings.format->name),
                      "give the filter to the command that reads the result"));
    TRY(input_refuse_cores(input_paths(call), "converted"));
    progress_enable();
    TRY(input_explain(
        call, settings.format->write_sources(input_paths(call), &settings.options, output)));
    return destination_commit(output);
}

static struct error *export_code(struct invocation *call, struct destination *output)
{
    if (has_options_for_samples())
        return usage_error(call, error_new("--format %s holds no samples, so of the filters only "
                                           "--pid applies",
                                           settings.format->name));
    AUTO(profile_close) struct profile *profile = NULL;
    if (settings.running_pid) {
        TRY(code_of_process((int)settings.running_pid, &profile));
        print_notes(profile, NOTE_WARNING);
    } else {
        TRY(input_open(call, &profile));
    }
    TRY(settings.format->write_code(profile, settings.filter.pid, destination_stream(output)));
    return destination_commit(output);
}

static struct error *run_export(struct invocation *call)
{
    if (!settings.format)
        return usage_error(call, error_new("export needs a format, such as --format folded"));
    if (settings.running_pid && (call->operands[0] || !settings.format->write_code))
        return usage_error(
            call, error_suggest(error_new("-p PID is for --format elf, in place of a file"),
                                "--pid PID chooses one process in a file"));
    /* Folded stacks have no sums, so their first frames are enough to keep events apart. */
    if (!perf_data_options.event && strcmp(settings.format->name, "folded") == 0)
        perf_data_options.event = REPLAY_ALL_EVENTS;
    AUTO(destination_close) struct destination *output = NULL;
    /* Like a recording, that holds the program's machine code. */
    mode_t mode = settings.format->write_sources ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    TRY(destination_open(settings.output, input_paths(call), mode, &output));
    if (settings.format->is_binary && isatty(destination_fd(output)))
        return usage_error(
            call, error_new("--format %s is binary: name a file with -o", settings.format->name));
    PROGRESS("writing %s", settings.output ? settings.output : settings.format->name);
    if (settings.format->write_sources)
        return export_sources(call, output);
    if (settings.format->write_code)
        return export_code(call, output);
    AUTO(profile_close) struct profile *profile = NULL;
    AUTO(selection_free) struct selection *selection = NULL;
    TRY(input_select(call, &settings.filter, &profile, &selection));
    settings.options.filter = settings.filter;
    settings.options.profile = profile;
    TRY(settings.format->write(selection, &settings.options, destination_stream(output)));
    return destination_commit(output);
}

static const struct option_spec options[] = {
    {"format", 'f', "FORMAT", "One of the formats below", value_format, .target = &settings.format},
    {"output", 'o', "OUT", "Write to this file, not to standard output", value_text,
     .target = &settings.output},
    PROCESS_OPTION(settings.running_pid, "With --format elf: a running process, instead of a file"),
    {"depth", 0, "N|all",
     "Keep a stack's outermost N frames and its innermost (default: all, unless that is huge)",
     value_limit, .target = &settings.options.depth},
    FILTER_OPTIONS(settings.filter),
    {0},
};

static const struct example examples[] = {
    {"export --format folded | flamegraph.pl > profile.svg", "Draw a flame graph"},
    {"export app.jbp --format folded --from 2s -o warm.folded", "Leave out the warm-up"},
    {"export --format folded --metric calls", "How often each traced path was called"},
    {"export --format pprof -o app.pb.gz", "Make a file for go tool pprof"},
    {"export --format firefox -o app.json", "Make one for the Firefox Profiler"},
    {"export a.jbp b.jbp perf.data --format jbp -o all.jbp", "Merge files into one"},
    {"export core --format elf -o jit.elf", "Make a file for GDB's add-symbol-file"},
    {0},
};

const struct subcommand export_command = {
    .name = "export",
    .summary = "Write a profile in another tool's format",
    .operands = "[FILE...] --format FORMAT [OPTIONS]",
    .description = "Converts FILE (default " DEFAULT_PROFILE
                   ") for another tool. Several files are merged. OUT is replaced "
                   "only once the export is complete.",
    .options = options,
    .examples = examples,
    .glossary = {"Formats", "FORMAT", format_at},
    .max_operands = ANY_NUMBER_OF_FILES,
    .run = run_export,
};
