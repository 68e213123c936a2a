/* Allocation and scope-based cleanup. The command cannot go on without memory, so these never
 * return NULL. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
/* For a table that will be used all over, at random. */
NEVER_NULL void *xcalloc_table(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *data, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL PRINTF_LIKE(1) char *xformat(const char *format, ...);
NEVER_NULL char *xvformat(const char *format, va_list arguments);

/* In a variadic function: sets `text` to its formatted arguments, which the caller frees. */
#define FORMAT_ARGUMENTS(text, format)                                                             \
    do {                                                                                           \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        (text) = xvformat(format, arguments_);                                                     \
        va_end(arguments_);                                                                        \
    } while (0)

/* Ends the command if `pointer`, the result of someone else's allocation, is NULL. */
NEVER_NULL void *must_allocate(void *pointer);

/* `CLEANUP(f) T x` calls f(&x) when x leaves its scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* After DEFINE_AUTO(T *, f), `AUTO(f) T *x` calls f(x) when x leaves its scope, unless NULL. */
#define AUTO(release) CLEANUP(auto_##release)
#define DEFINE_AUTO(type, release)                                                                 \
    static inline void auto_##release(__typeof__(type) *variable)                                  \
    {                                                                                              \
        if (*variable)                                                                             \
            release(*variable);                                                                    \
    }

/* Moves a pointer out of an AUTO variable. */
#define TAKE(variable)                                                                             \
    __extension__({                                                                                \
        __typeof__(variable) taken_ = (variable);                                                  \
        (variable) = NULL;                                                                         \
        taken_;                                                                                    \
    })

static inline void auto_free(void *variable)
{
    free(*(void **)variable);
}

static inline void auto_close(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}
