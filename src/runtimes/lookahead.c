#include "runtimes/lookahead.h"

#include "base/span.h"
#include "runtimes/files.h"

#include <ctype.h>

enum { MAX_FILES_READ = 16, MAX_BYTES_READ = 64 * 1024, MAX_SHEBANG = 256 };

char *lookahead_shebang(const struct hints *hints)
{
    AUTO(free) char *text = read_file_start(hints_program(hints), MAX_SHEBANG);
    if (!text || !starts_with(text, "#!"))
        return NULL;
    text[strcspn(text, "\r\n")] = '\0';
    return TAKE(text);
}

static bool has_word(const char *text, const char *const *words)
{
    for (; text && *words; words++)
        for (const char *at = text; (at = strstr(at, *words));) {
            at += strlen(*words);
            if (!isalnum((uint8_t)*at) && *at != '-' && *at != '_')
                return true;
        }
    return false;
}

static bool file_has_word(const char *path, const char *const *words)
{
    AUTO(free) char *text = read_file_start(path, MAX_BYTES_READ);
    return has_word(text, words);
}

bool lookahead_finds(const struct hints *hints, const char *const *words)
{
    char *const *arguments = hints_arguments(hints);
    for (size_t i = 0; arguments[i]; i++) {
        const char *equals = arguments[i][0] == '-' ? strchr(arguments[i], '=') : NULL;
        const char *path = i == 0 ? hints_program(hints) : equals ? equals + 1 : arguments[i];
        path += *path == '@'; /* Java's files of arguments. */
        if (has_word(arguments[i], words) || (i < MAX_FILES_READ && file_has_word(path, words)))
            return true;
    }
    return file_has_word("package.json", words);
}

char *lookahead_which(const struct hints *hints, const char *name)
{
    for (const char *entry = hints_user_value(hints, "PATH"); entry && *entry;) {
        size_t length = strcspn(entry, ":");
        AUTO(free) char *path = xformat("%.*s/%s", (int)length, entry, name);
        if (length > 0 && access(path, X_OK) == 0)
            return realpath(path, NULL);
        entry += length + (entry[length] == ':');
    }
    return NULL;
}
