#include "base/file_view.h"

#include "base/memory_cap.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

enum { FINGERPRINTED_BYTES = 4096 };

/* The signal handler walks these without a lock, so they are recycled and never freed. */
struct file_view_guard {
    _Atomic uintptr_t start; /* 0 while unused. */
    _Atomic size_t size;
    atomic_bool lost_pages;
    struct file_view_guard *next, *next_unused;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct file_view_guard *_Atomic guards;
static struct file_view_guard *unused_guards;
static struct sigaction displaced_action;

static void *map_zeros(uintptr_t address, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
    return mmap((void *)address, size, PROT_READ, flags, -1, 0);
}

static size_t reserved_size(size_t file_size)
{
    size_t page_size = (size_t)getpagesize();
    return roundup(file_size, page_size) + page_size;
}

static struct file_view_guard *guard_at(uintptr_t address, uintptr_t *end)
{
    for (struct file_view_guard *guard = guards; guard; guard = guard->next) {
        uintptr_t start = guard->start;
        size_t size = guard->size;
        *end = start + size;
        if (start && address - start < size && guard->start == start)
            return guard;
    }
    return NULL;
}

/* Replaces all that follows too: page by page could exhaust the process's mappings. */
static bool replace_lost_pages(uintptr_t address)
{
    uintptr_t page = address - address % (uintptr_t)getpagesize(), end;
    struct file_view_guard *guard = guard_at(address, &end);
    if (guard)
        guard->lost_pages = true;
    return guard && map_zeros(page, end - page) != MAP_FAILED;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    if (info->si_code != BUS_ADRERR || !replace_lost_pages((uintptr_t)info->si_addr)) {
        sigaction(number, &displaced_action, NULL);
        if (info->si_code <= 0) /* A fault comes again by itself; a sent signal does not. */
            (void)raise(number);
    }
    errno = saved_errno;
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, old;
    if (sigaction(SIGBUS, &action, &old) == 0 && old.sa_sigaction != on_bus_error)
        displaced_action = old;
}

static struct file_view_guard *guard_new(const void *start, size_t size)
{
    pthread_mutex_lock(&lock);
    install_handler();
    struct file_view_guard *guard = unused_guards;
    if (guard) {
        unused_guards = guard->next_unused;
    } else {
        guard = xcalloc(1, sizeof *guard);
        guard->next = guards;
        guards = guard;
    }
    guard->lost_pages = false;
    guard->size = size;
    guard->start = (uintptr_t)start;
    pthread_mutex_unlock(&lock);
    return guard;
}

static void guard_free(struct file_view_guard *guard)
{
    pthread_mutex_lock(&lock);
    guard->start = 0;
    guard->next_unused = unused_guards;
    unused_guards = guard;
    pthread_mutex_unlock(&lock);
}

static uint64_t fingerprint(const uint8_t *data, size_t size)
{
    size_t part = MIN(size, FINGERPRINTED_BYTES);
    return XXH3_64bits(data, part) + 3 * XXH3_64bits(data + size - part, part);
}

bool file_view_open(int fd, struct file_view *view)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size <= 0)
        return false;
    size_t size = (size_t)status.st_size, reserved = reserved_size(size);
    void *data = map_zeros(0, reserved);
    if (data == MAP_FAILED) {
        exit_if_memory_is_capped();
        return false;
    }
    if (mmap(data, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(data, reserved);
        return false;
    }
    *view = (struct file_view){.data = data, .size = size, .guard = guard_new(data, reserved)};
    view->fingerprint = fingerprint(data, size);
    return true;
}

void file_view_close(struct file_view *view)
{
    if (!view->data)
        return;
    guard_free(view->guard);
    munmap((void *)view->data, reserved_size(view->size));
    *view = (struct file_view){0};
}

void file_view_grow(int fd, struct file_view *view)
{
    struct stat status;
    struct file_view larger;
    if (fstat(fd, &status) == 0 && (size_t)status.st_size > view->size &&
        file_view_open(fd, &larger)) {
        file_view_close(view);
        *view = larger;
    }
}

bool file_view_has_changed(const struct file_view *view)
{
    return view->data &&
           (fingerprint(view->data, view->size) != view->fingerprint || view->guard->lost_pages);
}

void file_view_release_pages(const void *start, size_t size)
{
    uintptr_t end;
    if (guard_at((uintptr_t)start, &end))
        madvise((void *)start, MIN(size, end - (uintptr_t)start), MADV_DONTNEED);
}
