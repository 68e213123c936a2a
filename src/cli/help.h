#pragma once

#include "cli/command.h"

void print_overview(FILE *stream, int fd);
void print_command_help(const struct subcommand *command, FILE *stream);

/* For a command's print_more_help. */
void print_help_heading(const struct terminal *out, const char *heading);
void print_help_row(const struct terminal *out, const char *term, const char *meaning);
