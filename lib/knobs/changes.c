#include "lib/knobs/changes.h"

#include "lib/clock.h"
#include "lib/lock.h"
#include "lib/sinks.h"
#include "lib/sinks/unwind.h"

void jbi_change_tell(enum jb_jit_event_kind kind, const char *name, const char *value,
                     enum jb_changer changer)
{
    const struct jb_jit_event jit = {
        .size = sizeof jit, .kind = kind, .name = name, .reason = value, .number = changer};
    jbi_sinks_poll();
    jbi_sinks_tell(&(struct jbi_event){.kind = JB_EVENT_JIT,
                                       .time_ns = jbi_now_ns(),
                                       .jit = &jit,
                                       .is_batched = jbi_is_in_batch()});
}

/* A bit for each of jbi_sinks_name. */
static unsigned switched_on(void)
{
    unsigned set = 0;
    const char *name;
    for (unsigned index = 0; (name = jbi_sinks_name(index)); index++)
        set |= jbi_sinks_status(name) == 1 ? 1U << index : 0;
    return set;
}

int jbi_change_sinks(const char *names, bool on, enum jb_changer changer)
{
    int rc = jbi_lock();
    if (rc < 0)
        return rc;
    unsigned before = switched_on();
    rc = jbi_sinks_switch(names, on);
    unsigned after = switched_on();
    const char *name;
    for (unsigned index = 0; (name = jbi_sinks_name(index)); index++)
        if ((before ^ after) & 1U << index)
            jbi_change_tell(after & 1U << index ? JB_JIT_ENABLED : JB_JIT_DISABLED, name, NULL,
                            changer);
    jbi_unlock();
    jbi_unwind_sink_catch_up();
    return rc;
}
