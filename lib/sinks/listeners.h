/* The host's own listeners, which together are one sink. For the lock's holder. */
#pragma once

#include "lib/sink.h"

typedef int jbi_replayer(int (*tell)(const struct jbi_event *event));

int64_t jbi_listeners_add(jb_listener *function, void *context, unsigned wants,
                          jbi_replayer *replay);
int jbi_listeners_remove(int64_t id);
unsigned jbi_listeners_wanted(void);
