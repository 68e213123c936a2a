/* Finding a loop from the safepoint on its way back. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* If a safepoint's poll stands at `offset` beside a jump back, where that leads; else `offset`. */
size_t loop_start_before(const uint8_t *code, size_t size, size_t offset);
