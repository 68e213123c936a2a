#include "formats/jitdump/v8_lines.h"

#include "base/span.h"

enum { LOST_BYTES = 16, ENTRY_HEAD_BYTES = 16, MAX_PADDING = 7 };

/* "JS:*hot /dir/app.js:4:15" without its line and column. */
static struct span before_position(const char *name)
{
    const char *column = strrchr(name, ':');
    const char *line = column ? memrchr(name, ':', (size_t)(column - name)) : NULL;
    return span_between(name, line ? line : name);
}

static bool may_inline(const char *name)
{
    char tier = name[strcspn(name, ":") + 1];
    return tier != '^' && tier != '~';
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

static bool read_entries(struct jitdump_line_table *table, struct span path, uint64_t code)
{
    struct cursor bytes = {.data = table->garbled.items, .len = table->garbled.count};
    table->lines.count = 0;
    while (bytes.len - bytes.pos > ENTRY_HEAD_BYTES) {
        uint64_t address = cursor_u64(&bytes);
        uint32_t line = cursor_u32(&bytes);
        cursor_u32(&bytes);
        bool is_own = take_path(&bytes, path, code);
        if (!is_own) {
            cursor_take(&bytes, LOST_BYTES);
            cursor_string(&bytes);
        }
        /* The first entry is always the function's own. */
        if ((!is_own && !table->lines.count) || !jitdump_line_is_near(address, code) ||
            !is_at_entry_or_end(bytes, code))
            return false;
        VEC_PUSH(table->lines, {(int32_t)(address - code), is_own ? line : 0, 0});
    }
    return true;
}

bool v8_lines_mend(struct jitdump_line_table *table, const struct code_load_event *load)
{
    enum { MAX_SPACES = 16 }; /* Both the function's name and the path may hold some. */
    struct span path = before_position(load->name);
    const char *end = path.text + path.length;
    for (int tries = 0; tries < MAX_SPACES; tries++) {
        const char *space = memchr(path.text, ' ', path.length);
        if (!space)
            return false;
        path = span_between(space + 1, end);
        bool keeps_file_name = path.length > LOST_BYTES &&
                               memchr(path.text + LOST_BYTES, '/', path.length - LOST_BYTES);
        if ((keeps_file_name || !may_inline(load->name)) &&
            read_entries(table, path, load->address)) {
            table->files.count = 0;
            VEC_GROW_TO(table->files, path.length + 1);
            memcpy(table->files.items, path.text, path.length);
            table->files.items[path.length] = '\0';
            return true;
        }
    }
    return false;
}
