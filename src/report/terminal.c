#include "report/terminal.h"

#include "base/text.h"

#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>

enum { USUAL_WIDTH = 80, NARROWEST_PARAGRAPH = 20 };

static bool locale_is_utf8(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    if (!locale)
        return false;
    bool is_utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    freelocale(locale);
    return is_utf8;
}

struct terminal terminal_of(FILE *stream, int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0)
        return (struct terminal){.stream = stream};
    const char *no_colour = getenv("NO_COLOR"), *kind = getenv("TERM");
    return (struct terminal){
        .stream = stream,
        .width = size.ws_col ? size.ws_col : USUAL_WIDTH,
        .has_colour = !(no_colour && *no_colour) && !(kind && strcmp(kind, "dumb") == 0),
        .has_unicode = locale_is_utf8(),
    };
}

void terminal_put(const struct terminal *terminal, enum style style, const char *text)
{
    static const int codes[] = {
        [STYLE_BOLD] = 1,    [STYLE_FAINT] = 2, [STYLE_RED] = 31,     [STYLE_GREEN] = 32,
        [STYLE_YELLOW] = 33, [STYLE_BLUE] = 34, [STYLE_MAGENTA] = 35, [STYLE_CYAN] = 36,
    };
    if (terminal->has_colour && style != STYLE_PLAIN && *text)
        fprintf(terminal->stream, "\033[%dm%s\033[m", codes[style], text);
    else
        fputs(text, terminal->stream);
}

void terminal_put_any(const struct terminal *terminal, enum style style, const char *text)
{
    AUTO(free) char *printable = text_printable(text);
    terminal_put(terminal, style, printable);
}

/* The space at which a line ends, or NULL if the rest stays on it. A long word is left whole. */
static char *find_break(char *text, size_t width)
{
    size_t fitting = text_head(text, width).length;
    if (!text[fitting])
        return NULL;
    char *space = memrchr(text, ' ', fitting + 1);
    return space ? space : strchr(text + fitting, ' ');
}

void terminal_paragraph(const struct terminal *terminal, enum style style, size_t indent,
                        const char *format, ...)
{
    AUTO(free) char *raw = NULL;
    FORMAT_ARGUMENTS(raw, format);
    AUTO(free) char *text = text_printable(raw);
    bool wraps = terminal->width >= indent + NARROWEST_PARAGRAPH;
    char *line = text;
    for (char *end; wraps && (end = find_break(line, terminal->width - indent)); line = end + 1) {
        *end = '\0';
        terminal_put(terminal, style, line);
        fprintf(terminal->stream, "\n%*s", (int)indent, "");
    }
    terminal_put(terminal, style, line);
    fputc('\n', terminal->stream);
}
