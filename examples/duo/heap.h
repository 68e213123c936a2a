/* The calling thread's objects. Values have no tags: one that is an object's address refers to it.
 */
#pragma once

#include "duo.h"

/* Makes an object of the node's type from the operands. Any object may move. */
primitive heap_allocate;

/* Reads the node's field of the operand. */
primitive heap_read_field;

void heap_free(void);
