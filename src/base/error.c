#include "base/error.h"

#include <errno.h>
#include <string.h>

struct error *error_new(const char *format, ...)
{
    struct error *error = xcalloc(1, sizeof *error);
    FORMAT_ARGUMENTS(error->what, format);
    return error;
}

struct error *error_os(int os_errno, const char *format, ...)
{
    struct error *error = xcalloc(1, sizeof *error);
    FORMAT_ARGUMENTS(error->what, format);
    error->os_errno = os_errno;
    return error;
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    struct error *error = xcalloc(1, sizeof *error);
    FORMAT_ARGUMENTS(error->what, format);
    error->cause = cause;
    return error;
}

struct error *error_suggest(struct error *error, const char *format, ...)
{
    free(error->next_step);
    FORMAT_ARGUMENTS(error->next_step, format);
    return error;
}

char *error_message(const struct error *error)
{
    char *message = NULL;
    for (; error; error = error->cause) {
        AUTO(free) char *outer = message;
        message =
            xformat("%s%s%s%s%s", outer ? outer : "", outer ? ": " : "", error->what,
                    error->os_errno ? ": " : "", error->os_errno ? strerror(error->os_errno) : "");
    }
    return message;
}

/* Running out of something has the same remedy wherever it happens. */
static const char *usual_step(int os_errno)
{
    switch (os_errno) {
    case EMFILE:
        return "raise the limit on open files, which 'ulimit -n' shows";
    case ENOMEM:
        return "free some memory, or raise 'ulimit -v'";
    case EAGAIN:
        return "raise the limits on memory and on processes, 'ulimit -v' and 'ulimit -u'";
    default:
        return NULL;
    }
}

const char *error_next_step(const struct error *error)
{
    while (error && !error->next_step && error->cause)
        error = error->cause;
    return !error ? NULL : error->next_step ? error->next_step : usual_step(error->os_errno);
}

void error_free(struct error *error)
{
    while (error) {
        struct error *cause = error->cause;
        free(error->what);
        free(error->next_step);
        free(error);
        error = cause;
    }
}
