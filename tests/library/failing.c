#include "failing.h"

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>

long allocations_left;
bool is_armed, keeps_failing, has_failed;

static bool should_fail(void)
{
    if (!is_armed || (allocations_left-- != 0 && !(has_failed && keeps_failing)))
        return false;
    errno = ENOMEM;
    return has_failed = true;
}

#define WRAP(type, name, parameters, arguments, failure)                                           \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrap_##name parameters __asm__("__wrap_" #name);                                          \
    type wrap_##name parameters                                                                    \
    {                                                                                              \
        return should_fail() ? failure : real_##name arguments;                                    \
    }

WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
WRAP(char *, strdup, (const char *text), (text), NULL)
WRAP(void *, mmap, (void *start, size_t size, int access, int flags, int fd, off_t offset),
     (start, size, access, flags, fd, offset), MAP_FAILED)
