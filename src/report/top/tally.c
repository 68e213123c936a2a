#include "report/top/tally.h"

#include "base/saturating.h"
#include "report/figure.h"
#include "report/ranking.h"

#include <xxhash.h>

enum { MAX_FUNCTIONS = 20000, MAX_TIERS = 64 };

uint64_t tally_key(const struct function *function)
{
    uint64_t key = key_of_pair(function->line, function->column);
    const char *texts[] = {function->name, function->file, function->library};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        key = XXH3_64bits_withSeed(texts[i], strlen(texts[i]), key);
    return key;
}

static const char *own_text(struct tally *tally, const char *text)
{
    return string_pool_add(&tally->strings, text, strlen(text));
}

static struct tally_row *row_for(struct tally *tally, const struct function *function, uint64_t key)
{
    uint64_t *place = u64map_slot(&tally->index, key);
    if (!*place) {
        struct tally_row row = {*function, .key = key};
        row.function.name = own_text(tally, function->name);
        row.function.file = own_text(tally, function->file);
        row.function.library = own_text(tally, function->library);
        VEC_PUSH(tally->rows, row);
        *place = tally->rows.count;
    }
    return &tally->rows.items[*place - 1];
}

static void add_to_tiers(struct tally *tally, struct tier_count *tiers, size_t count,
                         struct tier_count more)
{
    for (struct tier_count *tier = tiers; tier < tiers + count; tier++) {
        if (tier->tier && strcmp(tier->tier, more.tier) != 0)
            continue;
        *tier = (struct tier_count){tier->tier ? tier->tier : own_text(tally, more.tier),
                                    tier->self + more.self, tier->total + more.total};
        return;
    }
}

static void add_tier(struct tally *tally, struct tier_count more)
{
    VEC_GROW_TO(tally->tiers, MIN(tally->tiers.count + 1, MAX_TIERS));
    add_to_tiers(tally, tally->tiers.items, tally->tiers.count, more);
    tally->tiers.count -= !tally->tiers.items[tally->tiers.count - 1].tier;
}

static void add_samples(struct tally *tally, const struct selection *selection)
{
    tally->counts.samples += selection->count;
    tally->counts.named += selection->named_count;
    tally->counts.whole += selection->whole_count;
    CLEANUP(ranking_free) struct ranking ranking = ranking_of(selection, BY_FUNCTION);
    VEC_FOR (ranked, ranking.rows) {
        if (!ranked->total)
            continue;
        const struct function *function = &selection->profile->functions.items[ranked->key];
        struct tally_row *row = row_for(tally, function, tally_key(function));
        row->self += ranked->self;
        row->total += ranked->total;
        for (uint32_t at = ranked->first_share; at; at = ranking.shares.items[at].next) {
            const struct tier_share *share = &ranking.shares.items[at];
            struct tier_count count = {share->tier, share->self, share->total};
            add_to_tiers(tally, row->tiers, TIERS_PER_FUNCTION, count);
            if (share->self)
                add_tier(tally, (struct tier_count){share->tier, .self = share->self});
        }
    }
}

static void add_compiles(struct tally_counts *counts, const struct compiles *compiles,
                         uint64_t from_ns, uint64_t to_ns)
{
    const struct profile *profile = compiles->profile;
    for (size_t i = 0; i < compiles->loads.count; i++) {
        const struct code *code = &profile->codes.items[i];
        enum role role = compiles->loads.items[i].role;
        if (code->time_ns < from_ns || code->time_ns >= to_ns || role > ROLE_PART)
            continue;
        counts->compiles += role_is_compile(role);
        counts->compiled_bytes = saturating_sum(counts->compiled_bytes, code->size);
    }
    VEC_FOR (activity, profile->activities) {
        uint64_t *count = activity->kind == JB_JIT_DEOPTIMIZED ? &counts->deoptimizations
                          : activity->kind == JB_JIT_ABORTED   ? &counts->aborts
                                                               : NULL;
        if (count && activity->time_ns >= from_ns && activity->time_ns < to_ns)
            *count = saturating_sum(*count, activity->count);
    }
}

void tally_add_profile(struct tally *tally, const struct compiles *compiles, uint32_t tid,
                       uint64_t from_ns, uint64_t to_ns)
{
    const struct profile *profile = compiles->profile;
    if (to_ns <= from_ns)
        return;
    add_compiles(&tally->counts, compiles, profile->start_ns + MAX(from_ns, tally->to_ns),
                 profile->start_ns + to_ns);
    tally->to_ns = to_ns;
    struct figure thread = figure_of("%u", tid);
    struct sample_filter filter = {
        .thread = tid ? thread.text : NULL, .from_ns = from_ns, .to_ns = to_ns};
    AUTO(selection_free) struct selection *selection = NULL;
    AUTO(error_free) struct error *nothing = selection_of_samples(profile, &filter, &selection);
    if (!nothing)
        add_samples(tally, selection);
}

static void add_row(struct tally *tally, const struct tally_row *more)
{
    struct tally_row *row = row_for(tally, &more->function, more->key);
    row->self += more->self;
    row->total += more->total;
    for (size_t i = 0; i < TIERS_PER_FUNCTION && more->tiers[i].tier; i++)
        add_to_tiers(tally, row->tiers, TIERS_PER_FUNCTION, more->tiers[i]);
}

void tally_add(struct tally *tally, const struct tally *more)
{
    struct tally_counts *counts = &tally->counts;
    counts->samples += more->counts.samples;
    counts->named += more->counts.named;
    counts->whole += more->counts.whole;
    counts->compiles += more->counts.compiles;
    counts->compiled_bytes = saturating_sum(counts->compiled_bytes, more->counts.compiled_bytes);
    counts->deoptimizations = saturating_sum(counts->deoptimizations, more->counts.deoptimizations);
    counts->aborts = saturating_sum(counts->aborts, more->counts.aborts);
    tally->to_ns = MAX(tally->to_ns, more->to_ns);
    VEC_FOR (row, more->rows)
        add_row(tally, row);
    VEC_FOR (tier, more->tiers)
        add_tier(tally, *tier);
}

static int weightiest_first(const void *left, const void *right)
{
    const struct tally_row *a = left, *b = right;
    return COMPARE(b->self + b->total, a->self + a->total);
}

void tally_trim(struct tally *tally)
{
    if (tally->rows.count <= MAX_FUNCTIONS)
        return;
    VEC_SORT(tally->rows, weightiest_first);
    tally->rows.count = MAX_FUNCTIONS / 2;
    struct tally trimmed = {.from_ns = tally->from_ns};
    tally_add(&trimmed, tally);
    tally_clear(tally);
    *tally = trimmed;
}

const struct tier_count *tally_main_tier(const struct tally_row *row)
{
    const struct tier_count *best = row->tiers;
    for (const struct tier_count *tier = best; tier < row->tiers + TIERS_PER_FUNCTION; tier++)
        best = (row->self ? tier->self > best->self : tier->total > best->total) ? tier : best;
    return best;
}

void tally_clear(struct tally *tally)
{
    VEC_FREE(tally->rows);
    VEC_FREE(tally->tiers);
    u64map_free(&tally->index);
    string_pool_free(&tally->strings);
    *tally = (struct tally){0};
}
