/* jit-PID.dump, which `perf inject -j` turns into an ELF file for each load: names, code, lines and
 * unwind tables. It costs a copy of the code, and one write for each call or batch.
 *
 * The format has no unload and no patch, and perf mishandled its move for years. So whatever
 * changes is loaded afresh. There is no closing record either: perf would stop reading at it. */
#include "lib/clock.h"
#include "lib/registry/registry.h"
#include "lib/sinks.h"
#include "lib/sinks/code_facts.h"
#include "lib/sinks/jitdump_file.h"
#include "lib/sinks/jitdump_records.h"

#include <errno.h>
#include <sys/param.h>

enum { MAX_CODE_BYTES = 128 << 20, PATCHES_ALWAYS_WRITTEN = 4 };

/* What the file says of a live function. */
struct written {
    uint32_t tables_size, patch_count;
};

static struct jbi_jitdump dump = {.out.file.fd = -1};
static struct jbi_pool written_pool;

/* The last load's unwinding record, while it is pending and can still be taken out. */
static struct pending_tables {
    uint32_t owner;
    size_t at, size;
} last_tables;

/* perf drops a process's anonymous mappings only from the marker on. An earlier one, as from an
 * mprotect, hides all code that was loaded before it. So a late start maps that code again. */
static uint64_t marked_ns;
static struct jbi_buffer remaps;

static struct written *written_at(uint32_t index)
{
    return jbi_pool_item(&written_pool, index, sizeof(struct written));
}

/* perf takes this much after a function's code to be that function's as well. */
static uint32_t claimed_size(uint32_t code_size, uint32_t tables_size)
{
    return tables_size ? (uint32_t)jbi_jitdump_tables_offset(code_size) - code_size + tables_size
                       : 0;
}

static uint32_t put_tables_if_there_is_room(const struct jbi_jitdump_code *code)
{
    struct jbi_buffer *out = &dump.out.pending;
    size_t at = out->size;
    uint32_t size = jbi_jitdump_put_tables(out, code);
    if (size && jbi_registry_find_overlap(code->start + code->size,
                                          claimed_size(code->size, size)) == JBI_NO_ENTRY)
        return size;
    out->size = at;
    return 0;
}

static void put_function(const struct jbi_event *event, const struct jbi_buffer *bytes)
{
    struct jbi_buffer *out = &dump.out.pending;
    struct jbi_jitdump_code code = {event->description,    event->start,
                                    event->time_ns,        ++dump.last_index,
                                    (uint32_t)bytes->size, (uint32_t)dump.out.pid};
    jbi_jitdump_put_lines(out, &code);
    size_t tables_at = out->size;
    uint32_t tables_size = put_tables_if_there_is_room(&code);
    last_tables = (struct pending_tables){event->index, tables_at, out->size - tables_at};
    written_at(event->index)->tables_size = tables_size;
    jbi_jitdump_put_load(out, &code, bytes->data);
    if (event->is_replayed && marked_ns) {
        code.time_ns = marked_ns;
        jbi_jitdump_put_remap(&remaps, &code, tables_size);
    }
}

/* If the new code lies where perf looks for the tables of the function before it, perf would unwind
 * that one by whatever it then finds there. So it has to do without. */
static int withdraw_tables_under(const struct jbi_event *event)
{
    uint32_t index = jbi_index_floor(event->start - 1);
    if (index == JBI_NO_ENTRY)
        return 0;
    const struct jbi_entry *entry = jbi_entry_at(index);
    struct written *written = written_at(index);
    if (event->start - (entry->start + entry->size) >=
        claimed_size(entry->size, written->tables_size))
        return 0;
    struct jbi_buffer *out = &dump.out.pending;
    if (last_tables.size && last_tables.owner == index && !out->failed) {
        out->size -= last_tables.size;
        uint8_t *record = out->data + last_tables.at;
        memmove(record, record + last_tables.size, out->size - last_tables.at);
        written->tables_size = 0;
        return 0;
    }
    struct jbi_event again = jbi_event_of(JB_EVENT_LOAD, index);
    again.time_ns = MAX(again.time_ns, event->time_ns);
    struct jbi_buffer bytes = {0};
    int rc = jbi_code_copy(&bytes, &again, MIN(again.size, MAX_CODE_BYTES));
    if (rc != -ENOMEM)
        put_function(&again, &bytes);
    jbi_buffer_free(&bytes);
    return rc == -ENOMEM ? rc : 0;
}

/* Each copy costs `perf inject` a file, and an inline cache may be patched without end. */
static bool counts_as_new_version(const struct jbi_event *patch)
{
    uint32_t count = ++written_at(patch->index)->patch_count;
    return count <= PATCHES_ALWAYS_WRITTEN || powerof2(count);
}

static int put_event(const struct jbi_event *event, struct jbi_buffer *bytes)
{
    if (!jbi_pool_grow(&written_pool, jbi_registry.entries.count, sizeof(struct written)))
        return -ENOMEM;
    bool is_load = event->kind == JB_EVENT_LOAD, is_patch = event->kind == JB_EVENT_PATCH;
    if (is_load)
        *written_at(event->index) = (struct written){0};
    if (is_patch && !counts_as_new_version(event))
        return 0;
    int rc = jbi_code_copy(bytes, event, MIN(event->size, MAX_CODE_BYTES));
    if (rc == -ENOMEM || (rc == -EFAULT && is_load && !event->is_replayed))
        return rc;
    if (is_patch && rc == -EFAULT)
        return 0;
    if (is_patch && event->bytes && event->patch_offset + event->patch_size <= bytes->size)
        memcpy(bytes->data + event->patch_offset, event->bytes, event->patch_size);
    if ((rc = withdraw_tables_under(event)) == 0)
        put_function(event, bytes);
    return rc;
}

static int tell(const struct jbi_event *event)
{
    static struct jbi_buffer bytes;
    if (event->kind == JB_EVENT_UNLOAD || jbi_appender_has(&dump.out, event))
        return 0;
    int rc = put_event(event, &bytes);
    jbi_buffer_reset(&bytes);
    dump.out.pending.failed |= rc == -ENOMEM; /* The file now lacks something. */
    if (rc == 0)
        rc = jbi_appender_limit(&dump.out);
    if (!dump.out.pending.size)
        last_tables.size = 0;
    return rc;
}

static void end_replay(void)
{
    marked_ns = 0;
    jbi_buffer_free(&remaps);
}

static int flush(void)
{
    /* After all the loads, since samply needs times that never go back. */
    if (marked_ns) {
        if (remaps.size && !remaps.failed)
            jbi_buffer_put(&dump.out.pending, remaps.data, remaps.size);
        end_replay();
    }
    last_tables.size = 0;
    return jbi_appender_flush(&dump.out);
}

static int open_dump(bool is_after_fork)
{
    (void)is_after_fork;
    int rc = jbi_jitdump_open(&dump);
    marked_ns = rc > 0 ? jbi_now_ns() : 0;
    last_tables.size = 0;
    return MIN(rc, 0);
}

static void close_dump(bool is_inherited)
{
    end_replay();
    jbi_jitdump_close(&dump, is_inherited);
}

const struct jbi_sink jbi_jitdump_sink = {
    .name = "jitdump",
    .wants = JB_WANT_LINES | JB_WANT_UNWIND | JB_WANT_PATCHES,
    .is_per_process = true,
    .open = open_dump,
    .close = close_dump,
    .event = tell,
    .flush = flush,
};
