/* Stacks of our own. They come straight from the kernel, and cost memory only once they are used.
 */
#pragma once

#include <stddef.h>

/* Zeroed memory above a guard page, or NULL. */
void *jbi_stack_map(size_t size);
void jbi_stack_unmap(void *stack, size_t size);
