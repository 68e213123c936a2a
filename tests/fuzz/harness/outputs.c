#include "harness/outputs.h"

#include "formats/jbp.h"
#include "report/annotate/annotate.h"
#include "report/code/code.h"
#include "report/export/export.h"
#include "report/report/report.h"
#include "report/view/page.h"

#include <sys/mman.h>

enum { JSON_VARIANT = 0x80, NARROW_VARIANT = 0x40, OUTPUT_VARIANTS = 0x3f };
enum { CONVERTING_VARIANT = 0x27 }; /* It writes the events as a .jbp file, and makes no profile. */

static ssize_t discard(void *cookie, const char *bytes, size_t size)
{
    (void)cookie, (void)bytes;
    return (ssize_t)size;
}

struct terminal discarding_terminal(unsigned variant)
{
    static FILE *stream;
    if (!stream)
        stream = must_allocate(fopencookie(NULL, "w", (cookie_io_functions_t){.write = discard}));
    bool is_narrow = variant & NARROW_VARIANT;
    return (struct terminal){stream, is_narrow ? 60 : 0, is_narrow, is_narrow};
}

bool succeeded(struct error *error)
{
    if (!error)
        return true;
    REQUIRE(*error->what);
    error_free(error);
    return false;
}

struct use {
    struct profile *profile;
    struct terminal out;
    bool is_json;
};

static const struct report {
    struct report_options options;
    struct sample_filter filter;
} reports[] = {
    {.options.grouping = BY_FUNCTION},
    {.options.grouping = BY_BODY, .filter.metric = METRIC_SAMPLES},
    {.options.grouping = BY_TIER},
    {.options.grouping = BY_LIBRARY},
    {.options.grouping = BY_PROCESS},
    {.options.grouping = BY_PATH},
    {.options.is_tree = true},
    {.options.callers_of = "*"},
    {.options.paths_to = "*"},
    {.options.shows_threads = true},
    {.options.shows_gc = true, .filter.metric = METRIC_CALLS},
    {.options.shows_allocations = true, .filter.metric = METRIC_ALLOCATIONS},
    {.filter = {.by_line = true, .metric = METRIC_SAMPLES}},
    {.filter = {.has_no_inlines = true, .name = "o"}},
};

static struct error *print_report(const struct use *use, size_t index)
{
    struct report report = reports[index];
    report.options.min_percent = DEFAULT_MIN_PERCENT;
    report.options.is_json = use->is_json;
    if (report.filter.has_no_inlines)
        profile_drop_inlined(use->profile);
    if (report.filter.by_line)
        profile_split_by_line(use->profile);
    AUTO(selection_free) struct selection *selection = NULL;
    TRY(selection_new(use->profile, &report.filter, &selection));
    return report_print(selection, &report.options, &use->out);
}

/* After the views comes the story of the first function. */
static struct error *print_code(const struct use *use, size_t index)
{
    struct code_options options = {.is_json = use->is_json};
    if (index <= CODE_EVENTS)
        options.view = index;
    else if (use->profile->codes.count)
        options.name = use->profile->codes.items->name;
    return code_report_print(use->profile, &options, &use->out);
}

static void ignore_warning(const char *format, ...)
{
    (void)format;
}

/* SQLite's needs a file. */
static __typeof__(export_folded) *const exports[] = {
    export_folded, export_pprof,     export_speedscope, export_firefox,
    export_chrome, export_callgrind, export_svg,
};

static struct error *print_export(const struct use *use, size_t index)
{
    if (index == COUNT_OF(exports))
        return export_elf(use->profile, 0, use->out.stream);
    struct export_options options = {.warn = ignore_warning, .profile = use->profile};
    AUTO(selection_free) struct selection *selection = NULL;
    TRY(selection_new(use->profile, &options.filter, &selection));
    return exports[index](selection, &options, use->out.stream);
}

static struct error *print_listings(const struct use *use, size_t index)
{
    enum { MAX_BODIES = 4 };
    struct annotator_options options = {.at_ns = NO_TIME, .as_emitted = index};
    AUTO(annotator_close) struct annotator *annotator = NULL;
    TRY(annotator_open(use->profile, &options, &annotator));
    CLEANUP(choice_free) struct choice choice = {0};
    TRY(choice_make(annotator, NULL, true, &choice));
    return annotate_print(annotator, &choice,
                          &(struct annotate_options){.limit = MAX_BODIES, .is_json = use->is_json},
                          &use->out);
}

static struct error *print_page(const struct use *use, size_t index)
{
    (void)index;
    view_write_page(use->profile, "title", &(struct view_options){0}, use->out.stream);
    return NULL;
}

static const struct {
    struct error *(*print)(const struct use *use, size_t index);
    size_t count;
} outputs[] = {
    {print_report, COUNT_OF(reports)},
    {print_code, CODE_EVENTS + 2},
    {print_export, COUNT_OF(exports) + 1},
    {print_listings, 2},
    {print_page, 1},
};

/* The variants that are left over make no output, and so are the quickest. */
bool use_profile(struct profile *profile, unsigned variant)
{
    struct use use = {profile, discarding_terminal(variant), variant & JSON_VARIANT};
    size_t index = variant & OUTPUT_VARIANTS, kind = 0;
    while (kind < COUNT_OF(outputs) && index >= outputs[kind].count)
        index -= outputs[kind++].count;
    if (kind < COUNT_OF(outputs))
        succeeded(outputs[kind].print(&use, index));
    return profile->codes.count || profile->samples.count || profile->calls.paths.count;
}

bool use_builder(struct profile_builder *builder, unsigned variant)
{
    AUTO(profile_close) struct profile *profile = profile_builder_finish(builder);
    profile->format = "events";
    return use_profile(profile, variant);
}

static bool convert(const struct source_format *format, const struct source_file *file)
{
    AUTO(close) int fd = memfd_create("converted", MFD_CLOEXEC);
    struct jbp_writer *writer = jbp_writer_new(fd);
    bool is_read = succeeded(format->read(file, jbp_writer_sink(writer)));
    REQUIRE(jbp_writer_finish(writer) == 0);
    return is_read;
}

bool use_source(const struct source_format *format, const char *path, struct input input)
{
    if (!format->recognises(input.data, input.size))
        return false;
    struct source_file file = {path, input.data, input.size};
    if ((input.variant & OUTPUT_VARIANTS) == CONVERTING_VARIANT)
        return convert(format, &file);
    struct profile_builder *builder = profile_builder_new();
    if (succeeded(format->read(&file, profile_builder_sink(builder))))
        return use_builder(builder, input.variant);
    profile_close(profile_builder_finish(builder));
    return false;
}
