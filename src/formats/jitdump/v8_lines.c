#include "formats/jitdump/v8_lines.h"

#include "base/span.h"

#include <ctype.h>
#include <xxhash.h>

enum { LOST_BYTES = 16, ENTRY_HEAD_BYTES = 16, MAX_PADDING = 7 };
/* When it is this full, the filter takes about one position in 60 for known. */
enum { FILTER_BITS = 1 << 23, MAX_POSITIONS = FILTER_BITS / 16, ANY_SCRIPT = 0 };

struct placed_name {
    struct span before;
    uint32_t line, column;
};

/* Splits "JS:*hot /dir/app.js:4:15". Node 18 and older give no column. */
static struct placed_name split_position(const char *name)
{
    struct placed_name placed = {0};
    const char *end = name + strlen(name), *colon;
    for (int i = 0; i < 2 && (colon = memrchr(name, ':', (size_t)(end - name))) &&
                    isdigit((unsigned char)colon[1]);
         i++) {
        placed.column = placed.line;
        placed.line = (uint32_t)strtoul(colon + 1, NULL, 10);
        end = colon;
    }
    placed.before = span_between(name, end);
    return placed;
}

static bool is_at_entry_or_end(struct cursor bytes, uint64_t code)
{
    return !bytes.failed &&
           (bytes.len - bytes.pos <= MAX_PADDING || jitdump_line_is_near(cursor_u64(&bytes), code));
}

static bool take_path(struct cursor *bytes, struct span path, uint64_t code)
{
    struct cursor after = *bytes;
    const uint8_t *text = cursor_take(&after, path.length + 1);
    size_t lost = MIN(path.length, LOST_BYTES);
    if (!text || text[path.length] ||
        memcmp(text + lost, path.text + lost, path.length - lost) != 0 ||
        !is_at_entry_or_end(after, code))
        return false;
    *bytes = after;
    return true;
}

/* Node 18 writes this for the path of the entry before. */
static bool take_ditto(struct cursor *bytes, uint64_t code)
{
    struct cursor after = *bytes;
    const uint8_t *text = cursor_take(&after, 2);
    if (!text || memcmp(text, "\xff", 2) != 0 || !is_at_entry_or_end(after, code))
        return false;
    *bytes = after;
    return true;
}

static bool read_entries(struct jitdump_line_table *table, struct span path, uint64_t code)
{
    struct cursor bytes = {.data = table->garbled.items, .len = table->garbled.count};
    table->lines.count = 0;
    for (bool is_own = false; bytes.len - bytes.pos > ENTRY_HEAD_BYTES;) {
        uint64_t address = cursor_u64(&bytes);
        uint32_t line = cursor_u32(&bytes);
        uint32_t column = cursor_u32(&bytes);
        if (!take_ditto(&bytes, code)) {
            is_own = take_path(&bytes, path, code);
            if (!is_own) {
                cursor_take(&bytes, LOST_BYTES);
                cursor_string(&bytes);
            }
        }
        /* The first entry is always the function's own. */
        if ((!is_own && !table->lines.count) || !jitdump_line_is_near(address, code) ||
            !is_at_entry_or_end(bytes, code))
            return false;
        VEC_PUSH(table->lines, {(int32_t)(address - code), is_own ? line : 0, 0, column});
    }
    return true;
}

bool v8_lines_mend(struct jitdump_line_table *table, const struct code_load_event *load)
{
    enum { MAX_SPACES = 16 }; /* Both the function's name and the path may hold some. */
    struct span path = split_position(load->name).before;
    const char *end = path.text + path.length;
    for (int tries = 0; tries < MAX_SPACES; tries++) {
        const char *space = memchr(path.text, ' ', path.length);
        if (!space)
            return false;
        path = span_between(space + 1, end);
        if (read_entries(table, path, load->address)) {
            table->files.count = 0;
            VEC_GROW_TO(table->files, path.length + 1);
            memcpy(table->files.items, path.text, path.length);
            table->files.items[path.length] = '\0';
            return true;
        }
    }
    return false;
}

static uint64_t position_key(uint64_t script, uint32_t line, uint32_t column)
{
    return hash_u64(script + key_of_pair(line, column));
}

static uint64_t *word_of(const struct v8_positions *positions, uint64_t key)
{
    return &positions->bits[key % (FILTER_BITS / 64)];
}

static uint64_t bits_of(uint64_t key)
{
    return UINT64_C(1) << (key >> 58) | UINT64_C(1) << (key >> 52 & 63);
}

static bool is_known(const struct v8_positions *positions, uint64_t key)
{
    return (*word_of(positions, key) & bits_of(key)) == bits_of(key);
}

static void add_position(struct v8_positions *positions, uint64_t key)
{
    positions->count += !is_known(positions, key);
    *word_of(positions, key) |= bits_of(key);
}

static void claim(struct v8_positions *positions, uint64_t script, const struct jitdump_line *entry)
{
    add_position(positions, position_key(script, entry->line, entry->column));
    add_position(positions, position_key(ANY_SCRIPT, entry->line, entry->column));
}

bool v8_lines_vet(struct v8_positions *positions, struct jitdump_line_table *table,
                  const char *name)
{
    struct placed_name start = split_position(name);
    if (!start.line)
        return true; /* WebAssembly's lines come from a source map. */
    if (!positions->bits || positions->count > MAX_POSITIONS) {
        free(positions->bits);
        *positions = (struct v8_positions){xcalloc(FILTER_BITS / 64, sizeof(uint64_t)), 0};
    }
    const char *path = table->files.items, *tier = strchr(name, ':');
    uint64_t script = XXH3_64bits(path, strlen(path));
    uint64_t baseline = position_key(~script, start.line, start.column);
    if (tier && tier[1] == '^') {
        add_position(positions, baseline);
        add_position(positions, position_key(script, start.line, start.column));
        VEC_FOR (entry, table->lines)
            claim(positions, script, entry);
        return false;
    }
    bool had_baseline = is_known(positions, baseline);
    VEC_FOR (entry, table->lines) {
        /* With no baseline table to go by, the first script to show a position has it. */
        if (!had_baseline && strcmp(path + entry->file, path) == 0 &&
            !is_known(positions, position_key(ANY_SCRIPT, entry->line, entry->column)))
            claim(positions, script, entry);
        if (!is_known(positions, position_key(script, entry->line, entry->column)))
            entry->line = 0;
        entry->file = 0;
    }
    return true;
}
