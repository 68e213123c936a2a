#include "adapters/luajit/source.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SOURCE_BYTES = 16 << 20, MAX_LINE_BYTES = 4096 };

#define KEYWORD "function"
#define BLANKS " \t\r\n"

/* A script may have been read from a pipe or a terminal, whose bytes are the program's. */
char *source_read_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_SOURCE_BYTES)
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    char *text = malloc((size_t)status.st_size + 1);
    ssize_t size = text ? pread(fd, text, (size_t)status.st_size, 0) : 0;
    close(fd);
    if (text)
        text[size > 0 ? size : 0] = '\0';
    return text;
}

static struct source *source_new(const char *chunk_name)
{
    struct source *source = calloc(1, sizeof *source);
    if (!source || !(source->chunk_name = strdup(chunk_name))) {
        free(source);
        return NULL;
    }
    if (chunk_name[0] == '@' && (source->text = source_read_file(chunk_name + 1)))
        source->path = realpath(chunk_name + 1, NULL);
    else if (chunk_name[0] != '@' && chunk_name[0] != '=')
        source->text = strdup(chunk_name);
    const char *line = source->text;
    while (line && LIST_ADD(source->line_starts, (uint32_t)(line - source->text)))
        if ((line = strchr(line, '\n')))
            line++;
    return source;
}

void source_free(struct source *source)
{
    if (!source)
        return;
    free(source->chunk_name);
    free(source->path);
    free(source->text);
    free(source->line_starts.items);
    free(source);
}

const struct source *source_find(struct vm *vm, const char *chunk_name)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < MAX_LINE_BYTES && chunk_name[i]; i++)
        hash = hash * 31 + (uint8_t)chunk_name[i];
    struct source **slot = &vm->sources[hash % SOURCE_SLOTS];
    if (!*slot || strcmp((*slot)->chunk_name, chunk_name) != 0) {
        source_free(*slot);
        *slot = source_new(chunk_name);
    }
    return *slot;
}

/* Not <ctype.h>, which follows the program's locale. */
static bool is_in_word(char c)
{
    return c == '_' || (c & 0x80) || (c >= '0' && c <= '9') ||
           ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static const char *skip_blanks_and_comments(const char *at)
{
    for (;;) {
        at += strspn(at, BLANKS);
        if (strncmp(at, "--", 2) != 0)
            return at;
        const char *block_end = strncmp(at, "--[[", 4) == 0 ? strstr(at, "]]") : NULL;
        at = block_end ? block_end + 2 : strchrnul(at, '\n');
    }
}

static bool has_parameters(const char *at, const char *parameters)
{
    if (*at != '(')
        return false;
    while (*parameters) {
        at = skip_blanks_and_comments(at + 1);
        size_t length = strcspn(parameters, ",");
        if (strncmp(at, parameters, length) != 0 || is_in_word(at[length]))
            return false;
        parameters += length + 1;
        at = skip_blanks_and_comments(at + length);
        if (*at != ',')
            return *at == ')' && !*parameters;
    }
    at = skip_blanks_and_comments(at + 1);
    return *at == ')' || *at == '.';
}

static const char *back_over_blanks(const char *text, const char *at)
{
    while (at > text && strchr(BLANKS, at[-1]))
        at--;
    return at;
}

static void copy_name(char *name, const char *start, const char *end)
{
    snprintf(name, MAX_NAME_BYTES, "%.*s", (int)(end - start), start);
}

/* In `a, b = function`, it is not b that gets the function. A line that starts with a list of names
 * is such an assignment, unless the first is the `end` of a function in a table's constructor. */
static bool is_later_target(const char *text, const char *target)
{
    const char *start = target;
    while (start > text && (is_in_word(start[-1]) || strchr(",. \t", start[-1])))
        start--;
    return (start == text || start[-1] == '\n') && memchr(start, ',', (size_t)(target - start)) &&
           strncmp(start + strspn(start, " \t"), "end,", strlen("end,")) != 0;
}

/* What the function at `keyword` is assigned to: `a.b = function` or `a["b"] = function`. */
static void name_by_assignment(const char *text, const char *keyword, char *name)
{
    name[0] = '\0';
    const char *end = back_over_blanks(text, keyword);
    if (end == text || end[-1] != '=')
        return;
    end = back_over_blanks(text, end - 1);
    const char *start = end;
    if (end - text > 2 && end[-1] == ']' && (end[-2] == '"' || end[-2] == '\'')) {
        for (start = end -= 2; start > text && start[-1] != *end && start[-1] != '\n';)
            start--;
        if (*start != '[') /* Such a name would pass for a frame that has none. */
            copy_name(name, start, end);
        return;
    }
    while (start > text && (is_in_word(start[-1]) || start[-1] == '.'))
        start--;
    if (!is_later_target(text, start))
        copy_name(name, start + (*start == '.'), end);
}

static bool name_definition(const char *text, const char *keyword, const char *parameters,
                            char *name)
{
    const char *after = keyword + strlen(KEYWORD);
    if ((keyword > text && is_in_word(keyword[-1])) || is_in_word(*after))
        return false;
    const char *start = skip_blanks_and_comments(after), *end = start;
    while (is_in_word(*end) || *end == '.' || *end == ':')
        end++;
    if (memchr(start, ':', (size_t)(end - start))) {
        if (strncmp(parameters, "self,", strlen("self,")) != 0)
            return false;
        parameters += strlen("self,");
    }
    if (!has_parameters(skip_blanks_and_comments(end), parameters))
        return false;
    if (end > start)
        copy_name(name, start, end);
    else
        name_by_assignment(text, keyword, name);
    return true;
}

bool source_name_function(const struct source *source, int line, const char *parameters,
                          char name[MAX_NAME_BYTES])
{
    if (line < 1 || (uint32_t)line > source->line_starts.count)
        return false;
    const char *at = source->text + source->line_starts.items[line - 1];
    const char *end = strchrnul(at, '\n');
    if (end - at > MAX_LINE_BYTES)
        return false;
    int match_count = 0;
    for (; (at = memmem(at, (size_t)(end - at), KEYWORD, strlen(KEYWORD))); at++)
        match_count += name_definition(source->text, at, parameters, name);
    return match_count == 1;
}
