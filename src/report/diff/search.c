/* The clearest change is found, its samples are set aside, and the search starts again. So a change
 * is told once and not for each caller, and does not make all else seem to go the other way. */
#include "report/diff/search.h"

#include "report/diff/remainder.h"

#include <math.h>

enum { MAX_CHANGES = 60 };

/* The chances of any false alarm. Each function has a part of them in proportion to its size, so
 * thousands of tiny ones do not blind the test for the few that matter. */
static const double false_alarm_chances[MEASURE_COUNT] = {0.006, 0.003};

/* As a share of the program. */
#define SMALLEST_COST 0.005
/* A function with this share, in both runs, tells how steady the machine was. */
#define SMALLEST_WITNESS 0.03
/* What comes this close to counting is set aside too, lest its mirror image be reported. */
#define NEARLY 0.85

/* A miss in the cache falls now on a function and now on the helper or collector that it calls. */
#define RUNTIME_TRADE 0.06

/* A traced time has no rhythm to read, and grows by whole time slices when its thread must wait. */
static const struct rhythm traced_rhythm = {.dispersion = 6, .separation = 0.4};

struct candidate {
    uint32_t row;
    enum measure measure;
    struct diff_tally own;
    struct outcome outcome;
    double budget; /* Its part of the chance of a false alarm. */
    double bound;  /* The z that it must pass. */
};

struct search {
    struct comparison *comparison;
    const struct conditions *conditions;
    struct remainder left;
    const struct diff_tally *yardstick; /* What to compare with, if not all that is left. */
    uint32_t *depths;                   /* By row: of its outermost call. */
    double *runtime_shares; /* By row: of what it calls, the part that is not settled. */
    double total_weights;
    double *unsteadiness; /* By row: of the large functions, and 0 for others. */
    double all_unsteadiness, witness_count;
    VEC(struct candidate) found;
};

static double mean_share(const struct comparison *comparison, uint32_t row, enum measure measure)
{
    return (comparison_share(comparison, row, SIDE_OLD, measure) +
            comparison_share(comparison, row, SIDE_NEW, measure)) /
           2;
}

/* A total needs a test of its own as far as it is neither the function's self nor everything. */
static double total_weight(const struct comparison *comparison, uint32_t row)
{
    double total = mean_share(comparison, row, MEASURE_TOTAL);
    return (total - mean_share(comparison, row, MEASURE_SELF)) * (1 - total);
}

static struct rhythm rhythm_of_both(const struct search *search, const struct candidate *candidate)
{
    if (search->comparison->selections[SIDE_OLD]->metric != METRIC_SAMPLES)
        return traced_rhythm;
    struct rhythm both = {0};
    double weights = 0, largest = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct row_side *row = &search->comparison->rows[candidate->row].on[side];
        double weight = 1 / search->conditions->whole[side];
        if (!row->amount[candidate->measure])
            continue;
        both.dispersion += weight * row->rhythm[candidate->measure].dispersion;
        both.separation = fmax(both.separation, row->rhythm[candidate->measure].separation);
        weights += weight;
        largest = fmax(largest, row->rhythm[candidate->measure].dispersion);
    }
    /* What one run shows, the other may have had in it too. */
    both.dispersion = fmax(both.dispersion / weights, 0.7 * largest);
    return both;
}

/* `is_left` says that its own samples are among those that are left. */
static void test(const struct search *search, struct candidate *candidate, bool is_left,
                 bool allows_moves)
{
    const struct comparison *comparison = search->comparison;
    struct subject subject = {
        candidate->own, search->yardstick ? *search->yardstick : search->left.all,
        rhythm_of_both(search, candidate),
        allows_moves ? comparison->rows[candidate->row].moved[candidate->measure] : 0};
    if (candidate->measure == MEASURE_SELF)
        subject.moved =
            hypot(subject.moved, search->runtime_shares[candidate->row] * RUNTIME_TRADE);
    const struct match *match = &comparison->matching.matches.items[candidate->row];
    if (is_left && !search->yardstick && !match->namesakes)
        diff_tally_add(&subject.rest, &candidate->own, -1);
    enum side lacked = match->on[SIDE_OLD].name ? SIDE_NEW : SIDE_OLD;
    if (match->namesakes) {
        const struct diff_tally *rivals =
            &search->left.rivals[match->namesakes][candidate->measure];
        memcpy(subject.own.of[lacked], rivals->of[lacked], sizeof rivals->of[lacked]);
        diff_tally_add(&subject.rest, rivals, search->yardstick ? 0 : -1);
    }
    candidate->outcome = noise_test(search->conditions, &subject);
    double own = search->unsteadiness[candidate->row];
    if (own > 0 && candidate->measure == MEASURE_SELF)
        candidate->outcome.z =
            noise_against_steady(search->conditions, candidate->outcome.z,
                                 search->all_unsteadiness - own, search->witness_count - 1);
    if (match->namesakes && (candidate->outcome.z > 0) != (lacked == SIDE_OLD))
        candidate->outcome.z = 0;
}

/* With no budget, it is too small to count whatever it did. */
static struct candidate candidate_of(const struct search *search, uint32_t row,
                                     enum measure measure)
{
    const struct comparison *comparison = search->comparison;
    struct candidate candidate = {row, measure, search->left.rows[row][measure], .bound = INFINITY};
    double share = mean_share(comparison, row, measure);
    if (row < STACK_ROOT_COUNT || 2 * share < SMALLEST_COST)
        return candidate;
    double weight = measure == MEASURE_SELF
                        ? share
                        : total_weight(comparison, row) / fmax(search->total_weights, 1);
    if (weight <= 0)
        return candidate;
    candidate.budget = weight * false_alarm_chances[measure];
    candidate.bound = normal_bound(candidate.budget);
    test(search, &candidate, true, true);
    return candidate;
}

static bool passes(const struct search *search, const struct candidate *candidate, double part)
{
    return fabs(candidate->outcome.z) >= part * candidate->bound &&
           fabs(candidate->outcome.excess) >= SMALLEST_COST * search->conditions->whole[SIDE_OLD];
}

/* One function's gain is the others' loss. The likelier story leaves the others as they were. */
static double clarity(const struct search *search, const struct candidate *candidate)
{
    double surprise = noise_surprise(search->conditions, candidate->outcome.scale);
    return fabs(candidate->outcome.z) * pow(1 + surprise * surprise, -0.15);
}

static bool is_narrower(const struct search *search, const struct candidate *a,
                        const struct candidate *b)
{
    double a_size = diff_tally_sum(&a->own, SIDE_OLD) + diff_tally_sum(&a->own, SIDE_NEW);
    double b_size = diff_tally_sum(&b->own, SIDE_OLD) + diff_tally_sum(&b->own, SIDE_NEW);
    if (a_size != b_size)
        return a_size < b_size;
    return a->measure != b->measure ? a->measure == MEASURE_SELF
                                    : search->depths[a->row] > search->depths[b->row];
}

static bool is_generated(const struct search *search, const struct candidate *candidate)
{
    return match_function(&search->comparison->matching.matches.items[candidate->row])
        ->is_generated;
}

static bool find_next(struct search *search)
{
    AUTO(vec) VEC(struct candidate) likely = {0};
    for (uint32_t row = 0; row < search->comparison->row_count; row++) {
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
            struct candidate candidate = candidate_of(search, row, measure);
            if (passes(search, &candidate, NEARLY))
                VEC_PUSH(likely, candidate);
        }
    }
    if (!likely.count)
        return false;
    const struct candidate *clearest = likely.items;
    VEC_FOR (candidate, likely)
        clearest = clarity(search, candidate) > clarity(search, clearest) ? candidate : clearest;
    /* A caller is as clear as its callee, and may by chance be clearer. */
    const struct candidate *chosen = clearest;
    VEC_FOR (candidate, likely) {
        /* The helpers of an interpreter would say less than the function that they ran for. */
        bool is_helper = is_generated(search, clearest) && !is_generated(search, candidate);
        if (candidate->outcome.excess / clearest->outcome.excess >= (is_helper ? 0.75 : 0.3) &&
            passes(search, candidate, 1) && is_narrower(search, candidate, chosen))
            chosen = candidate;
    }
    VEC_PUSH(search->found, *chosen);
    remainder_set_aside(&search->left, chosen->row, chosen->measure);
    return true;
}

static void find_all(struct search *search)
{
    while (search->found.count < MAX_CHANGES && find_next(search))
        continue;
    VEC_FOR (candidate, search->found)
        test(search, candidate, false, true);
}

/* If what seems to have changed took just as long as before while the rest did not, then it is the
 * rest that has changed. */
static bool find_yardstick(const struct search *search, struct diff_tally *yardstick)
{
    const struct conditions *conditions = search->conditions;
    VEC_FOR (candidate, search->found)
        diff_tally_add(yardstick, &candidate->own, 1);
    double own = log(diff_tally_sum(yardstick, SIDE_NEW) / diff_tally_sum(yardstick, SIDE_OLD));
    double rest = log(diff_tally_sum(&search->left.all, SIDE_NEW) /
                      diff_tally_sum(&search->left.all, SIDE_OLD));
    bool is_steady = true;
    VEC_FOR (candidate, search->found)
        is_steady &= candidate->outcome.z * search->found.items[0].outcome.z > 0;
    return conditions->is_same_work && search->found.count && is_steady &&
           passes(search, search->found.items, 1) &&
           yardstick->of[SIDE_OLD][WORK_SETTLED] >= conditions->whole[SIDE_OLD] / 10 &&
           fabs(rest + conditions->log_rate) > fmax(0.12, 4 * fabs(own + conditions->log_rate));
}

enum verdict verdict_of_change(const struct comparison *comparison, uint32_t row, double excess)
{
    const struct row_side *on = comparison->rows[row].on;
    const struct match *match = &comparison->matching.matches.items[row];
    if (!on[SIDE_OLD].amount[MEASURE_TOTAL] && !match->on[SIDE_OLD].name)
        return VERDICT_NEW;
    if (!on[SIDE_NEW].amount[MEASURE_TOTAL] && !match->on[SIDE_NEW].name)
        return VERDICT_GONE;
    return excess > 0 ? VERDICT_MORE : VERDICT_LESS;
}

static void record(const struct search *search, const struct candidate *candidate,
                   enum verdict verdict)
{
    struct diff_row *row = &search->comparison->rows[candidate->row];
    const struct outcome *outcome = &candidate->outcome;
    double cost = outcome->excess / search->conditions->whole[SIDE_OLD];
    if (is_change(row->verdict)) {
        row->cost += is_change(verdict) ? cost : 0;
        return;
    }
    row->verdict = verdict;
    row->measure = candidate->measure;
    row->cost = cost;
    row->change = outcome->excess / diff_tally_sum(&candidate->own, SIDE_OLD);
    if (candidate->budget <= 0 || isinf(outcome->error))
        return;
    double error = outcome->error;
    if (is_change(verdict))
        error = fmin(error, fabs(log1p(row->change) / outcome->z));
    row->noise = expm1(candidate->bound * error);
    row->chance =
        fmin(1, normal_tail(outcome->z) / candidate->budget *
                    (false_alarm_chances[MEASURE_SELF] + false_alarm_chances[MEASURE_TOTAL]));
}

/* A function that leaves nearly all to the runtime, as an interpreted one does, is its total. */
static void record_unchanged(const struct search *search, uint32_t row, double scale)
{
    const struct comparison *comparison = search->comparison;
    bool is_caller =
        50 * mean_share(comparison, row, MEASURE_SELF) < mean_share(comparison, row, MEASURE_TOTAL);
    struct candidate candidate =
        candidate_of(search, row, is_caller ? MEASURE_TOTAL : MEASURE_SELF);
    enum verdict verdict = VERDICT_SAME;
    if (candidate.budget > 0 && comparison->rows[row].moved[candidate.measure] > 0) {
        struct candidate unmoved = candidate;
        test(search, &unmoved, true, false);
        verdict = passes(search, &unmoved, 1) ? VERDICT_MOVED : VERDICT_SAME;
    }
    const struct row_side *on = comparison->rows[row].on;
    double old = (double)on[SIDE_OLD].amount[candidate.measure] / search->left.quantum;
    double new = (double)on[SIDE_NEW].amount[candidate.measure] / search->left.quantum;
    candidate.own = (struct diff_tally){.of[SIDE_OLD] = {old}};
    candidate.outcome.excess = new / scale - old;
    record(search, &candidate, verdict);
}

static void prepare(struct search *search)
{
    const struct comparison *comparison = search->comparison;
    VEC_FOR (node, comparison->tree.nodes) {
        if (node->depth && !search->depths[node->label])
            search->depths[node->label] = node->depth;
    }
    for (uint32_t row = 0; row < comparison->row_count; row++) {
        for (enum work work = WORK_WARMING; work < WORK_COUNT; work++)
            search->runtime_shares[row] +=
                (search->left.rows[row][MEASURE_TOTAL].of[SIDE_OLD][work] -
                 search->left.rows[row][MEASURE_SELF].of[SIDE_OLD][work]) /
                search->conditions->whole[SIDE_OLD];

        if (2 * mean_share(comparison, row, MEASURE_TOTAL) >= SMALLEST_COST)
            search->total_weights += total_weight(comparison, row);
    }
}

static void find_witnesses(struct search *search)
{
    const struct comparison *comparison = search->comparison;
    for (uint32_t row = 0; row < comparison->row_count; row++) {
        if (fmin(comparison_share(comparison, row, SIDE_OLD, MEASURE_SELF),
                 comparison_share(comparison, row, SIDE_NEW, MEASURE_SELF)) < SMALLEST_WITNESS)
            continue;
        struct candidate candidate = candidate_of(search, row, MEASURE_SELF);
        if (candidate.budget <= 0 || isinf(candidate.outcome.error))
            continue;
        search->unsteadiness[row] =
            noise_unsteadiness(search->conditions, &candidate.own, candidate.outcome.error);
        search->all_unsteadiness += search->unsteadiness[row];
        search->witness_count += search->unsteadiness[row] > 0;
    }
}

double diff_search(struct comparison *comparison, const struct conditions *conditions,
                   double quantum, struct diff_tally *all)
{
    struct search search = {
        comparison,
        conditions,
        remainder_new(comparison, quantum),
        .runtime_shares = xcalloc(comparison->row_count, sizeof *search.runtime_shares),
        .depths = xcalloc(comparison->row_count, sizeof *search.depths),
        .unsteadiness = xcalloc(comparison->row_count, sizeof *search.unsteadiness),
    };
    prepare(&search);
    find_witnesses(&search);
    *all = search.left.all;
    find_all(&search);
    struct diff_tally yardstick = {0};
    if (find_yardstick(&search, &yardstick)) {
        search.yardstick = &yardstick;
        search.found.count = 0;
        find_all(&search);
    }
    struct subject nothing = {.rest = search.yardstick ? yardstick : search.left.all,
                              .rhythm.dispersion = 1};
    double scale = noise_test(conditions, &nothing).scale;
    for (uint32_t row = 0; row < comparison->row_count; row++)
        record_unchanged(&search, row, scale);
    VEC_FOR (candidate, search.found) {
        record(&search, candidate,
               passes(&search, candidate, 1)
                   ? verdict_of_change(comparison, candidate->row, candidate->outcome.excess)
                   : VERDICT_SAME);
    }
    VEC_FREE(search.found);
    remainder_free(&search.left);
    free(search.depths);
    free(search.unsteadiness);
    free(search.runtime_shares);
    return scale;
}
