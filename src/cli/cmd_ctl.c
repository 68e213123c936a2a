#include "base/clock.h"
#include "cli/ctl_changes.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/spelling.h"
#include "record/control.h"
#include "record/stats.h"
#include "report/ctl/statistics.h"

static struct {
    uint32_t pid;
    uint64_t timeout_ns;
    size_t limit;
    bool is_json;
} settings = {.timeout_ns = NS_PER_S};

struct action;

struct job {
    struct invocation *call;
    const struct action *action;
    char *const *words; /* Those after the action's name. */
    struct control *control;
    struct ctl_output output;
};

struct action {
    const char *name;
    const char *needs; /* NULL if it needs no more words. */
    bool takes_words;
    struct error *(*run)(const struct job *job);
    change_planner *plan;
    struct term help;
};

static struct error *run_list(const struct job *job)
{
    ctl_print_state(&job->output, &job->control->state);
    return NULL;
}

static struct error *run_get(const struct job *job)
{
    for (char *const *name = job->words; *name; name++) {
        struct error *error = check_knob_name(&job->control->state, *name);
        if (error)
            return usage_error(job->call, error);
    }
    ctl_print_values(&job->output, &job->control->state, job->words);
    return NULL;
}

/* It needs no control page. */
static struct error *run_stats(const struct job *job)
{
    CLEANUP(running_process_close) struct running_process process;
    TRY(running_process_open((int)settings.pid, &process));
    AUTO(free) struct jbi_snapshot *snapshot = NULL;
    TRY(stats_read(process.live_tid, &snapshot));
    ctl_print_statistics(&job->output, snapshot, settings.limit);
    return NULL;
}

static void explain_pending(const struct running_process *process)
{
    struct proc_stat stat = {0};
    proc_read_stat(process->live_tid, &stat);
    if (stat.state == 'T' || stat.state == 't')
        print_detail("process %d is stopped, and will serve it when it goes on", process->pid);
    else
        print_detail("it stays queued until the JIT next polls, which a blocked one does not");
    print_detail("'jitbeacon ctl -p %d' shows what is pending; --timeout waits longer",
                 process->pid);
}

static struct error *run_changes(const struct job *job)
{
    const struct steering_state *state = &job->control->state;
    AUTO(vec) change_list changes = {0};
    struct error *error = job->action->plan(state, job->words, &changes);
    if (error)
        return usage_error(job->call, error);
    if (!changes.count)
        message_print("there is nothing to change");
    control_change(job->control, &changes, settings.timeout_ns);
    ctl_print_changes(&job->output, state, &changes);
    bool has_pending = false;
    VEC_FOR (change, changes) {
        if (change->outcome == CHANGE_APPLIED)
            continue;
        AUTO(free) char *text = change_text(state, change);
        AUTO(free) char *obstacle = change_obstacle(change);
        bool is_pending = change->outcome == CHANGE_PENDING;
        message_print("'%s' %s: %s", text, is_pending ? "is pending" : "failed", obstacle);
        has_pending |= is_pending;
        job->call->exit_status = EXIT_FAILURE;
    }
    if (has_pending)
        explain_pending(&job->control->process);
    return NULL;
}

static const struct action actions[] = {
    {"list",
     NULL,
     false,
     run_list,
     NULL,
     {"list", "Knobs, rules, sinks and pending requests (the default)"}},
    {"set",
     "NAME=VALUE",
     true,
     run_changes,
     plan_set,
     {"set NAME=VALUE...", "Set knobs; also 'set NAME VALUE', or just NAME=VALUE"}},
    {"get", "a knob's name", true, run_get, NULL, {"get NAME...", "Print their values"}},
    {"reset",
     NULL,
     true,
     run_changes,
     plan_reset,
     {"reset [NAME...]", "Put knobs, or all of them, back to their defaults"}},
    {"bar",
     "a pattern",
     true,
     run_changes,
     plan_bar,
     {"bar PATTERN...", "Do not compile NAME[@FILE[:LINE]]; * and ? are wild"}},
    {"allow",
     "a pattern",
     true,
     run_changes,
     plan_allow,
     {"allow PATTERN...", "Let them be compiled"}},
    {"stats",
     NULL,
     false,
     run_stats,
     NULL,
     {"stats", "Totals, functions, live code and recent events"}},
    {"enable",
     "a list of sinks",
     true,
     run_changes,
     plan_enable,
     {"enable LIST", "Switch on sinks or tracing, such as jitdump,calls"}},
    {"disable",
     "a list of sinks",
     true,
     run_changes,
     plan_disable,
     {"disable LIST", "Switch them off"}},
};

static struct error *choose_action(struct job *job)
{
    const char *first = job->words[0];
    bool is_implied = !first || strchr(first, '=');
    struct spelling spelling = {.typed = !is_implied ? first : first ? "set" : "list"};
    job->words += !is_implied;
    for (const struct action *action = actions; action < actions + COUNT_OF(actions); action++) {
        spelling_consider(&spelling, action->name);
        if (strcmp(action->name, spelling.typed) != 0)
            continue;
        job->action = action;
        if (action->needs && !job->words[0])
            return error_new("%s needs %s", action->name, action->needs);
        if (!action->takes_words && job->words[0])
            return error_new("unexpected argument '%s'", job->words[0]);
        return NULL;
    }
    struct error *error = error_new("unknown action '%s'", spelling.typed);
    return spelling.nearest ? error_suggest(error, "did you mean '%s'?", spelling.nearest) : error;
}

static struct error *run_ctl(struct invocation *call)
{
    if (!settings.pid)
        return usage_error(call, error_suggest(error_new("ctl needs -p PID"),
                                               "for example: jitbeacon ctl -p 4242"));
    struct job job = {call, .words = call->operands,
                      .output = {&call->out, settings.pid, settings.is_json}};
    struct error *misuse = choose_action(&job);
    if (misuse)
        return usage_error(call, misuse);
    if (job.action->run == run_stats)
        return run_stats(&job);
    CLEANUP(control_close) struct control control;
    TRY(control_open((int)settings.pid, &control));
    job.control = &control;
    return job.action->run(&job);
}

static const struct option_spec options[] = {
    PROCESS_OR_PID_OPTIONS(settings.pid, "A running process"),
    {"timeout", 0, "TIME", "Wait this long for a change to take effect (default 1s)", value_time,
     .target = &settings.timeout_ns},
    {"limit", 'n', "N|all", "How many rows in each table of stats (default 10; in JSON, all)",
     value_limit, .target = &settings.limit},
    JSON_OPTION(settings.is_json),
    {0},
};

static struct term action_at(size_t index)
{
    return index < COUNT_OF(actions) ? actions[index].help : (struct term){0};
}

static const struct example examples[] = {
    {"ctl -p 4242", "What can be changed"},
    {"ctl -p 4242 set threshold=200", "Set a knob"},
    {"ctl -p 4242 bar 'parse_*'", "Stop compiling some functions"},
    {"ctl -p 4242 stats", "What the JIT has done so far"},
    {0},
};

const struct subcommand ctl_command = {
    .name = "ctl",
    .summary = "Read and set a running JIT's knobs, and see its statistics",
    .operands = "-p PID [ACTION] [OPTIONS]",
    .description =
        "Steers a JIT that declares knobs to libjitbeacon, or PyPy started with 'pypy3 -m "
        "jitbeacon'. The exit status is 0 only once a change has taken effect. One that the "
        "process "
        "has not served in time stays queued, and is reported as pending with status 1.",
    .options = options,
    .examples = examples,
    .glossary = {"Actions", "ACTION", action_at},
    .max_operands = SIZE_MAX,
    .run = run_ctl,
};
