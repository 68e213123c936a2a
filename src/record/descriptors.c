#include "record/descriptors.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

enum { NEEDED_TO_BEGIN = 24, NEEDED_AT_ONCE = 6 };

/* At most: it is the lowest free number that tells. */
static uint64_t count_left(void)
{
    struct rlimit limit;
    AUTO(close) int lowest = eventfd(0, EFD_CLOEXEC);
    if (lowest < 0)
        return errno == EMFILE || errno == ENFILE ? 0 : UINT64_MAX;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur - (uint64_t)lowest : UINT64_MAX;
}

struct error *descriptors_check(void)
{
    if (count_left() >= NEEDED_TO_BEGIN)
        return NULL;
    return error_os(EMFILE, "cannot record with fewer than %d free descriptors", NEEDED_TO_BEGIN);
}

bool descriptors_are_short(void)
{
    return count_left() < NEEDED_AT_ONCE;
}
