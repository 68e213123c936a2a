#include "report/shorten.h"

#include "base/text.h"

/* The bracket that closes the one at `open`, or NULL. */
static const char *find_close(const char *open, char close)
{
    size_t depth = 0;
    for (const char *at = open; *at; at++) {
        depth += *at == *open;
        if (*at == close && !--depth)
            return at;
    }
    return NULL;
}

static char *empty_brackets(const char *name, const char *pair, const char *ellipsis)
{
    text_buffer short_name = {0};
    for (const char *open, *close;
         (open = strchr(name, pair[0])) && (close = find_close(open, pair[1])); name = close) {
        text_append(&short_name, span_between(name, open + 1));
        text_append(&short_name,
                    close - open > 3 ? span_of(ellipsis) : span_between(open + 1, close));
    }
    text_append(&short_name, span_of(name));
    return text_end(&short_name);
}

static size_t width_beside(size_t width, const char *ellipsis)
{
    return width - MIN(width, text_width(ellipsis));
}

char *shorten_name(const char *name, size_t width, const char *ellipsis)
{
    static const char *const pairs[] = {"()", "<>"};
    AUTO(free) char *text = xstrdup(name);
    for (size_t i = 0; i < COUNT_OF(pairs) && text_width(text) > width; i++) {
        AUTO(free) char *longer = text;
        text = empty_brackets(longer, pairs[i], ellipsis);
    }
    if (text_width(text) <= width)
        return TAKE(text);
    /* Namespaces come first, so the end says more. */
    size_t room = width_beside(width, ellipsis);
    const char *tail = text_tail(text, room), *scope = strstr(tail, "::");
    if (scope)
        return xformat("%s%s", ellipsis, 3 * text_width(scope) > 2 * room ? scope : tail);
    struct span head = text_head(text, room / 4);
    return xformat("%.*s%s%s", (int)head.length, head.text, ellipsis,
                   text_tail(text, room - room / 4));
}

char *shorten_path(const char *path, size_t width, const char *ellipsis)
{
    if (text_width(path) <= width)
        return xstrdup(path);
    const char *file_name = file_name_of(path);
    const char *tail = text_tail(path, width_beside(width, ellipsis));
    if (tail < file_name)
        return xformat("%s%s", ellipsis, strchr(tail, '/'));
    return text_width(file_name) <= width ? xstrdup(file_name) : xformat("%s%s", ellipsis, tail);
}
