#include "report/calls/allocations.h"

#include "report/ranking.h"

/* A row for each type in each place: a stack's node, or without `node_of` its function. */
static allocation_list find_sites(const struct selection *selection, const uint32_t *node_of)
{
    const struct profile *profile = selection->profile;
    allocation_list sites = {0};
    VEC_RESERVE(sites, profile->calls.types.count);
    CLEANUP(u64map_free) struct u64map index = {0};
    VEC_FOR (event, profile->calls.allocations) {
        const struct traced_path *path = &profile->calls.paths.items[event->path];
        if (!keeps_path(selection, path) || !(event->count || event->avoided_count))
            continue;
        uint32_t place = node_of ? node_of[path->stack] : path_function(profile, path);
        uint64_t *slot = u64map_slot(&index, key_of_pair(place, event->type));
        if (!*slot) {
            VEC_PUSH(sites, (struct allocation_row){.place = place, .type = event->type});
            *slot = sites.count;
        }
        struct allocation_row *site = &sites.items[*slot - 1];
        struct allocation_sums sums = allocation_sums_of(event);
        allocation_sums_add(&site->sums, &sums);
        site->weight = selection->metric == METRIC_BYTES ? site->sums.bytes : site->sums.count;
        site->total = site->most = site->weight;
    }
    return sites;
}

static bool has_objects(const struct allocation_row *row)
{
    return row->sums.count || row->sums.avoided_count;
}

static void add_site(struct allocation_row *row, const struct allocation_row *site)
{
    if (!has_objects(row) || site->weight > row->most) {
        row->place = site->place;
        row->type = site->type;
        row->most = site->weight;
    }
    allocation_sums_add(&row->sums, &site->sums);
    row->weight += site->weight;
    row->total = MAX(row->total, row->weight);
}

static allocation_list without_empty_rows(allocation_list rows)
{
    size_t kept = 0;
    VEC_FOR (row, rows) {
        if (has_objects(row) || row->total)
            rows.items[kept++] = *row;
    }
    rows.count = kept;
    return rows;
}

allocation_list allocations_by_function_and_type(const struct selection *selection)
{
    return find_sites(selection, NULL);
}

allocation_list allocations_by_type(const struct selection *selection)
{
    AUTO(vec) allocation_list sites = find_sites(selection, NULL);
    allocation_list rows = {0};
    VEC_GROW_TO(rows, selection->profile->calls.types.count);
    VEC_FOR (site, sites)
        add_site(&rows.items[site->type], site);
    return without_empty_rows(rows);
}

allocation_list allocations_by_function(const struct selection *selection)
{
    size_t outside = selection->profile->functions.count;
    allocation_list rows = {0};
    VEC_GROW_TO(rows, outside + 1);
    if (selection->metric == METRIC_BYTES || selection->metric == METRIC_ALLOCATIONS) {
        CLEANUP(ranking_free) struct ranking ranking = ranking_of(selection, BY_FUNCTION);
        VEC_FOR (row, ranking.rows)
            rows.items[row->key] =
                (struct allocation_row){.total = row->total, .place = row->key, .type = NO_ID};
    }
    AUTO(vec) allocation_list sites = find_sites(selection, NULL);
    VEC_FOR (site, sites)
        add_site(&rows.items[MIN(site->place, outside)], site);
    return without_empty_rows(rows);
}

allocation_list allocations_by_path(const struct selection *selection, struct call_tree *tree)
{
    const struct profile *profile = selection->profile;
    AUTO(free) bool *is_wanted = xcalloc(profile->stacks.count, sizeof(bool));
    VEC_FOR (event, profile->calls.allocations) {
        const struct traced_path *path = &profile->calls.paths.items[event->path];
        is_wanted[path->stack] |= keeps_path(selection, path);
    }
    AUTO(free) uint32_t *node_of = NULL;
    *tree = call_tree_mapped(selection, is_wanted, &node_of);
    return find_sites(selection, node_of);
}
