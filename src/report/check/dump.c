/* A jitdump's header, and where its records start and end. Our reader finds them despite damage;
 * beside it runs perf's way of reading, to count the loads that perf never gets to. */
#include "report/check/dump.h"

#include "formats/jitdump.h"

#include <sys/stat.h>

enum { PAGE_BYTES = 4096, LONGEST_TOLERATED_HEADER = 80, MANY_LOADS = 100000 };

static const char *kind_of(uint32_t id)
{
    static const char *const kinds[] = {
        [JITDUMP_LOAD] = "load",
        [JITDUMP_MOVE] = "move",
        [JITDUMP_DEBUG_INFO] = "debug-info record",
        [JITDUMP_CLOSE] = "close record",
        [JITDUMP_UNWINDING_INFO] = "unwinding-info record",
    };
    return id < COUNT_OF(kinds) ? kinds[id] : "record";
}

struct subject {
    char text[sizeof(struct quoted) + 32];
};

static struct subject subject_of(const struct jitdump_record *record, struct cursor bytes)
{
    struct subject subject;
    if (record->id == JITDUMP_LOAD && record->load.name_end <= bytes.len)
        snprintf(subject.text, sizeof subject.text, "the load of %s",
                 quoted(span_of((const char *)bytes.data + JITDUMP_LOAD_SIZE)).text);
    else
        snprintf(subject.text, sizeof subject.text, "the %s", kind_of(record->id));
    return subject;
}

/* The size is 0 if the file ends in the prefix. */
static struct jitdump_prefix prefix_at(const struct dump_check *check, uint64_t offset,
                                       bool is_swapped)
{
    struct cursor bytes = {check->file->data, check->file->size, .swapped = is_swapped};
    cursor_seek(&bytes, offset);
    uint32_t id = cursor_u32(&bytes), size = cursor_u32(&bytes);
    uint64_t time = cursor_u64(&bytes);
    return (struct jitdump_prefix){id, bytes.failed ? 0 : size, time};
}

/* Takes perf up to the record, and says whether it lands on it. */
static bool perf_reaches(struct dump_check *check, const struct jitdump_record *record)
{
    while (!check->has_perf_stopped && check->perf_offset < record->offset) {
        uint32_t size = prefix_at(check, check->perf_offset, record->is_swapped).size;
        /* It takes reading no bytes after a prefix for a failure. */
        check->has_perf_stopped = size <= JITDUMP_PREFIX_SIZE;
        check->perf_offset += size;
    }
    return !check->has_perf_stopped && check->perf_offset == record->offset;
}

/* Their load may be among what is damaged. */
static void forget_tables(struct dump_check *check)
{
    check->lines.offset = 0;
    check->unwind = (struct dump_unwind){0};
}

/* What follows the record at hand is lost to perf, or may be. */
static void blame(struct dump_check *check, enum rule_id rule, bool has_perf_reached)
{
    if (has_perf_reached)
        check->perf_misled_by = rule;
    forget_tables(check);
}

static void refuse(struct dump_check *check, enum rule_id rule)
{
    blame(check, rule, !check->has_perf_stopped);
    check->has_perf_stopped = true;
}

static void check_file_name(struct dump_check *check)
{
    struct span name = check_name_of(check->file);
    uint32_t pid = check_pid_in_name(name, "jit-", ".dump");
    if (!name.length || (pid && pid == check->pid))
        return;
    char own_pid[16];
    snprintf(own_pid, sizeof own_pid, "%" PRIu32, check->pid);
    const char *number = name.text + strcspn(name.text, "0123456789");
    /* Whoever renames a copy seldom keeps both of these. */
    bool is_writers_name = strncasecmp(name.text, "jit", 3) == 0 && starts_with(number, own_pid) &&
                           strspn(number, "0123456789") == strlen(own_pid);
    enum rule_id rule = pid ? RULE_PID : is_writers_name ? RULE_DUMP_NAME : RULE_DUMP_RENAMED;
    FAULT(check->faults, rule, WHOLE_FILE, "by its header, %s should be jit-%s.dump",
          quoted(name).text, own_pid);
}

/* Returns the header's true size. */
static uint64_t check_header(struct dump_check *check, const struct jitdump_record *record,
                             struct cursor bytes)
{
    struct faults *faults = check->faults;
    check->pid = record->pid;
    check->shift_guess.is_v8 = record->header.pad == JITDUMP_V8_HEADER_PAD;
    check_file_name(check);
    if (record->header.version > 1) {
        FAULT(faults, RULE_VERSION, offsetof(struct jitdump_file_header, version),
              "the version is %" PRIu32, record->header.version);
        refuse(check, RULE_VERSION);
    }
    const uint64_t flags_offset = offsetof(struct jitdump_file_header, flags);
    if (record->header.flags > JITDUMP_FLAG_ARCH_TIMESTAMP) {
        FAULT(faults, RULE_FLAGS, flags_offset, "the flags are 0x%" PRIx64, record->header.flags);
        refuse(check, RULE_FLAGS);
    } else if (record->header.flags) {
        FAULT(faults, RULE_ARCH_TIMESTAMP, flags_offset, "the flag ARCH_TIMESTAMP is set");
        check->counts_cycles = true;
    }
    if (record->size == JITDUMP_HEADER_SIZE)
        return JITDUMP_HEADER_SIZE;
    FAULT(faults, RULE_HEADER_SIZE, offsetof(struct jitdump_file_header, size),
          "the header declares %" PRIu32 " bytes", record->size);
    if (record->size > LONGEST_TOLERATED_HEADER)
        refuse(check, RULE_HEADER_SIZE);
    blame(check, RULE_HEADER_SIZE, !check->has_perf_stopped);
    return bytes.len;
}

static bool is_all_zeros(const struct source_file *file, uint64_t start, uint64_t end)
{
    return !file->data[start] &&
           !memcmp(file->data + start, file->data + start + 1, end - start - 1);
}

/* Whether whole records, of whatever kinds, lie from `at` to `end`. */
static bool sizes_lead_to(const struct dump_check *check, uint64_t at, uint64_t end,
                          bool is_swapped)
{
    for (uint32_t size; at < end; at += size)
        if ((size = prefix_at(check, at, is_swapped).size) < JITDUMP_PREFIX_SIZE)
            return false;
    return at == end;
}

/* Records that the reader passed over: of an unknown kind, or with fields that make no sense. */
static void check_passed_over(struct dump_check *check, uint64_t at, uint64_t end, bool is_swapped,
                              bool has_perf_reached)
{
    for (struct jitdump_prefix prefix; at < end; at += prefix.size) {
        prefix = prefix_at(check, at, is_swapped);
        if (prefix.size == JITDUMP_PREFIX_SIZE && at + prefix.size < check->file->size) {
            FAULT(check->faults, RULE_EARLY_END, at, "a record with id %" PRIu32 " has no content",
                  prefix.id);
            blame(check, RULE_EARLY_END, has_perf_reached);
        } else if (prefix.id > JITDUMP_UNWINDING_INFO) {
            FAULT(check->faults, RULE_UNKNOWN_RECORD, at, "id %" PRIu32 ", %" PRIu32 " bytes",
                  prefix.id, prefix.size);
        } else if (prefix.id != JITDUMP_CLOSE) {
            enum rule_id rule =
                prefix.id == JITDUMP_DEBUG_INFO ? RULE_LINES_COUNT : RULE_RECORD_FIELDS;
            FAULT(check->faults, rule, at, "the %s of %" PRIu32 " bytes cannot be read",
                  kind_of(prefix.id), prefix.size);
            forget_tables(check);
        }
    }
}

/* The bytes between a record's declared end and the next record. */
static void check_gap(struct dump_check *check, uint64_t at, uint64_t end, bool is_swapped,
                      bool has_perf_reached)
{
    bool is_tail = end == check->file->size;
    struct jitdump_prefix prefix = prefix_at(check, at, is_swapped);
    /* A writer that maps its file leaves the unused part zero, and perf stops there. */
    if (is_tail && end - at >= sizeof(uint64_t) && is_all_zeros(check->file, at, end))
        return;
    if (sizes_lead_to(check, at, end, is_swapped)) {
        check_passed_over(check, at, end, is_swapped, has_perf_reached);
    } else if (is_tail && prefix.id <= JITDUMP_UNWINDING_INFO &&
               (end - at < JITDUMP_PREFIX_SIZE || prefix.size > end - at)) {
        FAULT(check->faults, RULE_CUT_SHORT, at, "the file ends after %" PRIu64 " of its bytes",
              end - at);
        blame(check, RULE_CUT_SHORT, has_perf_reached);
    } else {
        FAULT(check->faults, RULE_NO_RECORD, at, "%" PRIu64 " bytes, up to %s", end - at,
              is_tail ? "the end of the file" : "the next record");
        blame(check, RULE_NO_RECORD, has_perf_reached);
    }
}

static bool stops_at_page(const struct jitdump_record *record, uint64_t size)
{
    if (record->id != JITDUMP_LOAD || !record->is_consistent || size <= record->load.name_end)
        return false;
    /* A file that ends with a whole block has rather lost its writer's buffer. */
    return (record->address + size - record->load.name_end) % PAGE_BYTES == 0 &&
           (record->offset + size) % PAGE_BYTES != 0;
}

static void report_wrong_size(struct dump_check *check, const struct jitdump_record *record,
                              struct cursor bytes, bool is_whole, bool has_perf_reached)
{
    bool is_last = record->offset + bytes.len == check->file->size;
    enum rule_id rule = RULE_RECORD_SIZE;
    if (!is_whole && stops_at_page(record, bytes.len))
        rule = RULE_UNREADABLE_CODE;
    else if (!is_whole && is_last)
        rule = RULE_CUT_SHORT;
    FAULT(check->faults, rule, record->offset, "%s declares %" PRIu32 " bytes, but %s after %zu",
          subject_of(record, bytes).text, record->size,
          is_last ? "the file ends" : "the next record starts", bytes.len);
    blame(check, rule, has_perf_reached);
    bool passes_end = record->size > check->file->size - record->offset;
    if (record->id == JITDUMP_LOAD && has_perf_reached && passes_end)
        check->faults->of[rule].lost_load_count++;
}

/* Returns the size of the content, or 0 if that is unknown. */
static uint64_t check_content(struct dump_check *check, const struct jitdump_record *record,
                              struct cursor bytes, bool has_perf_reached)
{
    bool is_last = record->offset + record->size >= check->file->size;
    switch (record->id) {
    case JITDUMP_LOAD:
        dump_check_load(check, record, bytes);
        break;
    case JITDUMP_MOVE:
        dump_check_move(check, record);
        break;
    case JITDUMP_DEBUG_INFO:
        return dump_check_lines(check, record, bytes);
    case JITDUMP_UNWINDING_INFO:
        dump_check_unwind(check, record, bytes);
        break;
    case JITDUMP_CLOSE:
        if (record->size == JITDUMP_PREFIX_SIZE && !is_last &&
            !is_all_zeros(check->file, record->offset + record->size, check->file->size) &&
            prefix_at(check, record->offset + record->size, record->is_swapped).id !=
                JITDUMP_CLOSE) {
            FAULT(check->faults, RULE_EARLY_END, record->offset,
                  "a close record, %" PRIu64 " bytes before the end",
                  check->file->size - record->offset - record->size);
            blame(check, RULE_EARLY_END, true);
        }
        break;
    default:
        FAULT(check->faults, RULE_SECOND_HEADER, record->offset, "a header with pid %" PRIu32,
              record->pid);
        blame(check, RULE_SECOND_HEADER, has_perf_reached);
        break;
    }
    return record->content_size;
}

static void visit(void *context, const struct jitdump_record *record, struct cursor bytes)
{
    struct dump_check *check = context;
    uint64_t end = record->offset + bytes.len;
    if (!record->offset) {
        uint64_t size = check_header(check, record, bytes);
        if (size < end)
            check_gap(check, size, end, record->is_swapped, !check->has_perf_stopped);
        return;
    }
    bool has_perf_reached = perf_reaches(check, record);
    if (record->id == JITDUMP_LOAD && !has_perf_reached)
        check->faults->of[check->perf_misled_by].lost_load_count++;
    uint64_t content_size = check_content(check, record, bytes, has_perf_reached);
    if (record->size == bytes.len)
        return;
    bool is_whole = jitdump_fills(content_size, bytes.len);
    if (record->size > bytes.len || record->size < JITDUMP_PREFIX_SIZE ||
        (is_whole && (content_size > record->size || end < check->file->size)))
        report_wrong_size(check, record, bytes, is_whole, has_perf_reached);
    else
        check_gap(check, record->offset + record->size, end, record->is_swapped, has_perf_reached);
}

/* Each byte that was no character has become U+FFFD, and a time nearly always has some. */
static bool was_converted_to_text(const struct source_file *file)
{
    const char replacement[] = "\xef\xbf\xbd";
    const uint8_t *end = file->data + MIN(file->size, JITDUMP_HEADER_SIZE + JITDUMP_LOAD_SIZE);
    const uint8_t *first = memmem(file->data, (size_t)(end - file->data), replacement, 3);
    return first && memmem(first + 1, (size_t)(end - first - 1), replacement, 3);
}

/* False if nothing more can be said of the file. */
static bool check_start(const struct source_file *file, struct faults *faults)
{
    struct cursor bytes = cursor_over(file->data, file->size);
    uint32_t magic = cursor_u32(&bytes), version = cursor_u32(&bytes);
    uint32_t size = cursor_u32(&bytes);
    if (file->size < JITDUMP_HEADER_SIZE)
        FAULT(faults, RULE_MAGIC, 0, "the file has only %zu bytes", file->size);
    else if (!jitdump_format.recognises(file->data, file->size))
        FAULT(faults, RULE_MAGIC, 0, "the magic is 0x%08" PRIx32, magic);
    else if (magic != JITDUMP_HEADER && version <= 2 && size == JITDUMP_HEADER_SIZE)
        FAULT(faults, RULE_MAGIC, 0, "the magic is in the other byte order than the fields");
    else if (was_converted_to_text(file))
        FAULT(faults, RULE_TEXT_CONVERSION, WHOLE_FILE,
              "bytes of the header and the first record have become U+FFFD");
    else
        return true;
    return false;
}

void check_dump(const struct source_file *file, struct faults *faults)
{
    if (!check_start(file, faults))
        return;
    struct dump_check check = {file, faults, .perf_offset = JITDUMP_HEADER_SIZE,
                               .perf_misled_by = RULE_NO_RECORD};
    struct stat status;
    if (stat(file->path, &status) == 0 && S_ISREG(status.st_mode))
        check.modified_s = (uint64_t)status.st_mtime;
    jitdump_walk(file, visit, &check);
    dump_attach_lines(&check, NULL);
    dump_attach_unwind(&check, NULL);
    dump_check_room_for_tables(&check);
    if (!faults->load_count && !faults_kinds(faults, FAULT_ERROR))
        FAULT(faults, RULE_NO_CODE, WHOLE_FILE, "there is no load");
    if (faults->load_count >= MANY_LOADS)
        FAULT(faults, RULE_MANY_LOADS, WHOLE_FILE, "%" PRIu64 " loads", faults->load_count);
    VEC_FREE(check.codes);
    u64map_free(&check.by_index);
    u64map_free(&check.by_wide_index);
}
