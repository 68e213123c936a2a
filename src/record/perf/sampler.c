/* Sampling by perf events. The recorder drains the rings itself as it goes; a second thread steps
 * in when one is half full, because the recorder can be held up by a slow disk or a large binary.
 */
#include "record/perf/attach.h"
#include "record/perf/records.h"

#include "base/clock.h"
#include "record/proc.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

struct perf_sampler {
    struct sampler sampler;
    struct perf_events events;
    struct observations *queue;
    uint64_t lead_ns; /* Of our clock over the kernel's. */
    pthread_mutex_t drain_lock;
    pthread_t watcher;
    int stop_fd;
};

struct draining {
    struct perf_sampler *perf;
    struct perf_channel *channel;
};

static void count_lost(struct perf_sampler *perf, struct perf_channel *channel, uint64_t records)
{
    channel->lost_reported += records;
    if (channel->holds_samples)
        observations_count_lost(perf->queue, records);
    else
        observations_add(perf->queue,
                         &(struct observation){.kind = OBSERVED_LOST_CHANGES, .time_ns = now_ns()});
}

static void receive_record(void *context, const uint8_t *record, size_t size)
{
    struct draining *draining = context;
    if (draining->perf->events.may_overlap &&
        perf_attach_is_repeat(draining->channel, perf_record_origin(record, size)))
        return;
    uint64_t lost =
        perf_record_observe(record, size, draining->perf->lead_ns, draining->perf->queue);
    if (lost)
        count_lost(draining->perf, draining->channel, lost);
}

static void collect(struct sampler *sampler)
{
    struct perf_sampler *perf = (struct perf_sampler *)sampler;
    pthread_mutex_lock(&perf->drain_lock);
    VEC_FOR (channel, perf->events.channels)
        perf_ring_drain(&channel->ring, receive_record, &(struct draining){perf, channel});
    pthread_mutex_unlock(&perf->drain_lock);
}

static void *watch_rings(void *context)
{
    struct perf_sampler *perf = context;
    AUTO(vec) VEC(struct pollfd) watched = {0};
    VEC_PUSH(watched, (struct pollfd){.fd = perf->stop_fd, .events = POLLIN});
    VEC_FOR (channel, perf->events.channels)
        VEC_PUSH(watched, (struct pollfd){.fd = channel->fd, .events = POLLIN});
    while (!watched.items[0].revents) {
        if (poll(watched.items, watched.count, -1) < 0 && errno != EINTR)
            break;
        collect(&perf->sampler);
        VEC_FOR (entry, watched)
            if (entry->revents & (POLLHUP | POLLERR))
                entry->fd = -1; /* Its last task has gone, and it would be ready for ever. */
    }
    return NULL;
}

static void free_sampler(struct perf_sampler *perf)
{
    perf_events_close(&perf->events);
    auto_close(&perf->stop_fd);
    pthread_mutex_destroy(&perf->drain_lock);
    free(perf);
}
DEFINE_AUTO(struct perf_sampler *, free_sampler)

static void close_sampler(struct sampler *sampler)
{
    AUTO(free_sampler) struct perf_sampler *perf = (struct perf_sampler *)sampler;
    eventfd_write(perf->stop_fd, 1);
    pthread_join(perf->watcher, NULL);
    VEC_FOR (channel, perf->events.channels) {
        /* A ring reports a loss with its next record, and now there will be none. */
        uint64_t lost = perf_channel_stop(&perf->events, channel);
        perf_ring_drain(&channel->ring, receive_record, &(struct draining){perf, channel});
        if (lost > channel->lost_reported)
            count_lost(perf, channel, lost - channel->lost_reported);
    }
}

struct error *perf_sampler_open(const struct sampler_options *options, struct sampler **sampler)
{
    AUTO(free_sampler) struct perf_sampler *perf = xmalloc(sizeof *perf);
    *perf = (struct perf_sampler){.sampler = {"perf", collect, close_sampler, NULL, NULL},
                                  .queue = options->queue,
                                  .lead_ns = proc_lead_over_kernel_ns(),
                                  .drain_lock = PTHREAD_MUTEX_INITIALIZER,
                                  .stop_fd = eventfd(0, EFD_CLOEXEC)};
    int os_errno = perf->stop_fd < 0 ? errno : 0;
    TRY(perf_events_open(options, &perf->events));
    if (options->is_attach)
        TRY(perf_attach(&perf->events, options->pid));
    if (os_errno || (os_errno = pthread_create(&perf->watcher, NULL, watch_rings, perf)))
        return error_os(os_errno, "cannot start the thread that reads perf events");
    *sampler = &TAKE(perf)->sampler;
    return NULL;
}
