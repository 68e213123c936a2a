#include "tune/log.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <sys/file.h>
#include <sys/stat.h>

static const char *const phase_names[] = {"baseline", "search", "repeat", "prune", "confirm"};
const char *const run_status_names[] = {"ok",     "stopped",          "crashed",
                                        "failed", "different_output", NULL};

json_t *string_json(const char *text)
{
    AUTO(free) char *valid = text_valid_utf8(text);
    return json_string(valid);
}

static json_t *number_json(double value)
{
    return value == floor(value) && fabs(value) <= 0x1p53 ? json_integer((json_int_t)value)
                                                          : json_real(value);
}

json_t *settings_json(const struct knob_space *space, const struct point *point)
{
    json_t *settings = must_allocate(json_object());
    for (size_t i = 0; i < space->count; i++) {
        const struct knob *knob = &space->knobs[i];
        double value = point->values[i];
        if (value != knob->base)
            json_object_set_new(settings, knob->name,
                                knob->choices ? string_json(knob->choices[(size_t)value])
                                              : number_json(value));
    }
    return settings;
}

static bool has_text(const json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcmp(value, text) == 0;
}

static json_t *first_line_json(const char *text)
{
    return json_loadb(text, strcspn(text, "\n"), 0, NULL);
}

static bool is_a_log(const char *text)
{
    json_auto_t *first = first_line_json(text);
    return has_text(first, "type", "start") || has_text(first, "type", "run");
}

static struct error *cannot_write(const char *path)
{
    return error_suggest(error_os(errno, "cannot write %s", path), "name another file with --log");
}

struct error *log_open(struct tune_log *log, const char *path)
{
    *log = (struct tune_log){.path = path, .file = fopen(path, "ae")};
    if (!log->file)
        return cannot_write(path);
    struct stat status;
    if (fstat(fileno(log->file), &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    if (flock(fileno(log->file), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_suggest(error_new("another tune is writing %s", path),
                             "wait for it, since each disturbs the other's times; or use --log");
    log->found = status.st_size ? file_read_text(path, NULL) : NULL;
    if (status.st_size && !(log->found && is_a_log(log->found)))
        return error_suggest(error_new("%s is there already, and is not a log of tune", path),
                             "name another file with --log, or remove it");
    return NULL;
}

/* Takes `line` over. */
static struct error *write_line(struct tune_log *log, json_t *line)
{
    json_dumpf(must_allocate(line), log->file, TUNE_JSON_FLAGS);
    json_decref(line);
    return fputc('\n', log->file) < 0 || fflush(log->file) ? cannot_write(log->path) : NULL;
}

/* NULL unless it is an unfinished log with this header. */
static json_t *read_runs(const char *text, const json_t *header)
{
    json_auto_t *first = first_line_json(text);
    if (!json_equal(first, header))
        return NULL;
    json_auto_t *runs = json_array();
    while ((text = strchr(text, '\n'))) {
        json_auto_t *line = first_line_json(++text);
        if (has_text(line, "type", "result"))
            return NULL;
        /* A confirmation is made in one sitting. */
        if (has_text(line, "type", "run") && !has_text(line, "phase", "confirm"))
            json_array_append(runs, line);
    }
    return json_incref(runs);
}

/* Earlier logs are somebody's training data, so none is overwritten. */
static struct error *set_aside(const char *name)
{
    AUTO(free) char *path = realpath(name, NULL); /* A link, such as /dev/stdout, must stay. */
    if (!path)
        return cannot_write(name);
    for (unsigned number = 1;; number++) {
        AUTO(free) char *old = xformat("%s.%u", path, number);
        struct stat status;
        if (lstat(old, &status) < 0)
            return rename(path, old) < 0 ? cannot_write(old) : NULL;
    }
}

struct error *log_begin(struct tune_log *log, json_t *header, bool may_resume)
{
    json_auto_t *held = header;
    AUTO(free) char *text = TAKE(log->found);
    log->earlier = text && may_resume ? read_runs(text, header) : NULL;
    if (log->earlier) {
        if (!ends_with(text, "\n"))
            fputc('\n', log->file);
        return NULL;
    }
    if (text) {
        TRY(set_aside(log->path));
        log_close(log);
        TRY(log_open(log, log->path));
    }
    return write_line(log, json_incref(held));
}

size_t log_count_baselines(const struct tune_log *log)
{
    size_t count = 0;
    while (has_text(json_array_get(log->earlier, count), "phase", phase_names[PHASE_BASELINE]))
        count++;
    return count;
}

/* False if the line is not one that we could have written. */
static bool read_run(json_t *line, struct logged_run *run)
{
    json_t *statistics, *value;
    struct logged_run read = {0};
    while (run_status_names[read.result.status] &&
           !has_text(line, "status", run_status_names[read.result.status]))
        read.result.status++;
    if (!run_status_names[read.result.status] ||
        json_unpack(line, "{sF sF sF so}", "seconds", &read.result.seconds, "spent", &read.spent,
                    "stretch", &read.stretch, "statistics", &statistics) < 0 ||
        read.result.seconds <= 0 || read.spent < 0 || read.stretch <= 0)
        return false;
    const char *name;
    json_object_foreach(statistics, name, value)
        statistics_add(&read.result.statistics, name, json_number_value(value));
    *run = read;
    return true;
}

bool log_play_back(struct tune_log *log, enum phase phase, const json_t *settings,
                   struct logged_run *run)
{
    /* A sitting that took another way has put its runs after those that it could not use. */
    for (json_t *line; (line = json_array_get(log->earlier, log->played++));)
        if (has_text(line, "phase", phase_names[phase]) &&
            json_equal(json_object_get(line, "settings"), settings) && read_run(line, run))
            return true;
    return false;
}

struct error *log_run(struct tune_log *log, size_t trial, enum phase phase, json_t *settings,
                      const struct logged_run *run)
{
    json_t *statistics = json_object();
    for (size_t i = 0; i < run->result.statistics.count; i++) {
        const struct statistic *item = &run->result.statistics.items[i];
        json_object_set_new(statistics, item->name, number_json(item->value));
    }
    return write_line(log,
                      json_pack("{ss sI ss sO ss sf sf sf so sf sf}", "type", "run", "trial",
                                (json_int_t)trial, "phase", phase_names[phase], "settings",
                                settings, "status", run_status_names[run->result.status], "seconds",
                                run->result.seconds, "wall_seconds", run->wall_seconds,
                                "cpu_seconds", run->cpu_seconds, "statistics", statistics, "spent",
                                run->spent, "stretch", run->stretch));
}

struct error *log_end(struct tune_log *log, json_t *result)
{
    return write_line(log, json_pack("{ss sO}", "type", "result", "result", result));
}

void log_close(struct tune_log *log)
{
    if (log->file)
        fclose(log->file);
    json_decref(log->earlier);
    free(log->found);
    *log = (struct tune_log){.path = log->path};
}
