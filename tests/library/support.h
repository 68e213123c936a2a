#pragma once

#include "unit.h"

#include <errno.h>
#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* For children, threads and signal handlers, which cmocka's assertions cannot jump out of. */
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void check_failed(const char *file, int line, const char *condition);

/* qemu-user is many times slower, most of all in a new child, which translates its code anew. */
#if defined(IS_EMULATED)
enum { SLOWDOWN = 16 };
#else
enum { SLOWDOWN = 1 };
#endif

#define OPTS(...) (&(struct jb_code_opts){.size = sizeof(struct jb_code_opts), __VA_ARGS__})

static inline const void *at(uint64_t address)
{
    return (const void *)(uintptr_t)address;
}

/* Whether the announced function at the address is called `name`; with NULL, that there is none. */
bool is_named(const void *address, const char *name);

/* Readable zeros, for the sinks that copy code. */
uint8_t *map_code(size_t size);

/* Runs `body` in a child, and returns its exit status; -1 if it is killed or hangs. */
int run_in_child(void (*body)(void));

/* Makes a directory the current one, for the sinks' files; removes it and our perf map. */
void enter_scratch_directory(void);
void leave_scratch_directory(void);
void remove_perf_map(pid_t pid);
