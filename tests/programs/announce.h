/* The writing end of a jitdump and of a perf map, with nothing taken from our own readers. */
#pragma once

#include "program.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/mman.h>

struct announcer {
    FILE *dump, *map;
    uint64_t count;
    uint32_t pid; /* 0 until it has been asked for. */
};

static inline FILE *create_for_pid(const char *directory, const char *prefix, const char *suffix)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%d.%s", directory, prefix, getpid(), suffix);
    FILE *file = fopen(path, "w+e");
    REQUIRE(file);
    return file;
}

static inline void announcer_open_map(struct announcer *announcer)
{
    announcer->map = create_for_pid("/tmp", "perf", "map");
}

static inline void announcer_open_dump(struct announcer *announcer, const char *directory)
{
    struct {
        uint32_t magic, version, size, machine, padding, pid;
        uint64_t time_ns, flags;
    } header = {0x4A695444, 1, sizeof header, EM_X86_64, 0, getpid(), clock_ns(CLOCK_MONOTONIC), 0};
    FILE *dump = announcer->dump = create_for_pid(directory, "jit", "dump");
    REQUIRE(fwrite(&header, sizeof header, 1, dump) == 1 && fflush(dump) == 0);
    REQUIRE(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
}

/* Buffered: fflush(NULL) puts it in the file. */
static inline void announce(struct announcer *announcer, const char *name, const uint8_t *code,
                            size_t size)
{
    if (announcer->map)
        fprintf(announcer->map, "%" PRIxPTR " %zx %s\n", (uintptr_t)code, size, name);
    if (!announcer->dump)
        return;
    uint32_t pid = announcer->pid = announcer->pid ? announcer->pid : (uint32_t)getpid();
    struct {
        uint32_t type, size;
        uint64_t time_ns;
        uint32_t pid, tid;
        uint64_t vma, address, code_size, index;
    } load = {.size = sizeof load + strlen(name) + 1 + size,
              .time_ns = clock_ns(CLOCK_MONOTONIC),
              .pid = pid,
              .tid = pid,
              .vma = (uintptr_t)code,
              .address = (uintptr_t)code,
              .code_size = size,
              .index = announcer->count++};
    fwrite(&load, sizeof load, 1, announcer->dump);
    fwrite(name, strlen(name) + 1, 1, announcer->dump);
    fwrite(code, size, 1, announcer->dump);
}
