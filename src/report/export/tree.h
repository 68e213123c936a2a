/* The stacks that an export needs, numbered densely and merged as far as its format cannot tell
 * them apart. "[cut]" and its like are ordinary frames here. */
#pragma once

#include "model/profile.h"

#define GAP_NAME "[deeper]"
#define OUTSIDE_NAME "[outside any call]"
#define TIER_TRACED "traced" /* Of a traced call that is not known to be native. */

/* It stands for no frame. */
enum { EXPORT_TOP = 0 };

/* What keeps two frames apart. Each has those before it; the rest of a frame is left empty. */
enum frame_detail { DETAIL_FUNCTION, DETAIL_TIER, DETAIL_LINE, DETAIL_ADDRESS };

/* Frames are compared by their bytes, so they must have no padding. */
struct export_frame {
    const char *tier, *file; /* Never NULL. */
    uint64_t address;        /* In a binary, its own; else the process's. */
    uint32_t function;
    uint32_t host;   /* With DETAIL_TIER: the function that it is inlined in, or NO_ID. */
    uint32_t line;   /* In `file`, or 0. */
    uint32_t module; /* The profile's, if it is a binary; or NO_ID. */
};

struct export_node {
    uint32_t parent, frame, depth;
};

struct export_tree {
    VEC(struct function) functions;
    VEC(struct export_frame) frames;
    VEC(struct export_node) nodes; /* In the order of a walk, depth first. */
};

/* `node_of` has an entry for each of the profile's stacks. One that is not 0 is wanted, and is
 * replaced with its node. ROOT_THREAD is OUTSIDE_NAME. A stack keeps its outermost `depth` frames
 * and its innermost, with GAP_NAME between. */
struct export_tree export_tree_new(const struct profile *profile, enum frame_detail detail,
                                   size_t depth, uint32_t *node_of);
void export_tree_free(struct export_tree *tree);

static inline const struct export_frame *node_frame(const struct export_tree *tree, uint32_t node)
{
    return &tree->frames.items[tree->nodes.items[node].frame];
}

/* For a format with one file to a function: 0 for a line that is in another. */
static inline uint32_t frame_own_line(const struct export_tree *tree,
                                      const struct export_frame *frame)
{
    return frame->file == tree->functions.items[frame->function].file ? frame->line : 0;
}

/* Goes from stack to stack, and tells of each frame that it leaves or enters on the way. */
struct tree_walk {
    const struct export_tree *tree;
    void (*visit)(void *context, uint32_t node, bool is_entry, uint64_t at);
    void *context;
    uint32_t node;
    VEC(uint32_t) entered;
};

void tree_walk_to(struct tree_walk *walk, uint32_t node, uint64_t at);

/* Leaves every frame, and frees the walk. */
void tree_walk_end(struct tree_walk *walk, uint64_t at);

/* How many frames a walk enters from one node to the other. */
uint32_t tree_entries_between(const struct export_tree *tree, uint32_t from, uint32_t to);
