#include "lib/sinks/code_facts.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* For sandboxes and emulators that have no process_vm_readv. */
static size_t copy_through_pipe(uint8_t *to, uint64_t from, size_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return 0;
    size_t done = 0;
    while (done < size) {
        /* Not write(), whose sanitizer wrappers would look at the memory themselves. */
        long count = syscall(SYS_write, ends[1], from + done, MIN(size - done, PIPE_BUF));
        if (count <= 0 || read(ends[0], to + done, (size_t)count) != count)
            break;
        done += (size_t)count;
    }
    close(ends[0]);
    close(ends[1]);
    return done;
}

/* The kernel reads, so that a bad range is an error and no signal. Returns how far it got. */
static size_t copy_from_self(uint8_t *to, uint64_t from, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)(uintptr_t)from, size};
    ssize_t count = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
    return count == (ssize_t)size ? size : copy_through_pipe(to, from, size);
}

int jbi_code_copy(struct jbi_buffer *copy, const struct jbi_event *event, uint32_t size)
{
    jbi_buffer_reset(copy);
    uint8_t *to = jbi_buffer_extend(copy, size);
    if (!to)
        return -ENOMEM;
    if (event->kind == JB_EVENT_LOAD && event->bytes) {
        memcpy(to, event->bytes, size);
        return 0;
    }
    size_t done = copy_from_self(to, event->start, size);
    memset(to + done, 0, size - done);
    return done == size ? 0 : -EFAULT;
}

size_t jbi_code_spans(struct jbi_buffer *spans, struct jbi_description description, uint32_t size)
{
    jbi_buffer_reset(spans);
    struct jbi_details details = jbi_description_details(description);
    if (!details.lines.count && !(details.file && details.line))
        return 0;
    /* With no table, the function's own line is the best there is for all of it. */
    struct jbi_line line = {.file = details.file, .line = details.lines.count ? 0 : details.line};
    for (uint32_t i = 0; i <= details.lines.count; i++) {
        struct jbi_line next = i < details.lines.count
                                   ? jbi_description_line(description, details.lines, i)
                                   : (struct jbi_line){.offset = size};
        struct jbi_span span = {line.offset, MIN(next.offset, size), line.line, line.inlined,
                                jbi_description_string(description, line.file)};
        if (span.start < span.end)
            jbi_buffer_put(spans, &span, sizeof span);
        line = next;
    }
    return spans->failed ? 0 : spans->size / sizeof(struct jbi_span);
}

/* The length of the printable character at `text`, or 0. */
static size_t printable_length(const uint8_t *text)
{
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    uint32_t point = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3f);
    }
    bool is_valid = text[0] >= 0xc0 && text[0] < 0xf8 && point >= lowest[length] &&
                    point <= 0x10ffff && (point < 0xd800 || point > 0xdfff);
    return is_valid ? length : 0;
}

void jbi_put_clean_name(struct jbi_buffer *buffer, const char *name)
{
    name = *name ? name : "(unnamed)";
    size_t size = strlen(name);
    uint8_t *to = jbi_buffer_extend(buffer, size);
    if (!to)
        return;
    memcpy(to, name, size); /* NOLINT(bugprone-not-null-terminated-result) */
    for (size_t at = 0; at < size;) {
        size_t length = printable_length((const uint8_t *)name + at);
        if (!length)
            to[at] = to[at] < ' ' ? ' ' : '?';
        at += length ? length : 1;
    }
}
