#include "runtimes/hints.h"

#include "base/span.h"
#include "base/vec.h"
#include "runtimes/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define DIRECTORY_PREFIX "jitbeacon-"

typedef VEC(char *) strings; /* Owned, and ended by a NULL that is not counted. */

struct hints {
    char *program;
    strings arguments, user_environment, our_environment, environment;
    char *directory;
    int lock_fd;
};

static void strings_add(strings *list, char *owned)
{
    VEC_RESERVE(*list, 2);
    list->items[list->count] = owned;
    list->count += owned != NULL;
    list->items[list->count] = NULL;
}

static strings strings_copy(char *const *from)
{
    strings list = {0};
    strings_add(&list, NULL);
    for (; from && *from; from++)
        strings_add(&list, xstrdup(*from));
    return list;
}

static void strings_free(strings *list)
{
    VEC_FOR (item, *list)
        free(*item);
    free(list->items);
}

static char *const *find_variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return environment;
    return NULL;
}

const char *environment_value(char *const *environment, const char *name)
{
    char *const *variable = find_variable(environment, name);
    return variable ? *variable + strlen(name) + 1 : NULL;
}

static void put_variable(strings *list, const char *name, const char *value)
{
    char *entry = xformat("%s=%s", name, value);
    char **old = (char **)find_variable(list->items, name);
    if (old) {
        free(*old);
        *old = entry;
    } else {
        strings_add(list, entry);
    }
}

bool any_contains(char *const *list, const char *text)
{
    for (; list && *list; list++)
        if (strstr(*list, text))
            return true;
    return false;
}

static char *make_private_directory(char *const *environment)
{
    const char *parents[] = {environment_value(environment, "TMPDIR"), SHARED_TMP, "/var/tmp",
                             environment_value(environment, "XDG_RUNTIME_DIR"), "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        /* The kernel reports a mapped file by its real path. */
        AUTO(free) char *parent = parents[i] ? realpath(parents[i], NULL) : NULL;
        if (!parent || strpbrk(parent, ": \t\n\"'\\") || !directory_takes_jitdumps(parent))
            continue;
        AUTO(free) char *path = xformat("%s/" DIRECTORY_PREFIX "XXXXXX", parent[1] ? parent : "");
        if (mkdtemp(path))
            return TAKE(path);
    }
    return NULL;
}

/* A private directory is locked while it is in use, and has this file to say so. Other machines may
 * see the directory but not the lock. */
static char *mark_name(void)
{
    struct utsname system = {0};
    uname(&system);
    return xformat("in-use-on-%s", system.nodename);
}

static int open_directory(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int lock_directory(const char *path)
{
    int fd = path ? open_directory(path) : -1;
    AUTO(free) char *mark = mark_name();
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        mknodat(fd, mark, S_IFREG | 0600, 0);
    return fd;
}

static void remove_if_abandoned(const char *path)
{
    AUTO(close) int fd = open_directory(path);
    AUTO(free) char *mark = mark_name();
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IRWXG | S_IRWXO)) && faccessat(fd, mark, F_OK, 0) == 0 &&
        flock(fd, LOCK_EX | LOCK_NB) == 0)
        remove_tree(path);
}

void hints_remove_abandoned_directories(const struct hints *hints)
{
    const char *ours = hints->directory;
    AUTO(free) char *parent = ours ? xformat("%.*s", (int)(file_name_of(ours) - ours), ours) : NULL;
    if (parent)
        for_each_match(parent, DIRECTORY_PREFIX "??????", remove_if_abandoned);
}

struct hints *hints_new(const char *program, char *const *arguments, char *const *environment)
{
    struct hints *hints = xmalloc(sizeof *hints);
    *hints = (struct hints){
        .program = xstrdup(program),
        .arguments = strings_copy(arguments),
        .user_environment = strings_copy(environment),
        .our_environment = strings_copy(NULL),
        .environment = strings_copy(environment),
        .directory = make_private_directory(environment),
    };
    hints->lock_fd = lock_directory(hints->directory);
    return hints;
}

void hints_remove_directory(const struct hints *hints)
{
    /* A child that outlives the command may add a file between the walk and the last rmdir. */
    for (int tries = 0; tries < 3 && hints->directory && access(hints->directory, F_OK) == 0;
         tries++)
        remove_tree(hints->directory);
}

void hints_free(struct hints *hints)
{
    hints_remove_directory(hints);
    auto_close(&hints->lock_fd);
    strings_free(&hints->arguments);
    strings_free(&hints->user_environment);
    strings_free(&hints->our_environment);
    strings_free(&hints->environment);
    free(hints->directory);
    free(hints->program);
    free(hints);
}

char *const *hints_environment(const struct hints *hints)
{
    return hints->environment.items;
}

bool hints_own_path(const struct hints *hints, const char *path)
{
    return hints->directory && starts_with(path, hints->directory) &&
           path[strlen(hints->directory)] == '/' && !strstr(path, "/../");
}

const char *hints_program(const struct hints *hints)
{
    return hints->program;
}

char *const *hints_arguments(const struct hints *hints)
{
    return hints->arguments.items;
}

const char *hints_user_value(const struct hints *hints, const char *name)
{
    return environment_value(hints->user_environment.items, name);
}

const char *hints_our_value(const struct hints *hints, const char *name)
{
    return environment_value(hints->our_environment.items, name);
}

void hints_set(struct hints *hints, const char *name, const char *format, ...)
{
    AUTO(free) char *value = NULL;
    FORMAT_ARGUMENTS(value, format);
    put_variable(&hints->our_environment, name, value);
    put_variable(&hints->environment, name, value);
}

void hints_prepend_path(struct hints *hints, const char *name, const char *directory)
{
    /* An empty entry would put the working directory on the path. */
    const char *theirs = hints_user_value(hints, name);
    bool has_theirs = theirs && theirs[0];
    hints_set(hints, name, "%s%s%s", directory, has_theirs ? ":" : "", has_theirs ? theirs : "");
}

const char *hints_directory(const struct hints *hints)
{
    return hints->directory;
}

char *hints_make_subdirectory(const struct hints *hints, const char *name)
{
    if (!hints->directory)
        return NULL;
    AUTO(free) char *path = xformat("%s/%s", hints->directory, name);
    return mkdir(path, 0700) == 0 ? TAKE(path) : NULL;
}
