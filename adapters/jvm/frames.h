/* Unwind rules for the code in which reading ahead may lead to no return. Each function appends an
 * .eh_frame, or nothing. What it leaves out is unwound by other means. */
#pragma once

#include "internals.h"
#include "lib/buffer.h"

/* The parts of the interpreter that run inside a whole frame. */
void frames_describe_interpreter(struct jbi_buffer *eh_frame);

/* A method compiled for on-stack replacement, whose loop may be all that there is of it. */
void frames_describe_method(struct jbi_buffer *eh_frame, const uint8_t *code, size_t body_size,
                            const struct compilation *compilation);
