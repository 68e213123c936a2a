/* What a perf.data says about the recording as a whole. */
#include "base/span.h"
#include "base/text.h"
#include "formats/perf_data/internal.h"
#include "lib/budget.h"

#include <inttypes.h>
#include <time.h>

enum { PIPE_HEADER_BYTES = 16, SECTION_BYTES = 16, FEATURE_WORDS = 4, MAX_EVENTS = 1 << 16 };

enum feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL_RELEASE = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK = 29,
};

/* Places among the bit fields of perf_event_attr. */
enum attr_flag {
    FLAG_FREQUENCY = 10,
    FLAG_TRAILER = 18,
    FLAG_NO_USER_CHAINS = 22,
    FLAG_MARKS_EXECS = 24,
    FLAG_OWN_CLOCK = 25,
    FLAG_BUILD_IDS = 34,
};

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */
#define OLD_MAGIC "PERFFILE"

bool perf_data_recognises(const uint8_t *data, size_t size)
{
    struct cursor bytes = cursor_over(data, size);
    uint64_t magic = cursor_u64(&bytes);
    return magic == MAGIC || magic == __builtin_bswap64(MAGIC) ||
           memcmp(&magic, OLD_MAGIC, sizeof magic) == 0;
}

static const char *take_text(struct perf_data *data, struct cursor *c, size_t size)
{
    const uint8_t *text = cursor_take(c, size);
    return text ? string_pool_add(&data->strings, (const char *)text, size) : "";
}

static const char *take_string(struct perf_data *data, struct cursor *c)
{
    return take_text(data, c, cursor_u32(c));
}

/* A big-endian compiler fills each byte of a bit field from the top. */
static bool has_flag(const uint8_t *flags, bool is_swapped, enum attr_flag flag)
{
    bool is_big_endian = is_swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    return flags[flag / 8] >> (is_big_endian ? 7 - flag % 8 : flag % 8) & 1;
}

/* An older perf's attributes are shorter, and what they lack reads as 0. */
static void add_event(struct perf_data *data, struct cursor attr, struct cursor ids)
{
    if (cursor_left(&attr) < PERF_ATTR_SIZE_VER0 || data->events.count == MAX_EVENTS)
        return;
    struct perf_data_event event = {.name = "", .type = cursor_u32(&attr)};
    cursor_u32(&attr);
    event.config = cursor_u64(&attr);
    uint64_t rate = cursor_u64(&attr);
    event.layout.sample_type = cursor_u64(&attr);
    event.layout.read_format = cursor_u64(&attr);
    uint8_t flags[sizeof(uint64_t)];
    cursor_copy(&attr, flags, sizeof flags);
    cursor_seek(&attr, offsetof(struct perf_event_attr, branch_sample_type));
    event.layout.branch_sample_type = cursor_u64(&attr);
    event.layout.user_register_mask = cursor_u64(&attr);
    cursor_u32(&attr);
    event.is_monotonic =
        cursor_u32(&attr) == CLOCK_MONOTONIC && has_flag(flags, attr.swapped, FLAG_OWN_CLOCK);
    *(has_flag(flags, attr.swapped, FLAG_FREQUENCY) ? &event.frequency_hz : &event.period) = rate;
    event.layout.has_trailer = has_flag(flags, attr.swapped, FLAG_TRAILER);
    event.lacks_user_chains = has_flag(flags, attr.swapped, FLAG_NO_USER_CHAINS);
    event.marks_execs = has_flag(flags, attr.swapped, FLAG_MARKS_EXECS);
    event.layout.has_build_ids = has_flag(flags, attr.swapped, FLAG_BUILD_IDS);
    VEC_PUSH(data->events, event);
    /* The mappings that perf lists when it begins count as the first event's. */
    data->events.items[0].layout.has_build_ids |= event.layout.has_build_ids;
    while (cursor_left(&ids) >= sizeof(uint64_t))
        *u64map_slot(&data->events_by_id, cursor_u64(&ids)) = data->events.count;
}

/* Before perf 5.11 the shorter kinds were padded with zeros. */
static size_t unpadded_size(const uint8_t *id)
{
    enum { XXHASH_BYTES = 8, MD5_BYTES = 16 };
    size_t used = PERF_BUILD_ID_BYTES;
    while (used && !id[used - 1])
        used--;
    return !used                  ? 0
           : used <= XXHASH_BYTES ? XXHASH_BYTES
           : used <= MD5_BYTES    ? MD5_BYTES
                                  : PERF_BUILD_ID_BYTES;
}

static void take_build_id(struct perf_data *data, struct cursor *c)
{
    enum { HAS_SIZE = 1 << 15 };
    cursor_u32(c);
    uint16_t misc = cursor_u16(c), mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct cursor body = cursor_slice(c, (uint64_t)cursor_u16(c) - RECORD_HEADER_BYTES);
    cursor_u32(&body);
    const uint8_t *id = cursor_take(&body, PERF_BUILD_ID_BYTES + 4);
    const char *path = cursor_string(&body);
    if (body.failed || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    struct perf_build_id text =
        perf_build_id_of(id, misc & HAS_SIZE ? id[PERF_BUILD_ID_BYTES] : unpadded_size(id));
    perf_data_file_at(data, path)->build_id =
        string_pool_add(&data->strings, text.hex, sizeof text.hex);
}

static void read_command(struct perf_data *data, struct cursor *c)
{
    AUTO(vec) text_buffer line = {0};
    for (uint32_t i = 0, count = cursor_u32(c); i < count && !c->failed; i++) {
        const char *word = take_string(data, c);
        text_append(&line, span_of(i ? " " : ""));
        text_append(&line, span_of(i ? word : file_name_of(word)));
    }
    data->command = string_pool_add(&data->strings, text_end(&line), line.count);
}

static void read_event_names(struct perf_data *data, struct cursor *c)
{
    uint32_t count = cursor_u32(c), attr_size = cursor_u32(c);
    for (size_t i = 0; i < MIN(count, data->events.count); i++) {
        cursor_take(c, attr_size);
        uint64_t id_count = cursor_u32(c);
        data->events.items[i].name = take_string(data, c);
        cursor_take(c, id_count * sizeof(uint64_t));
    }
}

static void read_feature(struct perf_data *data, uint64_t feature, struct cursor c)
{
    switch (feature) {
    case FEATURE_BUILD_IDS:
        while (cursor_left(&c))
            take_build_id(data, &c);
        break;
    case FEATURE_HOST:
        data->host = take_string(data, &c);
        break;
    case FEATURE_KERNEL_RELEASE:
        data->kernel_release = take_string(data, &c);
        break;
    case FEATURE_ARCHITECTURE:
        data->architecture = take_string(data, &c);
        break;
    case FEATURE_COMMAND:
        read_command(data, &c);
        break;
    case FEATURE_EVENT_NAMES:
        read_event_names(data, &c);
        break;
    case FEATURE_CLOCK:
        cursor_u64(&c); /* A version, and which clock it is. */
        data->calendar_offset_ns = cursor_u64(&c);
        data->calendar_offset_ns -= cursor_u64(&c);
        break;
    default:
        break;
    }
}

static void update_event(struct perf_data *data, struct cursor *c)
{
    enum { UPDATE_NAME = 2 };
    bool is_name = cursor_u64(c) == UPDATE_NAME;
    uint64_t number = u64map_get(&data->events_by_id, cursor_u64(c));
    if (is_name && number)
        data->events.items[number - 1].name = take_text(data, c, cursor_left(c));
}

void perf_header_take_record(struct perf_data *data, uint32_t type, struct cursor record)
{
    struct cursor body = record;
    cursor_take(&body, RECORD_HEADER_BYTES);
    if (type == TOOL_BUILD_ID) {
        take_build_id(data, &record);
    } else if (type == TOOL_ATTR) {
        cursor_take(&record, RECORD_HEADER_BYTES + offsetof(struct perf_event_attr, size));
        struct cursor attr = cursor_slice(&body, cursor_u32(&record));
        add_event(data, attr, body);
    } else if (type == TOOL_FEATURE) {
        uint64_t feature = cursor_u64(&body);
        read_feature(data, feature, body);
    } else if (type == TOOL_EVENT_UPDATE) {
        update_event(data, &body);
    }
}

static struct cursor take_section(struct cursor *c, struct cursor file)
{
    cursor_seek(&file, cursor_u64(c));
    uint64_t size = cursor_u64(c);
    file.failed |= c->failed;
    return cursor_slice(&file, size);
}

/* Returns whether they were all there. */
static bool read_features(struct perf_data *data, const uint64_t *bits, struct cursor file,
                          uint64_t offset)
{
    struct cursor table = file;
    cursor_seek(&table, offset);
    bool is_whole = true;
    for (unsigned feature = 0; feature < 64 * FEATURE_WORDS; feature++) {
        if (!(bits[feature / 64] >> feature % 64 & 1))
            continue;
        struct cursor section = take_section(&table, file);
        is_whole &= !section.failed;
        if (!section.failed)
            read_feature(data, feature, section);
    }
    return is_whole;
}

static void add_part(struct perf_data *data, struct cursor file, uint64_t start, uint64_t end)
{
    file.len = MIN(end, file.len);
    cursor_seek(&file, start);
    VEC_PUSH(data->parts, (struct perf_data_part){data->file->path, .records = file});
}

static struct error *read_file_header(struct perf_data *data, struct cursor header,
                                      struct cursor file, struct event_sink *notes)
{
    const char *path = data->file->path;
    uint64_t entry_size = cursor_u64(&header);
    struct cursor entries = take_section(&header, file);
    uint64_t start = cursor_u64(&header), size = cursor_u64(&header);
    if (header.failed || entries.failed || entry_size < PERF_ATTR_SIZE_VER0 + SECTION_BYTES)
        return error_suggest(error_new("%s is a perf.data, but its header is %s", path,
                                       header.failed || entries.failed ? "cut short" : "damaged"),
                             "copy it again once perf has ended");
    uint64_t id_budget = file.len;
    while (cursor_left(&entries) >= entry_size) {
        struct cursor attr = cursor_slice(&entries, entry_size - SECTION_BYTES);
        struct cursor ids = take_section(&entries, file);
        add_event(data, attr, budget_take(&id_budget, ids.len) ? ids : (struct cursor){0});
    }
    cursor_take(&header, SECTION_BYTES);
    uint64_t features[FEATURE_WORDS];
    for (size_t i = 0; i < FEATURE_WORDS; i++)
        features[i] = cursor_u64(&header);
    data->is_directory = features[0] >> FEATURE_DIRECTORY & 1;

    uint64_t end = size ? start + MIN(size, UINT64_MAX - start) : UINT64_MAX;
    add_part(data, file, start, end);
    if (!size)
        emit_note(notes, NOTE_WARNING,
                  "%s is unfinished: perf was killed, or is still running; its samples so far are "
                  "used",
                  path);
    else if (!read_features(data, features, file, end) || end > file.len)
        emit_note(notes, NOTE_WARNING, "%s is cut short at offset %zu, so it lacks %s", path,
                  file.len, end > file.len ? "its last samples" : "some facts about the recording");
    return NULL;
}

struct error *perf_header_read(struct perf_data *data, struct event_sink *notes)
{
    struct cursor file = cursor_over(data->file->data, data->file->size), header = file;
    data->is_swapped = cursor_u64(&header) == __builtin_bswap64(MAGIC);
    file.swapped = header.swapped = data->is_swapped;
    uint64_t size = cursor_u64(&header);
    if (size != PIPE_HEADER_BYTES) {
        header.len = MAX(MIN(size, header.len), header.pos);
        return read_file_header(data, header, file, notes);
    }
    add_part(data, file, size, UINT64_MAX);
    return NULL;
}

void perf_header_name_events(struct perf_data *data)
{
    static const char *const names[][7] = {
        [PERF_TYPE_HARDWARE] = {"cycles", "instructions", "cache-references", "cache-misses",
                                "branches", "branch-misses", "bus-cycles"},
        [PERF_TYPE_SOFTWARE] = {"cpu-clock", "task-clock", "page-faults", "context-switches",
                                "cpu-migrations", "minor-faults", "major-faults"},
    };
    VEC_FOR (event, data->events) {
        if (*event->name)
            continue;
        AUTO(free) char *raw = xformat("event-%" PRIu32 "-0x%" PRIx64, event->type, event->config);
        bool is_known = event->type < COUNT_OF(names) && event->config < COUNT_OF(names[0]);
        event->name = is_known ? names[event->type][event->config]
                               : string_pool_add(&data->strings, raw, strlen(raw));
    }
}
