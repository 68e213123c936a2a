#include "record/perf/records.h"

#include "base/clock.h"
#include "lib/cursor.h"
#include "record/arch.h"

#include <stdio.h>
#include <sys/mman.h>

enum { MAX_BUILD_ID_BYTES = 20 };

static struct perf_event_attr common_attr(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .inherit = 1,
        .exclude_hv = 1,
        .exclude_kernel = 1,
        .exclude_callchain_kernel = 1,
        .watermark = 1,
    };
}

/* The clock, even where there are hardware counters: then a sample is a fixed amount of time. */
struct perf_event_attr perf_attr_for_samples(uint64_t period_ns, size_t stack_bytes,
                                             bool has_kernel_frames)
{
    struct perf_event_attr attr = common_attr();
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    attr.sample_period = period_ns;
    attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = arch_perf_register_mask;
    attr.sample_stack_user = (uint32_t)stack_bytes;
    attr.exclude_callchain_user = 1;
    attr.exclude_kernel = attr.exclude_callchain_kernel = !has_kernel_frames;
    return attr;
}

struct perf_event_attr perf_attr_for_changes(void)
{
    struct perf_event_attr attr = common_attr();
    attr.config = PERF_COUNT_SW_DUMMY;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
    return attr;
}

static void observe_sample(struct cursor *c, struct observation *seen, struct observations *queue)
{
    struct observed_sample *sample = &seen->sample;
    seen->kind = OBSERVED_SAMPLE;
    seen->time_ns = sample->user.time_ns = cursor_u64(c);
    cursor_u64(c); /* The event's id. */
    uint64_t depth = cursor_u64(c);
    const uint64_t *chain = (const uint64_t *)cursor_take(c, MIN(depth, SIZE_MAX / 8) * 8);
    if (chain && depth > 1) { /* The first entry is the marker of kernel frames. */
        sample->kernel_frames = chain + 1;
        sample->kernel_frame_count = depth - 1;
    }
    uint64_t abi = cursor_u64(c);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE)
        arch_take_perf_registers(c, abi == PERF_SAMPLE_REGS_ABI_64, &sample->user.registers);
    uint64_t room = cursor_u64(c);
    sample->user.stack = cursor_take(c, room);
    uint64_t copied = room ? cursor_u64(c) : 0;
    sample->user.stack_size = MIN(copied, room);
    if (!c->failed)
        observations_add(queue, seen);
}

static void observe_mapping(struct cursor *c, uint16_t misc, struct observation *seen,
                            struct observations *queue)
{
    struct observed_mapping *mapping = &seen->mapping;
    seen->kind = OBSERVED_MAPPING;
    mapping->address = cursor_u64(c);
    mapping->size = cursor_u64(c);
    mapping->file_offset = cursor_u64(c);
    struct cursor identity = cursor_slice(c, 4 + MAX_BUILD_ID_BYTES);
    char build_id[2 * MAX_BUILD_ID_BYTES + 1] = "";
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        size_t length = cursor_u8(&identity);
        cursor_take(&identity, 3);
        for (size_t i = 0; i < MIN(length, MAX_BUILD_ID_BYTES); i++)
            snprintf(build_id + 2 * i, 3, "%02x", cursor_u8(&identity));
    } else {
        cursor_u64(&identity); /* The device, which btrfs and overlays report unlike stat. */
        mapping->file.inode = cursor_u64(&identity);
    }
    cursor_u32(c);
    mapping->is_shared = cursor_u32(c) & MAP_SHARED;
    mapping->file.path = cursor_string(c);
    mapping->file.build_id = build_id;
    if (!c->failed)
        observations_add(queue, seen);
    mapping->file.build_id = NULL;
}

struct perf_origin perf_record_origin(const uint8_t *record, size_t size)
{
    enum { ORIGIN_BYTES = 24 };
    struct cursor c = cursor_over(record, size);
    struct perf_event_header header;
    cursor_copy(&c, &header, sizeof header);
    if (header.type != PERF_RECORD_SAMPLE)
        cursor_seek(&c, size - ORIGIN_BYTES);
    struct perf_origin origin = {.type = header.type};
    cursor_u32(&c);
    origin.tid = cursor_u32(&c);
    origin.time_ns = cursor_u64(&c);
    origin.event_id = cursor_u64(&c);
    return origin;
}

uint64_t perf_record_observe(const uint8_t *record, size_t size, struct observations *queue)
{
    struct cursor c = cursor_over(record, size);
    struct perf_event_header header;
    cursor_copy(&c, &header, sizeof header);
    struct observation seen = {.time_ns = perf_record_origin(record, size).time_ns};
    seen.pid = (int)cursor_u32(&c);
    seen.tid = (int)cursor_u32(&c);
    switch (header.type) {
    case PERF_RECORD_SAMPLE:
        observe_sample(&c, &seen, queue);
        break;
    case PERF_RECORD_MMAP2:
        observe_mapping(&c, header.misc, &seen, queue);
        break;
    case PERF_RECORD_COMM:
        seen.kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? OBSERVED_EXEC : OBSERVED_NAME;
        snprintf(seen.name, sizeof seen.name, "%s", cursor_string(&c));
        observations_add(queue, &seen);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        seen.kind = header.type == PERF_RECORD_FORK ? OBSERVED_FORK : OBSERVED_EXIT;
        seen.parent_pid = seen.tid;
        seen.tid = (int)cursor_u32(&c);
        seen.parent_tid = (int)cursor_u32(&c);
        observations_add(queue, &seen);
        break;
    case PERF_RECORD_LOST:
        return cursor_u64(&c);
    default:
        break;
    }
    return 0;
}
