#include "lib/calls/folded_totals.h"

#include "lib/calls/pages.h"
#include "lib/registry/layout.h"

struct jb_call_node *jbi_total_open(struct jbi_tree *tree, struct jb_call_node *flat)
{
    if (!(tree->chunk->mode & JBI_SWITCH_TIMED) || flat == tree->folded)
        return NULL;
    struct jb_call_node *total = jbi_tree_child(tree, flat, JBI_KEY(JBI_KEY_FOLDED_TOTAL, 0));
    if (total && !total->counts[0]++)
        total->ticks -= tree->folded_ticks;
    return total;
}

void jbi_total_close(struct jbi_tree *tree, struct jb_call_node *total)
{
    if (total && !--total->counts[0])
        total->ticks += tree->folded_ticks;
}

static struct jb_call_node *call_at(struct jb_call_node *node)
{
    node = jbi_node_anchor(node);
    return node && node->parent ? node : NULL;
}

void jbi_totals_open_path(struct jbi_tree *tree, struct jb_call_node *node)
{
    if (!(tree->chunk->mode & JBI_SWITCH_TIMED))
        return;
    /* A parent lies before its children, so of two nodes the later is not the other's ancestor. */
    size_t new_count = 0;
    for (struct jb_call_node *wanted = call_at(node);;) {
        struct jbi_mark *last = tree->mark_count ? &tree->marks[tree->mark_count - 1] : NULL;
        if (wanted == (last ? last->node : NULL))
            break;
        if (last && (uintptr_t)last->node > (uintptr_t)wanted) {
            jbi_total_close(tree, last->total);
            tree->mark_count--;
        } else {
            wanted = call_at(wanted->parent);
            new_count++;
        }
    }
    size_t count = tree->mark_count + new_count;
    if (count * sizeof *tree->marks > tree->marks_size) {
        size_t size = 2 * count * sizeof *tree->marks;
        struct jbi_mark *marks = jbi_pages_resize(tree->marks, tree->marks_size, size);
        if (!marks)
            return;
        tree->marks = marks;
        tree->marks_size = size;
    }
    node = call_at(node);
    for (size_t i = count; i > tree->mark_count; i--, node = call_at(node->parent))
        tree->marks[i - 1] = (struct jbi_mark){
            node, jbi_total_open(tree, jbi_tree_flat_node(tree, JBI_LOAD(node->key)))};
    tree->mark_count = count;
}
