/* Says in the file what each entered address is, and keeps that true as announced code comes and
 * goes. Only the lock's holder may call these. */
#pragma once

#include "lib/calls/store.h"
#include "lib/sink.h"

/* Call it before `node` gets the address as its key. */
bool jbi_addresses_describe(struct jbi_store *store, uint64_t address, struct jb_call_node *node);

void jbi_addresses_follow(const struct jbi_event *event);

/* The store has retired. */
void jbi_addresses_forget(void);
