#include "lib/crash/printer.h"

#include "lib/crash/crash.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_S = 2, KERNEL_MASK_BYTES = 8 };

/* The reader of a full pipe may be a thread of this very process. */
static int write_all(int fd, const char *bytes, size_t size)
{
    struct timespec patience = {.tv_sec = PATIENCE_S}; /* The kernel counts it down. */
    while (size) {
        struct pollfd room = {.fd = fd, .events = POLLOUT};
        long ready = syscall(SYS_ppoll, &room, 1L, &patience, NULL, 0L);
        if (ready == 0)
            return ETIMEDOUT;
        if (ready < 0 && errno == EINTR)
            continue;
        long written = syscall(SYS_write, fd, bytes, size);
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (written == 0 || (errno != EINTR && (errno != EAGAIN || ready < 0))) {
            return written ? errno : EIO;
        }
    }
    return 0;
}

/* A failed write raises a signal, which must not become the cause of death. */
static void flush(struct jbi_printer *printer)
{
    if (!printer->error) {
        sigset_t raised, mask, pending;
        sigemptyset(&raised);
        sigaddset(&raised, SIGPIPE);
        sigaddset(&raised, SIGXFSZ);
        pthread_sigmask(SIG_BLOCK, &raised, &mask);
        sigemptyset(&pending);
        sigpending(&pending);
        printer->error = write_all(printer->fd, printer->line, printer->used);
        int number = printer->error == EPIPE ? SIGPIPE : printer->error == EFBIG ? SIGXFSZ : 0;
        if (number && !sigismember(&pending, number)) {
            sigemptyset(&raised);
            sigaddset(&raised, number);
            syscall(SYS_rt_sigtimedwait, &raised, NULL, &(struct timespec){0}, KERNEL_MASK_BYTES);
        }
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
    }
    printer->used = 0;
}

static void put(struct jbi_printer *printer, char character)
{
    printer->line[printer->used++] = character;
    if (character == '\n' || printer->used == sizeof printer->line)
        flush(printer);
}

void jbi_print(struct jbi_printer *printer, const char *text)
{
    while (*text)
        put(printer, *text++);
}

static void print_digits(struct jbi_printer *printer, uint64_t number, unsigned base, size_t least)
{
    char digits[20];
    size_t count = 0;
    for (; number || count < least; number /= base)
        digits[count++] = "0123456789abcdef"[number % base];
    while (count)
        put(printer, digits[--count]);
}

void jbi_print_decimal(struct jbi_printer *printer, uint64_t number)
{
    print_digits(printer, number, 10, 1);
}

void jbi_print_hex(struct jbi_printer *printer, uint64_t number)
{
    jbi_print(printer, "0x");
    print_digits(printer, number, 16, 1);
}

/* The length of the character at `text`; 0 if it is not UTF-8, is a control, or reorders a line. */
static size_t harmless_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (*text < 0x80)
        return *text >= ' ' && *text != 0x7f;
    size_t length = *text >= 0xf8   ? 0
                    : *text >= 0xf0 ? 4
                    : *text >= 0xe0 ? 3
                    : *text >= 0xc0 ? 2
                                    : 0;
    uint32_t point = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (text[i] >> 6 != 2)
            return 0;
        point = point << 6 | (text[i] & 0x3f);
    }
    bool is_layout = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    bool is_valid = point >= least[length] && point <= 0x10ffff && point >> 11 != 0xd800 >> 11;
    return is_valid && !is_layout ? length : 0;
}

void jbi_print_name(struct jbi_printer *printer, const char *name)
{
    while (*name) {
        size_t length = harmless_length((const unsigned char *)name);
        if (!length) {
            jbi_print(printer, "\\x");
            print_digits(printer, (unsigned char)*name++, 16, 2);
        }
        for (; length; length--)
            put(printer, *name++);
    }
}

static bool has_text(const char *text)
{
    return text && *text;
}

static void print_origin(struct jbi_printer *printer, const struct jb_frame *frame)
{
    if (frame->flags & JB_FRAME_GENERATED) {
        if (has_text(frame->file) || frame->line) {
            jbi_print(printer, " at ");
            jbi_print_name(printer, has_text(frame->file) ? frame->file : "??");
        }
        if (frame->line) {
            jbi_print(printer, ":");
            jbi_print_decimal(printer, frame->line);
        }
        jbi_print(printer, frame->flags & JB_FRAME_INLINED ? " [inlined" : " [jit");
        if (has_text(frame->tier) && !(frame->flags & JB_FRAME_INLINED)) {
            jbi_print(printer, ", ");
            jbi_print_name(printer, frame->tier);
        }
        jbi_print(printer, "]");
    } else if (has_text(frame->file) || frame->module_offset) {
        jbi_print(printer, " (");
        jbi_print_name(printer, has_text(frame->file) ? frame->file : "??");
        jbi_print(printer, "+");
        jbi_print_hex(printer, frame->module_offset);
        jbi_print(printer, ")");
    }
}

void jbi_print_frame(struct jbi_printer *printer, uint64_t number, const struct jb_frame *frame)
{
    if (frame->flags & JB_FRAME_AFTER_GAP)
        jbi_print(printer, "  ... frames may be missing here\n");
    jbi_print(printer, "  #");
    jbi_print_decimal(printer, number);
    jbi_print(printer, number < 10 ? "  " : " ");
    jbi_print(printer, frame->flags & JB_FRAME_INFERRED ? "~ 0x" : "  0x");
    print_digits(printer, (uintptr_t)frame->address, 16, 12);
    jbi_print(printer, " ");
    jbi_print_name(printer, has_text(frame->name) ? frame->name : "??");
    if (has_text(frame->name) && frame->start && !(frame->flags & JB_FRAME_INLINED)) {
        jbi_print(printer, "+");
        jbi_print_hex(printer, (uintptr_t)frame->address - (uintptr_t)frame->start);
    }
    print_origin(printer, frame);
    jbi_print(printer, "\n");
}

void jbi_print_ending(struct jbi_printer *printer, uint32_t flags)
{
    if (!(flags & JB_FRAME_OUTERMOST))
        jbi_print(printer, "  [cut] this is not the whole stack\n");
    if (flags & JB_FRAME_INFERRED)
        jbi_print(printer, "  ~ inferred: found without unwind rules\n");
}

int jbi_backtrace_print(int fd, const struct jb_frame *frames, size_t frame_count)
{
    if (fd < 0)
        return -EBADF;
    if ((!frames && frame_count) || frame_count > INT32_MAX) /* Such as an error, passed on. */
        return -EINVAL;
    int os_errno = errno;
    struct jbi_printer printer = {.fd = fd};
    for (size_t i = 0, number = 0; i < frame_count; i++) {
        jbi_print_frame(&printer, number, &frames[i]);
        number += !(frames[i].flags & JB_FRAME_INLINED);
    }
    jbi_print_ending(&printer, frame_count ? frames[frame_count - 1].flags : 0);
    errno = os_errno;
    return -printer.error;
}
