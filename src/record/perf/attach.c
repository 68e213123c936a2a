#include "record/perf/attach.h"

#include "record/proc.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

enum {
    /* A program may start threads for ever. To be missed, a thread must come of a line of this many
     * that each started the next in the instant before we reached it. */
    MAX_SCANS = 8,
    SPARE_DESCRIPTORS = 64,
};

/* Returns 0 or an errno value. */
static int join_thread(struct perf_events *events, int tid)
{
    VEC_FOR (channel, events->channels) {
        int fd = perf_event_open(&channel->attr, tid, channel->cpu);
        if (fd < 0)
            return errno;
        VEC_PUSH(channel->joined_fds, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, channel->fd) < 0)
            return errno;
    }
    return 0;
}

static struct error *check_descriptors(const struct perf_events *events, size_t thread_count)
{
    size_t needed = (thread_count + 1) * events->channels.count + SPARE_DESCRIPTORS;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || needed <= limit.rlim_cur)
        return NULL;
    return error_suggest(
        error_os(EMFILE,
                 "perf events for %zu threads on %zu processors need %zu descriptors, and "
                 "the limit is %zu",
                 thread_count, events->channels.count / 2, needed, (size_t)limit.rlim_cur),
        "raise the hard limit ('ulimit -Hn', which needs root), or use '--sampler ptrace'");
}

struct error *perf_attach(struct perf_events *events, int pid)
{
    CLEANUP(u64map_free) struct u64map joined = {0};
    for (int scan = 0; scan < MAX_SCANS; scan++) {
        AUTO(vec) thread_ids threads = proc_list_threads(pid);
        size_t new_count = 0;
        VEC_FOR (tid, threads)
            if (!(*u64map_slot(&joined, (uint64_t)*tid))++)
                threads.items[new_count++] = *tid;
        threads.count = new_count;
        if (!new_count)
            break;
        events->may_overlap = scan > 0;
        TRY(check_descriptors(events, joined.count));
        VEC_FOR (tid, threads) {
            int os_errno = join_thread(events, *tid);
            if (os_errno && os_errno != ESRCH) /* Which says that it has ended. */
                return error_suggest(
                    error_os(os_errno, "cannot open perf events on thread %d", *tid),
                    "run jitbeacon as root, or use '--sampler ptrace'");
        }
    }
    return NULL;
}

bool perf_attach_is_repeat(struct perf_channel *channel, struct perf_origin origin)
{
    enum { MAX_THREADS = 1 << 16 };
    if (origin.type == PERF_RECORD_LOST)
        return false;
    /* Thread ids are used again. A choice that is forgotten costs at most one sample too many. */
    if (origin.type == PERF_RECORD_EXIT) {
        u64map_remove(&channel->chosen_events, origin.tid);
        return false;
    }
    if (channel->chosen_events.count > MAX_THREADS)
        u64map_free(&channel->chosen_events);

    /* Two events of one thread take turns. If one comes twice without the chosen one between, that
     * one belonged to an earlier thread with this id. */
    uint64_t *slot = u64map_slot(&channel->chosen_events, origin.tid);
    uint32_t chosen = (uint32_t)*slot, refused = (uint32_t)(*slot >> 32);
    uint32_t event = (uint32_t)origin.event_id;
    bool is_repeat = chosen && event != chosen && event != refused;
    *slot = is_repeat ? (uint64_t)(refused ? refused : event) << 32 | chosen : event;
    return is_repeat;
}
