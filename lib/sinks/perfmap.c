/* /tmp/perf-PID.map: a line of address, size and name for each function, which perf reads with no
 * inject step. It costs one write for each call or batch. The host's runtime may append to it too.
 */
#include "lib/sinks/appender.h"
#include "lib/sinks/code_facts.h"
#include "lib/sinks/leftover.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* perf ignores a line with a shorter name. */
enum { SHORTEST_NAME = 3 };

static struct jbi_appender map = {.file.fd = -1, .is_shared = true};

static bool first_line_is_about_us(void)
{
    char text[32] = "";
    if (pread(map.file.fd, text, sizeof text - 1, 0) <= 0)
        return true;
    uintptr_t address = strtoull(text, NULL, 16), page = (uintptr_t)getpagesize();
    unsigned char is_resident;
    return mincore((void *)(address / page * page), 1, &is_resident) == 0;
}

/* Lines have no times, so those of an earlier program would misname this one's code. Some runtimes
 * close the map after each line; they do not make it private, as we did before an exec. */
static bool is_stale(const struct stat *status)
{
    bool is_private = !(status->st_mode & (S_IRWXG | S_IRWXO));
    return !jbi_is_open_elsewhere(status, map.file.fd) &&
           (is_private || jbi_predates_process(status) || !first_line_is_about_us());
}

static int open_map(bool is_after_fork)
{
    (void)is_after_fork;
    if (jbi_appender_resume(&map))
        return 0;
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    struct stat status;
    int rc = jbi_appender_open(&map, path, &status);
    if (rc <= 0)
        return rc;
    return is_stale(&status) ? jbi_appender_replace(&map) : 0;
}

static void close_map(bool is_inherited)
{
    (void)is_inherited;
    jbi_appender_close(&map);
}

static int add_line(const struct jbi_event *event)
{
    if (event->kind == JB_EVENT_UNLOAD || jbi_appender_has(&map, event))
        return 0;
    char range[32];
    int length =
        snprintf(range, sizeof range, "%" PRIx64 " %" PRIx32 " ", event->start, event->size);
    jbi_buffer_put(&map.pending, range, (size_t)length);
    size_t name_at = map.pending.size;
    jbi_put_clean_name(&map.pending, jbi_description_name(event->description));
    for (size_t size = map.pending.size - name_at; size < SHORTEST_NAME; size++)
        jbi_buffer_put(&map.pending, " ", 1);
    jbi_buffer_put(&map.pending, "\n", 1);
    return jbi_appender_limit(&map);
}

static int flush_map(void)
{
    return jbi_appender_flush(&map);
}

const struct jbi_sink jbi_perfmap_sink = {
    .name = "perfmap",
    .is_per_process = true,
    .open = open_map,
    .close = close_map,
    .event = add_line,
    .flush = flush_map,
};
