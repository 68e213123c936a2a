#include "own_dump.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#if defined(__aarch64__)
#define THIS_MACHINE EM_AARCH64
#else
#define THIS_MACHINE EM_X86_64
#endif

enum { JITDUMP_MAGIC = 0x4A695444, CODE_LOAD = 0, CODE_MOVE = 1 };

struct file_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time_ns, flags;
};

struct record_start {
    uint32_t kind, size;
    uint64_t time_ns;
    uint32_t pid, tid;
    uint64_t address;
};

static FILE *dump;
static uint32_t pid;

/* V8 does not say which load it moves, and perf goes by nothing else. */
struct placed_load {
    uint64_t address, index;
};

/* Guarded by the stream's lock. */
static uint64_t load_count;
static void *loads_by_address;

uint64_t monotonic_ns(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool own_dump_open(const char *directory)
{
    static char buffer[64 * 1024];
    char path[PATH_MAX];
    pid = (uint32_t)getpid();
    /* The pid can repeat, after an exec or in another namespace, and perf allows no other name. */
    snprintf(path, sizeof path, "%s/node-XXXXXX", directory);
    if (!mkdtemp(path))
        return false;
    snprintf(path + strlen(path), sizeof path - strlen(path), "/jit-%u.dump", pid);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    struct file_header header = {
        .magic = JITDUMP_MAGIC,
        .version = 1,
        .size = sizeof header,
        .machine = THIS_MACHINE,
        .pid = pid,
        .time_ns = monotonic_ns(),
    };
    /* The executable mapping is how a recorder learns of the file. */
    if (write(fd, &header, sizeof header) != sizeof header ||
        mmap(NULL, sizeof header, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED ||
        !(dump = fdopen(fd, "w"))) {
        close(fd);
        return false;
    }
    setvbuf(dump, buffer, _IOFBF, sizeof buffer);
    return true;
}

static struct record_start record_start(uint32_t kind, size_t size, uint64_t time_ns,
                                        const void *address)
{
    static _Thread_local uint32_t tid;
    if (!tid)
        tid = (uint32_t)gettid();
    return (struct record_start){kind, (uint32_t)size, time_ns, pid, tid, (uintptr_t)address};
}

/* After a failed write the file ends there: what followed the gap could not be read. */
static void append(const void *data, size_t size)
{
    if (!ferror(dump))
        fwrite(data, 1, size, dump);
}

static int compare_addresses(const void *left, const void *right)
{
    const struct placed_load *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void remember_load(uint64_t address, uint64_t index)
{
    struct placed_load *load = malloc(sizeof *load);
    if (!load)
        return;
    *load = (struct placed_load){address, index};
    struct placed_load **slot = tsearch(load, &loads_by_address, compare_addresses);
    if (slot && *slot == load)
        return;
    if (slot)
        (*slot)->index = index;
    free(load);
}

/* UINT64_MAX if no load is known to be there. */
static uint64_t take_index_at(uint64_t address)
{
    struct placed_load wanted = {.address = address};
    struct placed_load **slot = tfind(&wanted, &loads_by_address, compare_addresses);
    if (!slot)
        return UINT64_MAX;
    struct placed_load *load = *slot;
    uint64_t index = load->index;
    tdelete(load, &loads_by_address, compare_addresses);
    free(load);
    return index;
}

void own_dump_load(uint64_t time_ns, struct machine_code code, const char *name, size_t length)
{
    length = strnlen(name, length);
    struct {
        struct record_start start;
        uint64_t address, size, index;
    } load = {record_start(CODE_LOAD, sizeof load + length + 1 + code.size, time_ns, code.start),
              (uintptr_t)code.start, code.size, 0};
    flockfile(dump);
    load.index = load_count++;
    remember_load(load.address, load.index);
    append(&load, sizeof load);
    append(name, length);
    append("", 1);
    append(code.start, code.size);
    funlockfile(dump);
}

void own_dump_move(uint64_t time_ns, struct machine_code code, const void *new_start)
{
    struct {
        struct record_start start;
        uint64_t from, to, size, index;
    } move = {record_start(CODE_MOVE, sizeof move, time_ns, new_start), (uintptr_t)code.start,
              (uintptr_t)new_start, code.size, 0};
    flockfile(dump);
    move.index = take_index_at(move.from);
    remember_load(move.to, move.index);
    append(&move, sizeof move);
    funlockfile(dump);
}

void own_dump_flush(void)
{
    fflush(dump);
}
