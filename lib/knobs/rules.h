/* What may be compiled. */
#pragma once

#include "lib/knobs/page_format.h"

#include <jitbeacon/jitbeacon.h>

enum { JBI_MAX_RULES = 16384 };

/* These take the lock if they need it. */
bool jbi_rules_allow(const char *name, const char *file, int line);
int jbi_rules_add(const char *pattern, bool is_bar, enum jb_changer changer);
int jbi_policy_set(jb_policy *function, void *context);
int jbi_rules_hook_set(jb_rules_hook *function, void *context);

/* For the lock's holder. */
void jbi_rules_show(struct jbi_shown *shown);
