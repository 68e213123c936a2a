#include "record/perf/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

int perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
    void *page =
        mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return errno;
    *ring = (struct perf_ring){page, size};
    return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->page)
        munmap(TAKE(ring->page), (size_t)getpagesize() + ring->size);
}

void perf_ring_drain(struct perf_ring *ring,
                     void (*receive)(void *context, const uint8_t *record, size_t size),
                     void *context)
{
    const uint8_t *data = (const uint8_t *)ring->page + getpagesize();
    /* Acquire pairs with the kernel's store of the head, which follows its writes of the data. */
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->page->data_tail; tail < head;) {
        size_t start = tail % ring->size, before_end = ring->size - start;
        /* Records are multiples of the header's size, so a header never wraps. */
        size_t size = ((const struct perf_event_header *)(data + start))->size;
        if (size < sizeof(struct perf_event_header)) {
            size = head - tail;
        } else if (size <= before_end) {
            receive(context, data + start, size);
        } else {
            AUTO(free) uint8_t *whole = xmalloc(size);
            memcpy(mempcpy(whole, data + start, before_end), data, size - before_end);
            receive(context, whole, size);
        }
        tail += size;
        __atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
    }
}
