#include "code_fixture.h"

#include "unit.h"

#include "formats/jitdump.h"

#include <elf.h>

void dump_bytes(struct dump *dump, const void *data, size_t size)
{
    dump_fill(dump, 0, size);
    memcpy(dump->bytes.items + dump->bytes.count - size, data, size);
}

void dump_fill(struct dump *dump, uint8_t value, size_t size)
{
    VEC_RESERVE(dump->bytes, size);
    memset(dump->bytes.items + dump->bytes.count, value, size);
    dump->bytes.count += size;
}

void dump_patch_u32(struct dump *dump, size_t offset, uint32_t value)
{
    value = dump->is_swapped ? __builtin_bswap32(value) : value;
    memcpy(dump->bytes.items + offset, &value, sizeof value);
}

void dump_patch_u64(struct dump *dump, size_t offset, uint64_t value)
{
    value = dump->is_swapped ? __builtin_bswap64(value) : value;
    memcpy(dump->bytes.items + offset, &value, sizeof value);
}

void dump_u32(struct dump *dump, uint32_t value)
{
    dump_fill(dump, 0, sizeof value);
    dump_patch_u32(dump, dump->bytes.count - sizeof value, value);
}

void dump_u64(struct dump *dump, uint64_t value)
{
    dump_fill(dump, 0, sizeof value);
    dump_patch_u64(dump, dump->bytes.count - sizeof value, value);
}

struct dump dump_new(bool is_swapped)
{
    struct dump dump = {
        .is_swapped = is_swapped, .pid = DUMP_PID, .time = DUMP_START_NS, .time_step = 1000};
    const uint32_t fields[] = {0x4A695444, 1, 40, EM_X86_64, 0, DUMP_PID};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        dump_u32(&dump, fields[i]);
    dump_u64(&dump, dump.time);
    dump_u64(&dump, 0);
    return dump;
}

size_t dump_begin(struct dump *dump, uint32_t id)
{
    size_t offset = dump->bytes.count;
    dump_u32(dump, id);
    dump_u32(dump, 0);
    dump_u64(dump, dump->time);
    dump->time += dump->time_step;
    return offset;
}

size_t dump_end(struct dump *dump, size_t offset)
{
    dump_patch_u32(dump, offset + 4, dump->bytes.count - offset);
    return offset;
}

size_t dump_load(struct dump *dump, const char *name, uint64_t address, size_t size)
{
    size_t offset = dump_begin(dump, 0);
    dump_u32(dump, dump->pid);
    dump_u32(dump, dump->pid);
    dump_u64(dump, address);
    dump_u64(dump, address);
    dump_u64(dump, size);
    dump_u64(dump, dump->index++);
    dump_bytes(dump, name, strlen(name) + 1);
    for (size_t i = 0; i < size; i++)
        dump_fill(dump, 0x90 + i % 16, 1);
    return dump_end(dump, offset);
}

size_t dump_lines(struct dump *dump, uint64_t address, const struct source_line *lines,
                  size_t count)
{
    size_t offset = dump_begin(dump, 2);
    dump_u64(dump, address);
    dump_u64(dump, count);
    for (size_t i = 0; i < count; i++) {
        dump_u64(dump, address + lines[i].offset);
        dump_u32(dump, lines[i].line);
        dump_u32(dump, 0);
        dump_bytes(dump, lines[i].file, strlen(lines[i].file) + 1);
    }
    return dump_end(dump, offset);
}

size_t dump_unwind(struct dump *dump, size_t code_size, bool header_first)
{
    static const uint8_t header[20] = {1, 0x1b, 3, 0x3b};
    static const uint8_t cie_body[] = {1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8};
    enum { CIE_SIZE = 8 + sizeof cie_body, FDE_SIZE = 20, SIZE = CIE_SIZE + FDE_SIZE + 4 };
    size_t offset = dump_begin(dump, 4);
    dump_u64(dump, SIZE + sizeof header);
    dump_u64(dump, sizeof header);
    dump_u64(dump, SIZE + sizeof header);
    dump_bytes(dump, header, header_first ? sizeof header : 0);
    dump_u32(dump, CIE_SIZE - 4);
    dump_u32(dump, 0);
    dump_bytes(dump, cie_body, sizeof cie_body);
    dump_u32(dump, FDE_SIZE - 4);
    dump_u32(dump, CIE_SIZE + 4);
    dump_u32(dump, -(roundup(code_size, 8) + dump->bytes.count - (offset + 40)));
    dump_u32(dump, code_size);
    dump_fill(dump, 0, 8); /* No instructions, then the terminator. */
    dump_bytes(dump, header, header_first ? 0 : sizeof header);
    return dump_end(dump, offset);
}

void dump_read(const struct dump *dump, struct collector *seen)
{
    AUTO(free) uint8_t *exact = xmemdup(dump->bytes.items, dump->bytes.count);
    assert_true(jitdump_format.recognises(exact, dump->bytes.count));
    assert_null(
        jitdump_format.read(&(struct source_file){"file", exact, dump->bytes.count}, &seen->sink));
}

void follower_feed(struct follower *follower, struct code_chunk file)
{
    /* A copy of just these bytes, so that ASan sees any read outside them. */
    file.size -= follower->consumed;
    AUTO(free) uint8_t *exact = xmemdup(file.data + follower->consumed, file.size);
    file.data = exact;
    size_t consumed = follower->stream->feed(follower->stream, &file);
    assert_in_range(consumed, file.is_last ? file.size : 0, file.size);
    follower->consumed += consumed;
}

void follower_free(struct follower *follower)
{
    follower->stream->free(follower->stream);
}

void feed_in_chunks(stream_new_fn *stream_new, const uint8_t *data, size_t size, size_t max_chunk,
                    uint64_t seed, struct collector *seen)
{
    FOLLOWER(follower, stream_new, seen);
    for (size_t written = 0; max_chunk && written < size;) {
        written += random_below(&seed, MIN(max_chunk, size - written) + 1);
        follower_feed(&follower, (struct code_chunk){.data = data, .size = written});
    }
    follower_feed(&follower, (struct code_chunk){data, size, .is_last = true});
}

static void assert_same_load(const struct code_load_event *a, const struct code_load_event *b)
{
    assert_string_equal(a->name, b->name);
    assert_true(a->process == b->process && a->address == b->address && a->size == b->size);
    assert_true(a->is_undated == b->is_undated && a->earliest_ns == b->earliest_ns);
    assert_int_equal(!a->bytes, !b->bytes);
    assert_memory_equal(a->bytes, b->bytes, a->bytes ? a->size : 0);
    assert_int_equal(a->line_count, b->line_count);
    for (size_t i = 0; i < a->line_count; i++) {
        assert_int_equal(a->lines[i].offset, b->lines[i].offset);
        assert_int_equal(a->lines[i].line, b->lines[i].line);
        assert_string_equal(a->lines[i].file, b->lines[i].file);
    }
    assert_int_equal(a->unwind_table.size, b->unwind_table.size);
    assert_int_equal(a->unwind_table.address, b->unwind_table.address);
    assert_memory_equal(a->unwind_table.eh_frame, b->unwind_table.eh_frame, a->unwind_table.size);
}

void assert_same_events(const struct collector *a, const struct collector *b)
{
    for (size_t i = 0; i < MIN(a->events.count, b->events.count); i++) {
        const struct event *x = &a->events.items[i], *y = &b->events.items[i];
        assert_int_equal(x->kind, y->kind);
        assert_int_equal(x->time_ns, y->time_ns);
        if (x->kind == EVENT_CODE_LOAD)
            assert_same_load(&x->load, &y->load);
        if (x->kind == EVENT_NOTE)
            assert_string_equal(x->note.text, y->note.text);
        if (x->kind == EVENT_CODE_MOVE)
            assert_true(x->move.from == y->move.from && x->move.to == y->move.to);
    }
    assert_int_equal(a->events.count, b->events.count);
}

void assert_load_names(const struct collector *seen, const char *names)
{
    AUTO(free) char *joined = xstrdup("");
    VEC_FOR (event, seen->events) {
        if (event->kind == EVENT_CODE_LOAD) {
            AUTO(free) char *before = joined;
            joined = xformat("%s%s%s", before, *before ? "," : "", event->load.name);
        }
    }
    assert_string_equal(joined, names);
}

void assert_only_note(const struct collector *seen, enum note_level level, const char *format, ...)
{
    AUTO(free) char *wanted = NULL;
    FORMAT_ARGUMENTS(wanted, format);
    if (!collector_count_notes(seen, level, wanted))
        fail_msg("wanted '%s' at level %d, got '%s'", wanted, level,
                 collector_get(seen, EVENT_NOTE, 0)->note.text);
    assert_int_equal(collector_count(seen, EVENT_NOTE), 1);
}
