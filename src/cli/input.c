#include "cli/input.h"

#include "base/progress.h"
#include "base/text.h"
#include "cli/messages.h"
#include "formats/core_file.h"
#include "record/stacks.h"
#include "report/figure.h"
#include "report/finding_words.h"

#include <errno.h>

const char *const debug_info_choices[] = {
    [DEBUG_INFO_AUTO] = "auto", [DEBUG_INFO_ALL] = "all", [DEBUG_INFO_NONE] = "none", NULL};

struct error *value_metric(const struct option_spec *option, const char *text)
{
    unsigned index = 0;
    TRY(value_choice(&(struct option_spec){.target = &index, .choices = option->words}, text));
    *(enum metric *)option->target = METRIC_SAMPLES + index;
    return NULL;
}

struct error *check_time_span(uint64_t from_ns, uint64_t to_ns)
{
    return to_ns && to_ns <= from_ns ? error_new("--to must be later than --from") : NULL;
}

const char *const *input_paths(const struct invocation *call)
{
    static const char *const default_paths[] = {DEFAULT_PROFILE, NULL};
    static char standard_input[] = "/dev/stdin";
    for (char **operand = call->operands; *operand; operand++)
        *operand = strcmp(*operand, "-") == 0 ? standard_input : *operand;
    return call->operands[0] ? (const char *const *)call->operands : default_paths;
}

const char *input_path(const struct invocation *call)
{
    return input_paths(call)[0];
}

const char *input_name(const char *const *paths)
{
    return paths[1] ? "the merged profile" : paths[0];
}

/* It has one sample of each thread. */
static struct error *open_core(const char *path, struct profile **profile)
{
    CLEANUP(stack_dump_free) struct stack_dump dump = {0};
    TRY(stacks_of_core(path, NULL, DEBUG_INFO_AUTO, &dump));
    dump.profile->end_ns = dump.profile->start_ns; /* It does not say when it was written. */
    *profile = TAKE(dump.profile);
    return NULL;
}

struct error *input_refuse_cores(const char *const *paths, const char *what_for)
{
    for (; *paths; paths++)
        if (core_file_is_at(*paths))
            return error_suggest(error_new("%s is a core, which cannot be %s", *paths, what_for),
                                 "give it alone to report, code or stack");
    return NULL;
}

struct error *input_explain(const struct invocation *call, struct error *error)
{
    if (!error || error_next_step(error))
        return error;
    if (error->os_errno == ENOENT)
        return error_suggest(error, "%s",
                             call->operands[0]
                                 ? "check the path"
                                 : "name a file, or make one with 'jitbeacon record -- CMD'");
    if (error->os_errno == EACCES)
        return error_suggest(error,
                             "run this as the file's owner; recordings and cores are private");
    return error;
}

struct error *input_open(const struct invocation *call, struct profile **profile)
{
    const char *const *paths = input_paths(call);
    if (paths[1])
        TRY(input_refuse_cores(paths, "merged"));
    progress_enable();
    TRY(input_explain(call, core_file_is_at(paths[0]) ? open_core(paths[0], profile)
                                                      : profile_open_merged(paths, profile)));
    print_notes(*profile, NOTE_WARNING);
    return NULL;
}

static bool has_warnings(const struct profile *profile)
{
    VEC_FOR (note, profile->notes)
        if (note->level == NOTE_WARNING)
            return true;
    return false;
}

static void explain_no_samples(const struct profile *profile, const char *const *paths)
{
    message_print("%s has no samples", input_name(paths));
    AUTO(free) char *code = command_line_for("code", paths);
    if (profile->codes.count)
        print_detail("it holds %s; to list them, run: %s",
                     figure_counted(profile->codes.count, "code load").text, code);
    else if (has_warnings(profile))
        print_detail("the warning above may say why; if so, record it again");
    else if (profile->period_ns)
        print_detail("the program hardly used the processor; give it more work, or raise -F");
}

struct error *input_prepare(struct invocation *call, const struct sample_filter *filter,
                            struct profile **profile)
{
    struct error *misuse = check_time_span(filter->from_ns, filter->to_ns);
    if (misuse)
        return usage_error(call, misuse);
    TRY(input_open(call, profile));
    if (filter->metric <= METRIC_SAMPLES &&
        !profile_has_metric(*profile, profile_default_metric(*profile)))
        explain_no_samples(*profile, input_paths(call));
    if (filter->has_no_inlines)
        profile_drop_inlined(*profile);
    if (filter->by_line)
        profile_split_by_line(*profile);
    return NULL;
}

struct error *input_select(struct invocation *call, const struct sample_filter *filter,
                           struct profile **profile, struct selection **selection)
{
    TRY(input_prepare(call, filter, profile));
    return selection_new(*profile, filter, selection);
}

struct error *input_refuse_calls_alone(const struct profile *profile, const char *const *paths)
{
    if (!profile->calls.paths.count || profile->codes.count || profile->samples.count)
        return NULL;
    AUTO(free) char *report = command_line_for("report", paths);
    return error_suggest(error_new("%s holds traced calls, and no machine code", input_name(paths)),
                         "see the calls with: %s; 'jitbeacon record --trace' keeps both", report);
}

void mention_findings(struct profile *profile, const char *const *paths)
{
    AUTO(free) char *findings = findings_in_brief(profile);
    AUTO(free) char *code = command_line_for("code", paths);
    if (findings)
        message_print("%s; see: %s", findings, code);
}

char *command_line_for(const char *command, const char *const *paths)
{
    enum { MAX_LISTED_PATHS = 4 };
    if (!paths[1] && strcmp(paths[0], DEFAULT_PROFILE) == 0)
        return xformat("jitbeacon %s", command);
    text_buffer line = {0};
    text_append(&line, span_of("jitbeacon "));
    text_append(&line, span_of(command));
    for (size_t i = 0; paths[i]; i++) {
        if (i == MAX_LISTED_PATHS) {
            text_append(&line, span_of(" ..."));
            break;
        }
        AUTO(free) char *word = text_shell_word(paths[i]);
        text_append(&line, span_of(*paths[i] == '-' ? " ./" : " "));
        text_append(&line, span_of(word));
    }
    return text_end(&line);
}
