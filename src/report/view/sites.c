#include "base/sort.h"
#include "report/view/code.h"

/* Past this, listings show the samples of the whole run, and say so. */
enum { MOST_NODES = 500000 };

/* A machine frame. Frames in no body have site 0, and a run of them is one node. */
struct site_node {
    uint32_t parent, site;
};

struct sampled_node {
    uint32_t thread, node;
};

static void write_samples(const struct profile *profile, const uint32_t *node_of,
                          struct view_section *section)
{
    AUTO(vec) VEC(struct sampled_node) samples = {0};
    VEC_FOR (sample, profile->samples)
        VEC_PUSH(samples, (struct sampled_node){sample->thread, node_of[sample->stack]});
    VEC_SORT_BY(samples, .thread);
    VIEW_COLUMN(section, "samples.node", id, sample, samples, sample->node);
}

void view_write_sites(const struct bodies *bodies, struct view_section *section)
{
    const struct profile *profile = bodies->profile;
    if (!bodies->sites.count)
        return;
    AUTO(free) uint32_t *node_of = xcalloc(profile->stacks.count, sizeof *node_of);
    AUTO(vec) VEC(struct site_node) nodes = {0};
    CLEANUP(u64map_free) struct u64map index = {0};
    VEC_PUSH(nodes, (struct site_node){0});
    for (size_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++) {
        const struct stack *stack = &profile->stacks.items[i];
        struct site_node node = {node_of[stack->parent], bodies->site_numbers[i]};
        node_of[i] = node.parent;
        if (profile->frames.items[stack->frame].inlined ||
            (!node.site && !nodes.items[node.parent].site))
            continue;
        uint64_t *slot = u64map_slot(&index, key_of_pair(node.parent, node.site));
        if (!*slot) {
            *slot = nodes.count;
            VEC_PUSH(nodes, node);
        }
        node_of[i] = (uint32_t)*slot;
        if (nodes.count > MOST_NODES)
            return;
    }
    AUTO(vec) VEC(uint32_t) body_of = {0};
    VEC_GROW_TO(body_of, bodies->sites.count + 1);
    VEC_FOR (site, bodies->sites)
        body_of.items[site->number] = site->body;
    VIEW_COLUMN(section, "sites.body", id, body, body_of, *body);
    VIEW_COLUMN(section, "nodes.parent", id, node, nodes, node->parent);
    VIEW_COLUMN(section, "nodes.site", id, node, nodes, node->site);
    write_samples(profile, node_of, section);
}
