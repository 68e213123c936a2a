#include "model/naming.h"

#include "base/progress.h"
#include "base/sort.h"
#include "model/code_map.h"
#include "model/natives.h"
#include "runtimes/runtime.h"

#include <inttypes.h>

enum { MAX_CACHED_FRAMES = 1 << 19, MAX_INLINED_DEPTH = 256, NO_OWNER = 1 };

#define REGION_LABEL "generated code at "

/* An answer, with the span of time over which it holds. Zeroed, it holds at no time. */
struct named {
    uint64_t from_ns, until_ns;
    uint32_t index;
    bool is_ambiguous;
    bool is_announced; /* Of a frame. It saves a look at two large tables. */
};

struct cached_frame {
    uint64_t address;
    uint32_t process;
    struct named frame;
};

struct namer {
    struct profile *profile;
    struct naming_input *input;
    struct named *stacks; /* One for each of input->stacks. */
    struct cached_frame *frame_cache;
    size_t frame_cache_mask;
    struct u64map frame_index, stack_index;
    VEC(uint32_t) path;
    struct u64map owners;         /* By function: a runtime, or NO_OWNER. */
    VEC(uint32_t) inline_callers; /* For the frame of an inlined call, that of its caller. */
};

static bool holds_at(const struct named *named, uint64_t time_ns)
{
    return named->from_ns <= time_ns && time_ns < named->until_ns;
}

static uint32_t add_function(struct profile *profile, const char *name, const char *library,
                             bool is_named, bool is_generated)
{
    return profile_add_function(profile, &(struct function){
                                             .name = profile_string(profile, name),
                                             .file = profile_string(profile, ""),
                                             .library = profile_string(profile, library),
                                             .is_named = is_named,
                                             .is_generated = is_generated,
                                         });
}

/* All but its file and line. */
static struct frame frame_at(struct profile *profile, const struct code_place *place,
                             uint32_t process)
{
    struct frame frame = {.offset = place->offset,
                          .code = place->code,
                          .module = place->code == NO_ID ? place->module : NO_ID,
                          .native = NO_ID};
    if (place->code != NO_ID) {
        const struct code *code = profile_describe_code(profile, place->code);
        frame.function = code->function;
        frame.tier = code->tier;
        return frame;
    }
    const struct module *module =
        place->module == NO_ID ? NULL : &profile->modules.items[place->module];
    const char *tier = TIER_JIT;
    if (place->is_ambiguous) {
        frame.function = add_function(profile, "[replaced code]", LIBRARY_GENERATED, false, true);
    } else if (!module) {
        frame.function = add_function(profile, "[unknown]", "", false, false);
        tier = TIER_UNKNOWN;
    } else if (module->kind == MODULE_MEMORY) {
        AUTO(free) char *label = xformat("[" REGION_LABEL "0x%" PRIx64 "]", place->region);
        frame.function = add_function(profile, label, file_name_of(module->path), false, true);
    } else {
        frame.native = profile_find_native(profile, place->module, place->offset);
        if (frame.native == NO_ID) {
            frame.function = natives_unnamed_function(profile, place->module);
        } else {
            frame.function = profile_describe_native(profile, frame.native)->code.function;
            profile->natives.items[frame.native].code.process = process;
        }
        tier = module->kind == MODULE_KERNEL ? TIER_KERNEL : TIER_NATIVE;
    }
    frame.tier = profile_string(profile, tier);
    return frame;
}

/* A JIT's line in another file than the function's is that of a call that it inlined and did not
 * tell of. A compiler tells of them all, so there it is a file that the function includes.
 * `declared_in` is the function's file as this code spells it. */
static void set_line(const struct profile *profile, struct frame *frame, const char *declared_in,
                     struct source_line at)
{
    const char *own_file = profile->functions.items[frame->function].file;
    bool is_native = frame->native != NO_ID;
    bool is_own = at.file == own_file || (is_native && at.file == declared_in);
    frame->file = at.line && is_native && !is_own ? at.file : own_file;
    frame->line = is_own || is_native ? at.line : 0;
}

struct inline_walk inline_walk_start(const struct profile *profile, const struct code *code,
                                     uint64_t offset)
{
    struct inline_walk walk = {.profile = profile, .code = code};
    size_t below = code ? COUNT_UP_TO(code->lines, code->line_count, .offset, offset) : 0;
    if (!below)
        return walk;
    walk.at = code->lines[below - 1];
    walk.number =
        code->details && code->details->line_inlines ? code->details->line_inlines[below - 1] : 0;
    walk.call = walk.number ? &code->details->inlines[walk.number - 1] : NULL;
    return walk;
}

void inline_walk_outward(struct inline_walk *walk)
{
    const struct inlined_call *callee = walk->call;
    walk->number = callee->caller;
    walk->call = walk->number ? &walk->code->details->inlines[walk->number - 1] : NULL;
    const char *file = *callee->call_file ? callee->call_file
                       : walk->call       ? walk->call->file
                                    : walk->profile->functions.items[walk->code->function].file;
    walk->at = (struct source_line){.line = callee->call_line, .file = file};
}

/* Adds a machine frame and the calls that are inlined at its address. Returns the innermost. */
static uint32_t add_frames(struct namer *namer, struct frame machine)
{
    struct profile *profile = namer->profile;
    bool is_native = machine.native != NO_ID;
    const struct code *code = is_native               ? &profile->natives.items[machine.native].code
                              : machine.code != NO_ID ? &profile->codes.items[machine.code]
                                                      : NULL;
    uint64_t offset = machine.offset - (is_native ? code->address : 0);
    struct inline_walk walk = inline_walk_start(profile, code, offset);

    struct frame chain[MAX_INLINED_DEPTH];
    size_t depth = 0;
    for (; walk.call; inline_walk_outward(&walk)) {
        if (depth == MAX_INLINED_DEPTH)
            continue;
        const struct inlined_call *call = walk.call;
        struct frame *frame = &chain[depth++];
        *frame = machine;
        frame->inlined = walk.number;
        frame->function = is_native ? natives_inlined_function(profile, machine.module, call)
                                    : profile_announced_function(profile, code->process, call->name,
                                                                 call->file, call->line);
        set_line(profile, frame, call->file, walk.at);
    }
    set_line(profile, &machine, code && code->details ? code->details->file : NULL, walk.at);
    uint32_t index = VEC_INTERN(profile->frames, &namer->frame_index, &machine);
    while (depth--) {
        uint32_t caller = index;
        index = VEC_INTERN(profile->frames, &namer->frame_index, &chain[depth]);
        VEC_GROW_TO(namer->inline_callers, index + 1);
        namer->inline_callers.items[index] = caller;
    }
    return index;
}

static struct cached_frame *cache_place(const struct namer *namer, const struct address_stack *node)
{
    return &namer->frame_cache[hash_u64(node->address + node->process) & namer->frame_cache_mask];
}

/* Stacks are mostly first sampled in the order of their numbers. */
static void fetch_ahead(const struct namer *namer, uint32_t stack)
{
    enum { AHEAD = 4 };
    const struct address_stack *node =
        &namer->input->stacks.items[MIN(stack + AHEAD, namer->input->stacks.count - 1)];
    __builtin_prefetch(cache_place(namer, node));
    if (node->parent != NO_ID)
        __builtin_prefetch(&namer->stacks[node->parent]);
}

static struct named name_frame(struct namer *namer, const struct address_stack *node,
                               uint64_t time_ns)
{
    struct cached_frame *cached = cache_place(namer, node);
    if (cached->address == node->address && cached->process == node->process &&
        holds_at(&cached->frame, time_ns))
        return cached->frame;

    struct profile *profile = namer->profile;
    struct code_place place =
        code_map_find(profile->code_map, node->process, node->address, time_ns);
    uint32_t index = add_frames(namer, frame_at(profile, &place, node->process));
    *cached = (struct cached_frame){
        node->address,
        node->process,
        {place.from_ns, place.until_ns, index, place.is_ambiguous, place.code != NO_ID}};
    return cached->frame;
}

/* The runtime to which the generated code that this function calls belongs, or NULL. */
static const struct runtime *owner_of(struct namer *namer, uint32_t function)
{
    uint64_t *known = u64map_slot(&namer->owners, function);
    if (!*known) {
        const struct function *caller = &namer->profile->functions.items[function];
        const struct runtime *runtime =
            caller->is_generated ? NULL : runtime_that_owns_callees(caller->library);
        *known = runtime ? (uintptr_t)runtime : NO_OWNER;
    }
    return *known == NO_OWNER ? NULL : (const struct runtime *)(uintptr_t)*known;
}

/* Says whose code a region is, where its caller gives that away. */
static uint32_t label_with_owner(struct namer *namer, uint32_t callers, uint32_t index)
{
    struct profile *profile = namer->profile;
    struct frame frame = profile->frames.items[index];
    const struct function *region = &profile->functions.items[frame.function];
    if (region->is_named || callers < STACK_ROOT_COUNT ||
        !starts_with(region->name, "[" REGION_LABEL))
        return index;
    const struct runtime *owner = owner_of(namer, stack_function(profile, callers));
    if (!owner)
        return index;
    AUTO(free) char *label = xformat("[%s %s", owner->name, region->name + 1);
    frame.function = add_function(profile, label, owner->name, false, true);
    *u64map_slot(&namer->owners, frame.function) = (uintptr_t)owner;
    return VEC_INTERN(profile->frames, &namer->frame_index, &frame);
}

static uint32_t add_stack(struct namer *namer, uint32_t parent, uint32_t frame)
{
    struct profile *profile = namer->profile;
    uint64_t *slot = u64map_slot(&namer->stack_index, key_of_pair(parent, frame));
    if (!*slot) {
        struct stack above = profile->stacks.items[parent];
        *slot = profile->stacks.count;
        VEC_PUSH(profile->stacks, (struct stack){parent, frame, above.depth + 1, above.root});
    }
    return (uint32_t)*slot;
}

static uint32_t add_stack_with_inlines(struct namer *namer, uint32_t parent, uint32_t frame)
{
    uint32_t chain[MAX_INLINED_DEPTH];
    size_t depth = 0;
    for (; namer->inline_callers.count && namer->profile->frames.items[frame].inlined;
         frame = namer->inline_callers.items[frame])
        chain[depth++] = frame;
    uint32_t stack = add_stack(namer, parent, frame);
    while (depth--)
        stack = add_stack(namer, stack, chain[depth]);
    return stack;
}

/* Names again only the part of the stack whose code has changed since it was last named. */
static const struct named *name_stack(struct namer *namer, uint32_t stack, uint64_t time_ns)
{
    const struct address_stack *nodes = namer->input->stacks.items;
    for (uint32_t at = stack; !holds_at(&namer->stacks[at], time_ns); at = nodes[at].parent) {
        if (nodes[at].parent == NO_ID) {
            namer->stacks[at] = (struct named){.until_ns = UINT64_MAX, .index = nodes[at].root};
            break;
        }
        VEC_PUSH(namer->path, at);
    }
    while (namer->path.count) {
        uint32_t at = namer->path.items[--namer->path.count];
        fetch_ahead(namer, at);
        struct named above = namer->stacks[nodes[at].parent];
        struct named frame = name_frame(namer, &nodes[at], time_ns);
        if (!frame.is_announced)
            frame.index = label_with_owner(namer, above.index, frame.index);
        namer->stacks[at] =
            (struct named){MAX(above.from_ns, frame.from_ns), MIN(above.until_ns, frame.until_ns),
                           add_stack_with_inlines(namer, above.index, frame.index),
                           .is_ambiguous = frame.is_ambiguous};
    }
    return &namer->stacks[stack];
}

/* A source counts machine frames, and each of those may now be several. */
static void count_inferred_inlines(struct profile *profile)
{
    const struct stack *stacks = profile->stacks.items;
    AUTO(free) uint32_t *machine_depths = xcalloc(profile->stacks.count, sizeof(uint32_t));
    for (size_t i = STACK_ROOT_COUNT; i < profile->stacks.count; i++)
        machine_depths[i] =
            machine_depths[stacks[i].parent] + !profile->frames.items[stacks[i].frame].inlined;
    for (size_t i = 0; i < profile->inferred_frames.count; i++) {
        uint32_t *inferred = &profile->inferred_frames.items[i];
        uint32_t at = *inferred ? profile->samples.items[i].stack : ROOT_THREAD;
        while (machine_depths[at] > *inferred)
            at = stacks[at].parent;
        *inferred = stacks[at].depth;
    }
}

/* Only a damaged file has them. */
static void drop_empty_samples(struct profile *profile)
{
    size_t kept = 0, inferred_count = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (profile->samples.items[i].stack < STACK_ROOT_COUNT)
            continue;
        profile->samples.items[kept++] = profile->samples.items[i];
        if (i < profile->inferred_frames.count)
            profile->inferred_frames.items[inferred_count++] = profile->inferred_frames.items[i];
    }
    profile->lost_samples += profile->samples.count - kept;
    profile->samples.count = kept;
    profile->inferred_frames.count = inferred_count;
}

uint64_t name_samples(struct profile *profile, struct naming_input *input)
{
    for (int root = 0; root < STACK_ROOT_COUNT; root++)
        VEC_PUSH(profile->stacks, (struct stack){NO_ID, NO_ID, 0, (uint32_t)root});
    AUTO(free) struct named *stacks = xcalloc_table(input->stacks.count, sizeof *stacks);
    size_t cached_count = 1;
    while (cached_count < MIN(input->stacks.count / 2, MAX_CACHED_FRAMES))
        cached_count *= 2;
    AUTO(free) struct cached_frame *frame_cache = xcalloc_table(cached_count, sizeof *frame_cache);
    struct namer namer = {profile, input, stacks, frame_cache,
                          .frame_cache_mask = cached_count - 1};

    uint64_t ambiguous = 0;
    bool has_empty_stacks = false;
    VEC_FOR (sample, profile->samples) {
        __builtin_prefetch(&stacks[upcoming_sample(profile, sample)->stack]);
        const struct named *named = &stacks[sample->stack];
        if (!holds_at(named, sample->time_ns)) {
            progress_at((size_t)(sample - profile->samples.items), profile->samples.count);
            named = name_stack(&namer, sample->stack, sample->time_ns);
        }
        sample->stack = named->index;
        ambiguous += named->is_ambiguous;
        has_empty_stacks |= named->index < STACK_ROOT_COUNT;
    }
    if (has_empty_stacks)
        drop_empty_samples(profile);
    if (namer.inline_callers.count)
        count_inferred_inlines(profile);
    VEC_FREE(namer.inline_callers);
    u64map_free(&namer.owners);
    u64map_free(&namer.frame_index);
    u64map_free(&namer.stack_index);
    VEC_FREE(namer.path);
    return ambiguous;
}
