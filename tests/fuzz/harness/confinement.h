/* Inputs name files and processes. While one runs, there are none but these. */
#pragma once

#include "harness/target.h"

/* Above any real pid. Each of its files in /proc holds the input. */
enum { IMAGINARY_PID = 5000000 };

void confinement_begin(struct input input);
void confinement_end(void);

/* A file in memory that holds the input. */
const char *input_file(void);

/* A directory of this process's own, removed at exit. Its file "library" is jit_host. */
const char *scratch_directory(void);

/* Replaces a file in it. */
void scratch_write(const char *name, const void *data, size_t size);
