/* A jitdump's loads and moves. */
#include "formats/jitdump/decoder.h"
#include "model/code_bytes.h"
#include "report/check/dump.h"

/* Coarser units than nanoseconds look like a time since boot, but for the file's own date. */
static const char *calendar_unit_of(const struct dump_check *check, uint64_t time)
{
    static const struct {
        const char *name;
        uint64_t per_second;
    } units[] = {{"seconds", 1}, {"milliseconds", 1000}, {"microseconds", 1000000}};
    const uint64_t window_s = 600;
    if (time >= JITDUMP_MIN_CALENDAR_NS)
        return "nanoseconds";
    for (size_t i = 0; check->modified_s > window_s && i < COUNT_OF(units); i++) {
        uint64_t earliest = (check->modified_s - window_s) * units[i].per_second;
        if (time - earliest <= (window_s + 1) * units[i].per_second)
            return units[i].name;
    }
    return NULL;
}

static void check_time(struct dump_check *check, const struct jitdump_record *record,
                       struct span name)
{
    const char *unit = check->counts_cycles ? NULL : calendar_unit_of(check, record->time);
    if (!record->time)
        FAULT(check->faults, RULE_ZERO_TIME, record->offset, "%s", quoted(name).text);
    else if (unit)
        FAULT(check->faults, RULE_WALL_CLOCK, record->offset,
              "%s has the time %" PRIu64 ", a date in %s", quoted(name).text, record->time, unit);
    else if (record->time < check->last_time)
        FAULT(check->faults, RULE_TIME_ORDER, record->offset,
              "%s is %" PRIu64 " ns earlier than the code before it", quoted(name).text,
              check->last_time - record->time);
    check->last_time = record->time;
}

static void check_writer(struct dump_check *check, const struct jitdump_record *record,
                         struct span name)
{
    if (!record->tid)
        FAULT(check->faults, RULE_ZERO_TID, record->offset, "%s", quoted(name).text);
    if (record->pid != check->pid)
        FAULT(check->faults, RULE_PID, record->offset,
              "%s has pid %" PRIu32 ", and the header %" PRIu32, quoted(name).text, record->pid,
              check->pid);
    check_time(check, record, name);
}

/* perf names a load's file by both. */
static uint64_t index_key(const struct jitdump_record *record, uint64_t index)
{
    return index ^ hash_u64(record->pid);
}

/* `code` is the last of the check's. */
static void check_index(struct dump_check *check, const struct jitdump_record *record,
                        const struct dump_code *code)
{
    uint64_t index = record->load.index, low_key = index_key(record, (uint32_t)index);
    uint64_t alike = u64map_get(&check->by_wide_index, low_key);
    if (index > UINT32_MAX) {
        alike = alike ? alike : u64map_get(&check->by_index, low_key);
        *u64map_slot(&check->by_wide_index, low_key) = check->codes.count;
    }
    uint64_t *slot = u64map_slot(&check->by_index, index_key(record, index)), same = *slot;
    *slot = check->codes.count;
    if (!same && !alike)
        return;
    const struct dump_code *earlier = &check->codes.items[(same ? same : alike) - 1];
    if (earlier->size == code->size && strcmp(earlier->name, code->name) == 0)
        return;
    enum rule_id rule = same ? RULE_REPEATED_INDEX : RULE_WIDE_INDEX;
    FAULT(check->faults, rule, record->offset,
          "%s has index %" PRIu64 ", like %s at offset %" PRIu64, dump_code_name(code).text, index,
          dump_code_name(earlier).text, earlier->offset);
}

static const char *why_faked(const char *name, const uint8_t *bytes, uint64_t size)
{
    struct code body = {.name = name, .bytes = bytes, .size = size};
    return code_bytes_why_faked(&(struct profile){.codes = {.items = &body, .count = 1}}, 0);
}

static void check_code_bytes(struct dump_check *check, const struct jitdump_record *record,
                             struct cursor bytes, struct span name)
{
    struct faults *faults = check->faults;
    /* A wrong total size is reported as that. */
    if (record->size > bytes.len || !record->code_size ||
        (record->size < bytes.len && !record->is_consistent))
        return;
    const uint8_t *code = record->is_consistent ? jitdump_code_of(record, &bytes) : NULL;
    const char *why = code ? why_faked(name.text, code, record->code_size) : NULL;
    if (why)
        FAULT(faults, RULE_CODE_FAKED, record->offset, "%s: %s", quoted(name).text, why);
    if (record->content_size == record->load.name_end) {
        FAULT(faults, RULE_CODE_MISSING, record->offset, "%s has a code_size of %" PRIu64,
              quoted(name).text, record->code_size);
    } else if (!record->content_size || record->content_size > record->size) {
        FAULT(faults, RULE_RECORD_FIELDS, record->offset,
              "%s has a code_size of %" PRIu64 " in a record of %" PRIu32 " bytes",
              quoted(name).text, record->code_size, record->size);
    } else if (record->content_size < record->size) {
        bool follows_name = jitdump_code_of(record, &bytes) == bytes.data + record->load.name_end;
        enum rule_id rule = follows_name ? RULE_CODE_PADDED : RULE_NAME_PADDED;
        FAULT(faults, rule, record->offset, "%s, by %" PRIu64 " bytes", quoted(name).text,
              record->size - record->content_size);
    }
}

void dump_check_load(struct dump_check *check, const struct jitdump_record *record,
                     struct cursor bytes)
{
    struct faults *faults = check->faults;
    struct span name = {(const char *)check->file->data + record->offset + JITDUMP_LOAD_SIZE,
                        record->load.name_end - JITDUMP_LOAD_SIZE - 1};
    struct announced_code announced = {record->offset, record->address, record->code_size, name};
    bool has_range = faults_add_code(faults, &announced);
    if (!name.length && has_range)
        FAULT(faults, RULE_NO_NAME, record->offset, "the code at 0x%" PRIx64, record->address);
    if (record->load.vma != record->address)
        FAULT(faults, RULE_VMA, record->offset, "%s has vma 0x%" PRIx64 " and code_addr 0x%" PRIx64,
              quoted(name).text, record->load.vma, record->address);
    check_writer(check, record, name);
    check_code_bytes(check, record, bytes, name);

    VEC_PUSH(check->codes, {record->offset, record->address, has_range ? record->code_size : 0,
                            name.text, .moved_to = record->address});
    struct dump_code *code = &check->codes.items[check->codes.count - 1];
    check_index(check, record, code);
    dump_attach_lines(check, code);
    dump_attach_unwind(check, code);
}

void dump_check_move(struct dump_check *check, const struct jitdump_record *record)
{
    struct faults *faults = check->faults;
    faults->move_count++;
    uint64_t found = u64map_get(&check->by_index, index_key(record, record->moved_index));
    if (!found) {
        FAULT(faults, RULE_MOVE_INDEX, record->offset,
              "the move from 0x%" PRIx64 " has index %" PRIu64 ", which no load before it has",
              record->moved_from, record->moved_index);
        return;
    }
    struct dump_code *load = &check->codes.items[found - 1];
    check_writer(check, record, span_of(load->name));
    if (record->moved_from != load->moved_to && record->moved_from != load->address) {
        FAULT(faults, RULE_MOVE_INDEX, record->offset,
              "the move from 0x%" PRIx64 " has the index of %s, which is at 0x%" PRIx64,
              record->moved_from, dump_code_name(load).text, load->moved_to);
        return;
    }
    if (record->code_size != load->size)
        FAULT(faults, RULE_MOVE_SIZE, record->offset, "%s, from %" PRIu64 " to %" PRIu64 " bytes",
              dump_code_name(load).text, load->size, record->code_size);
    FAULT(faults, RULE_MOVE, record->offset, "%s to 0x%" PRIx64, dump_code_name(load).text,
          record->address);
    load->moved_to = record->address;
    if (record->address != record->moved_from && load->size <= UINT64_MAX - record->address)
        VEC_PUSH(check->codes, {record->offset, record->address, load->size, .name = load->name});
}
