/* Which sinks are on, and passing events to them. All of it is for the lock's holder. */
#pragma once

#include "lib/sink.h"

/* Reads $JITBEACON. */
void jbi_sinks_start(void);

/* Opens and closes whatever has come to be called for, or needs to be after a fork. */
void jbi_sinks_poll(void);

/* In a forked child. */
void jbi_sinks_disinherit(void);

/* Returns 0, or -EFAULT if the load was refused, in which case no sink has it. */
int jbi_sinks_tell(const struct jbi_event *event);
void jbi_sinks_flush(void);

/* Of all that can be switched: the sinks, then the modes of tracing. NULL past the last. */
const char *jbi_sinks_name(unsigned index);

int jbi_sinks_switch(const char *names, bool on);
int jbi_sinks_status(const char *name);
unsigned jbi_sinks_wanted(void);

/* Whether a sink is on for which missing unwind rules are derived from the code. */
bool jbi_sinks_need_rules(void);

/* An event about the entry at `index`. */
struct jbi_event jbi_event_of(enum jb_event_kind kind, uint32_t index);

/* Tells of all live code, oldest first. Stops at the first error and returns it. */
int jbi_replay(int (*tell)(const struct jbi_event *event));
