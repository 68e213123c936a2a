/* Generated functions with known frames, for the hosts that test crash traces. */
#pragma once

#include "machine.h"
#include "program.h"

#include <jitbeacon/jitbeacon.h>
#include <stdbool.h>

struct shape {
    const char *name;
    const char *start, *end;
};

/* Each ends with a zeroed row. */
extern const struct shape shapes[], odd_shapes[];

/* It calls the first of `rest` with the others. */
typedef void link_function(void *const *rest);

void *copy_shape(const char *shape);

/* Copies a shape, and announces it under `name`. */
void *generate(const char *shape, const char *name, const struct jb_code_opts *opts);

/* The unwind rules of leaves_fp. */
extern const struct jb_code_opts with_rules;

/* Native links. The first fills the stack below it with return addresses of calls that are over. */
link_function with_frame_pointer, without_frame_pointer;
