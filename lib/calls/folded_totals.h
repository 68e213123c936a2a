/* Keeps each function's total time exact while calls are counted flat.
 *
 * `folded_ticks` is a clock that runs only while a flat call is the innermost. A function's total
 * takes what that clock advances while the function is open. Since it stands still at other times,
 * the real part of the stack has to be brought up to date only when a flat call begins. */
#pragma once

#include "lib/calls/tree.h"

/* Returns what to close, which may be NULL. */
struct jb_call_node *jbi_total_open(struct jbi_tree *tree, struct jb_call_node *flat);
void jbi_total_close(struct jbi_tree *tree, struct jb_call_node *total);

/* Makes the functions on the path to `node` the open ones of the real part. It may be NULL. */
void jbi_totals_open_path(struct jbi_tree *tree, struct jb_call_node *node);
