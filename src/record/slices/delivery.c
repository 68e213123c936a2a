#include "record/slices/delivery.h"

#include "formats/jbp.h"

#include <fcntl.h>
#include <stdatomic.h>

struct sending {
    struct job job;
    struct dispatch *dispatch;
    struct delivery delivery; /* Without its late names, */
    kept_events late;         /* which are these. */
};

void dispatch_note_outcome(struct dispatch *dispatch, const char *path, int os_errno)
{
    if (os_errno) {
        dispatch->lost_files++;
        dispatch->failure_errno = os_errno;
    }
    if (atomic_exchange(&dispatch->last_errno, os_errno) == os_errno)
        return;
    AUTO(free)
    char *line = os_errno ? xformat("warning: cannot write %s: %s; the recording goes on, and each "
                                    "period is tried anew",
                                    path, strerror(os_errno))
                          : xformat("writing profiles again, from %s on", path);
    dispatch->tell(line);
}

static void finish(struct sending *sending)
{
    enum { HASTY_BACKLOG = 12 };
    struct delivery *delivery = &sending->delivery;
    int os_errno = slice_finish(delivery->slice, &sending->late,
                                worker_backlog(sending->dispatch->worker) > HASTY_BACKLOG);
    if (!delivery->path) {
        order_answer(&delivery->order, os_errno ? ORDER_FAILED : ORDER_FILLED);
        return;
    }
    int close_errno = output_close(&delivery->output);
    dispatch_note_outcome(sending->dispatch, delivery->path, os_errno ? os_errno : close_errno);
}

/* A file that has been moved away or replaced does without. */
static void append(struct sending *sending)
{
    const struct delivery *delivery = &sending->delivery;
    AUTO(close)
    int fd = open(delivery->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0 || file.st_dev != delivery->file.st_dev ||
        file.st_ino != delivery->file.st_ino)
        return;
    struct jbp_writer *writer = jbp_writer_for_appending(fd);
    kept_events_emit(&sending->late, jbp_writer_sink(writer));
    if (jbp_writer_flush(writer) && ftruncate(fd, file.st_size) < 0)
        dispatch_note_outcome(sending->dispatch, delivery->path, jbp_writer_flush(writer));
    jbp_writer_free(writer);
}

static void run(struct job *job)
{
    struct sending *sending = (struct sending *)job;
    (sending->delivery.slice ? finish : append)(sending);
    kept_events_emit(&sending->late, NULL);
    free(sending->delivery.path);
    free(sending);
}

void delivery_send(struct delivery *delivery, struct dispatch *dispatch)
{
    if (!delivery->slice && !delivery->late.events.count)
        return;
    struct sending *sending = xmalloc(sizeof *sending);
    *sending =
        (struct sending){{.run = run}, dispatch, *delivery, late_names_take(&delivery->late)};
    sending->delivery.path = delivery->path ? xstrdup(delivery->path) : NULL;
    delivery->slice = NULL;
    worker_add(dispatch->worker, &sending->job);
}

void delivery_free(struct delivery *delivery)
{
    if (delivery->slice) {
        slice_drop(delivery->slice);
        if (delivery->path)
            output_close(&delivery->output);
        else
            order_answer(&delivery->order, ORDER_CANCELLED);
    }
    late_names_free(&delivery->late);
    free(delivery->path);
    free(delivery);
}
