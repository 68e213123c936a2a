#include "report/top/snapshot.h"

#include "base/clock.h"
#include "report/fields.h"

#include <inttypes.h>

const char *const row_order_names[] = {
    [ORDER_SELF] = "self", [ORDER_TOTAL] = "total", [ORDER_NAME] = "name", NULL};

static int compare_rows(const void *left, const void *right, void *order)
{
    const struct tally_row *a = *(const struct tally_row *const *)left;
    const struct tally_row *b = *(const struct tally_row *const *)right;
    enum row_order by = *(enum row_order *)order;
    int result = by == ORDER_SELF ? COMPARE(b->self, a->self) : 0;
    result = result || by == ORDER_NAME ? result : COMPARE(b->total, a->total);
    result = result ? result : strcmp(a->function.name, b->function.name);
    return result ? result : COMPARE(a->key, b->key);
}

tally_rows snapshot_rows(const struct tally *tally, enum row_order order, const char *pattern)
{
    tally_rows rows = {0};
    VEC_RESERVE(rows, tally->rows.count);
    VEC_FOR (row, tally->rows)
        if (!pattern || !*pattern || name_matches(pattern, row->function.name))
            VEC_PUSH(rows, row);
    qsort_r((void *)rows.items, rows.count, sizeof(void *), compare_rows, &order);
    return rows;
}

struct figure figure_clock(uint64_t ns)
{
    uint64_t seconds = ns / NS_PER_S;
    if (seconds < 3600)
        return figure_of("%" PRIu64 ":%02" PRIu64, seconds / 60, seconds % 60);
    return figure_of("%" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / 3600, seconds / 60 % 60,
                     seconds % 60);
}

static double per_second(const struct tally *tally, uint64_t count)
{
    return (double)count * (double)NS_PER_S / (double)MAX(tally->to_ns - tally->from_ns, 1);
}

static void print_samples(const struct tally *tally, const struct profile *profile,
                          const struct terminal *out)
{
    const struct tally_counts *counts = &tally->counts;
    fprintf(out->stream, "%s in %s", figure_counted(counts->samples, "sample").text,
            figure_duration(tally->to_ns - tally->from_ns).text);
    if (counts->samples)
        fprintf(out->stream, ", %.0f%% of a processor, %s named, %s whole stacks",
                100 * per_second(tally, counts->samples * profile->period_ns) / (double)NS_PER_S,
                figure_percent(counts->named, counts->samples).text,
                figure_percent(counts->whole, counts->samples).text);
    if (profile->lost_samples)
        terminal_put(out, STYLE_YELLOW,
                     figure_of(", %s lost in all", figure_count(profile->lost_samples).text).text);
    fputc('\n', out->stream);
}

static int largest_tier_first(const void *left, const void *right)
{
    const struct tier_count *a = left, *b = right;
    return a->self != b->self ? COMPARE(b->self, a->self) : strcmp(a->tier, b->tier);
}

static void print_tiers(const struct tally *tally, const struct terminal *out)
{
    AUTO(vec) VEC(struct tier_count) tiers = {0};
    VEC_FOR (tier, tally->tiers)
        VEC_PUSH(tiers, *tier);
    VEC_SORT(tiers, largest_tier_first);
    fputs(tiers.count ? "Tiers:" : "Tiers: none has run", out->stream);
    VEC_FOR (tier, tiers) {
        AUTO(free) char *name = text_printable(tier->tier);
        fprintf(out->stream, "%s %s ", tier == tiers.items ? "" : ",",
                figure_percent(tier->self, tally->counts.samples).text);
        terminal_put(out, tier_style(tier->tier), name);
    }
    fputc('\n', out->stream);
}

static struct figure figure_rate(const struct tally *tally, uint64_t count, const char *noun)
{
    double rate = per_second(tally, count);
    return figure_of("%s (%s/s)", figure_counted(count, noun).text,
                     (rate < 10 ? figure_of("%.1f", rate) : figure_count((uint64_t)rate)).text);
}

static void print_compiles(const struct tally *tally, const struct terminal *out)
{
    const struct tally_counts *counts = &tally->counts;
    fprintf(out->stream, "JIT: %s",
            counts->compiles ? figure_rate(tally, counts->compiles, "compile").text
                             : "no compiles");
    if (counts->compiled_bytes)
        fprintf(out->stream, ", %s of code", figure_bytes(counts->compiled_bytes).text);
    if (counts->deoptimizations)
        fprintf(out->stream, ", %s",
                figure_rate(tally, counts->deoptimizations, "deoptimization").text);
    if (counts->aborts)
        fprintf(out->stream, ", %s", figure_rate(tally, counts->aborts, "abort").text);
    fputc('\n', out->stream);
}

void snapshot_print_summary(const struct tally *tally, const struct profile *profile,
                            const struct terminal *out)
{
    print_samples(tally, profile, out);
    print_tiers(tally, out);
    print_compiles(tally, out);
}

static void add_tier_cell(struct table *table, const struct tally_row *row)
{
    const struct tier_count *tier = tally_main_tier(row);
    uint64_t percent = row->self ? 100 * tier->self / row->self : 100 * tier->total / row->total;
    AUTO(free)
    char *text =
        percent < 100 ? xformat("%s %" PRIu64 "%%", tier->tier, percent) : xstrdup(tier->tier);
    table_add(table, tier_style(tier->tier), text);
}

void snapshot_print_rows(const struct tally *tally, const struct tally_row *const *rows,
                         size_t count, const struct terminal *out)
{
    /* The titles are as wide as what may come below them, so that the columns keep still. */
    static const struct column columns[] = {
        {"  Self", COLUMN_NUMBER, false},       {" Total", COLUMN_NUMBER, false},
        {"Tier           ", COLUMN_WORD, true}, {"Function", COLUMN_NAME, false},
        {"Place", COLUMN_PATH, true},
    };
    TABLE(table, columns);
    for (size_t i = 0; i < count; i++) {
        const struct tally_row *row = rows[i];
        table_add(&table, STYLE_PLAIN, figure_percent(row->self, tally->counts.samples).text);
        table_add(&table, STYLE_PLAIN, figure_percent(row->total, tally->counts.samples).text);
        add_tier_cell(&table, row);
        table_add(&table, STYLE_PLAIN, row->function.name);
        add_place_cell(&table, &row->function);
    }
    if (count)
        table_print(&table, out);
}

void snapshot_print_json(const struct tally *tally, const struct profile *profile,
                         const tally_rows *rows, bool is_final, FILE *stream)
{
    const struct tally_counts *counts = &tally->counts;
    const struct {
        const char *key;
        uint64_t count;
    } figures[] = {
        {"from_ns", tally->from_ns},
        {"to_ns", tally->to_ns},
        {"period_ns", profile->period_ns},
        {"samples", counts->samples},
        {"named_samples", counts->named},
        {"whole_samples", counts->whole},
        {"lost_samples", profile->lost_samples},
        {"compiles", counts->compiles},
        {"compiled_bytes", counts->compiled_bytes},
        {"deoptimizations", counts->deoptimizations},
        {"aborts", counts->aborts},
    };
    json_t *object = json_object(), *tiers = json_array(), *functions = json_array();
    json_put(object, "final", json_boolean(is_final));
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_put(object, figures[i].key, json_count(figures[i].count));
    VEC_FOR (tier, tally->tiers) {
        json_t *item = json_object();
        json_put(item, "tier", json_text(tier->tier));
        json_put(item, "self_samples", json_count(tier->self));
        json_array_append_new(tiers, item);
    }
    VEC_FOR (row, *rows) {
        json_t *item = json_object();
        put_function(item, "name", &(*row)->function);
        json_put(item, "tier", json_text(tally_main_tier(*row)->tier));
        json_put(item, "self_samples", json_count((*row)->self));
        json_put(item, "total_samples", json_count((*row)->total));
        json_array_append_new(functions, item);
    }
    json_put(object, "tiers", tiers);
    json_put(object, "functions", functions);
    json_dumpf(object, stream, JSON_ENSURE_ASCII);
    json_decref(object);
    fputc('\n', stream);
}
