/* Tells the call profiler of a library that goes, since the next may take its addresses. */
#include "wrap.h"

#include <dlfcn.h>

DECLARE_WRAPPED(dlclose);

static __attribute__((noinline)) void tell(void)
{
    if (!HOOKS_HOLD())
        return;
    jb_libraries_changed();
    hooks_release();
}

EXPORTED int WRAPPER(dlclose)(void *handle)
{
    int result = WRAPPED(dlclose)(handle);
    if (hooks_have_run())
        tell();
    return result;
}
