/* The jitdump that the addon writes where V8 writes none. Any thread may add to it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct machine_code {
    const void *start;
    size_t size;
};

uint64_t monotonic_ns(void);

/* Call it once, before the rest. */
bool own_dump_open(const char *directory);

/* `name` has no NUL at its end. */
void own_dump_load(uint64_t time_ns, struct machine_code code, const char *name, size_t length);
void own_dump_move(uint64_t time_ns, struct machine_code code, const void *new_start);

/* Until this is called, records may wait in a buffer. */
void own_dump_flush(void);
