/* Which listings a page gets. docs/view.md states the budget. */
#include "report/figure.h"
#include "report/view/code.h"
#include "report/view/listing_json.h"

enum {
    BUDGET_BYTES = 512 << 10, /* Of machine code. */
    LEAST_CHARGE = 128,
    BYTES_A_SECTION = 32 << 10,
    /* A native function whose bytes are not in the profile needs its binary's debug information. */
    LEAST_PERCENT_FROM_BINARY = 1,
    /* Finding the state in which patched code mostly ran takes a pass over samples and stacks. */
    MOST_STEPS_FOR_PATCHED = 100 * 1000 * 1000,
};

struct candidate {
    uint64_t self, total, of_function, executions;
    uint32_t id;
    bool is_compile;
};

typedef VEC(struct candidate) candidate_list;

static int hottest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->self != b->self                 ? COMPARE(b->self, a->self)
           : a->total != b->total             ? COMPARE(b->total, a->total)
           : a->of_function != b->of_function ? COMPARE(b->of_function, a->of_function)
           : a->executions != b->executions   ? COMPARE(b->executions, a->executions)
           : a->is_compile != b->is_compile   ? COMPARE(b->is_compile, a->is_compile)
                                              : COMPARE(b->id, a->id);
}

static uint64_t samples_of_function(const struct compiles *compiles, uint32_t code)
{
    return compiles->functions.items[compiles->profile->codes.items[code].function].sum.samples;
}

/* Where there are samples, a runtime's own code is wanted only if it has some. */
static bool is_wanted(const struct compiles *compiles, const struct bodies *bodies, uint32_t id)
{
    const struct body *body = &bodies->all.items[id];
    const struct profile *profile = compiles->profile;
    if (body->kind == BODY_NATIVE)
        return body->self && profile->modules.items[body->module].kind != MODULE_KERNEL &&
               (profile->natives.items[body->index].code.bytes ||
                100 * body->self >= LEAST_PERCENT_FROM_BINARY * bodies->sample_count);
    if (body->kind == BODY_REGION || body->total || !bodies->sample_count)
        return true;
    return role_is_compile(compiles->loads.items[id].role) || samples_of_function(compiles, id);
}

static candidate_list find_candidates(const struct compiles *compiles, const struct bodies *bodies)
{
    candidate_list list = {0};
    for (uint32_t id = 0; id < bodies->all.count; id++) {
        if (!is_wanted(compiles, bodies, id))
            continue;
        const struct body *body = &bodies->all.items[id];
        struct candidate candidate = {body->self, body->total, .id = id};
        if (body->kind == BODY_GENERATED) {
            const struct load *load = &compiles->loads.items[id];
            candidate.of_function = samples_of_function(compiles, id);
            candidate.executions =
                load->events ? load->events->measures.values[MEASURE_EXECUTIONS] : 0;
            candidate.is_compile = role_is_compile(load->role);
        }
        VEC_PUSH(list, candidate);
    }
    VEC_SORT(list, hottest_first);
    return list;
}

static json_t *listing_of(struct annotator *annotator, uint32_t id, struct source_texts *sources)
{
    CLEANUP(listing_free) struct listing listing = {0};
    AUTO(error_free) struct error *error = listing_make(annotator, id, &listing);
    if (!error)
        return view_listing_json(annotator, &listing, sources);
    return json_pack("{s:o}", "caveat", view_json_text(error->what));
}

static void write_group(json_t *listings, uint32_t number, FILE *stream)
{
    AUTO(view_section_free) struct view_section *section = view_section_new();
    view_fact(section, "listings", json_incref(listings));
    view_section_write(section, figure_of("listings-%u", number).text, stream);
    json_object_clear(listings);
}

uint32_t *view_write_listings(const struct view_source *source, struct annotator *annotator,
                              FILE *stream)
{
    const struct profile *profile = source->profile;
    const struct bodies *bodies = &annotator->bodies;
    uint32_t *listed_in = xcalloc(bodies->all.count, sizeof *listed_in);
    memset(listed_in, 0xff, bodies->all.count * sizeof *listed_in);
    CLEANUP(source_texts_free)
    struct source_texts sources = {annotator->root, source->options->source_directory,
                                   .recorded_ns = profile->realtime_ns};
    AUTO(vec) candidate_list candidates = find_candidates(source->compiles, bodies);
    json_auto_t *listings = json_object();
    uint64_t room = BUDGET_BYTES, in_group = 0, steps = 0;
    uint32_t group = 0;
    VEC_FOR (candidate, candidates) {
        const struct body *body = &bodies->all.items[candidate->id];
        bool is_patched =
            body->kind == BODY_GENERATED && code_bytes_changes(profile, candidate->id).count;
        if (MAX(body->size, LEAST_CHARGE) > room || (is_patched && steps > MOST_STEPS_FOR_PATCHED))
            continue;
        steps += is_patched ? profile->samples.count + profile->stacks.count : 0;
        json_t *listing =
            listing_of(annotator, candidate->id, source->options->has_no_source ? NULL : &sources);
        uint64_t charge = MAX(json_object_get(listing, "texts") ? body->size : 0, LEAST_CHARGE);
        json_put(listings, figure_of("%u", candidate->id).text, listing);
        listed_in[candidate->id] = group;
        room -= charge;
        in_group += charge;
        if (in_group >= BYTES_A_SECTION) {
            write_group(listings, group++, stream);
            in_group = 0;
        }
    }
    if (in_group)
        write_group(listings, group, stream);
    return listed_in;
}
