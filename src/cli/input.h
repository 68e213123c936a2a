/* What the commands that read a profile have in common. */
#pragma once

#include "cli/command.h"
#include "cli/perf_data.h"
#include "cli/values.h"
#include "record/debug_info_choice.h"
#include "report/selection.h"

/* clang-format off */
/* -p always means a process that runs, and --pid alone one that is in a file. */
#define PROCESS_OPTION(pid, help) {"process", 'p', "PID", help, value_count, &(pid), .max = INT32_MAX}

/* Where no file can be meant, --pid is taken too, since perf and GDB spell -p so. */
#define PROCESS_OR_PID_OPTIONS(pid, help)                                                          \
    PROCESS_OPTION(pid, help), {"pid", 0, "PID", NULL, value_count, &(pid), .max = INT32_MAX}

#define SOURCE_OPTION(directory)                                                                   \
    {"source", 0, "DIR", "Look for source files here first", value_directory, .target = &(directory)}

#define PID_OPTION(pid)                                                                            \
    {"pid", 0, "PID", "Only this process", value_count, &(pid), .max = INT32_MAX}

#define FILTER_OPTIONS(filter)                                                                     \
    {"metric", 0, "METRIC", "What to count: samples, or of traced calls their time, calls, bytes " \
     "or allocations (default: the first that FILE has)", value_metric,                            \
     .target = &(filter).metric, .words = &metric_names[METRIC_SAMPLES]},                          \
    {"name", 0, "PATTERN", "Only stacks through a function whose name contains PATTERN, or fits "  \
     "its * and ?", value_text, .target = &(filter).name},                                         \
    {"thread", 0, "TID|NAME", "Only this thread", value_text, .target = &(filter).thread},         \
    PID_OPTION((filter).pid),                                                                      \
    {"state", 0, "STATE", "Only time spent so, in a profile recorded with --wall", value_choice,   \
     &(filter).state, .choices = thread_state_names},                                              \
    {"from", 0, "TIME", "Only from this time after the start: 1.5, 1.5s or 200ms", value_time,     \
     .target = &(filter).from_ns},                                                                 \
    {"to", 0, "TIME", "Only before this time", value_duration, .target = &(filter).to_ns}, \
    {"lines", .help = "Tell the source lines of a function apart", .target = &(filter).by_line},  \
    NO_INLINE_OPTION((filter).has_no_inlines),                                                     \
    PERF_DATA_OPTIONS

#define NO_INLINE_OPTION(has_no_inlines)                                                           \
    {"no-inline", .help = "Show machine frames only; an inlined call counts as its caller",        \
     .target = &(has_no_inlines)}

#define DEBUG_INFO_OPTION(choice)                                                                  \
    {"debug-info", 0, "WHICH", "Whose native lines and inlined calls to read; auto skips binaries "\
     "where that is slow", value_choice, &(choice), .choices = debug_info_choices}

#define JSON_OPTION(is_json) {"json", .help = "Print JSON", .target = &(is_json)}
/* clang-format on */

extern const char *const debug_info_choices[];

/* An enum metric. */
struct error *value_metric(const struct option_spec *option, const char *text);

/* Of --from and --to. */
struct error *check_time_span(uint64_t from_ns, uint64_t to_ns);

/* The max_operands of a command that merges its files. */
#define ANY_NUMBER_OF_FILES SIZE_MAX

/* The operands, which are all files, or the default. The list is ended by NULL. */
const char *const *input_paths(const struct invocation *call);

/* The first of those, for a command that takes one. */
const char *input_path(const struct invocation *call);

/* What to call them in a message. */
const char *input_name(const char *const *paths);

/* A core is no source of events. `what_for` ends "... which cannot be". */
struct error *input_refuse_cores(const char *const *paths, const char *what_for);

/* Adds advice to an error in reading the files, which may be NULL. */
struct error *input_explain(const struct invocation *call, struct error *error);

/* Merges all the files, and prints the profile's warnings. From here on, progress is shown. */
struct error *input_open(const struct invocation *call, struct profile **profile);

/* The first half of input_select: the profile, shaped as the filter asks. */
struct error *input_prepare(struct invocation *call, const struct sample_filter *filter,
                            struct profile **profile);

/* Opens the profile and applies the filter. Says so if it has nothing to count. The caller
 * frees both results, after an error too. */
struct error *input_select(struct invocation *call, const struct sample_filter *filter,
                           struct profile **profile, struct selection **selection);

/* For a command that needs machine code: an error if the profile has only traced calls. */
struct error *input_refuse_calls_alone(const struct profile *profile, const char *const *paths);

/* One line about the first finding, if the profile has any. */
void mention_findings(struct profile *profile, const char *const *paths);

/* "jitbeacon COMMAND FILE...", ready to paste into a shell. The caller frees it. */
char *command_line_for(const char *command, const char *const *paths);
