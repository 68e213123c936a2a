/* What the rows of the runtime table share. */
#pragma once

#include "formats/event.h"
#include "runtimes/files.h"
#include "runtimes/runtime.h"

extern const struct runtime cpython_runtime, dotnet_runtime, erlang_runtime, hotspot_runtime,
    guile_runtime, julia_runtime, llvm_runtime, luajit_runtime, moarvm_runtime, node_runtime,
    pcre2_runtime, php_runtime, postgres_runtime, pypy_runtime, qemu_runtime, sbcl_runtime,
    yjit_runtime;

/* Strings, ended by NULL. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Whether the writer of `file` got `variable` from us, and no script on the way has changed it. */
bool writer_has_our_value(const struct hints *hints, const struct announcement_file *file,
                          const char *variable);

static inline const char *span_end(struct span span)
{
    return span.text + span.length;
}

/* Each take_ function removes what it looks for from `span`, or returns false and leaves it. */

static inline bool take_prefix(struct span *span, const char *prefix)
{
    size_t length = strlen(prefix);
    if (span->length < length || memcmp(span->text, prefix, length) != 0)
        return false;
    *span = span_between(span->text + length, span_end(*span));
    return true;
}

static inline bool take_suffix(struct span *span, const char *suffix)
{
    size_t length = strlen(suffix);
    if (span->length < length || memcmp(span_end(*span) - length, suffix, length) != 0)
        return false;
    span->length -= length;
    return true;
}

/* A suffix such as ":12". A number too large to be a line gives 0. */
static inline bool take_last_number(struct span *span, char separator, uint32_t *number)
{
    size_t start = span->length;
    while (start > 0 && span->text[start - 1] >= '0' && span->text[start - 1] <= '9')
        start--;
    if (start == 0 || start == span->length || span->text[start - 1] != separator)
        return false;
    *number = 0;
    for (size_t i = start; i < span->length && span->length - start <= 9; i++)
        *number = *number * 10 + (uint32_t)(span->text[i] - '0');
    span->length = start - 1;
    return true;
}

/* The `open` that matches the bracket with which `span` ends, or NULL. */
static inline const char *matching_bracket(struct span span, char open, char close)
{
    if (span.length == 0 || span.text[span.length - 1] != close)
        return NULL;
    for (size_t at = span.length, depth = 0; at-- > 0;) {
        depth += span.text[at] == close;
        if (span.text[at] == open && --depth == 0)
            return span.text + at;
    }
    return NULL;
}
