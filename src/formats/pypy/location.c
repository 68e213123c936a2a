#include "formats/pypy/location.h"

#include "formats/pypy/text.h"

#include <ctype.h>
#include <stdlib.h>

static uint32_t line_at(const char *text, const char **end)
{
    uint64_t line = take_decimal(&text);
    if (end)
        *end = text;
    return line <= INT32_MAX ? (uint32_t)line : 0;
}

static struct location function_in_file(const char *name, const char *name_end, const char *file,
                                        const char *file_end)
{
    return (struct location){.name = name,
                             .name_length = (size_t)(name_end - name),
                             .file = file,
                             .file_length = (size_t)(file_end - file)};
}

/* "hot;/dir/file.py:8-10~#12 LOAD_FAST" */
static bool parse_python(const char *start, const char *end, struct location *location)
{
    const char *tilde = find_last(start, end, "~#");
    const char *colon = tilde ? find_last(start, tilde, ":") : NULL;
    const char *semicolon = colon ? memchr(start, ';', (size_t)(colon - start)) : NULL;
    if (!semicolon)
        return false;
    *location = function_in_file(start, semicolon, semicolon + 1, colon);
    const char *at;
    location->first_line = line_at(colon + 1, &at);
    if (*at != '-')
        return false;
    location->line = line_at(at + 1, &at);
    return at == tilde;
}

/* Older versions give no line: "<code object hot, file '/dir/file.py', line 8> #12 LOAD_FAST".
 * Within a trace, the commas are full stops. */
static bool parse_old_python(const char *start, const char *end, struct location *location)
{
    const char *name = after(start, "<code object ");
    const char *line = name ? find_last(name, end, " line ") : NULL;
    const char *file =
        line ? memmem(name, (size_t)(line - name), " file ", strlen(" file ")) : NULL;
    if (!file || file == name || line - file < (ptrdiff_t)strlen(" file '',"))
        return false;
    *location = function_in_file(name, file - 1, file + strlen(" file '"), line - strlen("',"));
    location->first_line = line_at(line + strlen(" line "), NULL);
    return true;
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '.';
}

/* "re RepeatOne at 15 [15, 4, 0]", "list.sort [...]" or "(unpack_into: no get_printable_location)".
 * What follows the loop's name is a dump of what it was specialised for. */
static struct location parse_own_loop(const char *start, const char *end)
{
    if (start < end && *start == '(')
        start++;
    const char *at = after(start, "re ") ? start + strlen("re ") : start;
    while (at < end && is_word_byte(*at))
        at++;
    struct location location = {.name = start, .name_length = (size_t)(at - start)};
    /* The loop that max() shares with min() goes by the latter's name. */
    if (location.name_length == strlen("min") && after(start, "min"))
        location = (struct location){.name = "min_max", .name_length = strlen("min_max")};
    if (location.name_length == 0)
        location = (struct location){.name = "loop", .name_length = strlen("loop")};
    return location;
}

struct location pypy_location_parse(const char *start, const char *end)
{
    struct location location;
    if (parse_python(start, end, &location) || parse_old_python(start, end, &location))
        return location;
    return parse_own_loop(start, end);
}

char *pypy_location_name(const struct location *location)
{
    const char *prefix = location->file ? "" : OWN_CODE_PREFIX;
    char *name = malloc(strlen(prefix) + location->name_length + 1);
    if (name)
        *(char *)mempcpy(stpcpy(name, prefix), location->name, location->name_length) = '\0';
    return name;
}
