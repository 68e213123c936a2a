/* Each change to how the JIT is steered is an event. */
#pragma once

#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>

static inline bool jbi_is_change(uint32_t kind)
{
    return kind >= JB_JIT_KNOB_SET && kind <= JB_JIT_DISABLED;
}

/* For the lock's holder. `value` may be NULL. */
void jbi_change_tell(enum jb_jit_event_kind kind, const char *name, const char *value,
                     enum jb_changer changer);

/* jb_enable and jb_disable. It takes the lock. */
int jbi_change_sinks(const char *names, bool on, enum jb_changer changer);
