#include "record/perf/records.h"

#include "base/clock.h"
#include "record/arch.h"

#include <stdio.h>

enum {
    COMMON_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID,
    STACK_FIELDS = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
};

static struct perf_event_attr common_attr(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .sample_type = COMMON_FIELDS,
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
    attr.sample_type |= STACK_FIELDS;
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

static bool read_record(const uint8_t *bytes, size_t size, struct perf_record *record)
{
    struct perf_layout layout = {COMMON_FIELDS | STACK_FIELDS,
                                 .user_register_mask = arch_perf_register_mask,
                                 .has_trailer = true};
    return perf_record_read(&layout, cursor_over(bytes, size), record);
}

static struct observed_sample sample_of(const struct perf_record *record)
{
    const struct perf_sample *given = &record->sample;
    struct observed_sample sample = {.user = {.stack = given->stack.data,
                                              .stack_size = given->stack.len,
                                              .time_ns = record->time_ns}};
    size_t depth = given->chain.len / sizeof(uint64_t);
    if (depth > 1) { /* The first entry is the marker of kernel frames. */
        sample.kernel_frames = (const uint64_t *)given->chain.data + 1;
        sample.kernel_frame_count = depth - 1;
    }
    arch_take_perf_registers(given, arch_perf_register_mask, &sample.user.registers);
    return sample;
}

struct perf_origin perf_record_origin(const uint8_t *bytes, size_t size)
{
    struct perf_record record;
    read_record(bytes, size, &record);
    return (struct perf_origin){record.type, (uint32_t)record.origin_tid, record.time_ns,
                                record.event_id};
}

uint64_t perf_record_observe(const uint8_t *bytes, size_t size, uint64_t lead_ns,
                             struct observations *queue)
{
    struct perf_record record;
    if (!read_record(bytes, size, &record))
        return 0;
    record.time_ns += lead_ns;
    const struct perf_mapping *mapping = &record.mapping;
    struct observation seen = {.time_ns = record.time_ns, .pid = record.pid, .tid = record.tid};
    switch (record.type) {
    case PERF_RECORD_SAMPLE:
        seen.kind = OBSERVED_SAMPLE;
        seen.sample = sample_of(&record);
        break;
    case PERF_RECORD_MMAP2:
        seen.kind = OBSERVED_MAPPING;
        seen.mapping = (struct observed_mapping){
            mapping->address,
            mapping->size,
            mapping->file_offset,
            {record.name, mapping->inode, .build_id = "", .mapped_ns = record.time_ns},
            mapping->is_shared};
        break;
    case PERF_RECORD_COMM:
        seen.kind = record.misc & PERF_RECORD_MISC_COMM_EXEC ? OBSERVED_EXEC : OBSERVED_NAME;
        snprintf(seen.name, sizeof seen.name, "%s", record.name);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        seen.kind = record.type == PERF_RECORD_FORK ? OBSERVED_FORK : OBSERVED_EXIT;
        seen.parent_pid = record.parent_pid;
        seen.parent_tid = record.parent_tid;
        seen.is_from_perf_events = true;
        break;
    default:
        return record.type == PERF_RECORD_LOST ? record.lost_count : 0;
    }
    observations_add(queue, &seen);
    return 0;
}
