/* usage: plugin_host FIRST SECOND
 * Announces through each plug-in, and through its own copy of the library if it has one. Then it
 * closes the first plug-in, forks, and carries on through the second. */
#include "plugin.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EACH = 50, CODE_BYTES = 16 };

static char code[3 * EACH][CODE_BYTES];
static int64_t ids[3 * EACH];
static size_t count;

static void announce(const struct plugin *plugin, const char *name)
{
    for (size_t end = count + EACH; count < end; count++)
        if ((ids[count] = plugin->load(name, code[count], CODE_BYTES, NULL)) < 0)
            exit(1);
}

static void print_names(const struct plugin *plugin)
{
    struct jb_frame frame;
    char text[32];
    for (size_t i = 0; i < count; i += EACH)
        printf("%s%c", plugin->lookup(code[i], &frame, 1, text, sizeof text) ? frame.name : "?",
               i + EACH < count ? ' ' : '\n');
}

int main(int argc, char **argv)
{
    const struct plugin *own = dlsym(RTLD_DEFAULT, "plugin");
    void *first = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    void *second = first ? dlopen(argv[2], RTLD_NOW) : NULL;
    if (!second)
        return 2;
    const struct plugin *survivor = dlsym(second, "plugin");
    announce(dlsym(first, "plugin"), "first");
    announce(survivor, "second");
    if (own)
        announce(own, "host");
    print_names(dlsym(first, "plugin"));

    dlclose(first);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    int status = -1;
    waitpid(child, &status, 0);
    print_names(survivor);
    for (size_t i = 0; i < count; i++)
        status |= survivor->unload(ids[i]);
    print_names(own ? own : survivor);
    return status != 0;
}
