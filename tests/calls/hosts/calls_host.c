/* usage: calls_host PREFIX FIRST SECOND COUNT
 * Finds the call profiler in two modules through dlsym, under names with that prefix. Each of COUNT
 * functions is entered through the first and left through the second, and calls "inner" the other
 * way round. Then it closes the first module, and calls "last". */
#include <dlfcn.h>
#include <jitbeacon/jitbeacon.h>
#include <stdio.h>
#include <stdlib.h>

struct module {
    void *handle;
    int64_t (*function)(const char *name, const char *file, int line);
    jb_token (*enter)(int64_t function);
    void (*leave)(jb_token token);
};

static void *find(void *handle, const char *prefix, const char *suffix)
{
    char name[64];
    snprintf(name, sizeof name, "%s_%s", prefix, suffix);
    void *symbol = handle ? dlsym(handle, name) : NULL;
    if (!symbol) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return symbol;
}

static struct module load(const char *path, const char *prefix)
{
    void *handle = dlopen(path, RTLD_NOW);
    return (struct module){handle, find(handle, prefix, "function"), find(handle, prefix, "enter"),
                           find(handle, prefix, "leave")};
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    const struct module first = load(argv[2], argv[1]), second = load(argv[3], argv[1]);
    for (long i = strtol(argv[4], NULL, 10); i--;) {
        char name[32];
        snprintf(name, sizeof name, "f%ld", i);
        jb_token token = first.enter(second.function(name, NULL, 0));
        first.leave(second.enter(first.function("inner", NULL, 0)));
        second.leave(token);
    }
    dlclose(first.handle);
    second.leave(second.enter(second.function("last", NULL, 0)));
    return 0;
}
