#include "record/slices/slicer.h"

#include "base/clock.h"
#include "record/slices/delivery.h"
#include "record/slices/rotation.h"

#include <errno.h>

#define TICK_NS (200 * NS_PER_MS)
#define SETTLING_NS (400 * NS_PER_MS) /* Longer than a sample can be held up. */
#define GRACE_NS (100 * NS_PER_MS)    /* For the names that are on their way. */
#define SHEDDING_INTERVAL_NS (10 * NS_PER_S)
/* A file whose samples all had names waits this long for the code that may have replaced theirs. */
#define SHORTEST_WAIT_NS (30 * NS_PER_S)

enum {
    MAX_WAITING_FILES = 100,
    MAX_WAITING_ADDRESSES = 100000,
    MAX_BACKLOG = 32, /* Past this the disk is stuck, and the period lasts longer. */
    MAX_TOLD_NOTES = 100,
};

struct slicer {
    struct event_sink sink;
    const struct record_options *options;
    struct slice_source source;
    struct dispatch dispatch;
    struct rotation rotation;
    VEC(struct delivery *) open, ended;    /* The second, oldest first. */
    uint64_t cut_ns, tick_ns, shedding_ns; /* When each is next due. */
    uint64_t end_ns;                       /* As planned, and then as it was. */
    bool is_committed;
    struct string_pool told_notes;
};

/* There is no summary at the end to hold it, and the end may be days away. */
static void tell_note(struct slicer *slicer, const struct note_event *note)
{
    if (!string_pool_admit(&slicer->told_notes, note->text, MAX_TOLD_NOTES))
        return;
    AUTO(free)
    char *line = xformat("%s: %s", note->level == NOTE_WARNING ? "warning" : "note", note->text);
    slicer->options->tell(line);
}

static void take_event(struct event_sink *sink, const struct event *event)
{
    struct slicer *slicer = (struct slicer *)sink;
    struct event_sink *history = history_sink(slicer->source.history);
    history->emit(history, event);
    if (event->kind == EVENT_SYMBOL)
        VEC_FOR (delivery, slicer->open)
            slice_take_symbol((*delivery)->slice, &event->symbol);
    else if (event->kind == EVENT_NOTE && !record_has_one_file(slicer->options))
        tell_note(slicer, &event->note);
    else if (event->kind == EVENT_END)
        slicer->end_ns = event->time_ns;
    else if (event_process(event) != NO_ID)
        VEC_FOR (delivery, slicer->ended)
            late_names_hear(&(*delivery)->late, event);
}

struct slicer *slicer_new(const struct record_options *options)
{
    struct slicer *slicer = xmalloc(sizeof *slicer);
    *slicer = (struct slicer){{take_event},
                              options,
                              .dispatch.tell = options->tell,
                              .source = {.history = history_new_for_replays(task_is_running),
                                         .debug_info = options->debug_info}};
    return slicer;
}

struct event_sink *slicer_sink(struct slicer *slicer)
{
    return &slicer->sink;
}

/* A file gets its name only once it can be opened. One that cannot be written is not begun. */
static struct error *begin_file(struct slicer *slicer, uint64_t time_ns)
{
    struct delivery *delivery = xcalloc(1, sizeof *delivery);
    delivery->path = rotation_next_path(&slicer->rotation, clock_ns(CLOCK_REALTIME));
    struct error *error = output_open(delivery->path, &delivery->output);
    int os_errno = error ? error->os_errno : 0;
    if (!error) {
        fstat(delivery->output.fd, &delivery->file);
        delivery->slice =
            slice_begin(&slicer->source, delivery->output.fd, time_ns, true, &delivery->late);
        os_errno = slice_flush(delivery->slice);
    }
    if (!os_errno) {
        delivery->due_ns = UINT64_MAX;
        VEC_PUSH(slicer->open, delivery);
        return NULL;
    }
    if (delivery->slice)
        slice_end(delivery->slice, time_ns);
    /* A service must start on a full disk too. */
    if (slicer->is_committed || !error || os_errno == ENOSPC || os_errno == EDQUOT) {
        dispatch_note_outcome(&slicer->dispatch, delivery->path, os_errno);
        error_free(TAKE(error));
    }
    delivery_free(delivery);
    return error;
}

static struct delivery *current_file(const struct slicer *slicer)
{
    VEC_FOR (delivery, slicer->open)
        if ((*delivery)->path)
            return *delivery;
    return NULL;
}

static void make_room_for_file(struct slicer *slicer)
{
    if (slicer->options->keep_count)
        rotation_keep(&slicer->rotation, slicer->options->keep_count - 1);
}

static void name_current_file(struct slicer *slicer)
{
    struct delivery *file = current_file(slicer);
    if (!file)
        return;
    output_commit(&file->output);
    if (slicer->options->keep_count)
        rotation_add(&slicer->rotation, file->path, &file->file);
}

struct error *slicer_begin(struct slicer *slicer, struct tracker *tracker,
                           const struct event *recording)
{
    const struct record_options *options = slicer->options;
    uint64_t time_ns = recording->time_ns;
    slicer->source.tracker = tracker;
    slicer->source.recording = recording->recording;
    slicer->source.recording.command = xstrdup(recording->recording.command);
    slicer->cut_ns = options->every_ns ? time_ns + options->every_ns : UINT64_MAX;
    slicer->end_ns = options->duration_ns ? time_ns + options->duration_ns : UINT64_MAX;
    TRY(worker_start(&slicer->dispatch.worker));
    if (!options->every_ns)
        return NULL;
    TRY(rotation_open(options->output, &slicer->rotation));
    return begin_file(slicer, time_ns);
}

void slicer_commit(struct slicer *slicer)
{
    slicer->is_committed = true;
    make_room_for_file(slicer);
    name_current_file(slicer);
}

static void end_due_slices(struct slicer *slicer, uint64_t due_ns, uint64_t end_ns)
{
    size_t kept = 0;
    VEC_FOR (each, slicer->open) {
        struct delivery *delivery = *each;
        if (due_ns < delivery->due_ns) {
            slicer->open.items[kept++] = delivery;
            continue;
        }
        slice_end(delivery->slice, end_ns);
        slice_flush(delivery->slice);
        VEC_PUSH(slicer->ended, delivery);
    }
    slicer->open.count = kept;
}

/* Each event goes to the file that is open when it comes, so none is lost or counted twice. */
static void rotate(struct slicer *slicer, uint64_t time_ns)
{
    enum { SHORTEST_LAST_PERIOD_PARTS = 10 };
    uint64_t every_ns = slicer->options->every_ns;
    slicer->cut_ns += ((time_ns - slicer->cut_ns) / every_ns + 1) * every_ns;
    if (time_ns + every_ns / SHORTEST_LAST_PERIOD_PARTS >= slicer->end_ns ||
        worker_backlog(slicer->dispatch.worker) > MAX_BACKLOG)
        return;
    tracker_update_calls(slicer->source.tracker, time_ns);
    if (current_file(slicer))
        current_file(slicer)->due_ns = time_ns;
    /* Files that meet in time would be taken for two recordings of the same moments. */
    uint64_t end_ns = now_ns();
    end_due_slices(slicer, time_ns, end_ns);
    make_room_for_file(slicer);
    tracker_begin_file(slicer->source.tracker);
    begin_file(slicer, end_ns + 2 * NS_PER_US);
    name_current_file(slicer);
}

static void take_orders(struct slicer *slicer, uint64_t time_ns)
{
    for (struct order order;
         slicer->options->orders && orders_take(slicer->options->orders, &order);) {
        struct delivery *delivery = xmalloc(sizeof *delivery);
        *delivery = (struct delivery){.due_ns = time_ns + order.duration_ns, .order = order};
        delivery->slice = slice_begin(&slicer->source, order.fd, time_ns, false, &delivery->late);
        VEC_PUSH(slicer->open, delivery);
    }
}

static void send_ended(struct slicer *slicer, uint64_t time_ns)
{
    size_t files = 0, addresses = 0, kept = 0;
    uint32_t keep_count = slicer->options->keep_count;
    for (size_t i = slicer->ended.count; i-- > 0;) {
        struct delivery *delivery = slicer->ended.items[i];
        uint64_t age_ns = time_ns - MIN(time_ns, delivery->late.end_ns);
        bool is_wanted = delivery->path || !order_was_cancelled(&delivery->order);
        if (is_wanted && age_ns < GRACE_NS)
            continue;
        if (is_wanted)
            delivery_send(delivery, &slicer->dispatch);
        addresses += delivery->late.unnamed_count;
        if (!delivery->path ||
            ++files >= MIN(keep_count ? keep_count : UINT32_MAX, MAX_WAITING_FILES) ||
            addresses > MAX_WAITING_ADDRESSES ||
            (!delivery->late.unnamed_count && age_ns > SHORTEST_WAIT_NS))
            delivery_free(TAKE(slicer->ended.items[i]));
    }
    VEC_FOR (delivery, slicer->ended)
        if (*delivery)
            slicer->ended.items[kept++] = *delivery;
    slicer->ended.count = kept;
}

static void tick(struct slicer *slicer, uint64_t time_ns)
{
    slicer->tick_ns = time_ns + TICK_NS;
    tracker_expire_samples(slicer->source.tracker, time_ns);
    history_settle(slicer->source.history, time_ns - MIN(time_ns, SETTLING_NS));
    VEC_FOR (delivery, slicer->open)
        if (!(*delivery)->path && order_was_cancelled(&(*delivery)->order))
            (*delivery)->due_ns = time_ns;
    send_ended(slicer, time_ns);
    if (time_ns >= slicer->shedding_ns && !record_has_one_file(slicer->options)) {
        slicer->shedding_ns = time_ns + SHEDDING_INTERVAL_NS;
        tracker_shed(slicer->source.tracker);
    }
}

void slicer_advance(struct slicer *slicer, uint64_t time_ns)
{
    if (time_ns >= slicer->tick_ns)
        tick(slicer, time_ns);
    end_due_slices(slicer, time_ns, time_ns);
    if (time_ns >= slicer->cut_ns)
        rotate(slicer, time_ns);
    take_orders(slicer, time_ns);
}

void slicer_flush(struct slicer *slicer)
{
    if (current_file(slicer))
        slice_flush(current_file(slicer)->slice);
}

struct error *slicer_finish(struct slicer *slicer)
{
    if (slicer->options->orders)
        orders_close(slicer->options->orders);
    end_due_slices(slicer, UINT64_MAX, MIN(slicer->end_ns, now_ns()));
    VEC_FOR (delivery, slicer->ended) {
        if (slicer->is_committed)
            delivery_send(*delivery, &slicer->dispatch);
        delivery_free(*delivery);
    }
    if (slicer->dispatch.worker)
        worker_finish(slicer->dispatch.worker);
    size_t lost = slicer->is_committed ? slicer->dispatch.lost_files : 0;
    const char *advice = output_advice(slicer->dispatch.failure_errno);
    VEC_FREE(slicer->open);
    VEC_FREE(slicer->ended);
    rotation_close(&slicer->rotation);
    history_free(slicer->source.history);
    string_pool_free(&slicer->told_notes);
    free((char *)slicer->source.recording.command);
    free(slicer);
    return lost ? error_suggest(error_new("%zu %s missing or cut short, since writing failed", lost,
                                          lost == 1 ? "period is" : "periods are"),
                                "%s", advice)
                : NULL;
}
