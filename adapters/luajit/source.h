/* Lua source text, and the names that it gives to functions. */
#pragma once

#include "adapters/luajit/vm.h"

enum { MAX_NAME_BYTES = 128 };

struct source {
    char *chunk_name;
    char *path; /* Absolute, or NULL if the text is not that of a file. */
    char *text;
    LIST_OF(uint32_t) line_starts;
};

/* NULL unless it is a regular file that can be read. The caller frees it. */
char *source_read_file(const char *path);

/* The text of a chunk that was loaded from a file or a string. It lasts until the next call.
 * Returns NULL only if memory has run out; a text that cannot be had has no lines. */
const struct source *source_find(struct vm *vm, const char *chunk_name);
void source_free(struct source *source);

/* Looks on `line` for the one function with these parameters, given as "a,b,". False if there is
 * none, which may mean that the file has changed. An anonymous function gets an empty name. */
bool source_name_function(const struct source *source, int line, const char *parameters,
                          char name[MAX_NAME_BYTES]);
