/* Stands in front of a function of libc. A static program has no next definition to look up, so
 * the archive leaves that to the linker's --wrap. */
#pragma once

#include "hooks.h"

#ifdef INSTRUMENT_ARCHIVE
#define WRAPPER(name) __wrap_##name
#define DECLARE_WRAPPED(name) extern __typeof__(name) __real_##name
#define WRAPPED(name) __real_##name
#else
#include <dlfcn.h>

#define WRAPPER(name) name
#define DECLARE_WRAPPED(name) static void *next_##name
#define WRAPPED(name) ((__typeof__(name) *)find_next(&next_##name, #name))

static inline void *find_next(void **known, const char *name)
{
    if (!__atomic_load_n(known, __ATOMIC_RELAXED))
        __atomic_store_n(known, dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
    return __atomic_load_n(known, __ATOMIC_RELAXED);
}
#endif
