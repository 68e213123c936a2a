/* Whether calls are traced, how, and into which file. The host, its environment and a recorder all
 * act through the registry's `calls_switch`. Only the lock's holder may call these. */
#pragma once

#include "lib/calls/store.h"

enum { JBI_MODE_BITS = JBI_SWITCH_CALLS | JBI_SWITCH_TIMED | JBI_SWITCH_TIMELINE };

/* NULL past the last. */
const char *jbi_switch_mode_name(unsigned index);

/* The JBI_SWITCH_ bit for a mode's name, or 0. */
unsigned jbi_switch_mode_named(const char *name, size_t length);

/* With the modes that the environment names for the host's own file, and for a recorder's. */
void jbi_switch_start(unsigned own_modes, unsigned recorders_modes);

int jbi_switch_set(unsigned modes, bool on);
int jbi_switch_status(unsigned mode);

/* Acts on what has been asked for. Returns the switch, and unless that is 0 sets `*result`. */
uint32_t jbi_switch_follow(struct jbi_store **result);

/* How long the store's tracing has been off, up to `now_ticks`. */
uint64_t jbi_switch_paused_ticks(const struct jbi_store *used, uint64_t now_ticks);

void jbi_switch_release(struct jbi_store *used);

/* In a forked child, whose only thread uses `used`, or NULL. */
void jbi_switch_disinherit(struct jbi_store *used);
