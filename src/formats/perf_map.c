/* A perf map has one line per function: its start and size in hex, then its name. */
#include "formats/perf_map.h"

#include "base/progress.h"
#include "base/vec.h"
#include "formats/code_stream.h"
#include "lib/hex.h"

#include <inttypes.h>

enum {
    MAX_LINE = 1 << 20,
    /* For recognising a map. */
    LINES_TO_JUDGE = 200,
    MAX_TITLE_LINES = 5,
    MIN_CODE_ADDRESS = 0x1000,
};

static const char *const rejections[] = {
    [MAP_LINE_MALFORMED] = "is not 'START SIZE NAME' with two 64-bit hex numbers",
    [MAP_LINE_WRAPS] = "runs past the end of the address space",
    [MAP_LINE_TOO_LONG] = "is longer than 1 MiB",
};

struct perf_map_stream {
    struct code_stream stream;
    char *path;
    uint32_t process;
    struct event_sink *sink;
    VEC(char) name;

    size_t held_size;          /* The unfinished line that starts the next chunk, */
    uint64_t held_earliest_ns; /* and when it began to come. */
    bool is_in_long_line, is_after_return;
    uint64_t line_number, load_count;
    uint64_t rejected_count, first_rejected_line;
    enum map_line_kind first_rejection;
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* A file that is truncated under its writer gets a run of NULs before the next line. */
static bool is_line_end(char c)
{
    return c == '\n' || c == '\r' || c == '\0';
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && is_blank(*at))
        at++;
    return at;
}

/* Returns the blank that follows the number, or NULL. */
static const char *parse_hex(const char *at, const char *end, uint64_t *result)
{
    if (end - at > 2 && at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
        at += 2;
    const char *first = at;
    uint64_t value = 0;
    for (; at < end && jbi_hex_value(*at) >= 0 && value <= UINT64_MAX >> 4; at++)
        value = value << 4 | (unsigned)jbi_hex_value(*at);
    *result = value;
    return at > first && at < end && is_blank(*at) ? at : NULL;
}

enum map_line_kind perf_map_parse_line(struct span line, struct map_entry *entry)
{
    static const char byte_order_mark[] = {'\xef', '\xbb', '\xbf'};
    const char *at = line.text, *end = at + line.length;
    if (line.length > MAX_LINE)
        return MAP_LINE_TOO_LONG;
    if (line.length >= sizeof byte_order_mark &&
        !memcmp(at, byte_order_mark, sizeof byte_order_mark))
        at += sizeof byte_order_mark;
    at = skip_blanks(at, end);
    while (at < end && is_blank(end[-1]))
        end--;
    if (at == end || *at == '#')
        return MAP_LINE_BLANK;
    at = parse_hex(at, end, &entry->address);
    if (!at)
        return MAP_LINE_MALFORMED;
    const char *size_start = skip_blanks(at, end);
    at = parse_hex(size_start, end, &entry->size);
    if (!at)
        return MAP_LINE_MALFORMED;
    entry->size_text = span_between(size_start, at);
    entry->name = span_between(skip_blanks(at, end), end);
    return entry->size > UINT64_MAX - entry->address ? MAP_LINE_WRAPS : MAP_LINE_ENTRY;
}

static void reject_line(struct perf_map_stream *s, enum map_line_kind kind)
{
    if (s->rejected_count++)
        return;
    s->first_rejected_line = s->line_number;
    s->first_rejection = kind;
}

static void read_line(struct perf_map_stream *s, struct span line, uint64_t earliest_ns,
                      uint64_t latest_ns)
{
    struct map_entry entry;
    enum map_line_kind kind =
        s->is_in_long_line ? MAP_LINE_TOO_LONG : perf_map_parse_line(line, &entry);
    s->is_in_long_line = false;
    if (kind != MAP_LINE_ENTRY) {
        if (kind != MAP_LINE_BLANK)
            reject_line(s, kind);
        return;
    }
    VEC_RESERVE(s->name, entry.name.length + 1);
    memcpy(s->name.items, entry.name.text, entry.name.length);
    s->name.items[entry.name.length] = '\0';
    s->load_count++;
    EMIT(s->sink, EVENT_CODE_LOAD, latest_ns,
         .load = {s->process, entry.address, entry.size, s->name.items, .is_undated = true,
                  .earliest_ns = earliest_ns});
}

/* How many bytes are whole lines. The first `known` are known to hold no line end. */
static size_t whole_lines_size(const char *text, size_t size, size_t known)
{
    for (; size > known; size--)
        if (is_line_end(text[size - 1]))
            return size;
    return 0;
}

/* Takes the line at `*at`, which must be followed by a line end, and that end. */
static struct span take_line(const char **at)
{
    struct span line = {*at, strcspn(*at, "\r\n")};
    *at += line.length + 1;
    return line;
}

static void report_rejected_lines(const struct perf_map_stream *s)
{
    if (s->rejected_count)
        emit_note(s->sink, NOTE_WARNING, "%s: skipped %" PRIu64 " line%s; line %" PRIu64 "%s %s",
                  s->path, s->rejected_count, s->rejected_count == 1 ? "" : "s",
                  s->first_rejected_line, s->rejected_count == 1 ? "" : ", the first,",
                  rejections[s->first_rejection]);
}

static size_t feed(struct code_stream *stream, const struct code_chunk *chunk)
{
    struct perf_map_stream *s = (struct perf_map_stream *)stream;
    const char *text = chunk->size ? (const char *)chunk->data : "";
    const char *at = text, *end = text + whole_lines_size(text, chunk->size, s->held_size);
    /* A line that came in two parts shows a buffer, in which those after it may have waited too. */
    uint64_t earliest_ns = s->held_size ? s->held_earliest_ns : chunk->earliest_ns;
    while (at < end) {
        progress_at((size_t)(at - text), chunk->size);
        struct span line = take_line(&at);
        if (line.length || s->is_in_long_line) {
            s->is_after_return = false;
            read_line(s, line, earliest_ns, chunk->latest_ns);
        }
        s->line_number += at[-1] == '\r' || (at[-1] == '\n' && !s->is_after_return);
        s->is_after_return = at[-1] == '\r';
    }
    struct span rest = span_between(end, text + chunk->size);
    if (chunk->is_last) {
        read_line(s, rest, earliest_ns, chunk->latest_ns);
        report_rejected_lines(s);
        return chunk->size;
    }
    s->is_in_long_line |= rest.length > MAX_LINE;
    s->held_size = s->is_in_long_line ? 0 : rest.length;
    s->held_earliest_ns = end > text ? chunk->earliest_ns : earliest_ns;
    return chunk->size - s->held_size;
}

static void free_stream(struct code_stream *stream)
{
    struct perf_map_stream *s = (struct perf_map_stream *)stream;
    VEC_FREE(s->name);
    free(s->path);
    free(s);
}

struct code_stream *perf_map_stream_new(const char *path, uint32_t process, struct event_sink *sink)
{
    struct perf_map_stream *s = xmalloc(sizeof *s);
    *s = (struct perf_map_stream){.stream = {feed, free_stream},
                                  .path = xstrdup(path),
                                  .process = process,
                                  .sink = sink,
                                  .line_number = 1};
    return &s->stream;
}

/* Numbered lists have small numbers, and nm's output has a letter where the size would be. */
static bool is_convincing(const struct map_entry *entry)
{
    return entry->address >= MIN_CODE_ADDRESS && (entry->size_text.length > 1 || entry->size < 0xa);
}

/* A third of the first lines must be entries, not counting a short title. */
static bool recognises(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *at = text;
    const char *end = text + size, *lines_end = text + whole_lines_size(text, size, 0);
    unsigned entries = 0, others = 0;
    while (at < end && entries + others < LINES_TO_JUDGE) {
        struct span line = span_between(at, end);
        if (at < lines_end)
            line = take_line(&at);
        else
            at = end;
        struct map_entry entry;
        enum map_line_kind kind = perf_map_parse_line(line, &entry);
        if (kind == MAP_LINE_ENTRY && is_convincing(&entry)) {
            if (!entries++ && others <= MAX_TITLE_LINES)
                others = 0;
        } else if (kind != MAP_LINE_BLANK) {
            others++;
        }
    }
    return entries && others <= 2 * entries;
}

/* From perf-PID.map, whatever a copy did to its case or its ending; or 0. */
static uint32_t pid_in_name(const char *name)
{
    const char *prefix = "perf-";
    if (strncasecmp(name, prefix, strlen(prefix)) != 0)
        return 0;
    unsigned long pid = strtoul(name + strlen(prefix), NULL, 10);
    return pid <= INT32_MAX ? (uint32_t)pid : 0;
}

static struct error *read_file(const struct source_file *file, struct event_sink *sink)
{
    const char *name = file_name_of(file->path);
    EMIT(sink, EVENT_PROCESS, 0,
         .process = {.pid = pid_in_name(name), .forked_from = NO_ID, .name = name});
    struct code_stream *stream = perf_map_stream_new(file->path, 0, sink);
    feed(stream, &(struct code_chunk){file->data, file->size, .is_last = true});
    const struct perf_map_stream *s = (struct perf_map_stream *)stream;
    struct error *error = NULL;
    if (s->rejected_count && !s->load_count)
        error = error_new("%s has no readable code: line %" PRIu64 " %s", file->path,
                          s->first_rejected_line, rejections[s->first_rejection]);
    free_stream(stream);
    return error;
}

const struct source_format perf_map_format = {"perf map", recognises, read_file};
