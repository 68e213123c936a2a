/* Draws a call tree as a flame graph in SVG, with its root at the top. The picture is complete
 * without its script, which adds zoom and search. */
#pragma once

#include "base/text.h"
#include "report/call_tree.h"

#include <stdio.h>

#define FLAME_GAP_NAME "[deeper]"

/* How many of a stack's outermost frames are drawn, unless the user chooses. */
enum { FLAME_DEPTH = 300 };

struct flame_key {
    const char *meaning;
    uint32_t colour; /* 0xRRGGBB */
};

struct flame_box {
    const char *name;
    uint32_t colour;
    text_buffer details; /* For its title, after the name and the amount. */
};

/* Any text may hold any bytes. */
struct flame {
    const char *heading, *summary;
    enum metric metric;
    const struct call_tree *tree; /* After flame_arrange. */
    const struct flame_key *legend;
    size_t legend_count;
    void (*describe)(void *context, uint32_t node, struct flame_box *box);
    void *context;
};

/* Chooses the nodes to draw: the largest, so that the file's size is bounded. */
void flame_arrange(struct call_tree *tree);

/* Adds to a box's details. */
PRINTF_LIKE(2) void flame_detail(struct flame_box *box, const char *format, ...);

void flame_write(const struct flame *flame, FILE *out);
