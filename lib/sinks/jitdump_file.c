#include "lib/sinks/jitdump_file.h"

#include "lib/clock.h"
#include "lib/jitdump_format.h"
#include "lib/sinks/leftover.h"
#include "lib/unwind/arch.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* perf rejects the specification's version 2. */
static struct jitdump_file_header own_header(uint64_t time_ns)
{
    return (struct jitdump_file_header){.magic = JITDUMP_HEADER,
                                        .version = 1,
                                        .size = JITDUMP_HEADER_SIZE,
                                        .machine = JBI_MACHINE,
                                        .pid = (uint32_t)getpid(),
                                        .time_ns = time_ns};
}

/* After an exec, perf still needs the earlier program's records for that program's samples. */
static bool continue_after_last_record(struct jbi_jitdump *dump)
{
    int fd = dump->out.file.fd;
    struct jitdump_file_header header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header)
        return false;
    struct jitdump_file_header expected = own_header(header.time_ns);
    if (memcmp(&header, &expected, sizeof header))
        return false;
    uint64_t end = sizeof header;
    for (struct jitdump_load record = {0};
         pread(fd, &record, sizeof record, (off_t)end) >= JITDUMP_PREFIX_SIZE &&
         record.prefix.id != JITDUMP_CLOSE && record.prefix.size >= JITDUMP_PREFIX_SIZE &&
         record.prefix.size <= dump->out.end - end;
         end += record.prefix.size)
        if (record.prefix.id == JITDUMP_LOAD)
            dump->last_index = MAX(dump->last_index, record.index);
    dump->out.end = end;
    return ftruncate(fd, (off_t)end) == 0;
}

/* A process in another pid namespace may have both our number and our directory. */
static bool claim(const struct jbi_jitdump *dump)
{
    return flock(dump->out.file.fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

/* Returns -EBUSY if the name belongs to another writer. */
static int open_in(struct jbi_jitdump *dump, const char *directory)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/jit-%d.dump", directory, getpid()) >= PATH_MAX)
        return -ENAMETOOLONG;
    struct stat status;
    int rc = jbi_appender_open(&dump->out, path, &status);
    if (rc <= 0)
        return rc == -EPERM ? -EBUSY : rc;
    if (jbi_is_open_elsewhere(&status, dump->out.file.fd) || !claim(dump)) {
        jbi_file_close(&dump->out.file);
        return -EBUSY;
    }
    bool is_continued = !jbi_predates_process(&status) && continue_after_last_record(dump);
    return is_continued ? 0 : jbi_appender_replace(&dump->out);
}

/* perf accepts no other name, but any directory. */
static int open_below(struct jbi_jitdump *dump, const char *directory)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/jitbeacon-%d-XXXXXX", directory, getpid()) >= PATH_MAX)
        return -ENAMETOOLONG;
    return mkdtemp(path) ? open_in(dump, path) : -errno;
}

static int mark(struct jbi_jitdump *dump)
{
    void *marker = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump->out.file.fd, 0);
    /* All that a noexec mount allows. `perf record -d` sees it. */
    if (marker == MAP_FAILED)
        marker = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, dump->out.file.fd, 0);
    dump->marker = marker == MAP_FAILED ? NULL : marker;
    return dump->marker ? 0 : -errno;
}

static void unmark(struct jbi_jitdump *dump)
{
    if (dump->marker)
        munmap(dump->marker, 1);
    dump->marker = NULL;
}

int jbi_jitdump_open(struct jbi_jitdump *dump)
{
    if (dump->marker && jbi_appender_resume(&dump->out))
        return 0;
    unmark(dump);
    int rc = open_in(dump, jbi_output_directory());
    if (rc == -EBUSY)
        rc = open_below(dump, jbi_output_directory());
    if (rc < 0)
        return rc;
    claim(dump);
    if (!dump->out.end) {
        struct jitdump_file_header header = own_header(jbi_now_ns());
        jbi_buffer_put(&dump->out.pending, &header, sizeof header);
        if ((rc = jbi_appender_flush(&dump->out)) < 0)
            unlink(dump->out.path);
    }
    if (rc == 0 && (rc = mark(dump)) == 0)
        return 1;
    jbi_appender_close(&dump->out);
    return rc;
}

void jbi_jitdump_close(struct jbi_jitdump *dump, bool is_inherited)
{
    jbi_appender_close(&dump->out);
    if (is_inherited)
        unmark(dump);
}
