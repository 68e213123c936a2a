/* The declared knobs. They last as long as the process. */
#pragma once

#include "lib/knobs/page_format.h"

#include <jitbeacon/jitbeacon.h>

/* These take the lock if they need it. */
int64_t jbi_knob_declare(const struct jb_knob *given);
int64_t jbi_knob_find(const char *name);
int jbi_knob_describe(int64_t id, struct jb_knob *result);
double jbi_knob_get(int64_t id);
int jbi_knob_set(int64_t id, double value, enum jb_changer changer, bool *has_hook_refused);

bool jbi_is_in_knob_hook(void);

/* These are for the lock's holder. */
uint32_t jbi_knob_count(void);
const struct jbi_shown_knob *jbi_knob_at(uint32_t index);
void jbi_knobs_disinherit(void);
