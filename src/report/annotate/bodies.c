#include "report/annotate/bodies.h"

#include "base/sort.h"
#include "model/code_bytes.h"
#include "model/code_map.h"

/* Of a node in the tree of stacks. Zero is none. */
struct node {
    uint32_t first_child, next_sibling;
    uint32_t witness; /* A sample that goes through it, plus 1. */
};

struct counter {
    struct bodies *bodies;
    const struct selection *selection;
    struct node *nodes;
    struct u64map site_index, callee_samples;
    /* How often each is in the stack being visited. A recursion counts once. */
    VEC(uint32_t) open_bodies, open_sites;
};

static void add_known_bodies(struct bodies *bodies)
{
    const struct profile *profile = bodies->profile;
    VEC_RESERVE(bodies->all, profile->codes.count + profile->natives.count);
    for (uint32_t i = 0; i < profile->codes.count; i++) {
        const struct code *code = &profile->codes.items[i];
        VEC_PUSH(bodies->all,
                 (struct body){code->address, code->size, .kind = BODY_GENERATED, .index = i,
                               .function = NO_ID, .process = code->process, .module = NO_ID});
    }
    for (uint32_t i = 0; i < profile->natives.count; i++) {
        const struct native_code *native = &profile->natives.items[i];
        VEC_PUSH(bodies->all,
                 (struct body){native->code.address, native->code.size, .kind = BODY_NATIVE,
                               .index = i, .function = NO_ID, .process = native->code.process,
                               .module = native->module});
    }
}

/* The samples for which no bytes were kept go to one empty body for each label. */
static uint32_t find_region(struct bodies *bodies, const struct frame *frame,
                            const struct sample *witness)
{
    const struct profile *profile = bodies->profile;
    uint32_t process = profile->threads.items[witness->thread].process, lost = NO_ID;
    for (size_t id = bodies->all.count; id-- > profile->codes.count + profile->natives.count;) {
        const struct body *body = &bodies->all.items[id];
        if (body->process == process && frame->offset - body->address < body->size)
            return (uint32_t)id;
        if (!body->size && body->function == frame->function)
            lost = (uint32_t)id;
    }
    CLEANUP(code_image_free)
    struct code_image image = code_bytes_around(profile, process, frame->offset, witness->time_ns);
    if (!image.bytes && lost != NO_ID)
        return lost;
    VEC_PUSH(bodies->all, (struct body){image.bytes ? image.address : frame->offset,
                                        image.bytes ? image.size : 0, .kind = BODY_REGION,
                                        .sampled_ns = witness->time_ns, .index = NO_ID,
                                        .function = frame->function, .process = process,
                                        .module = frame->module});
    return (uint32_t)bodies->all.count - 1;
}

static uint32_t add_site(struct counter *counter, const struct frame *frame,
                         const struct sample *witness)
{
    struct bodies *bodies = counter->bodies;
    const struct profile *profile = bodies->profile;
    uint32_t id = frame->code;
    if (id == NO_ID && frame->native != NO_ID)
        id = (uint32_t)profile->codes.count + frame->native;
    else if (id == NO_ID && profile->functions.items[frame->function].is_generated)
        id = find_region(bodies, frame, witness);
    if (id == NO_ID)
        return 0;
    struct body *body = &bodies->all.items[id];
    uint64_t offset = frame->offset - (body->kind == BODY_GENERATED ? 0 : body->address);
    offset = body->size ? offset : 0;
    if (offset > UINT32_MAX)
        return 0;
    if (body->kind != BODY_REGION)
        body->sampled_ns = MAX(body->sampled_ns, witness->time_ns);
    uint64_t *slot = u64map_slot(&counter->site_index, key_of_pair(id, (uint32_t)offset));
    if (!*slot) {
        VEC_PUSH(bodies->sites,
                 (struct site){offset, .sampled_ns = witness->time_ns, .callee = NO_ID, .body = id,
                               .number = bodies->sites.count + 1});
        *slot = bodies->sites.count;
    }
    return (uint32_t)*slot;
}

static void build_tree(struct counter *counter)
{
    const struct profile *profile = counter->bodies->profile;
    const struct stack *stacks = profile->stacks.items;
    struct node *nodes = counter->nodes;
    uint32_t *sites = counter->bodies->site_numbers;
    for (size_t i = profile->samples.count; i-- > 0;)
        for (uint32_t at = profile->samples.items[i].stack; at != NO_ID && !nodes[at].witness;
             at = stacks[at].parent)
            nodes[at].witness = (uint32_t)i + 1;
    for (uint32_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++) {
        if (!counter->selection->total[i])
            continue;
        struct node *node = &nodes[i], *parent = &nodes[stacks[i].parent];
        const struct frame *frame = &profile->frames.items[stacks[i].frame];
        node->next_sibling = parent->first_child;
        parent->first_child = i;
        sites[i] = frame->inlined
                       ? sites[stacks[i].parent]
                       : add_site(counter, frame, &profile->samples.items[node->witness - 1]);
    }
}

static void count_call(struct counter *counter, uint32_t index, const struct frame *callee,
                       uint64_t samples)
{
    struct site *site = &counter->bodies->sites.items[index];
    const struct profile *profile = counter->bodies->profile;
    uint32_t module = counter->bodies->all.items[site->body].module;
    bool is_in_kernel = module != NO_ID && profile->modules.items[module].kind == MODULE_KERNEL;
    if (!is_in_kernel && strcmp(callee->tier, TIER_KERNEL) == 0) {
        site->in_kernel += samples;
        return;
    }
    site->in_calls += samples;
    uint64_t *sum = u64map_slot(&counter->callee_samples, key_of_pair(index, callee->function));
    *sum += samples;
    if (*sum > site->callee_samples) {
        site->callee_samples = *sum;
        site->callee = callee->function;
    }
}

static void visit(struct counter *counter, uint32_t at, bool is_entering)
{
    struct bodies *bodies = counter->bodies;
    const struct stack *stack = &bodies->profile->stacks.items[at];
    const struct frame *frame = &bodies->profile->frames.items[stack->frame];
    uint32_t own = bodies->site_numbers[at], caller = bodies->site_numbers[stack->parent];
    uint64_t self = counter->selection->self[at], total = counter->selection->total[at];
    if (own) {
        struct site *site = &bodies->sites.items[own - 1];
        struct body *body = &bodies->all.items[site->body];
        uint32_t *open = &counter->open_bodies.items[site->body];
        if (is_entering) {
            site->self += self;
            body->self += self;
            body->total += *open ? 0 : total;
        }
        *open = is_entering ? *open + 1 : *open - 1;
    }
    if (caller && !frame->inlined) {
        uint32_t *open = &counter->open_sites.items[caller - 1];
        if (is_entering && !*open)
            count_call(counter, caller - 1, frame, total);
        *open = is_entering ? *open + 1 : *open - 1;
    }
}

static void visit_tree(struct counter *counter, uint32_t root)
{
    const struct node *nodes = counter->nodes;
    for (uint32_t at = nodes[root].first_child; at;) {
        visit(counter, at, true);
        uint32_t next = nodes[at].first_child;
        for (; !next && at != root; at = counter->bodies->profile->stacks.items[at].parent) {
            visit(counter, at, false);
            next = nodes[at].next_sibling;
        }
        at = next;
    }
}

struct bodies bodies_of(struct profile *profile, const struct selection *selection)
{
    struct bodies bodies = {profile, .sample_count = selection->count};
    bodies.site_numbers = xcalloc(profile->stacks.count, sizeof(uint32_t));
    add_known_bodies(&bodies);
    AUTO(free) struct node *nodes = xcalloc(profile->stacks.count, sizeof *nodes);
    struct counter counter = {&bodies, selection, .nodes = nodes};
    build_tree(&counter);
    VEC_RESERVE(bodies.sites, 1); /* So that an empty range of them has an address. */
    VEC_GROW_TO(counter.open_bodies, bodies.all.count);
    VEC_GROW_TO(counter.open_sites, bodies.sites.count);
    for (uint32_t root = 0; root < STACK_ROOT_COUNT; root++)
        visit_tree(&counter, root);
    VEC_FREE(counter.open_bodies);
    VEC_FREE(counter.open_sites);
    u64map_free(&counter.site_index);
    u64map_free(&counter.callee_samples);

    VEC_SORT_BY(bodies.sites, .offset);
    VEC_SORT_BY(bodies.sites, .body);
    for (size_t i = bodies.sites.count; i-- > 0;) {
        struct body *body = &bodies.all.items[bodies.sites.items[i].body];
        body->first_site = (uint32_t)i;
        body->site_count++;
    }

    return bodies;
}

void bodies_free(struct bodies *bodies)
{
    VEC_FREE(bodies->all);
    VEC_FREE(bodies->sites);
    free(bodies->site_numbers);
}

const struct code *body_code(const struct bodies *bodies, uint32_t id)
{
    const struct body *body = &bodies->all.items[id];
    if (body->index == NO_ID)
        return NULL;
    return body->kind == BODY_GENERATED
               ? profile_describe_code(bodies->profile, body->index)
               : &profile_describe_native(bodies->profile, body->index)->code;
}

const struct function *body_function(struct bodies *bodies, uint32_t id)
{
    struct body *body = &bodies->all.items[id];
    if (body->function == NO_ID)
        body->function = body_code(bodies, id)->function;
    return &bodies->profile->functions.items[body->function];
}

const char *body_tier(struct bodies *bodies, uint32_t id)
{
    const struct code *code = body_code(bodies, id);
    return code ? code->tier : bodies->all.items[id].kind == BODY_NATIVE ? TIER_NATIVE : TIER_JIT;
}

uint64_t body_end_ns(const struct bodies *bodies, uint32_t id)
{
    uint64_t end_ns;
    bool has_ended = bodies->all.items[id].kind == BODY_GENERATED &&
                     code_map_was_replaced(bodies->profile->code_map, id, &end_ns);
    return has_ended ? end_ns : UINT64_MAX;
}

uint32_t code_line_at(const struct code *code, uint64_t offset)
{
    return (uint32_t)COUNT_UP_TO(code->lines, code->line_count, .offset, offset) - 1;
}
