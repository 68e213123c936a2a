#include "formats/jitdump/record.h"

#include "base/clock.h"

enum {
    MIN_LINE_ENTRY_SIZE = 17,
    MAX_USUAL_HEADER_SIZE = 4096,
    MAX_PID = 1 << 22, /* The kernel's PID_MAX_LIMIT. */
    MAX_INDEX_STEP = 1 << 16,
};

/* Threads take their times before they take the file's lock, so times can step back a little. */
#define MAX_TIME_BACK (10 * NS_PER_S)
#define MAX_TIME_FORWARD (3600 * NS_PER_S)

struct candidate {
    struct cursor bytes;
    bool is_expected;
    const struct jitdump_history *history;
    struct jitdump_record *record;
};

static enum jitdump_verdict record_if(bool condition)
{
    return condition ? JITDUMP_RECORD : JITDUMP_NO_RECORD;
}

static bool is_soon_after(uint64_t time, uint64_t last)
{
    return time && last &&
           (time >= last ? time - last <= MAX_TIME_FORWARD : last - time <= MAX_TIME_BACK);
}

static bool time_follows(const struct candidate *c)
{
    const struct jitdump_history *history = c->history;
    uint64_t time = c->record->time;
    /* The first load must be found even if all that came before it is damaged. */
    if (c->record->id == JITDUMP_LOAD && !history->has_load)
        return true;
    return time == history->time || is_soon_after(time, history->time) ||
           is_soon_after(time, history->time_before);
}

static bool pid_is_known(const struct candidate *c)
{
    return c->record->pid == c->history->pid || c->record->pid == c->history->header_pid;
}

static bool load_follows(const struct candidate *c)
{
    bool index_follows = c->record->load.index - c->history->index <= MAX_INDEX_STEP;
    return time_follows(c) + pid_is_known(c) + index_follows >= 2;
}

/* perf's own JVMTI agent leaves the code out when it has none. */
static bool load_omits_code(const struct jitdump_record *record)
{
    uint32_t name_end = record->load.name_end;
    return record->code_size > record->size - name_end &&
           (record->size == name_end || record->size == roundup(name_end, 8));
}

static enum jitdump_verdict read_load(struct candidate *c)
{
    struct jitdump_record *record = c->record;
    record->pid = cursor_u32(&c->bytes);
    if (!c->is_expected) {
        bool may_be_new_pid = record->pid && record->pid <= MAX_PID && time_follows(c);
        if (record->size <= JITDUMP_LOAD_SIZE || !(pid_is_known(c) || may_be_new_pid))
            return JITDUMP_NO_RECORD;
    }
    record->tid = cursor_u32(&c->bytes);
    uint64_t vma = record->load.vma = cursor_u64(&c->bytes);
    record->address = cursor_u64(&c->bytes);
    record->code_size = cursor_u64(&c->bytes);
    record->load.index = cursor_u64(&c->bytes);
    if (c->bytes.failed)
        return JITDUMP_UNDECIDED;
    bool has_usual_address = record->address && (!vma || vma == record->address);
    if (!c->is_expected && !(has_usual_address && load_follows(c)))
        return JITDUMP_NO_RECORD;

    const size_t name_limit = JITDUMP_LOAD_SIZE + JITDUMP_MAX_NAME;
    c->bytes.len = MIN(c->bytes.len, name_limit);
    cursor_string(&c->bytes);
    if (c->bytes.failed)
        return c->bytes.len < name_limit ? JITDUMP_UNDECIDED : JITDUMP_NO_RECORD;
    record->load.name_end = (uint32_t)c->bytes.pos;
    if (load_omits_code(record))
        record->content_size = record->load.name_end;
    else if (record->code_size <= UINT32_MAX)
        record->content_size = record->load.name_end + record->code_size;
    record->is_consistent = jitdump_fills(record->content_size, record->size);
    return record_if(record->is_consistent ||
                     (c->is_expected && has_usual_address && load_follows(c)));
}

static enum jitdump_verdict read_move(struct candidate *c)
{
    struct jitdump_record *record = c->record;
    record->content_size = JITDUMP_MOVE_SIZE;
    record->is_consistent = jitdump_fills(JITDUMP_MOVE_SIZE, record->size);
    record->pid = cursor_u32(&c->bytes);
    if (!record->is_consistent || !(c->is_expected || (pid_is_known(c) && time_follows(c))))
        return JITDUMP_NO_RECORD;
    record->tid = cursor_u32(&c->bytes);
    cursor_u64(&c->bytes); /* vma */
    record->moved_from = cursor_u64(&c->bytes);
    record->address = cursor_u64(&c->bytes);
    record->code_size = cursor_u64(&c->bytes);
    record->moved_index = cursor_u64(&c->bytes);
    return c->bytes.failed ? JITDUMP_UNDECIDED : JITDUMP_RECORD;
}

/* Never consistent: only its entries say how long it is, and Node gets both wrong. */
static enum jitdump_verdict read_debug_info(struct candidate *c)
{
    struct jitdump_record *record = c->record;
    if (!c->is_expected && !time_follows(c))
        return JITDUMP_NO_RECORD;
    record->address = cursor_u64(&c->bytes);
    record->line_count = cursor_u64(&c->bytes);
    if (c->bytes.failed)
        return JITDUMP_UNDECIDED;
    if (c->is_expected && record->size >= JITDUMP_DEBUG_INFO_SIZE &&
        record->line_count <= (record->size - JITDUMP_DEBUG_INFO_SIZE) / MIN_LINE_ENTRY_SIZE)
        return JITDUMP_RECORD;
    uint64_t first_address = cursor_u64(&c->bytes);
    if (c->bytes.failed)
        return JITDUMP_UNDECIDED;
    return record_if(time_follows(c) && record->address && record->line_count &&
                     record->line_count <= JITDUMP_MAX_RECORD / MIN_LINE_ENTRY_SIZE &&
                     jitdump_line_is_near(first_address, record->address));
}

static enum jitdump_verdict read_unwinding_info(struct candidate *c)
{
    struct jitdump_record *record = c->record;
    if (!c->is_expected && !time_follows(c))
        return JITDUMP_NO_RECORD;
    uint64_t data_size = cursor_u64(&c->bytes);
    record->eh_frame_hdr_size = cursor_u64(&c->bytes);
    if (c->bytes.failed)
        return JITDUMP_UNDECIDED;
    if (data_size > JITDUMP_MAX_RECORD || record->eh_frame_hdr_size > data_size)
        return JITDUMP_NO_RECORD;
    record->content_size = JITDUMP_UNWINDING_INFO_SIZE + data_size;
    record->is_consistent = jitdump_fills(record->content_size, record->size);
    return record_if(record->is_consistent || (c->is_expected && time_follows(c)));
}

static enum jitdump_verdict read_header(struct candidate *c)
{
    struct jitdump_record *record = c->record;
    cursor_seek(&c->bytes, sizeof(uint32_t));
    c->bytes.swapped = record->is_swapped;
    record->id = JITDUMP_HEADER;
    record->header.version = cursor_u32(&c->bytes);
    record->size = cursor_u32(&c->bytes);
    record->header.machine = cursor_u32(&c->bytes);
    record->header.pad = cursor_u32(&c->bytes);
    record->pid = cursor_u32(&c->bytes);
    cursor_u64(&c->bytes); /* Its time is on any clock that the producer likes. */
    record->time = 0;
    record->header.flags = cursor_u64(&c->bytes);
    record->content_size = JITDUMP_HEADER_SIZE;
    record->is_consistent =
        record->size >= JITDUMP_HEADER_SIZE && record->size <= MAX_USUAL_HEADER_SIZE;
    return c->bytes.failed ? JITDUMP_UNDECIDED : JITDUMP_RECORD;
}

enum jitdump_verdict jitdump_record_read(const uint8_t *data, size_t size, bool is_expected,
                                         const struct jitdump_history *history,
                                         struct jitdump_record *record)
{
    if (size < (is_expected ? JITDUMP_PREFIX_SIZE : JITDUMP_TELLING_SIZE))
        return JITDUMP_UNDECIDED;
    struct candidate c = {cursor_over(data, size), is_expected, history, record};
    c.bytes.swapped = history->is_swapped;
    *record = (struct jitdump_record){.is_swapped = history->is_swapped};
    record->id = cursor_u32(&c.bytes);
    record->size = cursor_u32(&c.bytes);
    record->time = cursor_u64(&c.bytes);
    if (!is_expected && (record->size < JITDUMP_PREFIX_SIZE || record->size > JITDUMP_MAX_RECORD))
        return JITDUMP_NO_RECORD;
    switch (record->id) {
    case JITDUMP_LOAD:
        return read_load(&c);
    case JITDUMP_MOVE:
        return read_move(&c);
    case JITDUMP_DEBUG_INFO:
        return read_debug_info(&c);
    case JITDUMP_UNWINDING_INFO:
        return read_unwinding_info(&c);
    case JITDUMP_CLOSE:
        record->content_size = JITDUMP_PREFIX_SIZE;
        record->is_consistent = jitdump_fills(record->content_size, record->size);
        return record_if(is_expected && record->is_consistent);
    default:
        if (record->id == __builtin_bswap32(JITDUMP_HEADER))
            record->is_swapped = !record->is_swapped;
        else if (record->id != JITDUMP_HEADER)
            return JITDUMP_NO_RECORD;
        return is_expected ? read_header(&c) : JITDUMP_NO_RECORD;
    }
}

size_t jitdump_skip_noise(const uint8_t *data, size_t size, const struct jitdump_history *history)
{
    size_t at = 0;
    for (; at + sizeof(uint64_t) <= size; at++) {
        if (data[at + 1] | data[at + 2]) /* An id is small, in either byte order. */
            continue;
        struct cursor prefix = cursor_over(data + at, sizeof(uint64_t));
        prefix.swapped = history->is_swapped;
        if (cursor_u32(&prefix) <= JITDUMP_UNWINDING_INFO &&
            cursor_u32(&prefix) - JITDUMP_PREFIX_SIZE <= JITDUMP_MAX_RECORD)
            break;
    }
    return at;
}

void jitdump_history_add(struct jitdump_history *history, const struct jitdump_record *record)
{
    if (record->id == JITDUMP_HEADER) {
        *history = (struct jitdump_history){
            .is_swapped = record->is_swapped, .header_pid = record->pid, .pid = record->pid};
        return;
    }
    if (record->time) {
        history->time_before = history->time;
        history->time = record->time;
    }
    if (record->id == JITDUMP_LOAD && record->is_consistent) {
        history->has_load = true;
        history->pid = record->pid;
        history->index = record->load.index;
    }
}
