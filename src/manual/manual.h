/* The build's tool that writes man pages and completions. Any failure ends it. */
#pragma once

#include "cli/help.h"

/* Opens a file in the output directory. manual_close checks that all was written. */
PRINTF_LIKE(1) FILE *manual_create(const char *format, ...);
void manual_close(FILE **file);

/* The text of a file of the source tree, which the caller frees. */
NEVER_NULL char *manual_source(const char *path);
void manual_copy(FILE *out, const char *path);

void write_command_pages(void);
void write_library_pages(void);
void write_bash_completion(void);
void write_fish_completion(void);
void write_zsh_completion(void);
