#include "cli/browser.h"

#include "base/span.h"
#include "cli/messages.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <xxhash.h>

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool is_private_directory(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IRWXG | S_IRWXO));
}

struct error *browser_choose_path(const char *input, char **path)
{
    const char *parent = setting("TMPDIR") ? setting("TMPDIR") : "/tmp";
    AUTO(free) char *directory = xformat("%s/jitbeacon-view-%u", parent, geteuid());
    mkdir(directory, S_IRWXU);
    if (!is_private_directory(directory)) {
        free(directory);
        directory = xformat("%s/jitbeacon-view-XXXXXX", parent);
        if (!mkdtemp(directory))
            return error_suggest(error_os(errno, "cannot make a directory in %s", parent),
                                 "name a file with -o, or set TMPDIR");
    }
    AUTO(free) char *whole = realpath(input, NULL);
    const char *key = whole ? whole : input;
    *path = xformat("%s/%08x.html", directory, XXH32(key, strlen(key), 0));
    return NULL;
}

/* `command` is a line for the shell, in which %s may stand for the page. */
static pid_t start(struct span command, const char *path)
{
    AUTO(free) char *given = xformat("%.*s", (int)command.length, command.text);
    const char *place = strstr(given, "%s");
    AUTO(free)
    char *line = place ? xformat("%.*s\"$1\"%s", (int)(place - given), given, place + 2)
                       : xformat("%s \"$1\"", given);
    char *arguments[] = {"sh", "-c", line, "sh", (char *)path, NULL};
    pid_t child;
    return posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ) == 0 ? child : -1;
}

/* A browser with a window may stay for hours, while one in the terminal needs us to wait. */
static bool opens(struct span command, const char *path, bool has_display)
{
    enum { PAUSE_US = 20000, PAUSES = 50 };
    pid_t child = start(command, path);
    for (int i = 0, status; child > 0 && i < PAUSES; i++) {
        if (waitpid(child, &status, has_display ? WNOHANG : 0) == child)
            return status == 0;
        usleep(PAUSE_US);
    }
    return child > 0;
}

void browser_open(const char *path)
{
    bool has_display = setting("DISPLAY") || setting("WAYLAND_DISPLAY");
    const char *commands = setting("BROWSER") ? setting("BROWSER") : has_display ? "xdg-open" : "";
    /* Writing the page had these ignored, which a child would inherit. */
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    message_print("the page is at %s", path);
    for (const char *rest = commands; *rest;) {
        struct span command = {rest, strcspn(rest, ":")};
        if (command.length && opens(command, path, has_display))
            return;
        rest += command.length + (rest[command.length] == ':');
    }
    print_detail("%s; open that file in a browser, set BROWSER, or choose a place with -o",
                 *commands ? "no browser could be started" : "there is no display to show it on");
}
