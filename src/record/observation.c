#include "record/observation.h"

#include "base/sort.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

#define MAX_WAITING_BYTES ((size_t)32 << 20)

struct waiting {
    uint64_t time_ns;
    struct observation *observation;
    size_t size;
};

struct observations {
    pthread_mutex_t lock; /* Guards `added`. */
    VEC(struct waiting) added, taken;
    _Atomic size_t waiting_bytes;
    _Atomic uint64_t lost_samples, whole_stacks_until_ns;
};

struct observations *observations_new(void)
{
    struct observations *queue = xcalloc(1, sizeof *queue);
    pthread_mutex_init(&queue->lock, NULL);
    /* Each round's stacks take the room of the last round's, which must not go back to the kernel.
     */
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    return queue;
}

void observations_free(struct observations *queue)
{
    VEC_FOR (waiting, queue->added)
        free(waiting->observation);
    VEC_FOR (waiting, queue->taken)
        free(waiting->observation);
    VEC_FREE(queue->added);
    VEC_FREE(queue->taken);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

/* An observation points to at most two things. */
struct attachment {
    const void *data;
    size_t size;
};

static void *attach(char **end, struct attachment attachment)
{
    void *copy = attachment.size ? memcpy(*end, attachment.data, attachment.size) : *end;
    *end += attachment.size;
    return copy;
}

void observations_add(struct observations *queue, const struct observation *observation)
{
    struct attachment first = {0}, second = {0};
    if (observation->kind == OBSERVED_SAMPLE) {
        const struct observed_sample *sample = &observation->sample;
        first = (struct attachment){sample->kernel_frames,
                                    sample->kernel_frame_count * sizeof(uint64_t)};
        second = (struct attachment){sample->user.stack, sample->user.stack_size};
        if (queue->waiting_bytes > MAX_WAITING_BYTES) {
            queue->lost_samples++;
            return;
        }
    } else if (observation->kind == OBSERVED_MAPPING) {
        const struct mapped_file *file = &observation->mapping.file;
        first = (struct attachment){file->path, strlen(file->path) + 1};
    }

    size_t size = sizeof *observation + first.size + second.size;
    struct observation *copy = xmalloc(size);
    char *end = (char *)(copy + 1);
    *copy = *observation;
    if (observation->kind == OBSERVED_SAMPLE) {
        copy->sample.kernel_frames = attach(&end, first);
        copy->sample.user.stack = attach(&end, second);
    } else if (observation->kind == OBSERVED_MAPPING) {
        copy->mapping.file.path = attach(&end, first);
        copy->mapping.file.build_id = ""; /* No sampler has them. */
    }
    queue->waiting_bytes += size;
    pthread_mutex_lock(&queue->lock);
    VEC_PUSH(queue->added, (struct waiting){observation->time_ns, copy, size});
    pthread_mutex_unlock(&queue->lock);
}

void observations_count_lost(struct observations *queue, uint64_t samples)
{
    queue->lost_samples += samples;
}

uint64_t observations_take_lost(struct observations *queue)
{
    return atomic_exchange(&queue->lost_samples, 0);
}

void observations_want_whole_stacks(struct observations *queue, uint64_t until_ns)
{
    queue->whole_stacks_until_ns = until_ns;
}

bool observations_are_whole_stacks_wanted(const struct observations *queue)
{
    return now_ns() < queue->whole_stacks_until_ns;
}

void observations_deliver(struct observations *queue, uint64_t until_ns,
                          void (*receive)(void *context, const struct observation *observation),
                          void *context)
{
    pthread_mutex_lock(&queue->lock);
    VEC_FOR (waiting, queue->added)
        VEC_PUSH(queue->taken, *waiting);
    queue->added.count = 0;
    pthread_mutex_unlock(&queue->lock);

    VEC_SORT_BY(queue->taken, .time_ns);
    size_t kept = 0;
    VEC_FOR (waiting, queue->taken) {
        if (waiting->time_ns > until_ns) {
            queue->taken.items[kept++] = *waiting;
            continue;
        }
        receive(context, waiting->observation);
        queue->waiting_bytes -= waiting->size;
        free(waiting->observation);
    }
    queue->taken.count = kept;
}
