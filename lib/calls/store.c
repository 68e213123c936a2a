#include "lib/calls/store.h"

#include "lib/calls/names.h"
#include "lib/calls/ticks.h"
#include "lib/journal_format.h"
#include "lib/registry/registry.h"
#include "lib/unwind/arch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    DEFAULT_BUDGET_MIB = 128,
    MAX_BUDGET_MIB = 64 << 10,
    /* Addresses beyond the budget, for names and for each thread's totals by function. */
    RESERVE_BYTES = 256 << 20,
    SMALLEST_STEP_BYTES = 16 << 10,
    LARGEST_STEP_BYTES = 1 << 20,
};

static uint64_t budget_bytes(void)
{
    const char *text = secure_getenv(JBI_BUDGET_VARIABLE);
    long long mebibytes = text ? strtoll(text, NULL, 10) : 0;
    return (uint64_t)(mebibytes > 0 ? MIN(mebibytes, MAX_BUDGET_MIB) : DEFAULT_BUDGET_MIB) << 20;
}

static int allocate(struct jbi_store *store, uint64_t end)
{
    uint64_t step = MIN(MAX(store->allocated / 4, SMALLEST_STEP_BYTES), LARGEST_STEP_BYTES);
    end = roundup(MAX(end, store->allocated + step), SMALLEST_STEP_BYTES);
    int rc = end > store->mapped
                 ? -ENOMEM
                 : jbi_file_allocate(&store->file, store->allocated, end - store->allocated);
    store->allocated = rc == 0 ? end : store->allocated;
    return rc;
}

static void let_go(struct jbi_store *store)
{
    if (store->marker)
        munmap(store->marker, 1);
    store->marker = NULL;
    jbi_file_close(&store->file);
}

static int begin(void *context)
{
    struct jbi_store *store = context;
    store->allocated = 0;
    int rc = allocate(store, sizeof *store->header);
    if (rc == 0 && mmap(store->header, store->mapped, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_FIXED, store->file.fd, 0) == MAP_FAILED)
        rc = -errno;
    if (rc < 0)
        return rc;
    madvise(store->header, store->mapped, MADV_DONTDUMP);
    store->end = sizeof *store->header;
    *store->header = (struct jbi_calls_header){.magic = JBI_CALLS_MAGIC,
                                               .version = JBI_CALLS_VERSION,
                                               .machine = JBI_MACHINE,
                                               .pid = (uint32_t)getpid(),
                                               .base = (uintptr_t)store->header,
                                               .end = store->end,
                                               .budget_bytes = store->budget};
    strncpy(store->header->program, program_invocation_short_name,
            sizeof store->header->program - 1);
    jbi_ticks_calibrate(store->header);
    bool is_own = store->place == JBI_STORE_OWN;
    if (is_own && !*jbi_recorder_directory() && !JBI_LOAD(jbi_registry.control))
        return 0;
    store->marker = jbi_file_mark(&store->file);
    return store->marker || is_own ? 0 : -errno;
}

static int create(struct jbi_store *store)
{
    struct jbi_file_start start = {&store->file, JBI_CALLS_SUFFIX, begin, store};
    if (store->place == JBI_STORE_OWN)
        return jbi_file_start_own(&start);
    return jbi_file_start_recorders(&start, store->place == JBI_STORE_MEMORY);
}

int jbi_store_open(enum jbi_store_place place, struct jbi_store **result)
{
    static uint32_t serial;
    struct jbi_store *store = jbi_map_memory(sizeof *store);
    if (!store)
        return -ENOMEM;
    *store = (struct jbi_store){.budget = budget_bytes(),
                                .place = place,
                                .serial = ++serial,
                                .user_count = 1,
                                .file.fd = -1};
    store->mapped = store->budget + RESERVE_BYTES;
    void *addresses = mmap(NULL, store->mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    store->header = addresses == MAP_FAILED ? NULL : addresses;
    int rc = store->header ? create(store) : -ENOMEM;
    if (rc < 0)
        jbi_store_close(store);
    *result = rc < 0 ? NULL : store;
    return rc;
}

void jbi_store_disown(struct jbi_store *store)
{
    let_go(store);
    /* It takes the place of as much, so it cannot fail for lack of room. */
    (void)!mmap(store->header, store->allocated, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

void jbi_store_close(struct jbi_store *store)
{
    let_go(store);
    if (store->header)
        munmap(store->header, store->mapped);
    munmap(store, sizeof *store);
}

void *jbi_store_add(struct jbi_store *store, enum jbi_chunk_kind kind, size_t size)
{
    size = roundup(size, 8);
    if (store->is_retired)
        return NULL;
    if (store->end + size > store->allocated) {
        /* Trying again at every call would slow the host far more than tracing does. */
        if (!store->header->error)
            store->header->error = -allocate(store, store->end + size);
        if (store->header->error)
            return NULL;
        jbi_ticks_update(store->header);
    }
    struct jbi_chunk *chunk = (void *)((char *)store->header + store->end);
    *chunk = (struct jbi_chunk){kind, (uint32_t)size};
    store->end += size;
    jbi_store_spend(store, (int64_t)size);
    return chunk;
}

void jbi_store_publish(struct jbi_store *store)
{
    JBI_STORE(store->header->end, store->end);
}

void *jbi_store_add_with_texts(struct jbi_store *store, enum jbi_chunk_kind kind, size_t size,
                               const char *first, const char *second)
{
    size_t first_size = strlen(first) + 1, second_size = strlen(second) + 1;
    char *chunk = jbi_store_add(store, kind, size + first_size + second_size);
    if (chunk)
        memcpy(mempcpy(chunk + size, first, first_size), second, second_size);
    return chunk;
}

bool jbi_store_add_name(struct jbi_store *store, uint32_t id)
{
    struct jbi_name *name = jbi_name_at(id);
    if (name->store_serial == store->serial)
        return true;
    struct jbi_name_chunk *chunk =
        jbi_store_add_with_texts(store, JBI_CHUNK_NAME, sizeof *chunk, name->name, name->file);
    if (!chunk)
        return false;
    chunk->id = id;
    chunk->line = name->line;
    jbi_store_publish(store);
    name->store_serial = store->serial;
    return true;
}
