/* The copy of the tables that other processes read: see layout.h. The statistics do not depend on
 * it, so if it cannot be had, these do nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Between events: makes or enlarges it. The first `size` bytes of `tables` are in use. */
void jbi_mirror_fit(const uint64_t *tables, size_t size, size_t capacity);
void jbi_mirror_close(void);

/* Whether the host has closed its descriptor. */
bool jbi_mirror_is_lost(void);

/* Brings these bytes up to date. */
void jbi_mirror_update(const uint64_t *tables, size_t offset, size_t size);

/* Ends an event. */
void jbi_mirror_commit(size_t size);
