#include "cli/help.h"
#include "cli/input.h"
#include "report/destination.h"
#include "report/export.h"

#include <sys/stat.h>

static struct {
    const struct export_format *format;
    const char *output;
    struct sample_filter filter;
} settings;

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

static void print_formats(const struct terminal *out)
{
    print_help_heading(out, "Formats");
    for (const struct export_format *format = export_formats; format->name; format++)
        print_help_row(out, format->name, format->summary);
}

static struct error *run_export(struct invocation *call)
{
    if (!settings.format)
        return usage_error(call, error_new("export needs a format, such as --format folded"));
    AUTO(destination_close) struct destination *output = NULL;
    TRY(destination_open(settings.output, input_path(call), DEFFILEMODE, &output));
    AUTO(profile_close) struct profile *profile = NULL;
    AUTO(selection_free) struct selection *selection = NULL;
    TRY(input_select(call, &settings.filter, &profile, &selection));
    TRY(settings.format->write(selection, destination_stream(output)));
    return destination_commit(output);
}

static const struct option_spec options[] = {
    {"format", 'f', "FORMAT", "One of the formats below", value_format, .target = &settings.format},
    {"output", 'o', "OUT", "Write to this file, not to standard output", value_text,
     .target = &settings.output},
    FILTER_OPTIONS(settings.filter),
    {0},
};

static const struct example examples[] = {
    {"export --format folded | flamegraph.pl > profile.svg", "Draw a flame graph"},
    {"export app.jbp --format folded --from 2s -o warm.folded", "Leave out the warm-up"},
    {0},
};

const struct subcommand export_command = {
    .name = "export",
    .summary = "Write a profile in another tool's format",
    .operands = "[FILE] --format FORMAT [OPTIONS]",
    .description = "Converts FILE (default " DEFAULT_PROFILE ") for another tool. OUT is replaced "
                   "only once the export is complete.",
    .options = options,
    .examples = examples,
    .print_more_help = print_formats,
    .max_operands = 1,
    .run = run_export,
};
