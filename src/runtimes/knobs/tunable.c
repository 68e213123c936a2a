#include "runtimes/knobs/tunable.h"

#include "base/file.h"
#include "base/vec.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>

const struct tunable *const tunables[] = {&pypy_tunable, &luajit_tunable, &declared_tunable, NULL};

int knob_find(const struct knob_space *space, struct span name)
{
    for (size_t i = 0; i < space->count; i++)
        if (strlen(space->knobs[i].name) == name.length &&
            memcmp(space->knobs[i].name, name.text, name.length) == 0)
            return (int)i;
    return -1;
}

static size_t statistic_index(const struct statistics *statistics, const char *name)
{
    size_t at = 0;
    while (at < statistics->count && strcmp(statistics->items[at].name, name) != 0)
        at++;
    return at;
}

void statistics_add(struct statistics *statistics, const char *name, double value)
{
    size_t at = statistic_index(statistics, name);
    if (at == MAX_STATISTICS || !isfinite(value) || strlen(name) >= sizeof statistics->items->name)
        return;
    if (at == statistics->count) {
        statistics->items[statistics->count++] = (struct statistic){0};
        memcpy(statistics->items[at].name, name, strlen(name) + 1);
    }
    statistics->items[at].value += value;
}

double statistics_get(const struct statistics *statistics, const char *name)
{
    size_t at = statistic_index(statistics, name);
    return at < statistics->count ? statistics->items[at].value : 0;
}

bool read_each_file(const char *directory, const char *suffix,
                    void (*take)(char *text, void *context), void *context)
{
    AUTO(closedir) DIR *listing = opendir(directory);
    bool has_any = false;
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!ends_with(entry->d_name, suffix))
            continue;
        AUTO(free) char *path = xformat("%s/%s", directory, entry->d_name);
        AUTO(free) char *text = file_read_text(path, NULL);
        if (text)
            take(text, context);
        has_any = true;
    }
    return has_any;
}

void take_totals(char *text, void *statistics)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        const char *kind = strsep(&line, "\t"), *name = strsep(&line, "\t");
        if (line && strcmp(kind, "total") == 0)
            statistics_add(statistics, name, strtod(line, NULL));
    }
}

/* One on PATH that has a runtime's name is a shim, which passes options on. */
static bool is_users_script(const char *program)
{
    CLEANUP(auto_close) int fd = strchr(program, '/') ? open(program, O_RDONLY | O_CLOEXEC) : -1;
    char start[2];
    return fd >= 0 && read(fd, start, 2) == 2 && memcmp(start, "#!", 2) == 0;
}

const struct tunable *tunable_of_command(char *const *command)
{
    const struct runtime *runtime = runtime_of_binary(command[0]);
    for (const struct tunable *const *row = tunables; runtime && *row; row++)
        if ((*row)->runtime == runtime && !is_users_script(command[0]))
            return *row;
    return NULL;
}

static void take_bases(const char *settings, struct knob_space *space)
{
    while (*settings) {
        size_t length = strcspn(settings, "=,");
        int knob = knob_find(space, (struct span){settings, length});
        if (knob >= 0 && settings[length] == '=')
            space->knobs[knob].base = (double)strtol(settings + length + 1, NULL, 10);
        settings += strcspn(settings, ",");
        settings += strspn(settings, ", ");
    }
}

/* Returns the index after the last of the user's settings. `space` may be NULL. */
static size_t read_options(const struct tunable *tunable, char *const *command,
                           struct knob_space *space)
{
    size_t end = 1, length = strcspn(tunable->option, " ");
    for (size_t at = 1; command[at] && command[at][0] == '-'; at++) {
        const char *word = command[at];
        if (strncmp(word, tunable->option, length) == 0) {
            bool is_apart = tunable->option[length] && !word[length] && command[at + 1];
            const char *settings = is_apart ? command[++at] : word + length + (word[length] == '=');
            if (space)
                take_bases(settings, space);
            end = at + 1;
        } else if (strcmp(word, "--") == 0 || strchr(tunable->last_letters, word[1])) {
            break;
        } else if (strchr(tunable->valued_letters, word[1]) && !word[2] && command[at + 1]) {
            at++;
        }
    }
    return end;
}

bool tunable_add_knobs(const struct tunable *tunable, const struct hints *run,
                       struct knob_space *space)
{
    if (!tunable->knobs)
        return true;
    bool is_direct = tunable_of_command(hints_arguments(run));
    AUTO(free) char *path = xformat("%s/" ARGUMENTS_FILE, hints_directory(run));
    size_t size = 0;
    AUTO(free) char *text = file_read_text(path, &size);
    if (!is_direct && !text)
        return false;
    for (const struct knob *knob = tunable->knobs; knob->name; knob++)
        space->knobs[space->count++] = *knob;
    AUTO(vec) VEC(char *) words = {0};
    for (size_t at = 0; text && at < size; at += strlen(text + at) + 1)
        VEC_PUSH(words, text + at);
    VEC_PUSH(words, NULL);
    if (is_direct || words.count > 1)
        read_options(tunable, is_direct ? hints_arguments(run) : words.items, space);
    return true;
}

char **tunable_command(const struct tunable *tunable, char *const *command, const char *settings,
                       struct arena *storage)
{
    size_t count = 0, place = read_options(tunable, command, NULL);
    while (command[count])
        count++;
    char **words = arena_allocate(storage, (count + 3) * sizeof *words);
    char **next = mempcpy(words, command, place * sizeof *words);
    if (settings[0]) {
        AUTO(free) char *option = xformat("%s%s", tunable->option, settings);
        for (char *rest = arena_string(storage, option, strlen(option)); rest;)
            *next++ = strsep(&rest, " ");
    }
    memcpy(next, command + place, (count - place + 1) * sizeof *words);
    return words;
}
