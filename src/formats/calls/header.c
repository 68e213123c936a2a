/* The header, and the clock that it describes. */
#include "formats/calls/internal.h"

#include <inttypes.h>

/* Counters run at 1 MHz to 100 GHz. */
#define LEAST_NS_PER_TICK 0.01
#define MOST_NS_PER_TICK 1000.0

enum { MAX_HEADER_READS = 8 };

bool calls_file_is_recognised(const uint8_t *data, size_t size)
{
    return size >= sizeof(struct jbi_calls_header) &&
           memcmp(data, JBI_CALLS_MAGIC, sizeof JBI_CALLS_MAGIC) == 0;
}

static double rate_between(struct jbi_calls_moment first, struct jbi_calls_moment latest)
{
    if (first.ticks == first.time_ns && latest.ticks == latest.time_ns)
        return 1;
    if (latest.ticks <= first.ticks || latest.time_ns <= first.time_ns)
        return 0;
    double rate = (double)(latest.time_ns - first.time_ns) / (double)(latest.ticks - first.ticks);
    return rate >= LEAST_NS_PER_TICK && rate <= MOST_NS_PER_TICK ? rate : 0;
}

struct error *calls_load_header(struct calls_reader *reader, const uint8_t *data, size_t size)
{
    reader->data = data;
    reader->size = size;
    if (!calls_file_is_recognised(data, size))
        return error_suggest(error_new("%s is cut short or damaged in its header", reader->label),
                             "copy it again, or trace the program again");

    /* A moment is whole if the index named it both before and after it was read. */
    struct jbi_calls_header *header = &reader->header;
    calls_load(reader, 0, header, sizeof *header);
    for (int i = 0; i < MAX_HEADER_READS; i++) {
        uint32_t index = header->latest_index, has_exited = header->has_exited;
        calls_load(reader, 0, header, sizeof *header);
        if (index == header->latest_index && has_exited == header->has_exited)
            break;
    }
    if (header->version != JBI_CALLS_VERSION)
        return error_suggest(error_new("%s is a calls file of version %" PRIu32
                                       ", and this jitbeacon reads version %d",
                                       reader->label, header->version, JBI_CALLS_VERSION),
                             "open it with the release that the library is from, or a later one");
    reader->latest = header->latest[header->latest_index & 1];
    reader->ns_per_tick = rate_between(header->first, reader->latest);
    if (!reader->ns_per_tick)
        reader->latest = header->first;
    /* If the two rates are far apart, the writer's ticks are not the counter's. */
    double finer = rate_between(header->first, reader->calibration);
    if (reader->calibration.time_ns > reader->latest.time_ns &&
        finer > 0.99 * reader->ns_per_tick && finer < 1.01 * reader->ns_per_tick)
        reader->ns_per_tick = finer;
    return NULL;
}

static uint64_t rounded(double figure)
{
    return figure < (double)CALLS_FIGURE_LIMIT ? (uint64_t)(figure + 0.5) : CALLS_FIGURE_LIMIT;
}

uint64_t calls_duration_ns(const struct calls_reader *reader, double ticks)
{
    return rounded(ticks * reader->ns_per_tick);
}

uint64_t calls_time_at(const struct calls_reader *reader, uint64_t ticks)
{
    struct jbi_calls_moment first = reader->header.first;
    return first.time_ns +
           calls_duration_ns(reader, (double)(MAX(ticks, first.ticks) - first.ticks));
}

uint64_t calls_ticks_at(const struct calls_reader *reader, uint64_t time_ns)
{
    struct jbi_calls_moment first = reader->header.first;
    if (!reader->ns_per_tick || time_ns < first.time_ns)
        return first.ticks;
    return first.ticks + rounded((double)(time_ns - first.time_ns) / reader->ns_per_tick);
}
