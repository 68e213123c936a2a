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

/* For execve. */
char *const *hints_environment(const struct hints *hints);

/* Whether `path` lies in the private directory that runtimes are told to write to. */
bool hints_own_path(const struct hints *hints, const char *path);
