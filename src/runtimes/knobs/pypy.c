/* PyPy's --jit parameters. Its log's summary gives the statistics. */
#include "formats/pypy_summary.h"
#include "runtimes/knobs/tunable.h"
#include "runtimes/row.h"

#include <stdio.h>

/* The vectorizer and enable_opts are left alone, since PyPy does not vouch for them. */
static const struct knob knobs[] = {
    {"trace_limit", 6000, .min = 200, .max = 16384}, /* PyPy 7.3.11 refuses more. */
    {"trace_eagerness", 200, .min = 2, .max = 100000},
    {"function_threshold", 1619, .min = 10, .max = 1000000},
    {"threshold", 1039, .min = 10, .max = 1000000},
    {"inlining", 1, .max = 1},
    {"max_unroll_recursion", 7, .max = 30},
    {"decay", 40, .max = 1000},
    {"disable_unrolling", 200, .min = 10, .max = 20000},
    {"loop_longevity", 1000, .min = 100, .max = 1000000},
    {"retrace_limit", 0, .max = 20},
    {"max_retrace_guards", 15, .min = 1, .max = 200},
    {"max_unroll_loops", 0, .max = 8},
    {0},
};

static const struct suggestion suggestions[] = {
    {"aborts_too_long", 1, {{"trace_limit", 6}}},
    {"freed_loops", 5, {{"loop_longevity", 100}}},
    {"bridges", 40, {{"trace_eagerness", 20}}},
    {"compile_share",
     0.25,
     {{"threshold", 10}, {"function_threshold", 10}, {"trace_eagerness", 10}}},
    {"compile_share", 0.2, {{"inlining", 0}}},
    {"aborts_too_long", 1, {{"trace_limit", 0.15}}},
    {.moves =
         {{"threshold", 0.1}, {"function_threshold", 0.1}, {"trace_eagerness", 0.2}, {"decay", 0}}},
    {"compile_share", 0.15, {{"max_unroll_recursion", 0.15}}},
    {"compile_share", 0.4, {{"threshold", 1000}, {"function_threshold", 1000}}},
    {"compile_share", 0.15, {{"function_threshold", 100}}},
    {"compile_share", 0.15, {{"disable_unrolling", 0.05}}},
    {"bridges", 10, {{"trace_eagerness", 0.1}}},
    {0},
};

/* For a PyPy that a script starts. Every Python imports it, after it has read its options. */
#define SITECUSTOMIZE                                                                              \
    "import sys\n"                                                                                 \
    "here = '%s'\n"                                                                                \
    "if 'pypyjit' in sys.builtin_module_names:\n"                                                  \
    "    with open('/proc/self/cmdline', 'rb') as ours:\n"                                         \
    "        with open(here + '/" ARGUMENTS_FILE "', 'wb') as copy:\n"                             \
    "            copy.write(ours.read())\n"                                                        \
    "    for setting in '%s'.split():\n"                                                           \
    "        __import__('pypyjit').set_param(setting)\n"                                           \
    "sys.path[:] = [entry for entry in sys.path if entry != here]\n"                               \
    "this_module = sys.modules.pop('sitecustomize')\n"                                             \
    "import sitecustomize\n"

static void prepare(struct hints *hints, const struct run_wishes *wishes)
{
    const char *directory = hints_directory(hints);
    if (wishes->wants_statistics)
        hints_set(hints, "PYPYLOG", "jit-summary:%s/%%d.pypy", directory);
    if (wishes->is_direct)
        return;
    AUTO(free) char *path = xformat("%s/sitecustomize.py", directory);
    FILE *file = fopen(path, "we");
    if (!file)
        return;
    fprintf(file, SITECUSTOMIZE, directory, wishes->settings);
    fclose(file);
    hints_prepend_path(hints, "PYTHONPATH", directory);
}

static void take_summary(char *text, void *statistics)
{
    struct pypy_summary summary = pypy_summary_find(span_of(text), '\n');
    if (!summary.is_present)
        return;
    statistics_add(statistics, "compiles", (double)summary.traces);
    statistics_add(statistics, "loops", (double)summary.loops);
    statistics_add(statistics, "bridges", (double)summary.bridges);
    statistics_add(statistics, "guards", (double)summary.guards);
    statistics_add(statistics, "aborts", (double)summary.aborts);
    statistics_add(statistics, "aborts_too_long", (double)summary.aborts_too_long);
    statistics_add(statistics, "freed_loops", (double)summary.freed_loops);
    statistics_add(statistics, "compile_ns", (double)(uint64_t)(summary.compile_seconds * 1e9));
}

static bool collect(const char *directory, struct statistics *statistics, struct knob_space *space)
{
    (void)space;
    return read_each_file(directory, ".pypy", take_summary, statistics);
}

const struct tunable pypy_tunable = {
    .name = "PyPy",
    .runtime = &pypy_runtime,
    .option = "--jit ",
    .hook_variable = "PYTHONPATH",
    .valued_letters = "WX",
    .last_letters = "cm",
    .knobs = knobs,
    .suggestions = suggestions,
    .prepare = prepare,
    .collect = collect,
};
