#include "formats/jitdump/decoder.h"

#include "base/span.h"

#include <inttypes.h>

enum { MAX_DAMAGE_NOTES = 10 };

void jitdump_decoder_init(struct jitdump_decoder *decoder, const char *path, uint32_t process,
                          struct event_sink *sink)
{
    char *copy = xstrdup(path);
    bool stands_alone = process == NO_ID;
    *decoder = (struct jitdump_decoder){
        .path = copy,
        .sink = sink,
        .process = process,
        .stands_alone = stands_alone,
        .clock = {.path = copy, .sink = sink, .stands_alone = stands_alone},
    };
}

void jitdump_report_damage(struct jitdump_decoder *decoder, uint64_t offset, const char *format,
                           ...)
{
    if (!decoder->damage_count)
        decoder->first_damage_offset = offset;
    if (++decoder->damage_count > MAX_DAMAGE_NOTES)
        return;
    AUTO(free) char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    emit_note(decoder->sink, NOTE_WARNING, "%s: the record at offset %" PRIu64 " %s", decoder->path,
              offset, text);
}

void jitdump_decoder_skip(struct jitdump_decoder *decoder)
{
    /* What waits may have been for a load that is lost, and must not go to a later one. */
    jitdump_lines_forget(&decoder->lines);
    jitdump_unwind_forget(&decoder->unwind);
    decoder->may_have_lost_loads = true;
}

static uint32_t process_of(struct jitdump_decoder *decoder, uint32_t pid)
{
    bool is_usual = decoder->process != NO_ID && (!pid || pid == decoder->pid);
    if (is_usual || !decoder->stands_alone)
        return decoder->process;
    uint64_t *slot = u64map_slot(&decoder->processes, pid);
    if (!*slot) {
        *slot = decoder->processes.count;
        EMIT(decoder->sink, EVENT_PROCESS, 0,
             .process = {(uint32_t)*slot - 1, pid, NO_ID, decoder->machine,
                         file_name_of(decoder->path)});
    }
    return (uint32_t)*slot - 1;
}

static uint32_t writer_of(const struct jitdump_decoder *decoder,
                          const struct jitdump_record *record)
{
    return record->pid == decoder->pid ? 0 : record->pid;
}

static void decode_header(struct jitdump_decoder *decoder, const struct jitdump_record *record)
{
    uint32_t version = record->header.version;
    uint64_t flags = record->header.flags;
    decoder->machine = record->header.machine <= UINT16_MAX ? (uint16_t)record->header.machine : 0;
    decoder->process = process_of(decoder, record->pid);
    decoder->pid = record->pid;
    decoder->lines.is_v8 = record->header.pad == JITDUMP_V8_HEADER_PAD;
    /* Among junk, the one known flag is junk too. */
    decoder->clock.counts_cycles = flags == JITDUMP_FLAG_ARCH_TIMESTAMP;
    if (record->offset)
        return;
    if (version != 1)
        emit_note(decoder->sink, version == 2 ? NOTE_INFO : NOTE_WARNING,
                  "%s: jitdump version %" PRIu32 " is read as version 1, the only one perf accepts",
                  decoder->path, version);
    if (flags > JITDUMP_FLAG_ARCH_TIMESTAMP)
        emit_note(decoder->sink, NOTE_WARNING,
                  "%s: ignored the unknown flags 0x%" PRIx64 " in the header, which perf refuses",
                  decoder->path, flags);
}

static bool is_repeated(const uint8_t *bytes, size_t size, uint8_t value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Whether a load whose two sizes disagree is sound all the same. */
static bool has_sound_content(const struct jitdump_record *record, const struct cursor *bytes)
{
    uint64_t content_size = record->content_size;
    if (jitdump_fills(content_size, bytes->len))
        return true;
    if (!content_size || content_size > record->size || record->size > bytes->len)
        return false;
    size_t padding = record->size - content_size;
    return is_repeated(bytes->data + content_size, padding, bytes->data[content_size]) ||
           is_repeated(bytes->data + record->load.name_end, padding, 0);
}

const uint8_t *jitdump_code_of(const struct jitdump_record *record, const struct cursor *bytes)
{
    uint64_t content_size = record->content_size;
    if (content_size == record->load.name_end || content_size > bytes->len)
        return NULL;
    /* Most producers pad after the code, but perf reads as if the name were padded. */
    const uint8_t *code = bytes->data + record->load.name_end;
    if (record->size <= content_size || record->size > bytes->len)
        return code;
    size_t padding = record->size - content_size;
    bool pads_name =
        is_repeated(code, padding, 0) && !is_repeated(bytes->data + content_size, padding, 0);
    return pads_name ? code + padding : code;
}

static bool wraps(struct jitdump_decoder *decoder, const struct jitdump_record *record,
                  uint64_t address)
{
    if (record->code_size <= UINT64_MAX - address)
        return false;
    jitdump_report_damage(decoder, record->offset,
                          "was skipped: its code runs past the end of the address space");
    return true;
}

/* Producers count their loads, so the next one tells whether any were in the bytes skipped. */
static void check_for_lost_loads(struct jitdump_decoder *decoder, uint64_t index)
{
    bool has_lost =
        decoder->may_have_lost_loads && decoder->load_count && index != decoder->last_index + 1;
    decoder->may_have_lost_loads = false;
    decoder->last_index = index;
    /* With no samples to misname, the earlier code may as well stay. */
    if (!has_lost || decoder->stands_alone)
        return;
    EMIT(decoder->sink, EVENT_CODE_LOST, decoder->last_time_ns, .lost_process = decoder->process);
    if (!decoder->has_lost_loads)
        emit_note(decoder->sink, NOTE_WARNING,
                  "%s: loads are missing that may have replaced earlier code, so later samples in "
                  "that code go unnamed",
                  decoder->path);
    decoder->has_lost_loads = true;
}

static uint64_t decode_load(struct jitdump_decoder *decoder, const struct jitdump_record *record,
                            const struct cursor *bytes)
{
    if (record->load.name_end > bytes->len ||
        !(record->is_consistent || has_sound_content(record, bytes)))
        return 0;
    /* Copied from a blank, because an initialiser becomes a slow `rep stos`. */
    static const struct event blank_load = {.kind = EVENT_CODE_LOAD};
    struct event event;
    memcpy(&event, &blank_load, sizeof event);
    event.load.address = record->address;
    event.load.size = record->code_size;
    event.load.name = (const char *)bytes->data + JITDUMP_LOAD_SIZE;
    event.load.bytes = jitdump_code_of(record, bytes);
    jitdump_lines_attach(&decoder->lines, &event.load);
    jitdump_unwind_attach(&decoder->unwind, &event.load);
    check_for_lost_loads(decoder, record->load.index);
    if (wraps(decoder, record, record->address))
        return record->content_size;
    event.load.process = process_of(decoder, record->pid);
    event.writer_pid = writer_of(decoder, record);
    event.time_ns = jitdump_clock_convert(&decoder->clock, record->time, decoder->latest_ns);
    if (!event.time_ns) {
        event.load.is_undated = true;
        event.load.earliest_ns = decoder->earliest_ns;
        event.time_ns = decoder->latest_ns;
    }
    decoder->load_count++;
    decoder->last_time_ns = event.time_ns;
    decoder->sink->emit(decoder->sink, &event);
    return record->content_size;
}

static void decode_move(struct jitdump_decoder *decoder, const struct jitdump_record *record)
{
    /* A move to the same place only makes perf map the code again. */
    if (record->address == record->moved_from ||
        wraps(decoder, record, MAX(record->address, record->moved_from)))
        return;
    uint32_t process = process_of(decoder, record->pid);
    uint64_t time_ns = jitdump_clock_convert(&decoder->clock, record->time, decoder->latest_ns);
    EMIT(decoder->sink, EVENT_CODE_MOVE, time_ns ? time_ns : decoder->latest_ns,
         .move = {process, record->moved_from, record->address, record->code_size},
         .writer_pid = writer_of(decoder, record));
}

uint64_t jitdump_decode(struct jitdump_decoder *decoder, const struct jitdump_record *record,
                        const struct cursor *bytes)
{
    switch (record->id) {
    case JITDUMP_LOAD:
        return decode_load(decoder, record, bytes);
    case JITDUMP_DEBUG_INFO:
        return jitdump_lines_add(&decoder->lines, record, *bytes);
    case JITDUMP_MOVE:
        if (bytes->len >= record->content_size)
            decode_move(decoder, record);
        break;
    case JITDUMP_UNWINDING_INFO:
        jitdump_unwind_set(&decoder->unwind, record, *bytes);
        break;
    case JITDUMP_HEADER:
        decode_header(decoder, record);
        break;
    default: /* A close ends nothing: another engine in the process may write on. */
        break;
    }
    return record->content_size;
}

void jitdump_decoder_finish(struct jitdump_decoder *decoder)
{
    if (decoder->damage_count > MAX_DAMAGE_NOTES)
        emit_note(decoder->sink, NOTE_WARNING, "%s: damaged in %" PRIu64 " places in all",
                  decoder->path, decoder->damage_count);
    /* Only for information, since Node 20 garbles some beyond repair. */
    if (decoder->lines.dropped_count)
        emit_note(decoder->sink, NOTE_INFO,
                  "%s: dropped %" PRIu64 " garbled line table%s, the first at offset %" PRIu64
                  "; the code keeps its name",
                  decoder->path, decoder->lines.dropped_count,
                  decoder->lines.dropped_count == 1 ? "" : "s",
                  decoder->lines.first_dropped_offset);
}

void jitdump_decoder_free(struct jitdump_decoder *decoder)
{
    jitdump_lines_free(&decoder->lines);
    VEC_FREE(decoder->unwind.eh_frame);
    u64map_free(&decoder->processes);
    free(decoder->path);
}
