/* The dynamic loader, where there is one. These can be NULL in a static program, and are in one
 * that is linked with an old glibc and without libdl. */
#pragma once

#include <dlfcn.h>
#include <stddef.h>

extern __typeof__(dlsym) jbi_dlsym __asm__("dlsym") __attribute__((weak, visibility("default")));
extern __typeof__(dlerror) jbi_dlerror __asm__("dlerror")
    __attribute__((weak, visibility("default")));

/* Found by name, since glibc warns of any mention of dlopen in a static link. */
static inline void *jbi_dlopen(const char *path, int flags)
{
    __typeof__(dlopen) *open_library = jbi_dlsym ? jbi_dlsym(RTLD_DEFAULT, "dlopen") : NULL;
    return open_library ? open_library(path, flags) : NULL;
}
