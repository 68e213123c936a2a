#include "report/symbolize/addr2line.h"

#include "base/text.h"
#include "formats/demangle.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio_ext.h>

enum { MAX_QUESTION_BYTES = 1 << 16 };

struct printer {
    struct symbolizer *symbolizer;
    const struct addr2line_options *options;
    FILE *out;
    text_buffer answer;
    /* From the symbolizer's own pointer to what is printed for it. */
    struct u64map shown_functions, shown_files;
    struct arena storage;
};

static bool is_plain_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

static const char *make_printable(struct printer *printer, const char *text, bool demangles)
{
    AUTO(free) char *readable = demangles ? demangle_signature(text) : NULL;
    if (!readable && is_plain_ascii(text))
        return text;
    AUTO(free) char *printable = text_printable(readable ? readable : text);
    return arena_string(&printer->storage, printable, strlen(printable));
}

static void put(struct printer *printer, const char *text)
{
    text_append(&printer->answer, span_of(text));
}

/* printf would take a fifth of the time. */
static void put_number(struct printer *printer, uint64_t number, unsigned base, size_t width)
{
    char digits[sizeof "18446744073709551615"], *end = digits + sizeof digits, *start = end;
    do
        *--start = "0123456789abcdef"[number % base];
    while ((number /= base) || (size_t)(end - start) < width);
    text_append(&printer->answer, span_between(start, end));
}

static void put_name(struct printer *printer, const char *name, bool is_file)
{
    if (!name) {
        put(printer, "??");
        return;
    }
    const struct addr2line_options *options = printer->options;
    uint64_t *shown =
        u64map_slot(is_file ? &printer->shown_files : &printer->shown_functions, (uintptr_t)name);
    if (!*shown)
        *shown = (uintptr_t)make_printable(
            printer, is_file && options->cuts_directories ? file_name_of(name) : name,
            !is_file && options->demangles);
    put(printer, (const char *)(uintptr_t)*shown);
}

static void put_frame(struct printer *printer, const struct source_frame *frame)
{
    if (printer->options->shows_function) {
        put_name(printer, frame->function, false);
        put(printer, printer->options->is_pretty ? " at " : "\n");
    }
    put_name(printer, frame->file, true);
    put(printer, frame->line ? ":" : ":?");
    if (frame->line)
        put_number(printer, frame->line, 10, 1);
    if (frame->line && frame->discriminator) {
        put(printer, " (discriminator ");
        put_number(printer, frame->discriminator, 10, 1);
        put(printer, ")");
    }
    put(printer, "\n");
}

/* A number in hex, SYMBOL or SYMBOL+OFFSET. What follows a number is ignored. */
static bool read_question(struct symbolizer *symbolizer, const char *text, uint64_t *address)
{
    static const char spaces[] = " \t\r\n";
    text += starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    text += strspn(text, spaces);
    char *end;
    *address = strtoull(text, &end, 16);
    bool is_whole_word = !*end || (strchr(spaces, *end) && end[strspn(end, spaces)] != '+');
    if (isdigit((unsigned char)*text) || (isxdigit((unsigned char)*text) && is_whole_word))
        return true;
    size_t length = strcspn(text, "+ \t\r\n");
    AUTO(free) char *name = xformat("%.*s", (int)length, text);
    /* perf follows each address with a comma, and waits for an answer that says "unknown". */
    if (!length || *name == ',' || !symbolizer->find_name(symbolizer, name, address)) {
        *address = 0;
        return false;
    }
    text += length + strspn(text + length, spaces);
    *address += *text == '+' ? strtoull(text + 1, NULL, 0) : 0;
    return true;
}

static void answer(struct printer *printer, const char *question)
{
    const struct addr2line_options *options = printer->options;
    struct symbolizer *symbolizer = printer->symbolizer;
    uint64_t address;
    struct source_frames frames = {0};
    if (read_question(symbolizer, question, &address))
        frames = symbolizer->find(symbolizer, address);
    printer->answer.count = 0;
    if (options->shows_address) {
        put(printer, "0x");
        put_number(printer, address, 16, symbolizer->address_bits / 4);
        put(printer, options->is_pretty ? ": " : "\n");
    }
    if (!frames.count && options->shows_function)
        put(printer, options->is_pretty ? "?? " : "??\n");
    if (!frames.count)
        put(printer, "??:0\n");
    for (size_t i = 0; i < frames.count && (!i || options->shows_inlined); i++) {
        if (i && options->is_pretty)
            put(printer, " (inlined by) ");
        put_frame(printer, &frames.items[i]);
    }
    fwrite(printer->answer.items, 1, printer->answer.count, printer->out);
}

static ssize_t flush_and_read(void *out, char *buffer, size_t size)
{
    fflush(out);
    ssize_t count;
    while ((count = read(STDIN_FILENO, buffer, size)) < 0 && errno == EINTR) {
    }
    return count;
}

static void answer_each_line(struct printer *printer)
{
    FILE *in = must_allocate(
        fopencookie(printer->out, "r", (cookie_io_functions_t){.read = flush_and_read}));
    __fsetlocking(in, FSETLOCKING_BYCALLER);
    AUTO(free) char *line = xmalloc(MAX_QUESTION_BYTES);
    for (int next = 0; next != EOF;) {
        size_t length = 0;
        while ((next = getc_unlocked(in)) != EOF && next != '\n') {
            if (length < MAX_QUESTION_BYTES - 1)
                line[length++] = (char)next;
        }
        line[length] = '\0';
        if (length || next != EOF)
            answer(printer, line);
    }
    fclose(in);
}

void addr2line_answer(struct symbolizer *symbolizer, const struct addr2line_options *options,
                      char *const *questions, FILE *out)
{
    struct printer printer = {.symbolizer = symbolizer, .options = options, .out = out};
    if (!*questions)
        answer_each_line(&printer);
    for (; *questions; questions++)
        answer(&printer, *questions);
    VEC_FREE(printer.answer);
    u64map_free(&printer.shown_functions);
    u64map_free(&printer.shown_files);
    arena_free(&printer.storage);
}
