#include "record/scheduling.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

void ask_for_short_slices(uint64_t slice_ns)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
        attributes.policy == SCHED_OTHER) {
        attributes.slice_ns = slice_ns;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}
