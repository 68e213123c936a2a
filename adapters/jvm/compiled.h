/* Announcing one compiled method, with its tier, its lines and the calls inlined in it. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

struct compiled_method {
    jmethodID method;
    const void *code;
    size_t size;
    const void *records;      /* The event's compile_info. */
    bool has_full_debug_info; /* See struct debug_info. */
};

/* Does nothing if it has been announced already. */
void compiled_announce(jvmtiEnv *jvmti, const struct compiled_method *given);

/* The id of the announced code that holds `address`, or 0. `start` may be NULL. */
int64_t announced_at(const void *address, const void **start);
