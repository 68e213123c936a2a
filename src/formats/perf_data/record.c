#include "formats/perf_data/record.h"

#include "base/memory.h"

#include <sys/mman.h>

/* Newer than the oldest kernel headers that we build with. */
enum { FORMAT_LOST = 1 << 4, BRANCH_HW_INDEX = 1 << 17, BRANCH_COUNTERS = 1 << 19 };

enum {
    TRAILER_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
};

static size_t count_bits(uint64_t bits)
{
    return (size_t)__builtin_popcountll(bits);
}

static uint64_t word_if(struct cursor *c, uint64_t is_present)
{
    return is_present ? cursor_u64(c) : 0;
}

static struct cursor take_rows(struct cursor *c, uint64_t count, size_t words_in_row)
{
    return cursor_slice(c, MIN(count, UINT32_MAX) * words_in_row * sizeof(uint64_t));
}

static void skip_counters(struct cursor *c, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(c) : 1;
    word_if(c, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    word_if(c, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    take_rows(c, count, 1 + count_bits(format & (PERF_FORMAT_ID | FORMAT_LOST)));
}

static void skip_branches(struct cursor *c, uint64_t type)
{
    uint64_t count = cursor_u64(c);
    word_if(c, type & BRANCH_HW_INDEX);
    take_rows(c, count, type & BRANCH_COUNTERS ? 4 : 3);
}

static void read_task(struct cursor *c, struct perf_record *record)
{
    record->pid = (int)cursor_u32(c);
    record->tid = (int)cursor_u32(c);
}

/* A sample and a trailer have these in the same order, but only a sample has an address. */
static void read_origin(struct cursor *c, uint64_t fields, struct perf_record *record)
{
    if (fields & PERF_SAMPLE_TID)
        read_task(c, record);
    record->origin_tid = record->tid;
    record->time_ns = word_if(c, fields & PERF_SAMPLE_TIME);
    word_if(c, fields & PERF_SAMPLE_ADDR);
    record->event_id = word_if(c, fields & PERF_SAMPLE_ID);
    word_if(c, fields & PERF_SAMPLE_STREAM_ID);
    word_if(c, fields & PERF_SAMPLE_CPU);
}

static void read_sample(struct cursor *c, const struct perf_layout *layout,
                        struct perf_record *record)
{
    struct perf_sample *sample = &record->sample;
    uint64_t fields = layout->sample_type;
    word_if(c, fields & PERF_SAMPLE_IDENTIFIER);
    sample->ip = word_if(c, fields & PERF_SAMPLE_IP);
    read_origin(c, fields, record);
    sample->period = word_if(c, fields & PERF_SAMPLE_PERIOD);
    if (fields & PERF_SAMPLE_READ)
        skip_counters(c, layout->read_format);
    sample->chain = take_rows(c, word_if(c, fields & PERF_SAMPLE_CALLCHAIN), 1);
    if (fields & PERF_SAMPLE_RAW)
        cursor_take(c, cursor_u32(c));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(c, layout->branch_sample_type);
    sample->register_abi = word_if(c, fields & PERF_SAMPLE_REGS_USER);
    sample->registers =
        take_rows(c, sample->register_abi ? count_bits(layout->user_register_mask) : 0, 1);
    uint64_t room = word_if(c, fields & PERF_SAMPLE_STACK_USER);
    sample->stack = cursor_slice(c, room);
    uint64_t copied = word_if(c, room);
    sample->stack.len = MIN(copied, sample->stack.len);
}

struct perf_build_id perf_build_id_of(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    struct perf_build_id id = {""};
    for (size_t i = 0; bytes && i < MIN(size, PERF_BUILD_ID_BYTES); i++) {
        id.hex[2 * i] = digits[bytes[i] >> 4];
        id.hex[2 * i + 1] = digits[bytes[i] & 0xf];
    }
    return id;
}

/* The kernel also sets the flag, over a device and an inode, when another recording of the process
 * asks for build ids. `perf inject` adds true ones unasked, and no disk has their size for its
 * major number. */
static bool has_build_id(struct cursor c, const struct perf_layout *layout, uint16_t misc)
{
    enum { MD5_BYTES = 16 };
    size_t size = cursor_u8(&c);
    return misc & PERF_RECORD_MISC_MMAP_BUILD_ID &&
           (layout->has_build_ids || size == MD5_BYTES || size == PERF_BUILD_ID_BYTES);
}

static void read_mapping(struct cursor *c, const struct perf_layout *layout,
                         struct perf_record *record)
{
    struct perf_mapping *mapping = &record->mapping;
    read_task(c, record);
    mapping->address = cursor_u64(c);
    mapping->size = cursor_u64(c);
    mapping->file_offset = cursor_u64(c);
    if (record->type == PERF_RECORD_MMAP2) {
        if (has_build_id(*c, layout, record->misc)) {
            size_t size = cursor_u8(c);
            cursor_take(c, 3);
            mapping->build_id = perf_build_id_of(cursor_take(c, PERF_BUILD_ID_BYTES), size);
        } else {
            cursor_u64(c); /* The device, which btrfs and overlays report unlike stat. */
            mapping->inode = cursor_u64(c);
            mapping->generation = cursor_u64(c);
        }
        cursor_u32(c);
        mapping->is_shared = cursor_u32(c) & MAP_SHARED;
    }
    record->name = cursor_string(c);
}

static void read_change(struct cursor *c, const struct perf_layout *layout,
                        struct perf_record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        read_mapping(c, layout, record);
        break;
    case PERF_RECORD_COMM:
        read_task(c, record);
        record->name = cursor_string(c);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->pid = (int)cursor_u32(c);
        record->parent_pid = (int)cursor_u32(c);
        record->tid = (int)cursor_u32(c);
        record->parent_tid = (int)cursor_u32(c);
        break;
    case PERF_RECORD_KSYMBOL:
        record->mapping.address = cursor_u64(c);
        record->mapping.size = cursor_u32(c);
        cursor_u16(c);
        if (cursor_u16(c) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
            record->mapping.size = 0;
        record->name = cursor_string(c);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        word_if(c, record->type == PERF_RECORD_LOST);
        record->lost_count = cursor_u64(c);
        break;
    default:
        break;
    }
}

bool perf_record_read(const struct perf_layout *layout, struct cursor bytes,
                      struct perf_record *record)
{
    *record = (struct perf_record){.name = ""};
    record->type = cursor_u32(&bytes);
    record->misc = cursor_u16(&bytes);
    cursor_u16(&bytes);
    if (record->type == PERF_RECORD_SAMPLE) {
        read_sample(&bytes, layout, record);
        return !bytes.failed;
    }
    uint64_t fields = layout->has_trailer ? layout->sample_type & TRAILER_FIELDS : 0;
    struct cursor trailer = bytes;
    cursor_take(&trailer, cursor_left(&trailer) - count_bits(fields) * sizeof(uint64_t));
    read_origin(&trailer, fields, record);
    read_change(&bytes, layout, record);
    return !bytes.failed;
}

uint64_t perf_record_event_id(const struct perf_layout *layout, struct cursor bytes)
{
    uint64_t fields = layout->sample_type;
    bool is_sample = cursor_u32(&bytes) == PERF_RECORD_SAMPLE;
    if (!(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) ||
        !(is_sample || layout->has_trailer))
        return 0;
    uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    uint64_t between = fields & PERF_SAMPLE_IDENTIFIER ? 0 : fields & (is_sample ? before : after);
    size_t distance = (1 + count_bits(between)) * sizeof(uint64_t);
    cursor_seek(&bytes, is_sample ? distance : bytes.len - distance);
    return cursor_u64(&bytes);
}
