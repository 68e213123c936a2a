/* A jitdump's unwinding info. perf gives it to the load that comes next, and maps it after that
 * code: .eh_frame at the next multiple of 8, then .eh_frame_hdr. */
#include "base/range_map.h"
#include "base/saturating.h"
#include "lib/unwind/cfi.h"
#include "report/check/dump.h"

#include <xxhash.h>

void dump_check_unwind(struct dump_check *check, const struct jitdump_record *record,
                       struct cursor bytes)
{
    dump_attach_unwind(check, NULL);
    uint64_t size = record->content_size - JITDUMP_UNWINDING_INFO_SIZE;
    if (record->content_size > bytes.len) {
        if (record->size == bytes.len)
            FAULT(check->faults, RULE_RECORD_FIELDS, record->offset,
                  "an unwinding_size of %" PRIu64 " in a record of %" PRIu32 " bytes", size,
                  record->size);
        return;
    }
    cursor_seek(&bytes, offsetof(struct jitdump_unwinding_info, mapped_size));
    uint64_t mapped_size = cursor_u64(&bytes);
    /* V8 writes a header alone for code that keeps a frame pointer. */
    bool has_frames = size > record->eh_frame_hdr_size;
    check->faults->unwind_table_count += has_frames;
    check->unwind = (struct dump_unwind){has_frames ? record->offset : 0,
                                         record->is_swapped ? NULL : cursor_take(&bytes, size),
                                         size, record->eh_frame_hdr_size, mapped_size};
}

static bool has_fde(const struct jbi_table *frames)
{
    struct jbi_fde fde;
    size_t offset = 0;
    return jbi_cfi_next(frames, &offset, &fde);
}

static void check_tables(struct faults *faults, const struct dump_unwind *info,
                         const struct dump_code *code)
{
    uint64_t frames_size = info->size - info->header_size, room = roundup(code->size, 8);
    struct jbi_table frames = {info->data, frames_size, .address = code->address + room};
    struct jbi_table header = {info->data + frames_size, info->header_size,
                               .address = frames.address + frames_size};
    if (!has_fde(&frames)) {
        if (has_fde(&(struct jbi_table){info->data + info->header_size, .size = frames_size}))
            FAULT(faults, RULE_UNWIND_ORDER, info->offset, "for %s", dump_code_name(code).text);
        else
            FAULT(faults, RULE_UNWIND_OFFSETS, info->offset, "that for %s has no readable FDE",
                  dump_code_name(code).text);
        return;
    }
    struct jbi_fde fde, found;
    uint64_t first_start = 0;
    bool describes_code = false, is_found = true;
    for (size_t offset = 0; jbi_cfi_next(&frames, &offset, &fde);) {
        first_start = first_start ? first_start : fde.start;
        if (fde.start - code->address >= code->size)
            continue;
        describes_code = true;
        is_found = is_found && jbi_cfi_search(&header, &frames, fde.start, &found);
    }
    if (!describes_code)
        FAULT(faults, RULE_UNWIND_OFFSETS, info->offset,
              "the FDE starts %+" PRId64 " bytes from %s, which has %" PRIu64,
              (int64_t)(first_start - code->address), dump_code_name(code).text, code->size);
    else if (!is_found)
        FAULT(faults, RULE_UNWIND_HEADER, info->offset, "that for %s has %" PRIu64 " bytes",
              dump_code_name(code).text, info->header_size);
}

void dump_attach_unwind(struct dump_check *check, struct dump_code *code)
{
    struct dump_unwind info = check->unwind;
    /* perf 6.1 forgets only tables that have a header. */
    check->unwind = (struct dump_unwind){.mapped_size = info.header_size ? 0 : info.mapped_size};
    if (!code && info.offset)
        FAULT(check->faults, RULE_UNWIND_MISPLACED, info.offset, "no load comes next");
    if (!code || !code->size)
        return;
    code->mapped_size = (uint32_t)MIN(info.mapped_size, INT32_MAX);
    check->has_mapped_tables |= code->mapped_size != 0;
    if (!info.offset)
        return;
    if (info.mapped_size < info.size)
        FAULT(check->faults, RULE_UNWIND_UNMAPPED, info.offset,
              "%" PRIu64 " of %" PRIu64 " bytes, for %s", info.mapped_size, info.size,
              dump_code_name(code).text);
    if (info.data)
        check_tables(check->faults, &info, code);
}

struct owner {
    struct shared shared;
    struct dump_code *code;
};

struct room {
    struct faults *faults;
    struct range_map map; /* Each function with its tables, as perf maps it. */
    struct u64map latest_by_name;
    bool has_reuse;
    uint64_t count_with_tables, count_crowded; /* Before the first reuse. */
};

static uint64_t mapped_end(const struct dump_code *code)
{
    uint64_t size = code->mapped_size ? roundup(code->size, 8) + code->mapped_size : code->size;
    return saturating_sum(code->address, size);
}

static void report_crowding(struct room *room, const struct dump_code *code,
                            const struct dump_code *earlier)
{
    bool hides = earlier->address > code->address;
    const struct dump_code *lower = hides ? code : earlier, *upper = hides ? earlier : code;
    enum rule_id rule = hides ? RULE_UNWIND_HIDES : RULE_UNWIND_OVERLAID;
    if (room->has_reuse || earlier->has_successor)
        rule = RULE_UNWIND_CROWDED;
    else
        room->count_crowded++;
    FAULT(room->faults, rule, code->offset,
          "%s needs %" PRIu64 " bytes after its code, but %s starts after %" PRIu64,
          dump_code_name(lower).text, mapped_end(lower) - lower->address - lower->size,
          dump_code_name(upper).text, upper->address - lower->address - lower->size);
}

static void place(struct room *room, struct dump_code *code)
{
    uint64_t end = mapped_end(code), name = XXH3_64bits(code->name, strlen(code->name));
    struct dump_code *namesake = u64map_get_pointer(&room->latest_by_name, name);
    if (namesake)
        namesake->has_successor = true;
    u64map_set_pointer(&room->latest_by_name, name, code);
    const struct dump_code *neighbour = NULL;
    for (const struct range *range = range_map_next(&room->map, code->address);
         range && range->start < end; range = range_map_next(&room->map, range->end)) {
        struct dump_code *earlier = CONTAINER_OF(range->value, struct owner, shared)->code;
        if (earlier->address < code->address + code->size &&
            code->address < earlier->address + earlier->size)
            room->has_reuse = earlier->is_replaced = true;
        else if (!earlier->is_replaced && (!neighbour || neighbour->address < code->address))
            neighbour = earlier;
    }
    room->count_with_tables += code->mapped_size && !room->has_reuse;
    if (neighbour && !(neighbour->has_successor && room->has_reuse))
        report_crowding(room, code, neighbour);
    struct owner *owner = xmalloc(sizeof *owner);
    *owner = (struct owner){{.free = shared_free_plain}, code};
    range_map_set(&room->map, (struct range){code->address, end, &owner->shared});
}

/* No record says that code was freed. Where addresses are reused, a neighbour may have been, unless
 * crowding was the rule before any was. */
void dump_check_room_for_tables(struct dump_check *check)
{
    enum { ENOUGH_FOR_A_RULE = 8 };
    if (!check->has_mapped_tables)
        return;
    struct room room = {.faults = check->faults};
    VEC_FOR (code, check->codes)
        if (code->size)
            place(&room, code);
    range_map_free(&room.map);
    u64map_free(&room.latest_by_name);
    if (room.has_reuse && room.count_crowded < MAX(room.count_with_tables / 2, ENOUGH_FOR_A_RULE)) {
        faults_reclassify(check->faults, RULE_UNWIND_HIDES, RULE_UNWIND_CROWDED);
        faults_reclassify(check->faults, RULE_UNWIND_OVERLAID, RULE_UNWIND_CROWDED);
    }
}
