/* The command's one error type: what failed, why, and what the user can do. NULL is success.
 * Only src/cli prints one. */
#pragma once

#include "base/memory.h"

struct error {
    char *what;
    int os_errno; /* 0 if the system was not the cause. */
    struct error *cause;
    char *next_step; /* May be NULL. */
};

NEVER_NULL PRINTF_LIKE(1) struct error *error_new(const char *format, ...);
NEVER_NULL PRINTF_LIKE(2) struct error *error_os(int os_errno, const char *format, ...);

/* Takes `cause` over. */
NEVER_NULL PRINTF_LIKE(2) struct error *error_wrap(struct error *cause, const char *format, ...);

/* Sets the next step and returns `error`. */
NEVER_NULL PRINTF_LIKE(2) struct error *error_suggest(struct error *error, const char *format, ...);

/* "what: cause: reason", which the caller frees. */
char *error_message(const struct error *error);

/* The outermost next step, or NULL. */
const char *error_next_step(const struct error *error);

void error_free(struct error *error);
DEFINE_AUTO(struct error *, error_free)

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *tried_ = (call);                                                             \
        if (tried_)                                                                                \
            return tried_;                                                                         \
    } while (0)
