#include "v8_dump.h"

#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

#ifdef __GLIBC__

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's list of open streams, part of its ABI.
extern FILE *_IO_list_all;
void _IO_list_lock(void);
void _IO_list_unlock(void);
// NOLINTEND(bugprone-reserved-identifier)

FILE *v8_dump_find(void)
{
    /* The recorder may have unlinked it already, which adds " (deleted)". */
    char pattern[64];
    snprintf(pattern, sizeof pattern, "*/jit-%d.dump*", getpid());
    _IO_list_lock();
    FILE *stream = _IO_list_all;
    for (; stream; stream = stream->_chain) {
        char link[64], path[PATH_MAX] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fileno(stream));
        if (readlink(link, path, sizeof path - 1) > 0 && fnmatch(pattern, path, 0) == 0)
            break;
    }
    _IO_list_unlock();
    return stream;
}

#else

FILE *v8_dump_find(void)
{
    return NULL;
}

#endif
