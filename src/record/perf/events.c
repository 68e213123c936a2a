#include "record/perf/events.h"

#include "base/clock.h"
#include "base/file.h"
#include "record/perf/records.h"
#include "record/record.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

enum {
    LARGEST_RING_BYTES = 4 << 20,
    SMALLEST_RING_BYTES = 32 << 10,
    ALL_RINGS_BYTES = 32 << 20, /* On a machine with many processors, each gets less. */
    LARGEST_STACK_BYTES = 65528,
    /* A sample takes up the whole of its stack's room, used or not. A ring must hold what comes
     * while its reader waits for a processor. */
    SAMPLES_PER_RING = 32,
    FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, from Linux 6.0. */
};

#define PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"

void perf_events_close(struct perf_events *events)
{
    VEC_FOR (channel, events->channels) {
        perf_ring_unmap(&channel->ring);
        close(channel->fd);
        VEC_FOR (fd, channel->joined_fds)
            close(*fd);
        VEC_FREE(channel->joined_fds);
        u64map_free(&channel->chosen_events);
    }
    VEC_FREE(events->channels);
}

int perf_event_open(const struct perf_event_attr *attr, int tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static size_t changes_ring_bytes(const struct perf_events *events)
{
    return MAX(events->ring_bytes / 16, MIN(events->ring_bytes / 2, 128 << 10));
}

struct failure {
    int os_errno;
    bool is_of_ring;
};

static struct failure open_channel(const struct sampler_options *options,
                                   struct perf_events *events, int cpu, bool holds_samples)
{
    size_t ring_bytes = holds_samples ? events->ring_bytes : changes_ring_bytes(events);
    struct perf_event_attr attr =
        holds_samples ? perf_attr_for_samples(options->period_ns, events->stack_bytes,
                                              events->has_kernel_frames)
                      : perf_attr_for_changes();
    attr.wakeup_watermark = (uint32_t)(ring_bytes / 2);
    attr.read_format = events->has_lost_counts ? FORMAT_LOST : 0;
    /* We ask for no build ids. The kernel would flag the mappings in every older recording of the
     * process as having one too, and perf crashes on those. */
    struct perf_channel channel = {.cpu = cpu, .attr = attr, .holds_samples = holds_samples};
    /* Any thread of a running process may end, so its rings belong to idle events of our own. */
    attr.disabled = 1;
    attr.enable_on_exec = attr.inherit = !options->is_attach;
    int fd = channel.fd = perf_event_open(&attr, options->is_attach ? 0 : options->pid, cpu);
    if (fd < 0)
        return (struct failure){errno, false};
    int os_errno = perf_ring_map(&channel.ring, fd, ring_bytes);
    VEC_PUSH(events->channels, channel);
    return (struct failure){os_errno, true};
}

static struct failure open_channels(const struct sampler_options *options,
                                    struct perf_events *events)
{
    events->stack_bytes = MIN(events->ring_bytes / SAMPLES_PER_RING, LARGEST_STACK_BYTES);
    for (int cpu = 0; cpu < get_nprocs_conf(); cpu++) {
        struct failure failure = open_channel(options, events, cpu, true);
        if (!failure.os_errno)
            failure = open_channel(options, events, cpu, false);
        if (failure.os_errno && failure.os_errno != ENODEV) /* Which says that it is offline. */
            return failure;
    }
    return (struct failure){events->channels.count ? 0 : ENODEV, false};
}

/* Gives up the thing that most likely caused the failure. False if nothing is left to give up. */
static bool ask_for_less(struct perf_events *events, struct failure failure)
{
    if (failure.is_of_ring) {
        events->ring_bytes /= 2;
        return events->ring_bytes >= SMALLEST_RING_BYTES;
    }
    bool *wish = failure.os_errno == EINVAL ? &events->has_lost_counts : &events->has_kernel_frames;
    bool was_asked_for = *wish;
    *wish = false;
    return was_asked_for;
}

static struct error *explain(struct failure failure)
{
    if (failure.is_of_ring)
        return error_suggest(error_os(failure.os_errno, "cannot lock memory for perf events"),
                             "stop other profilers, or raise 'ulimit -l'");
    struct error *error = error_os(failure.os_errno, "cannot open perf events");
    long paranoid = file_read_number(PARANOID_PATH, 0);
    if (failure.os_errno == EACCES && paranoid > 2)
        return error_suggest(error,
                             "kernel.perf_event_paranoid is %ld; an administrator can allow them "
                             "with 'sysctl kernel.perf_event_paranoid=2'",
                             paranoid);
    if (failure.os_errno == EPERM || failure.os_errno == ENOSYS)
        return error_suggest(error, "a seccomp filter or the kernel's build forbids them; in "
                                    "Docker, add '--cap-add PERFMON'");
    return error_suggest(error, "run 'jitbeacon doctor' to see what this machine allows");
}

struct error *perf_events_open(const struct sampler_options *options, struct perf_events *events)
{
    *events = (struct perf_events){
        .ring_bytes = LARGEST_RING_BYTES, .has_kernel_frames = true, .has_lost_counts = true};
    while (events->ring_bytes * (size_t)get_nprocs() > ALL_RINGS_BYTES &&
           events->ring_bytes > LARGEST_RING_BYTES / 16)
        events->ring_bytes /= 2;
    for (;;) {
        struct failure failure = open_channels(options, events);
        if (!failure.os_errno)
            return NULL;
        perf_events_close(events);
        if (!ask_for_less(events, failure))
            return explain(failure);
    }
}

static uint64_t stop_event(const struct perf_events *events, int fd)
{
    ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
    struct {
        uint64_t count, lost;
    } totals;
    bool is_known = events->has_lost_counts && read(fd, &totals, sizeof totals) == sizeof totals;
    return is_known ? totals.lost : 0;
}

uint64_t perf_channel_stop(const struct perf_events *events, const struct perf_channel *channel)
{
    uint64_t lost = stop_event(events, channel->fd);
    VEC_FOR (fd, channel->joined_fds)
        lost += stop_event(events, *fd);
    return lost;
}

struct perf_support perf_probe(void)
{
    struct perf_events events;
    struct sampler_options options = {.period_ns = NS_PER_S / RECORD_DEFAULT_HZ};
    struct perf_support support = {.refusal = perf_events_open(&options, &events)};
    if (!support.refusal)
        support = (struct perf_support){NULL, events.has_kernel_frames, events.ring_bytes,
                                        events.stack_bytes};
    perf_events_close(&events);
    return support;
}
