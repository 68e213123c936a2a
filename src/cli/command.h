/* A command is one file that defines a struct subcommand, and one row in commands.c. */
#pragma once

#include "cli/options.h"
#include "report/terminal.h"

#define DEFAULT_PROFILE "jitbeacon.jbp"

enum { EXIT_USAGE = 2 };

struct example {
    const char *arguments, *meaning;
};

struct term {
    const char *form, *meaning; /* The first word of `form` is what the user types. */
};

/* The words that may stand for a placeholder, such as FORMAT. */
struct glossary {
    const char *heading, *placeholder;
    struct term (*term_at)(size_t index); /* Counts from 0, up to one with no form. */
};

struct invocation {
    const struct subcommand *command;
    char **operands;     /* Ended by NULL. */
    struct terminal out; /* Standard output, unless the command runs a program. */
    int exit_status;     /* An error makes it at least EXIT_FAILURE. */
    bool is_drop_in;     /* It was run under another tool's name. */
};

struct subcommand {
    const char *name, *summary;
    const char *operands; /* As the usage line shows them. */
    const char *description;
    const struct option_spec *options; /* Ended by one with no name. */
    const struct example *examples;    /* Ended by an empty one. */
    struct glossary glossary;          /* May be empty. */
    size_t max_operands;
    /* Its operands are a program and its arguments: options stop at the first, and our standard
     * output and signals stay as we got them. */
    bool runs_program;
    struct error *(*run)(struct invocation *call);
};

extern const struct subcommand record_command, top_command, report_command, diff_command,
    code_command, annotate_command, view_command, stack_command, export_command, ctl_command,
    tune_command, symbolize_command, check_command, doctor_command, help_command;

extern const struct subcommand *const commands[]; /* Ended by NULL. */

struct error *command_named(const char *name, const struct subcommand **command);

/* Marks `error` as wrong usage, and points to the help unless it has a next step. */
struct error *usage_error(struct invocation *call, struct error *error);
