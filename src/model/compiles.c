#include "model/compiles.h"

#include "base/saturating.h"
#include "base/sort.h"
#include "model/roles.h"
#include "runtimes/runtime.h"

int tier_rank(const char *tier)
{
    static const char *const tiers[] = {TIER_STUB,     TIER_INTERPRETED, TIER_PRECOMPILED,
                                        TIER_BASELINE, TIER_MIDDLE,      TIER_OPTIMIZED};
    size_t rank = 0;
    while (rank < COUNT_OF(tiers) && strcmp(tiers[rank], tier) != 0)
        rank++;
    return (int)rank;
}

static struct load_events *events_of(struct compiles *compiles, uint32_t code)
{
    struct load *load = &compiles->loads.items[code];
    if (!load->events)
        load->events =
            arena_copy(&compiles->storage, &(struct load_events){0}, sizeof *load->events);
    return load->events;
}

static void note_event(struct compiles *compiles, const struct activity *activity)
{
    if (activity->kind == JB_JIT_INLINED) {
        uint32_t caller = activity->code == NO_ID ? activity->parent : activity->code;
        if (caller != NO_ID && compiles_include(compiles, activity->process))
            VEC_PUSH(compiles->inlinings, (struct inlining){activity->function, caller});
    } else if (activity->code == NO_ID) {
        return;
    } else if (activity->kind == JB_JIT_OSR) {
        compiles->loads.items[activity->code].is_osr = true;
    } else if (activity->kind == JB_JIT_COMPILED) {
        events_of(compiles, activity->code)->compiled = activity;
    } else if (activity->kind == JB_JIT_BRIDGE_ATTACHED) {
        events_of(compiles, activity->code)->attached = activity;
    } else if (activity->kind == JB_JIT_DEOPTIMIZED) {
        events_of(compiles, activity->code)->deoptimized = activity;
    } else if (activity->kind == JB_JIT_FREED) {
        events_of(compiles, activity->code)->freed = activity;
    }
}

static void describe_codes(struct compiles *compiles)
{
    struct profile *profile = compiles->profile;
    for (uint32_t i = 0; i < profile->codes.count; i++) {
        const struct code *code = profile_describe_code(profile, i);
        if (!code->details || !compiles_include(compiles, code->process))
            continue;
        for (size_t n = 0; n < code->details->inline_count; n++) {
            const struct inlined_call *call = &code->details->inlines[n];
            uint32_t callee = profile_announced_function(profile, code->process, call->name,
                                                         call->file, call->line);
            VEC_PUSH(compiles->inlinings, (struct inlining){callee, i});
        }
    }
}

static void count_inlinings(struct compiles *compiles)
{
    VEC_FOR (inlining, compiles->inlinings) {
        const struct load *caller = &compiles->loads.items[inlining->code];
        if (caller->role == ROLE_PART && caller->parent != NO_ID)
            inlining->code = caller->parent;
    }
    VEC_SORT_BY(compiles->inlinings, .code);
    VEC_SORT_BY(compiles->inlinings, .function);
    size_t kept = 0;
    VEC_FOR (inlining, compiles->inlinings) {
        if (kept && memcmp(inlining, &compiles->inlinings.items[kept - 1], sizeof *inlining) == 0)
            continue;
        compiles->inlinings.items[kept++] = *inlining;
        compiles->functions.items[inlining->function].inlinings++;
    }
    compiles->inlinings.count = kept;
}

static uint32_t code_of_stack(const struct profile *profile, uint32_t stack)
{
    return stack < STACK_ROOT_COUNT
               ? NO_ID
               : profile->frames.items[profile->stacks.items[stack].frame].code;
}

/* The load that a sample counts for, or NO_ID. Unoptimized code leaves most of its work to others.
 */
static uint32_t owner_of_stack(const struct profile *profile, uint32_t stack)
{
    uint32_t caller = code_of_stack(profile, profile->stacks.items[stack].parent);
    if (caller == NO_ID)
        return code_of_stack(profile, stack);
    const struct code *code = &profile->codes.items[caller];
    bool is_unoptimized =
        strcmp(code->tier, TIER_INTERPRETED) == 0 || strcmp(code->tier, TIER_BASELINE) == 0;
    const struct compiler *compiler = compiler_of(profile, code->function, code->process);
    bool is_step = is_unoptimized && compiler->is_step &&
                   compiler->is_step(profile->functions.items[stack_function(profile, stack)].name);
    return is_step ? caller : code_of_stack(profile, stack);
}

static void count_samples(struct compiles *compiles)
{
    const struct profile *profile = compiles->profile;
    struct tally {
        uint64_t samples, last_ns;
    };
    AUTO(free) struct tally *by_stack = xcalloc(profile->stacks.count, sizeof *by_stack);
    VEC_FOR (sample, profile->samples) {
        if (sample->is_waiting ||
            !compiles_include(compiles, profile->threads.items[sample->thread].process))
            continue;
        struct tally *tally = &by_stack[sample->stack];
        *tally = (struct tally){tally->samples + 1, MAX(tally->last_ns, sample->time_ns)};
        compiles->samples++;
    }
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t owner = by_stack[stack].samples ? owner_of_stack(profile, stack) : NO_ID;
        if (owner >= compiles->loads.count)
            continue;
        struct load *load = &compiles->loads.items[owner];
        load->samples += by_stack[stack].samples;
        load->last_sample_ns = MAX(load->last_sample_ns, by_stack[stack].last_ns);
    }
}

/* The sums that one load or event counts in. */
struct sums {
    struct code_sum *function, *tier, *total;
};

struct adder {
    struct compiles *compiles;
    struct u64map tier_index;
};

static struct sums sums_for(struct adder *adder, uint32_t function, const char *tier)
{
    struct compiles *compiles = adder->compiles;
    uint64_t *slot = u64map_slot(&adder->tier_index, (uintptr_t)tier);
    if (!*slot) {
        VEC_PUSH(compiles->tiers, (struct tier_sum){.tier = tier});
        *slot = compiles->tiers.count;
    }
    return (struct sums){&compiles->functions.items[function].sum,
                         &compiles->tiers.items[*slot - 1].sum, &compiles->total};
}

static void add_to_measures(struct measures *measures, enum measure measure, uint64_t value)
{
    measures->values[measure] = saturating_sum(measures->values[measure], value);
    measures->reported |= 1U << measure;
}

static void add_measure(struct compiles *compiles, struct sums sums, uint32_t code,
                        enum measure measure, uint64_t value)
{
    struct code_sum *all[] = {sums.function, sums.tier, sums.total};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (!all[i]->measures)
            all[i]->measures =
                arena_copy(&compiles->storage, &(struct measures){0}, sizeof *all[i]->measures);
        add_to_measures(all[i]->measures, measure, value);
    }
    if (code != NO_ID)
        add_to_measures(&events_of(compiles, code)->measures, measure, value);
}

static void add_load_to(struct code_sum *sum, const struct load *load, uint64_t size)
{
    sum->loads++;
    sum->compiles += role_is_compile(load->role);
    sum->osr_compiles += role_is_compile(load->role) && load->is_osr;
    sum->size = saturating_sum(sum->size, size);
    sum->samples += load->samples;
}

static void add_unit(struct compiles *compiles, struct sums sums, uint32_t code)
{
    const struct load *load = &compiles->loads.items[code];
    if (load->role == ROLE_LOOP)
        add_measure(compiles, sums, NO_ID, MEASURE_LOOPS, 1);
    if (load->role == ROLE_ENTRY)
        add_measure(compiles, sums, NO_ID, MEASURE_ENTRIES, 1);
    if (load->role == ROLE_BRIDGE)
        add_measure(compiles, sums, load->parent, MEASURE_BRIDGES, 1);
    const struct activity *compiled = load->events->compiled;
    if (!compiled || load->role == ROLE_REPEAT)
        return;
    if (compiled->guard_count || compiled->operation_count)
        add_measure(compiles, sums, code, MEASURE_GUARDS, compiled->guard_count);
    if (compiled->operation_count)
        add_measure(compiles, sums, code, MEASURE_OPERATIONS, compiled->operation_count);
    if (compiled->duration_ns)
        add_measure(compiles, sums, code, MEASURE_COMPILE_NS, compiled->duration_ns);
}

static void add_loads(struct adder *adder)
{
    struct compiles *compiles = adder->compiles;
    const struct code *codes = compiles->profile->codes.items;
    /* Backwards, so that each function's list ends up in order. */
    for (uint32_t i = (uint32_t)compiles->loads.count; i--;) {
        struct load *load = &compiles->loads.items[i];
        if (!compiles_include(compiles, codes[i].process))
            continue;
        load->next = first_load_of(compiles, codes[i].function);
        compiles->functions.items[codes[i].function].first_load = i;
        struct sums sums = sums_for(adder, codes[i].function, codes[i].tier);
        uint64_t size = load->role == ROLE_REPEAT ? 0 : codes[i].size;
        add_load_to(sums.function, load, load->role <= ROLE_PART ? size : 0);
        add_load_to(sums.tier, load, size);
        add_load_to(sums.total, load, size);
        if (load->events)
            add_unit(compiles, sums, i);
    }
}

static void add_activity(struct adder *adder, const struct activity *activity)
{
    struct compiles *compiles = adder->compiles;
    enum measure measure;
    switch (activity->kind) {
    case JB_JIT_ABORTED:
        measure = MEASURE_ABORTS;
        break;
    case JB_JIT_GUARD_FAILED:
        measure = MEASURE_GUARD_FAILURES;
        break;
    case JB_JIT_DEOPTIMIZED:
        measure = MEASURE_DEOPTIMIZATIONS;
        break;
    case JB_JIT_EXECUTED:
        measure = activity->guard ? MEASURE_ITERATIONS : MEASURE_EXECUTIONS;
        break;
    default:
        return;
    }
    const char *tier =
        *activity->tier ? activity->tier : profile_string(compiles->profile, TIER_JIT);
    struct sums sums = sums_for(adder, activity->function, tier);
    add_measure(compiles, sums, activity->code, measure, activity->count);
    if (measure == MEASURE_ABORTS && activity->duration_ns)
        add_measure(compiles, sums, NO_ID, MEASURE_ABORT_NS, activity->duration_ns);
}

static int lowest_tier_first(const void *left, const void *right)
{
    const struct tier_sum *a = left, *b = right;
    /* The rank of stubs wraps round to the highest. */
    unsigned rank_a = (unsigned)tier_rank(a->tier) - 1, rank_b = (unsigned)tier_rank(b->tier) - 1;
    return rank_a != rank_b ? COMPARE(rank_a, rank_b) : strcmp(a->tier, b->tier);
}

struct compiles compiles_of(struct profile *profile, uint32_t pid)
{
    struct compiles compiles = {.profile = profile, .pid = pid};
    VEC_GROW_TO(compiles.loads, profile->codes.count);
    describe_codes(&compiles);
    VEC_GROW_TO(compiles.functions, profile->functions.count);
    VEC_FOR (activity, profile->activities)
        note_event(&compiles, activity);
    roles_assign(&compiles);
    count_inlinings(&compiles);
    count_samples(&compiles);

    struct adder adder = {.compiles = &compiles};
    add_loads(&adder);
    VEC_FOR (activity, profile->activities)
        if (compiles_include(&compiles, activity->process))
            add_activity(&adder, activity);
    u64map_free(&adder.tier_index);
    VEC_SORT(compiles.tiers, lowest_tier_first);
    return compiles;
}

void compiles_free(struct compiles *compiles)
{
    VEC_FREE(compiles->loads);
    VEC_FREE(compiles->functions);
    VEC_FREE(compiles->tiers);
    VEC_FREE(compiles->inlinings);
    arena_free(&compiles->storage);
}

static int commonest_reason_first(const void *left, const void *right)
{
    const struct reason_sum *a = left, *b = right;
    return a->function != b->function ? COMPARE(a->function, b->function)
           : a->process != b->process ? COMPARE(a->process, b->process)
           : a->count != b->count     ? COMPARE(b->count, a->count)
                                      : strcmp(a->reason, b->reason);
}

reason_sums compiles_reasons(const struct compiles *compiles, enum jb_jit_event_kind kind,
                             bool by_process)
{
    struct key {
        const char *reason;
        uint32_t function, process;
    };
    AUTO(vec) VEC(struct key) keys = {0};
    CLEANUP(u64map_free) struct u64map key_index = {0};
    reason_sums sums = {0};
    VEC_FOR (activity, compiles->profile->activities) {
        if (activity->kind != kind || !compiles_include(compiles, activity->process))
            continue;
        struct key key = {activity->reason, activity->function,
                          by_process ? activity->process : NO_ID};
        uint32_t index = VEC_INTERN(keys, &key_index, &key);
        VEC_GROW_TO(sums, keys.count);
        struct reason_sum *sum = &sums.items[index];
        *sum = (struct reason_sum){key.reason,
                                   key.function,
                                   key.process,
                                   saturating_sum(sum->count, activity->count),
                                   saturating_sum(sum->duration_ns, activity->duration_ns),
                                   sum->count ? sum->first_ns : activity->time_ns,
                                   activity->time_ns};
    }
    VEC_SORT(sums, commonest_reason_first);
    return sums;
}

struct source_line compiles_guard_line(const struct compiles *compiles, uint32_t bridge)
{
    const struct load_events *events = compiles->loads.items[bridge].events;
    const struct activity *attached = events ? events->attached : NULL;
    if (!attached || attached->parent == NO_ID || !attached->offset)
        return (struct source_line){.file = ""};
    const struct code *parent = &compiles->profile->codes.items[attached->parent];
    size_t below = COUNT_UP_TO(parent->lines, parent->line_count, .offset, attached->offset);
    return below ? parent->lines[below - 1] : (struct source_line){.file = ""};
}
