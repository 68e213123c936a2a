#include "cli/top_session.h"

#include "base/clock.h"
#include "cli/messages.h"
#include "cli/top_terminal.h"
#include "record/signals.h"
#include "report/fields.h"

#include <errno.h>
#include <pthread.h>

#define FIRST_REFRESH_NS (250 * NS_PER_MS)
#define PATIENCE_NS (2 * NS_PER_S)

/* Refreshes come less often, rather than take more than this part of a processor. */
enum { INTERVAL_PER_COST = 10 };

/* More would push the command's last output off the screen. */
enum { ROWS_AFTER_THE_VIEW = 5 };

struct top_session {
    struct record_watcher watcher;
    const struct top_options *options;
    struct top_result *result;
    struct monitor monitor;
    struct top_terminal terminal;
    int pid;
    uint64_t due_ns, rested_ns, end_ns;
    uint32_t snapshots;
    bool is_ending, is_done; /* The second: the last snapshot that was asked for is out. */
    int next_signal;         /* For the command. */
    uint64_t patience_ends_ns;
};

/* The recorder's lines have no context, and wait here while the view is on the screen. */
static struct {
    pthread_mutex_t lock;
    bool are_held;
    VEC(char *) lines;
} told = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void tell(const char *line)
{
    enum { MAX_HELD_LINES = 100 };
    pthread_mutex_lock(&told.lock);
    if (!told.are_held)
        message_print("%s", line);
    else if (told.lines.count < MAX_HELD_LINES)
        VEC_PUSH(told.lines, xstrdup(line));
    pthread_mutex_unlock(&told.lock);
}

static void hold_told_lines(bool are_held)
{
    pthread_mutex_lock(&told.lock);
    told.are_held = are_held;
    for (size_t i = 0; !are_held && i < told.lines.count; i++) {
        message_print("%s", told.lines.items[i]);
        free(told.lines.items[i]);
    }
    if (!are_held)
        VEC_FREE(told.lines);
    pthread_mutex_unlock(&told.lock);
}

static void ask_to_end(struct top_session *session, int number)
{
    if (session->is_ending)
        return;
    session->is_ending = true;
    session->next_signal = session->result->ending_signal = number;
    session->patience_ends_ns = now_ns() + PATIENCE_NS;
    session->terminal.wanted = HOLDER_NOBODY;
}

static void print_snapshot(struct top_session *session, bool is_final)
{
    const struct top_options *options = session->options;
    const struct monitor *monitor = &session->monitor;
    bool shows_whole = is_final || options->shows_whole;
    CLEANUP(tally_clear)
    struct tally whole = shows_whole ? monitor_whole(monitor) : (struct tally){0};
    const struct tally *tally = shows_whole ? &whole : &monitor->window;
    AUTO(vec) tally_rows rows = snapshot_rows(tally, options->order, options->pattern);
    bool is_brief = session->terminal.keys && options->limit == DEFAULT_LIMIT;
    rows.count =
        MIN(rows.count, is_brief ? ROWS_AFTER_THE_VIEW : rows_to_show(options->limit, false));
    if (options->is_json) {
        snapshot_print_json(tally, monitor->profile, &rows, is_final, stdout);
    } else {
        struct terminal out = terminal_of(stdout, STDOUT_FILENO);
        AUTO(free) char *command = text_printable(monitor->profile->command);
        AUTO(free)
        char *title = xformat("%s to %s: %s", figure_clock(tally->from_ns).text,
                              figure_clock(tally->to_ns).text, command);
        terminal_put(&out, STYLE_BOLD, title);
        putchar('\n');
        snapshot_print_summary(tally, monitor->profile, &out);
        fputs(rows.count ? "\n" : "", stdout);
        snapshot_print_rows(tally, rows.items, rows.count, &out);
        fputs(is_final ? "" : "\n", stdout);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        session->result->write_errno = errno;
        session->is_done = true;
    }
}

static void refresh(struct top_session *session)
{
    uint64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    monitor_refresh(&session->monitor, now_ns());
    if (session->terminal.keys)
        browser_update(&session->terminal.browser);
    session->terminal.needs_drawing = true;
    used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
    session->rested_ns = now_ns() + (INTERVAL_PER_COST - 1) * used_ns;
}

static void refresh_if_due(struct top_session *session)
{
    const struct top_options *options = session->options;
    uint64_t time_ns = now_ns();
    if (time_ns < MAX(session->due_ns, session->rested_ns)) {
        if (history_is_full(session->monitor.history))
            refresh(session);
        return;
    }
    session->due_ns += options->interval_ns;
    session->due_ns = session->due_ns > time_ns ? session->due_ns : time_ns + options->interval_ns;
    refresh(session);
    if (session->is_ending)
        return;
    if (!session->terminal.keys)
        print_snapshot(session, false);
    bool has_enough = ++session->snapshots == options->count;
    session->is_done |= has_enough && !session->terminal.keys;
    if (has_enough || session->is_done)
        ask_to_end(session, SIGTERM);
}

static void suspend(struct top_session *session, bool with_whole_job)
{
    bool has_command = session->terminal.console != NULL;
    if (!has_command && strcmp(session->monitor.profile->sampler, "ptrace") == 0) {
        session->terminal.browser.notice = "Not suspended: a traced process would stop as well.";
        session->terminal.needs_drawing = true;
        return;
    }
    top_terminal_release(&session->terminal);
    /* Nothing less stops a group whose parent is in another session. */
    if (has_command)
        kill(-session->pid, SIGSTOP);
    signals_stop(with_whole_job);
    if (has_command)
        kill(-session->pid, SIGCONT);
}

static void begin(struct top_session *session, int pid)
{
    const struct top_options *options = session->options;
    bool is_in_a_hurry = session->terminal.keys && !options->count;
    session->pid = pid;
    session->due_ns =
        now_ns() + MIN(options->interval_ns, is_in_a_hurry ? FIRST_REFRESH_NS : UINT64_MAX);
    hold_told_lines(session->terminal.keys != NULL);
    refresh(session);
}

static int look(struct record_watcher *watcher, int pid)
{
    struct top_session *session = (struct top_session *)watcher;
    if (!session->pid)
        begin(session, pid);
    refresh_if_due(session);
    enum request request =
        session->terminal.keys ? top_terminal_serve(&session->terminal) : REQUEST_NOTHING;
    if (request == REQUEST_REFRESH)
        refresh(session);
    if (request == REQUEST_SUSPEND)
        suspend(session, true);
    if (request == REQUEST_QUIT || session->terminal.is_lost)
        ask_to_end(session, session->terminal.is_lost ? SIGHUP : SIGTERM);
    if (session->patience_ends_ns && now_ns() > session->patience_ends_ns) {
        message_print("waiting for process %d to end; Ctrl-C kills it", pid);
        session->patience_ends_ns = 0;
    }
    int number = session->next_signal;
    session->next_signal = 0;
    return number;
}

static bool take_signal(struct record_watcher *watcher, int number)
{
    struct top_session *session = (struct top_session *)watcher;
    struct top_terminal *terminal = &session->terminal;
    if (session->is_ending && (number == SIGINT || number == SIGQUIT)) {
        session->next_signal = session->result->ending_signal = SIGKILL;
        return true;
    }
    if (!terminal->keys || !session->pid)
        return false;
    switch (number) {
    case SIGINT:
    case SIGQUIT:
    case SIGTERM:
    case SIGHUP:
        ask_to_end(session, number == SIGHUP ? SIGHUP : SIGTERM);
        return true;
    case SIGTSTP:
        suspend(session, false);
        return true;
    case SIGCONT: /* Someone else may have drawn, and set the modes. */
        top_terminal_release(terminal);
        __attribute__((fallthrough));
    case SIGWINCH:
        if (terminal->console)
            console_copy_size(terminal->console, STDOUT_FILENO);
        terminal->needs_drawing = true;
        return true;
    default:
        return number == SIGTTIN || number == SIGTTOU;
    }
}

static void prepare_command(struct record_watcher *watcher)
{
    const struct top_session *session = (struct top_session *)watcher;
    if (session->terminal.console)
        console_adopt(session->terminal.console);
    else
        dup2(STDERR_FILENO, STDOUT_FILENO); /* Standard output has the snapshots. */
}

static void end(struct record_watcher *watcher)
{
    struct top_session *session = (struct top_session *)watcher;
    session->end_ns = now_ns();
    top_terminal_leave(&session->terminal);
    hold_told_lines(false);
}

static void sum_up(struct top_session *session)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    monitor_refresh(&session->monitor, session->end_ns);
    if (!session->is_done && !session->terminal.is_lost)
        print_snapshot(session, true);
    print_notes(session->monitor.profile, NOTE_WARNING);
    print_notes(session->monitor.profile, NOTE_INFO);
}

struct error *top_session_run(const struct top_options *options, struct top_result *result)
{
    struct top_session session = {
        .options = options, .result = result, .monitor = monitor_of(options->window_ns)};
    session.watcher = (struct record_watcher){history_sink(session.monitor.history),
                                              prepare_command, look, take_signal, end};
    monitor_choose_thread(&session.monitor, options->tid);
    struct record_options record = options->record;
    record.watcher = &session.watcher;
    record.tell = tell;
    struct browser *browser = &session.terminal.browser;
    *browser = (struct browser){&session.monitor, options->order, options->shows_whole, !record.pid,
                                .has_unicode = terminal_of(stdout, STDOUT_FILENO).has_unicode};
    text_append(&browser->filter, span_of(options->pattern ? options->pattern : ""));

    struct error *error = options->is_plain || options->is_json
                              ? NULL
                              : top_terminal_open(&session.terminal, !record.pid);
    if (!error)
        error = (record.pid ? record_attach : record_run)(&record, &result->record);
    if (!error)
        sum_up(&session);
    top_terminal_close(&session.terminal);
    monitor_free(&session.monitor);
    return error;
}
