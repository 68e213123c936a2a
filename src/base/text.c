#include "base/text.h"

#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

enum { LAST_CODE_POINT = 0x10ffff };

struct character {
    wchar_t code;
    size_t length, width;
    bool is_valid, is_control;
};

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~';
}

static bool changes_direction(wchar_t code)
{
    return code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* Returns the locale to go back to. */
static locale_t use_utf8(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8_locale);
    return uselocale(utf8_locale);
}

static struct character character_at(const char *text)
{
    if (is_plain(*text))
        return (struct character){*text, 1, 1, .is_valid = true};

    locale_t previous = use_utf8();
    struct character character = {.length = 1, .width = 1};
    wchar_t code = 0;
    size_t available = strnlen(text, 4);
    size_t length = mbrtowc(&code, text, available, &(mbstate_t){0});
    if (length <= available && code <= LAST_CODE_POINT) {
        int width = wcwidth(code);
        character = (struct character){code, length, width < 0 ? 1 : (size_t)width, true,
                                       iswcntrl((wint_t)code) || changes_direction(code)};
    }
    uselocale(previous);
    return character;
}

void text_append(text_buffer *buffer, struct span text)
{
    VEC_RESERVE(*buffer, text.length + 1);
    memcpy(buffer->items + buffer->count, text.text, text.length);
    buffer->count += text.length;
}

void text_append_character(text_buffer *buffer, uint32_t code_point)
{
    char bytes[MB_LEN_MAX];
    locale_t previous = use_utf8();
    size_t length = code_point && code_point <= LAST_CODE_POINT
                        ? wcrtomb(bytes, (wchar_t)code_point, &(mbstate_t){0})
                        : SIZE_MAX;
    uselocale(previous);
    text_append(buffer, length == SIZE_MAX ? span_of("\uFFFD") : (struct span){bytes, length});
}

char *text_end(text_buffer *buffer)
{
    VEC_RESERVE(*buffer, 1);
    buffer->items[buffer->count] = '\0';
    return buffer->items;
}

typedef void character_writer(text_buffer *buffer, const char *text, struct character character);

static char *rewrite(const char *text, character_writer *write_special)
{
    text_buffer buffer = {0};
    for (;;) {
        const char *start = text;
        while (is_plain(*text))
            text++;
        text_append(&buffer, span_between(start, text));
        if (!*text)
            return text_end(&buffer);
        struct character character = character_at(text);
        write_special(&buffer, text, character);
        text += character.length;
    }
}

static void write_printable(text_buffer *buffer, const char *text, struct character character)
{
    char escape[16];
    if (character.is_valid && !character.is_control)
        snprintf(escape, sizeof escape, "%.*s", (int)character.length, text);
    else if (*text == '\n' || *text == '\r' || *text == '\t')
        snprintf(escape, sizeof escape, "\\%c", *text == '\n' ? 'n' : *text == '\r' ? 'r' : 't');
    else if (character.length == 1)
        snprintf(escape, sizeof escape, "\\x%02x", (unsigned char)*text);
    else
        snprintf(escape, sizeof escape, "\\u%04x", (unsigned)character.code);
    text_append(buffer, span_of(escape));
}

static void write_valid(text_buffer *buffer, const char *text, struct character character)
{
    text_append(buffer,
                character.is_valid ? (struct span){text, character.length} : span_of("\uFFFD"));
}

char *text_printable(const char *text)
{
    return rewrite(text, write_printable);
}

char *text_valid_utf8(const char *text)
{
    return rewrite(text, write_valid);
}

char *text_shell_word(const char *text)
{
    static const char safe[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
    if (*text && !text[strspn(text, safe)])
        return xstrdup(text);
    text_buffer word = {0};
    VEC_PUSH(word, '\'');
    for (; *text; text++)
        text_append(&word, *text == '\'' ? span_of("'\\''") : (struct span){text, 1});
    VEC_PUSH(word, '\'');
    return text_end(&word);
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text) {
        struct character character = character_at(text);
        width += character.width;
        text += character.length;
    }
    return width;
}

struct span text_head(const char *text, size_t width)
{
    const char *end = text;
    while (*end) {
        struct character character = character_at(end);
        if (character.width > width)
            break;
        width -= character.width;
        end += character.length;
    }
    return span_between(text, end);
}

const char *text_tail(const char *text, size_t width)
{
    size_t left = text_width(text);
    for (const char *start = text; *text;) {
        struct character character = character_at(text);
        /* A combining mark goes with the letter before it. */
        if (left <= width && (character.width || text == start))
            break;
        left -= character.width;
        text += character.length;
    }
    return text;
}

char *text_join_words(char *const *words)
{
    text_buffer text = {0};
    for (; *words; words++) {
        text_append(&text, span_of(*words));
        if (words[1] && *words[1])
            text_append(&text, span_of(" "));
    }
    return text_end(&text);
}
