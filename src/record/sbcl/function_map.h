/* Which function each part of a code object is: the compiler puts a top-level function, its local
 * functions and its lambdas in one object. */
#pragma once

#include "record/sbcl/heap.h"

/* The bodies come first, in order. Each function's error handling follows them, in the same order.
 * Offsets count from the start of the instructions. */
struct lisp_function {
    uint64_t start, elsewhere;
    lisp_object name;
};

typedef VEC(struct lisp_function) lisp_functions;

/* False unless all of it makes sense for `size` bytes of instructions. */
bool function_map_read(const struct lisp_heap *heap, lisp_object debug_info, uint64_t size,
                       lisp_functions *functions);
