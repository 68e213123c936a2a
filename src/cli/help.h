#pragma once

#include "cli/command.h"

#define OVERVIEW "Profiles programs that generate code at run time, and names that code."

extern const struct example overview_examples[];
extern const struct option_spec help_option; /* Every command takes it. */

/* Its help, with its choices. The caller frees it. */
char *option_meaning(const struct option_spec *option);

void print_overview(FILE *stream, int fd);
void print_command_help(const struct subcommand *command, FILE *stream);
