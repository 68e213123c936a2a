#include "runtimes/adapters.h"

#include "base/text.h"
#include "runtimes/hotspot.h"

#include <dirent.h>
#include <libgen.h>

/* These need nothing of their runtimes to be built, so only a partial copy lacks them. */
#define NOT_COPIED                                                                                 \
    "this jitbeacon cannot find its adapter; install it with 'cmake --install', and move the "     \
    "whole tree, not only the command"

const struct adapter adapters[] = {
    {"CPython", "python/sitecustomize.py", NOT_COPIED},
    {"HotSpot", HOTSPOT_AGENT, HOTSPOT_NO_AGENT},
    {"LuaJIT", "luajit/jitbeacon.so", NOT_COPIED},
    {"Node", "node/addon.node", NOT_COPIED},
    {"PyPy", "pypy/adapter.so", NOT_COPIED},
    {"Ruby", "ruby/jitbeacon.so", NOT_COPIED},
    {"-finstrument-functions", "instrument", NOT_COPIED},
    {0},
};

char *adapter_find(const char *name)
{
    static const char *const places[] = {"adapters", INSTALLED_ADAPTERS};
    AUTO(free) char *command = realpath("/proc/self/exe", NULL);
    const char *directory = command ? dirname(command) : NULL;
    for (size_t i = 0; directory && i < COUNT_OF(places); i++) {
        AUTO(free) char *path = xformat("%s/%s/%s", directory, places[i], name);
        if (access(path, R_OK) == 0)
            return realpath(path, NULL);
    }
    return NULL;
}

const char *adapter_obstacle(const char *runtime)
{
    for (const struct adapter *adapter = adapters; adapter->runtime; adapter++) {
        if (strcmp(adapter->runtime, runtime) == 0) {
            AUTO(free) char *path = adapter_find(adapter->file);
            return path ? NULL : adapter->if_missing;
        }
    }
    return NULL;
}

char *adapter_llvm_versions(void)
{
    static const char stem[] = "libjitbeacon-llvm-";
    AUTO(free) char *libraries = adapter_find("..");
    struct dirent **entries = NULL;
    int count = libraries ? scandir(libraries, &entries, NULL, versionsort) : 0;
    text_buffer versions = {0};
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (starts_with(name, stem) && ends_with(name, ".so")) {
            text_append(&versions, span_of(versions.count ? ", " : ""));
            text_append(&versions, span_between(name + strlen(stem), strrchr(name, '.')));
        }
        free(entries[i]);
    }
    free(entries);
    return versions.count ? text_end(&versions) : NULL;
}
