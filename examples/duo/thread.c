#include "thread.h"

#include "heap.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { STACK_BYTES = 64 << 20, GUARD_BYTES = 64 << 10 };

struct child {
    pthread_t handle;
    const struct node *spawn;
    uint64_t origin;
    int64_t number, result, arguments[MAX_VARIABLES];
    struct child *next;
};

_Thread_local struct thread self;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct child *unjoined;
static int64_t last_number;
static struct counters totals;
static _Atomic unsigned running_count = 1;

void thread_begin(const char *name, uint64_t origin)
{
    self.values = mmap(NULL, STACK_BYTES + GUARD_BYTES, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (self.values == MAP_FAILED || mprotect(self.values, STACK_BYTES, PROT_READ | PROT_WRITE))
        fail("there is no memory for a thread's stack");
    jb_thread_begin(name, origin);
    self.calls = jb_calls_of_thread();
    self.start_ns = now_ns();
}

/* The profiler notices a thread's end by itself. */
void thread_end(void)
{
    heap_free();
    munmap(self.values, STACK_BYTES + GUARD_BYTES);
    self.counters.total_ns = now_ns() - self.start_ns;
    pthread_mutex_lock(&lock);
    counters_add(&totals, &self.counters);
    pthread_mutex_unlock(&lock);
    running_count--;
}

static void *run_child(void *context)
{
    struct child *child = context;
    thread_begin(child->spawn->thread_name, child->origin);
    memcpy(self.values, child->arguments, sizeof child->arguments);
    child->result = child->spawn->callee->entry(self.values);
    thread_end();
    return NULL;
}

int64_t thread_spawn(const int64_t *operands, const struct node *node)
{
    struct child *child = checked(malloc(sizeof *child));
    *child = (struct child){.spawn = node, .origin = jb_thread_origin()};
    memcpy(child->arguments, operands, node->callee->parameter_count * sizeof *operands);
    running_count++;
    pthread_mutex_lock(&lock);
    int error = pthread_create(&child->handle, NULL, run_child, child);
    if (error)
        fail("%s:%u: cannot start a thread: %s", program.file, node->line, strerror(error));
    int64_t number = child->number = ++last_number;
    child->next = unjoined;
    unjoined = child;
    pthread_mutex_unlock(&lock);
    return number;
}

/* With NULL, any. */
static struct child *take_unjoined(const int64_t *number)
{
    pthread_mutex_lock(&lock);
    struct child **place = &unjoined;
    while (*place && number && (*place)->number != *number)
        place = &(*place)->next;
    struct child *child = *place;
    if (child)
        *place = child->next;
    pthread_mutex_unlock(&lock);
    return child;
}

static int64_t wait_for(struct child *child)
{
    if (pthread_join(child->handle, NULL))
        fail("a thread cannot join itself");
    int64_t result = child->result;
    free(child);
    return result;
}

int64_t thread_join(int64_t number)
{
    struct child *child = take_unjoined(&number);
    if (!child)
        fail("%" PRId64 " is not a thread that has yet to be joined", number);
    return wait_for(child);
}

void thread_join_all(void)
{
    for (struct child *child; (child = take_unjoined(NULL));)
        wait_for(child);
}

bool thread_is_alone(void)
{
    return running_count == 1;
}

const struct counters *thread_totals(void)
{
    return &totals;
}
