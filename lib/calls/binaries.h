/* The binaries that hold entered addresses. Only the lock's holder may call these. */
#pragma once

#include "lib/calls/store.h"

/* 1 if a binary holds the address and the file now says so, 0 if none does, or -1. */
int jbi_binaries_describe(struct jbi_store *store, uint64_t address);

/* Takes the nodes of unloaded libraries out of the way of whatever is loaded next. */
void jbi_binaries_check(void);

/* The store has retired. */
void jbi_binaries_forget(void);
