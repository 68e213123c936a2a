#include "cli/values.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/spelling.h"
#include "report/top_rows.h"

#include <errno.h>
#include <sys/stat.h>

#define DIGITS "0123456789"

/* Digits only: strtoull alone would take signs, spaces and trailing words. */
static bool read_whole(const char *text, uint64_t *number)
{
    *number = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, DIGITS)];
}

/* Returns what follows the number, or NULL if there is none. */
static const char *read_decimal(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    return end != text && end == text + strspn(text, DIGITS ".") ? end : NULL;
}

struct error *value_text(const struct option_spec *option, const char *text)
{
    *(const char **)option->target = text;
    return *text ? NULL : error_new("it is empty");
}

struct error *value_directory(const struct option_spec *option, const char *text)
{
    struct stat status;
    int os_errno = stat(text, &status) < 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    return os_errno ? error_new("%s", strerror(os_errno)) : value_text(option, text);
}

char *choices_in_words(const char *const *choices)
{
    text_buffer words = {0};
    for (; *choices; choices++) {
        if (words.count)
            text_append(&words, span_of(choices[1] ? ", " : " or "));
        text_append(&words, span_of(*choices));
    }
    return text_end(&words);
}

struct error *value_choice(const struct option_spec *option, const char *text)
{
    struct spelling spelling = {.typed = text};
    for (unsigned i = 0; option->choices[i]; i++) {
        if (strcasecmp(option->choices[i], text) == 0) {
            *(unsigned *)option->target = i;
            return NULL;
        }
        spelling_consider(&spelling, option->choices[i]);
    }
    AUTO(free) char *words = choices_in_words(option->choices);
    struct error *error = error_new("expected %s", words);
    return spelling.nearest ? error_suggest(error, "did you mean '%s'?", spelling.nearest) : error;
}

struct error *value_count(const struct option_spec *option, const char *text)
{
    uint64_t count;
    if (!read_whole(text, &count) || count < 1 || count > option->max)
        return error_new("expected a whole number from 1 to %zu", option->max);
    *(uint32_t *)option->target = (uint32_t)count;
    return NULL;
}

struct error *value_limit(const struct option_spec *option, const char *text)
{
    uint64_t count = 0;
    if (strcasecmp(text, "all") != 0 && !read_whole(text, &count))
        return error_new("expected a whole number, or 'all'");
    *(size_t *)option->target = count ? count : NO_LIMIT;
    return NULL;
}

static bool read_percent(const char *text, double *percent)
{
    const char *unit = read_decimal(text, percent);
    return unit && (!*unit || strcmp(unit, "%") == 0);
}

struct error *value_percent(const struct option_spec *option, const char *text)
{
    double percent;
    if (!read_percent(text, &percent) || percent > 100)
        return error_new("expected a percentage from 0 to 100");
    *(double *)option->target = percent;
    return NULL;
}

struct error *value_growth(const struct option_spec *option, const char *text)
{
    return read_percent(text, option->target)
               ? NULL
               : error_new("expected a percentage, such as 5 or 2.5%%");
}

struct error *value_time(const struct option_spec *option, const char *text)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {
        {"", NS_PER_S},         {"s", NS_PER_S},         {"ms", NS_PER_MS},
        {"us", NS_PER_US},      {"m", 60 * NS_PER_S},    {"min", 60 * NS_PER_S},
        {"h", 3600 * NS_PER_S}, {"d", 86400 * NS_PER_S},
    };
    double amount;
    const char *unit = read_decimal(text, &amount);
    for (size_t i = 0; unit && i < COUNT_OF(units); i++) {
        if (strcmp(unit, units[i].name) != 0)
            continue;
        double ns = amount * (double)units[i].ns;
        if (ns >= (double)INT64_MAX)
            return error_new("it is too long a time");
        /* llround() would be the only reason to load libm, at every start. */
        *(uint64_t *)option->target = ((uint64_t)(2 * ns) + 1) / 2;
        return NULL;
    }
    return error_new("expected a time such as 1.5, 1.5s or 200ms");
}

struct error *value_duration(const struct option_spec *option, const char *text)
{
    TRY(value_time(option, text));
    return *(uint64_t *)option->target ? NULL : error_new("it must be more than 0");
}
