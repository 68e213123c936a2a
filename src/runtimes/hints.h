/* The environment in which a recorded command starts: the user's, plus the switches that make
 * runtimes announce their code. */
#pragma once

#include "base/error.h"

struct hints;

/* `program` is the path that will be executed with `arguments`. Nothing is added yet. */
struct hints *hints_new(const char *program, char *const *arguments, char *const *environment);

/* Also removes the private directory and all that is in it. */
void hints_free(struct hints *hints);
DEFINE_AUTO(struct hints *, hints_free)

void hints_remove_directory(const struct hints *hints);

/* Removes those beside ours that were made on this machine, by this user, and are no longer in use.
 */
void hints_remove_abandoned_directories(const struct hints *hints);

/* For execve. */
char *const *hints_environment(const struct hints *hints);

/* Whether `path` lies in the private directory that runtimes are told to write to. */
bool hints_own_path(const struct hints *hints, const char *path);

/* What follows is for each runtime's row. */

const char *hints_program(const struct hints *hints);
char *const *hints_arguments(const struct hints *hints);

/* The user's own value of a variable, or NULL. */
const char *hints_user_value(const struct hints *hints, const char *name);

/* The value that we gave to a variable, or NULL if we left it alone. */
const char *hints_our_value(const struct hints *hints, const char *name);

PRINTF_LIKE(3) void hints_set(struct hints *hints, const char *name, const char *format, ...);

/* Puts a directory before the user's own in a list such as PYTHONPATH. */
void hints_prepend_path(struct hints *hints, const char *name, const char *directory);

/* The private directory, or NULL if none could be made. Its path needs no quoting in any list, and
 * its files can be mapped as executable, which is how a jitdump makes itself known. */
const char *hints_directory(const struct hints *hints);

/* Makes a directory in the private one. Returns its path, which the caller frees, or NULL. */
char *hints_make_subdirectory(const struct hints *hints, const char *name);

/* The value of `name` in a list such as `environ`, or NULL. */
const char *environment_value(char *const *environment, const char *name);

/* Whether any string of a NULL-ended list, which may itself be NULL, contains `text`. */
bool any_contains(char *const *strings, const char *text);
