/* What traced calls allocated. The caller frees each list. */
#pragma once

#include "report/call_tree.h"
#include "report/calls/summary.h"

struct allocation_row {
    struct allocation_sums sums;
    uint64_t weight; /* By the selection's metric: its bytes, or else its objects. */
    uint64_t total;  /* For a function, the weight with that of all it calls; else the weight. */
    /* In a row for a type, `place` is the function that allocated most of it. In one for a
     * function, `type` is what it allocated most of, or NO_ID. */
    uint32_t place; /* A function, with NO_ID for outside any call; or a node of a tree. */
    uint32_t type;
    uint64_t most; /* The weight of that function or type. */
};

typedef VEC(struct allocation_row) allocation_list;

allocation_list allocations_by_type(const struct selection *selection);
allocation_list allocations_by_function(const struct selection *selection);
allocation_list allocations_by_function_and_type(const struct selection *selection);

/* A row for each type at each node of `tree`, which the caller frees. Outside any call, the node is
 * CALL_TREE_TOP. */
allocation_list allocations_by_path(const struct selection *selection, struct call_tree *tree);
