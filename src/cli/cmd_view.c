#include "cli/browser.h"
#include "cli/input.h"
#include "report/destination.h"
#include "report/view/page.h"

#include <sys/stat.h>

static const char *output_path;
static struct sample_filter filter;
static struct view_options page_options;

static struct error *write_page(struct invocation *call, const char *path, mode_t mode)
{
    AUTO(destination_close) struct destination *output = NULL;
    TRY(destination_open(path, input_paths(call), mode, &output));
    AUTO(profile_close) struct profile *profile = NULL;
    TRY(input_open(call, &profile));
    if (filter.has_no_inlines)
        profile_drop_inlined(profile);
    view_write_page(profile, file_name_of(input_path(call)), &page_options,
                    destination_stream(output));
    return destination_commit(output);
}

static struct error *run_view(struct invocation *call)
{
    if (output_path)
        return write_page(call, output_path, DEFFILEMODE);
    AUTO(free) char *path = NULL;
    TRY(browser_choose_path(input_path(call), &path));
    TRY(write_page(call, path, S_IRUSR | S_IWUSR));
    browser_open(path);
    return NULL;
}

static const struct option_spec options[] = {
    {"output", 'o', "OUT.html", "Write the page to this file, and open no browser", value_text,
     .target = &output_path},
    SOURCE_OPTION(page_options.source_directory),
    {"no-source", .help = "Put no source text in the page", .target = &page_options.has_no_source},
    NO_INLINE_OPTION(filter.has_no_inlines),
    PERF_DATA_OPTIONS,
    {0},
};

static const struct example examples[] = {
    {"view", "Look at the last recording"},
    {"view app.jbp -o app.html", "Make a page to attach to a bug report"},
    {0},
};

const struct subcommand view_command = {
    .name = "view",
    .summary = "Explore a profile in the browser",
    .operands = "[FILE...] [OPTIONS]",
    .description = "Turns FILE (default " DEFAULT_PROFILE ") into one page that works offline, "
                   "with a flame graph, a timeline, tables and each hot function's code. Without "
                   "-o it opens the page with $BROWSER, or else xdg-open.",
    .options = options,
    .examples = examples,
    .max_operands = ANY_NUMBER_OF_FILES,
    .run = run_view,
};
