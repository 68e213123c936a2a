/* The dynamic loader, where there is one. These are NULL in a static program, and in one that is
 * linked with an old glibc and without libdl. */
#pragma once

#include <dlfcn.h>

extern __typeof__(dlopen) jbi_dlopen __asm__("dlopen") __attribute__((weak, visibility("default")));
extern __typeof__(dlsym) jbi_dlsym __asm__("dlsym") __attribute__((weak, visibility("default")));
extern __typeof__(dlerror) jbi_dlerror __asm__("dlerror")
    __attribute__((weak, visibility("default")));
