#include "model/findings.h"

#include "base/clock.h"
#include "base/saturating.h"
#include "model/roles.h"
#include "runtimes/runtime.h"

enum {
    /* A function that is still meeting new types is deoptimized a dozen times, and then settles.
     * Each of its bodies differs from the last, whereas a loop makes the same code again. */
    MANY_DEOPTIMIZATIONS = 20,
    MANY_RECOMPILES = 50,
    MANY_SAME_BODIES = 8,
    MANY_ABORTS = 10,
    WARM_UP_ABORTS_PER_COMPILE = 3,
    NEARLY_ALL_PERCENT = 90,
    MANY_BRIDGES = 10,
    HOT_PERCENT = 5,
};

/* Far longer than any tiering JIT waits, and than its compiler takes. */
#define TOO_LONG_UNOPTIMIZED_NS (500 * NS_PER_MS)
#define TOO_LONG_IN_MIDDLE_TIER_NS (3 * NS_PER_S)

/* One function's attempts in one process. */
struct attempts {
    uint64_t compiles, aborts_in_a_row, most_in_a_row;
};

struct search {
    const struct compiles *compiles;
    finding_list findings;
    struct u64map by_subject; /* Indexes plus 1, by kind and function. */
    VEC(struct attempts) attempts;
    struct u64map attempts_index; /* Likewise, by function and process. */
};

static const char *advice_on(enum finding_kind kind, const struct compiler *compiler)
{
    const struct {
        const char *own, *general;
    } advice[] = {
        [FINDING_DEOPTIMIZATION_LOOP] = {compiler->on_deoptimizing,
                                         "Keep the types and shapes that it sees stable."},
        [FINDING_RECOMPILE_LOOP] = {compiler->on_recompiling,
                                    "Look for code that is made anew each time, or for an "
                                    "assumption that keeps failing."},
        [FINDING_REPEATED_ABORTS] = {compiler->on_aborting,
                                     "Move what the JIT refuses out of the hot path."},
        [FINDING_LOW_TIER] = {compiler->on_low_tier,
                              "Split it if it is very large, and check the JIT's thresholds."},
        [FINDING_MANY_BRIDGES] = {compiler->on_bridging,
                                  "Keep the types and values that reach it few."},
    };
    return advice[kind].own ? advice[kind].own : advice[kind].general;
}

/* Keeps one of each kind for a function: what the JIT reported, and then the highest count. */
static void add_finding(struct search *search, struct finding finding)
{
    const struct compiles *compiles = search->compiles;
    finding.advice =
        advice_on(finding.kind, compiler_of(compiles->profile, finding.function, finding.process));
    if (finding.kind != FINDING_MANY_BRIDGES) {
        finding.samples = compiles->functions.items[finding.function].sum.samples;
        finding.root = finding.bridge = NO_ID;
    }
    uint64_t *slot = u64map_slot(&search->by_subject, key_of_pair(finding.kind, finding.function));
    if (!*slot)
        *slot = search->findings.count + 1;
    VEC_GROW_TO(search->findings, *slot);
    struct finding *kept = &search->findings.items[*slot - 1];
    if (finding.count > kept->count)
        *kept = finding;
}

static bool runs_compiled(const struct compiles *compiles)
{
    uint64_t samples = 0;
    VEC_FOR (tier, compiles->tiers)
        samples += tier->sum.compiles ? tier->sum.samples : 0;
    return samples && 100 * samples >= NEARLY_ALL_PERCENT * compiles->samples;
}

static void count_attempts(struct search *search)
{
    VEC_FOR (activity, search->compiles->profile->activities) {
        if (activity->kind != JB_JIT_ABORTED && activity->kind != JB_JIT_COMPILED)
            continue;
        uint64_t *slot = u64map_slot(&search->attempts_index,
                                     key_of_pair(activity->function, activity->process));
        if (!*slot)
            *slot = search->attempts.count + 1;
        VEC_GROW_TO(search->attempts, *slot);
        struct attempts *attempts = &search->attempts.items[*slot - 1];
        bool is_abort = activity->kind == JB_JIT_ABORTED;
        attempts->compiles += !is_abort;
        attempts->aborts_in_a_row =
            is_abort ? saturating_sum(attempts->aborts_in_a_row, activity->count) : 0;
        attempts->most_in_a_row = MAX(attempts->most_in_a_row, attempts->aborts_in_a_row);
    }
}

/* A tracing JIT feels its way into a recursion or a nest of loops: it aborts here and there, and
 * compiles in between. What it really cannot compile fails time after time. */
static bool is_warm_up(struct search *search, const struct finding *aborts)
{
    if (!search->attempts.count)
        count_attempts(search);
    uint64_t slot =
        u64map_get(&search->attempts_index, key_of_pair(aborts->function, aborts->process));
    if (!slot || !search->attempts.items)
        return false;
    const struct attempts *attempts = &search->attempts.items[slot - 1];
    return attempts->compiles &&
           (runs_compiled(search->compiles) ||
            (attempts->most_in_a_row < MANY_ABORTS &&
             aborts->count <= WARM_UP_ABORTS_PER_COMPILE * attempts->compiles));
}

static void find_in_events(struct search *search, enum jb_jit_event_kind event,
                           enum finding_kind kind, uint64_t many)
{
    AUTO(vec) reason_sums reasons = compiles_reasons(search->compiles, event, true);
    for (size_t i = 0; i < reasons.count;) {
        const struct reason_sum *top = &reasons.items[i];
        struct finding finding = {kind,
                                  top->function,
                                  top->process,
                                  .first_ns = top->first_ns,
                                  .reason = *top->reason ? top->reason : NULL,
                                  .reason_count = top->count};
        for (; i < reasons.count && reasons.items[i].function == top->function &&
               reasons.items[i].process == top->process;
             i++) {
            finding.count = saturating_sum(finding.count, reasons.items[i].count);
            finding.first_ns = MIN(finding.first_ns, reasons.items[i].first_ns);
            finding.last_ns = MAX(finding.last_ns, reasons.items[i].last_ns);
        }
        if (finding.count >= many && (event != JB_JIT_ABORTED || !is_warm_up(search, &finding)))
            add_finding(search, finding);
    }
}

/* One function's bodies at one tier in one process. */
struct series {
    const char *tier;
    uint32_t process, latest;
    uint64_t count, first_ns;
    uint64_t repeats;  /* Bodies of the very size of an earlier one. */
    uint64_t overlaps; /* Bodies that still ran after the next one came. */
};

struct function_series {
    VEC(struct series) all;
    struct u64map index, sizes;
};

static void function_series_free(struct function_series *series)
{
    VEC_FREE(series->all);
    u64map_free(&series->index);
    u64map_free(&series->sizes);
}

static uint64_t series_key(uint32_t process, const char *tier)
{
    return key_of_pair(process, (uint32_t)tier_rank(tier));
}

static uint64_t bodies_at(const struct function_series *series, uint32_t process, const char *tier)
{
    uint64_t slot = u64map_get(&series->index, series_key(process, tier));
    return slot ? series->all.items[slot - 1].count : 0;
}

/* On-stack replacement compiles each loop, and generic code each type, and both are normal. */
static struct function_series series_of(const struct compiles *compiles, uint32_t function)
{
    struct function_series series = {0};
    FOR_LOADS_OF (index, compiles, function) {
        const struct load *load = &compiles->loads.items[index];
        const struct code *code = &compiles->profile->codes.items[index];
        if ((load->role != ROLE_FUNCTION && load->role != ROLE_TRAMPOLINE) || load->is_osr ||
            code->marks & MARK_SPECIALIZED)
            continue;
        uint64_t *slot = u64map_slot(&series.index, series_key(code->process, code->tier));
        if (!*slot) {
            VEC_PUSH(series.all,
                     (struct series){code->tier, code->process, index, .first_ns = code->time_ns});
            *slot = series.all.count;
        }
        struct series *one = &series.all.items[*slot - 1];
        one->overlaps += one->count++ && code->time_ns &&
                         compiles->loads.items[one->latest].last_sample_ns > code->time_ns;
        one->repeats += (*u64map_slot(&series.sizes, hash_u64(code->size) + *slot))++ > 0;
        one->latest = index;
    }
    return series;
}

static bool is_loop(const struct series *series, uint64_t copies, bool deoptimizes)
{
    uint64_t bodies = (series->count - series->overlaps) / (copies ? copies : 1);
    uint64_t sizes = series->count - series->repeats;
    return bodies >= MANY_RECOMPILES || (deoptimizes && bodies >= sizes + MANY_SAME_BODIES);
}

static void find_recompiles(struct search *search, uint32_t function)
{
    const struct profile *profile = search->compiles->profile;
    if (u64map_get(&search->by_subject, key_of_pair(FINDING_DEOPTIMIZATION_LOOP, function)))
        return;
    CLEANUP(function_series_free)
    struct function_series series = series_of(search->compiles, function);
    VEC_FOR (one, series.all) {
        const struct compiler *compiler = compiler_of(profile, function, one->process);
        bool is_optimized =
            strcmp(one->tier, TIER_OPTIMIZED) == 0 || strcmp(one->tier, TIER_MIDDLE) == 0;
        bool deoptimizes = compiler->recompiles == RECOMPILES_AFTER_DEOPTIMIZING;
        /* Without a line, one name covers many functions: lambdas, regular expressions. */
        if (!is_optimized || compiler->recompiles == RECOMPILES_ROUTINELY ||
            (deoptimizes && !profile->functions.items[function].line))
            continue;
        /* Each worker, context or eval has a copy of its own, which goes the same way. */
        uint64_t copies = bodies_at(&series, one->process, TIER_INTERPRETED);
        if (compiler->keeps_baseline)
            copies = MAX(copies, bodies_at(&series, one->process, TIER_BASELINE));
        if (!is_loop(one, copies, deoptimizes))
            continue;
        add_finding(search, (struct finding){
                                deoptimizes ? FINDING_DEOPTIMIZATION_LOOP : FINDING_RECOMPILE_LOOP,
                                function, one->process, one->count, .first_ns = one->first_ns,
                                .last_ns = profile->codes.items[one->latest].time_ns,
                                .is_inferred = true, .repeats = one->repeats, .tier = one->tier});
    }
}

static bool has_top_tier(const struct compiles *compiles)
{
    VEC_FOR (tier, compiles->tiers)
        if (tier->sum.compiles && strcmp(tier->tier, TIER_OPTIMIZED) == 0)
            return true;
    return false;
}

/* It goes by the one body with most samples, so that many short processes do not add up. */
static void find_low_tier(struct search *search, uint32_t function)
{
    const struct compiles *compiles = search->compiles;
    const struct profile *profile = compiles->profile;
    const struct load *loads = compiles->loads.items;
    uint32_t hottest = first_load_of(compiles, function);
    FOR_LOADS_OF (index, compiles, function) {
        if (tier_rank(profile->codes.items[index].tier) >= tier_rank(TIER_OPTIMIZED))
            return;
        hottest = loads[index].samples > loads[hottest].samples ? index : hottest;
    }
    const struct code *code = &profile->codes.items[hottest];
    const struct load *load = &loads[hottest];
    /* A JIT that we do not know shows by its other code that it has a higher tier. */
    bool tiers_up = compiler_of(profile, function, code->process)->tiers_up ||
                    (code->details && has_top_tier(compiles));
    bool is_nearly_optimized =
        strcmp(code->tier, TIER_MIDDLE) == 0 || load->role == ROLE_PRECOMPILED;
    uint64_t too_long_ns =
        is_nearly_optimized ? TOO_LONG_IN_MIDDLE_TIER_NS : TOO_LONG_UNOPTIMIZED_NS;
    if (tiers_up && load->role != ROLE_STUB && load->role != ROLE_INTERPRETER &&
        load->samples * profile->period_ns >= too_long_ns)
        add_finding(search, (struct finding){FINDING_LOW_TIER, function, code->process,
                                             load->samples, .first_ns = code->time_ns,
                                             .last_ns = load->last_sample_ns, .tier = code->tier});
}

/* A guard takes one bridge, which tests the same thing again and takes the next. So the bridges of
 * one guard are those in one tree that leave from the same line, or without lines, its descendants.
 */
struct guard_site {
    const char *file;
    uint64_t line_or_guard, root;
};

struct tree_node {
    uint64_t samples; /* Of a root: in its whole tree. */
    uint32_t root, site;
};

static struct guard_site site_of(const struct compiles *compiles, uint32_t bridge, uint32_t root)
{
    struct source_line line = compiles_guard_line(compiles, bridge);
    const struct activity *attached = compiles->loads.items[bridge].events->attached;
    if (line.line)
        return (struct guard_site){line.file, line.line, root};
    return (struct guard_site){NULL, attached->guard ? attached->guard : attached->offset, root};
}

static void find_bridges(struct search *search)
{
    const struct compiles *compiles = search->compiles;
    const struct code *codes = compiles->profile->codes.items;
    AUTO(free) struct tree_node *nodes = xcalloc(compiles->loads.count, sizeof *nodes);
    AUTO(vec) VEC(struct guard_site) sites = {0};
    AUTO(vec) finding_list by_site = {0};
    CLEANUP(u64map_free) struct u64map site_index = {0};
    for (uint32_t i = 0; i < compiles->loads.count; i++) {
        const struct load *load = &compiles->loads.items[i];
        uint32_t root = load->parent == NO_ID ? i : nodes[load->parent].root;
        nodes[i] = (struct tree_node){.root = root, .site = NO_ID};
        nodes[root].samples += load->samples;
        if (load->role != ROLE_BRIDGE || root == i || !load->events->attached ||
            !compiles_include(compiles, codes[i].process))
            continue;
        struct guard_site site = site_of(compiles, i, root);
        uint32_t inherited = site.file ? NO_ID : nodes[load->parent].site;
        nodes[i].site = inherited != NO_ID ? inherited : VEC_INTERN(sites, &site_index, &site);
        VEC_GROW_TO(by_site, sites.count);
        struct finding *finding = &by_site.items[nodes[i].site];
        if (!finding->count)
            *finding = (struct finding){FINDING_MANY_BRIDGES, codes[root].function,
                                        codes[i].process,     .first_ns = codes[i].time_ns,
                                        .root = root,         .bridge = i};
        finding->count++;
        finding->last_ns = codes[i].time_ns;
    }
    VEC_FOR (finding, by_site) {
        finding->samples = nodes[finding->root].samples;
        if (finding->count >= MANY_BRIDGES && 100 * finding->samples >= compiles->samples)
            add_finding(search, *finding);
    }
}

static int most_samples_first(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return a->samples != b->samples     ? COMPARE(b->samples, a->samples)
           : a->count != b->count       ? COMPARE(b->count, a->count)
           : a->function != b->function ? COMPARE(a->function, b->function)
                                        : COMPARE(a->kind, b->kind);
}

finding_list findings_of(const struct compiles *compiles)
{
    struct search search = {.compiles = compiles};
    find_in_events(&search, JB_JIT_DEOPTIMIZED, FINDING_DEOPTIMIZATION_LOOP, MANY_DEOPTIMIZATIONS);
    find_in_events(&search, JB_JIT_ABORTED, FINDING_REPEATED_ABORTS, MANY_ABORTS);
    for (uint32_t function = 0; function < compiles->functions.count; function++) {
        const struct code_sum *sum = &compiles->functions.items[function].sum;
        if (sum->compiles > MANY_SAME_BODIES)
            find_recompiles(&search, function);
        if (sum->samples && 100 * sum->samples >= HOT_PERCENT * compiles->samples)
            find_low_tier(&search, function);
    }
    if (measure_of(compiles->total.measures, MEASURE_BRIDGES) >= MANY_BRIDGES)
        find_bridges(&search);
    u64map_free(&search.by_subject);
    u64map_free(&search.attempts_index);
    VEC_FREE(search.attempts);
    VEC_SORT(search.findings, most_samples_first);
    return search.findings;
}
