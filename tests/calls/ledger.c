#include "ledger.h"

#include <inttypes.h>

enum { MAX_TEXT = 4200, MAX_PRINTED = 8 };

struct balance {
    char *title;
    int64_t expected, found;
};

const char *const age_words[] = {"freed fresh", "freed survivor", "freed old"};
const char *const gc_kind_words[] = {"unknown", "minor", "major", "assist"};

static VEC(struct balance) balances;
static struct u64map by_title; /* From a hash to the index plus one. */
static bool is_flat_ledger, is_reading;

void ledger_reset(bool is_flat)
{
    for (size_t i = 0; i < balances.count; i++)
        free(balances.items[i].title);
    balances.count = 0;
    u64map_free(&by_title);
    is_flat_ledger = is_flat;
    is_reading = false;
}

void expect(const char *place, const char *figure, const char *detail, int64_t amount)
{
    char title[MAX_TEXT];
    uint64_t hash = 0;
    if (!amount)
        return;
    snprintf(title, sizeof title, "%s: %s %s", is_flat_ledger ? "" : place, figure, detail);
    for (const char *at = title; *at; at++)
        hash = hash * 1000003 + (uint8_t)*at;
    uint64_t *slot = u64map_slot(&by_title, hash);
    if (!*slot) {
        VEC_PUSH(balances, (struct balance){.title = strdup(title)});
        *slot = balances.count;
    }
    struct balance *balance = &balances.items[*slot - 1];
    *(is_reading ? &balance->found : &balance->expected) += amount;
}

static void add_calls(const char *place, unsigned how, int64_t count)
{
    static const char *const hows[] = {"interpreted", "specialized", "compiled", "inlined"};
    if (count)
        expect(place, hows[how], strrchr(place, ';'), count);
}

void expect_call(const char *place, unsigned how)
{
    add_calls(place, how, 1);
}

static const char *place_of_path(const struct profile *profile, uint32_t index)
{
    static char place[MAX_TEXT];
    const struct traced_path *path = &profile->calls.paths.items[index];
    const char *text = stack_text(profile, path->stack);
    snprintf(place, sizeof place, "%s%s%s", profile->threads.items[path->thread].name,
             *text ? ";" : "", text);
    return place;
}

static void read_paths(const struct profile *profile)
{
    const struct calls *calls = &profile->calls;
    for (size_t i = 0; i < calls->paths.count; i++) {
        const struct traced_path *path = &calls->paths.items[i];
        const char *place = place_of_path(profile, i);
        for (unsigned how = 0; how < CALL_HOW_COUNT; how++)
            add_calls(place, how, path->entries[how]);
        expect(place, "replacements", "", path->osr_count);
        expect(place, "deoptimizations", "", path->deoptimization_count);
    }
    for (size_t i = 0; i < calls->allocations.count; i++) {
        const struct allocations_event *made = &calls->allocations.items[i];
        const char *place = place_of_path(profile, made->path);
        expect(place, "objects", calls->types.items[made->type], made->count);
        expect(place, "bytes", calls->types.items[made->type], made->bytes);
        expect(place, "avoided", calls->types.items[made->type], made->avoided_count);
    }
}

static void read_threads(const struct profile *profile)
{
    const struct calls *calls = &profile->calls;
    for (size_t i = 0; i < calls->threads.count; i++) {
        const struct call_thread_event *facts = &calls->threads.items[i].facts;
        const char *name = profile->threads.items[facts->thread].name;
        expect(name, "skipped", "", facts->skipped_leaves);
        expect(name, "stale", "", facts->stale_leaves);
        expect(name, "lost", "", facts->lost_calls);
        if (facts->origin != NO_ID && !is_flat_ledger)
            expect(place_of_path(profile, facts->origin), "started", name, 1);
    }
    for (size_t i = 0; i < calls->deallocations.count; i++) {
        const struct deallocations_event *freed = &calls->deallocations.items[i];
        for (size_t age = 0; age < CALL_AGE_COUNT; age++)
            expect(profile->threads.items[freed->thread].name, age_words[age],
                   calls->types.items[freed->type], freed->counts[age]);
    }
    for (size_t i = 0; i < calls->gc_runs.count; i++) {
        const struct gc_event *run = &calls->gc_runs.items[i].facts;
        const char *name = profile->threads.items[run->thread].name;
        expect(name, "runs", gc_kind_words[run->kind], run->count);
        expect(name, "kept", gc_kind_words[run->kind], run->kept_bytes);
        expect(name, "promoted", gc_kind_words[run->kind], run->promoted_bytes);
        expect(name, "freed", gc_kind_words[run->kind], run->freed_bytes);
    }
}

size_t ledger_compare(const struct profile *profile)
{
    size_t differences = 0;
    CHECK(balances.count > 0);
    is_reading = true;
    read_paths(profile);
    read_threads(profile);
    for (size_t i = 0; i < balances.count; i++) {
        const struct balance *balance = &balances.items[i];
        if (balance->expected != balance->found && differences++ < MAX_PRINTED)
            dprintf(STDERR_FILENO, "%s: expected %" PRId64 ", found %" PRId64 "\n", balance->title,
                    balance->expected, balance->found);
    }
    return differences;
}
