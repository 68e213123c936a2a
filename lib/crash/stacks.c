#include "lib/crash/stacks.h"

#include "lib/crash/crash.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* The host's earlier handler runs on it too, and may have counted on a thread's whole stack. */
enum { ALTERNATE_STACK_BYTES = 1 << 20 };

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t stack_key;
static int key_error;
static bool is_adopting;
static char not_ours; /* The key's value in a thread that brought its own stack. */

void *jbi_stack_map(size_t size)
{
    size_t page = getauxval(AT_PAGESZ);
    char *guard = mmap(NULL, page + size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (guard == MAP_FAILED)
        return NULL;
    mprotect(guard, page, PROT_NONE);
    return guard + page;
}

void jbi_stack_unmap(void *stack, size_t size)
{
    size_t page = getauxval(AT_PAGESZ);
    munmap((char *)stack - page, page + size);
}

static void release_at_thread_exit(void *stack)
{
    stack_t current;
    if (stack == &not_ours || sigaltstack(NULL, &current) != 0)
        return;
    if (current.ss_sp != stack || sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        jbi_stack_unmap(stack, ALTERNATE_STACK_BYTES);
}

static void create_key(void)
{
    key_error = pthread_key_create(&stack_key, release_at_thread_exit);
}

static int prepare_thread(void)
{
    pthread_once(&key_once, create_key);
    if (key_error)
        return -key_error;
    stack_t current;
    if (sigaltstack(NULL, &current) != 0)
        return -errno;
    void *stack = pthread_getspecific(stack_key);
    if (!(current.ss_flags & SS_DISABLE))
        return stack ? 0 : -pthread_setspecific(stack_key, &not_ours);
    if (!stack || stack == &not_ours) {
        stack = jbi_stack_map(ALTERNATE_STACK_BYTES);
        if (!stack)
            return -ENOMEM;
        if (pthread_setspecific(stack_key, stack) != 0) {
            jbi_stack_unmap(stack, ALTERNATE_STACK_BYTES);
            return -ENOMEM;
        }
    }
    return sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = ALTERNATE_STACK_BYTES}, NULL) ? -errno
                                                                                           : 0;
}

int jbi_crash_thread_prepare(void)
{
    int os_errno = errno, result = prepare_thread();
    errno = os_errno;
    return result;
}

void jbi_crash_start_adopting(void)
{
    __atomic_store_n(&is_adopting, true, __ATOMIC_RELEASE);
}

void jbi_crash_adopt_thread(void)
{
    if (__atomic_load_n(&is_adopting, __ATOMIC_ACQUIRE) && !pthread_getspecific(stack_key))
        jbi_crash_thread_prepare();
}
