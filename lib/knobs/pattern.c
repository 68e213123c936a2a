#include "lib/knobs/pattern.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LINE_DIGITS = 9 };

struct jbi_pattern jbi_pattern_of(const char *text)
{
    uint16_t length = (uint16_t)strlen(text);
    struct jbi_pattern pattern = {text, length, (uint16_t)strcspn(text, "*?@"), length, length, 0};
    /* Packages put an @ at the start of a directory's name. */
    const char *at = text + length;
    while (at > text && (*at != '@' || at[-1] == '/' || at[-1] == '@'))
        at--;
    if (at == text)
        return pattern;
    pattern.name_end = (uint16_t)(at - text);
    const char *colon = strrchr(at, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    if (digits && digits <= MAX_LINE_DIGITS && !colon[1 + digits]) {
        pattern.file_end = (uint16_t)(colon - text);
        pattern.line = (int)strtol(colon + 1, NULL, 10);
    }
    return pattern;
}

static const char *next_character(const char *text)
{
    while ((*++text & 0xc0) == 0x80)
        continue;
    return text;
}

/* Not fnmatch, since brackets and backslashes are common in names. */
static bool matches(const char *wild, const char *wild_end, const char *text)
{
    const char *after_star = NULL, *resume = NULL;
    while (*text) {
        int wanted = wild < wild_end ? *wild++ : 0;
        if (wanted == '*') {
            after_star = wild;
            resume = text;
        } else if (wanted == '?') {
            text = next_character(text);
        } else if (wanted == *text) {
            text++;
        } else if (after_star) {
            wild = after_star;
            text = resume = next_character(resume);
        } else {
            return false;
        }
    }
    while (wild < wild_end && *wild == '*')
        wild++;
    return wild == wild_end;
}

/* All of the path, or what follows one of its slashes. */
static bool matches_path(const char *wild, const char *wild_end, const char *path)
{
    while (!matches(wild, wild_end, path)) {
        if (!(path = strchr(path, '/')))
            return false;
        path++;
    }
    return true;
}

bool jbi_pattern_fits(const struct jbi_pattern *pattern, const char *name, const char *file,
                      int line)
{
    const char *text = pattern->text;
    if (strncmp(text, name, pattern->plain_length) != 0)
        return false;
    /* The name may have an @ of its own. */
    if (matches(text, text + pattern->length, name))
        return true;
    return pattern->name_end < pattern->length && (!pattern->line || pattern->line == line) &&
           matches(text, text + pattern->name_end, name) &&
           matches_path(text + pattern->name_end + 1, text + pattern->file_end, file ? file : "");
}
