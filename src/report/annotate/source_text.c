#include "report/annotate/source_text.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/span.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { MAX_FILE_BYTES = 32 << 20, MAX_BYTES_HELD = 256 << 20, MAX_LINE_BYTES = 200 };

static bool read_source(struct source_texts *texts, const char *root, const char *path,
                        struct source_text *source)
{
    AUTO(held) struct held_file held = file_hold(root, path);
    struct stat status;
    if (!*held.path || stat(held.path, &status) < 0 || !S_ISREG(status.st_mode) ||
        !status.st_size || status.st_size > MAX_FILE_BYTES ||
        texts->bytes_held + (size_t)status.st_size > MAX_BYTES_HELD)
        return false;
    AUTO(close) int fd = open(held.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    AUTO(free) char *text = xmalloc((size_t)status.st_size + 1);
    ssize_t size = fd < 0 ? -1 : read(fd, text, (size_t)status.st_size);
    if (size <= 0 || memchr(text, 0, (size_t)size))
        return false;
    text[size] = '\0';
    VEC_PUSH(source->line_starts, starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
    for (const char *end = text; (end = strchr(end, '\n')); end++)
        VEC_PUSH(source->line_starts, (uint32_t)(end + 1 - text));
    texts->bytes_held += (size_t)size + source->line_starts.count * sizeof(uint32_t);
    uint64_t changed_ns =
        (uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec;
    source->is_newer = texts->recorded_ns && changed_ns > texts->recorded_ns;
    source->text = TAKE(text);
    return true;
}

static void find_source(struct source_texts *texts, const char *path, struct source_text *source)
{
    if (starts_with(path, "file://"))
        path += strlen("file://");
    for (const char *tail = path; texts->directory && tail && *tail; tail = strchr(tail + 1, '/')) {
        AUTO(free) char *moved = xformat("%s/%s", texts->directory, tail);
        if (read_source(texts, "", moved, source))
            return;
    }
    read_source(texts, *path == '/' ? texts->root : "", path, source);
}

const struct source_text *source_text_of(struct source_texts *texts, const char *path)
{
    struct source_text *source = u64map_get_pointer(&texts->by_path, (uintptr_t)path);
    if (!source) {
        source = xcalloc(1, sizeof *source);
        if (strnlen(path, PATH_MAX) < PATH_MAX)
            find_source(texts, path, source);
        u64map_set_pointer(&texts->by_path, (uintptr_t)path, source);
    }
    return source;
}

void source_texts_free(struct source_texts *texts)
{
    const struct u64map_entry *entry;
    for (size_t at = 0; (entry = u64map_next(&texts->by_path, &at));) {
        struct source_text *source = (struct source_text *)(uintptr_t)entry->value;
        free(source->text);
        VEC_FREE(source->line_starts);
        free(source);
    }
    u64map_free(&texts->by_path);
}

char *source_text_line(const struct source_text *source, uint32_t line)
{
    if (!line || line > source->line_starts.count)
        return NULL;
    const char *start = source->text + source->line_starts.items[line - 1];
    start += strspn(start, " \t");
    char *text = must_allocate(strndup(start, MAX_LINE_BYTES));
    size_t length = strcspn(text, "\r\n");
    bool is_cut = length == MAX_LINE_BYTES;
    if (is_cut)
        for (length -= strlen("..."); length && (text[length] & 0xc0) == 0x80;)
            length--;
    memcpy(text + length, is_cut ? "..." : "", is_cut ? sizeof "..." : 1);
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return text;
}
