#include "lib/stats/functions.h"

#include <stdlib.h>
#include <string.h>

/* Offsets of records. */
static struct {
    uint32_t by_slot[JBI_STATS_MAX_FUNCTIONS], by_hash[JBI_STATS_MAX_FUNCTIONS];
} * directory;

bool jbi_functions_open(void)
{
    directory = calloc(1, sizeof *directory);
    return directory != NULL;
}

void jbi_functions_close(void)
{
    free(directory);
    directory = NULL;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    size_t left = strlen(text);
    uint64_t word;
    for (hash = mix(hash, left); left >= sizeof word; left -= sizeof word, text += sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; left--;)
        word = word << 8 | (uint8_t)text[left];
    return mix(hash, word);
}

static struct jbi_stats_function *function_at(uint64_t offset)
{
    return jbi_record_at(offset);
}

static uint32_t *bucket_of(uint64_t hash)
{
    return &directory->by_hash[hash % JBI_STATS_MAX_FUNCTIONS];
}

static void publish(struct jbi_stats_function *function)
{
    jbi_record_changed(&jbi_tables->functions, &function->record, sizeof *function);
}

static struct jbi_stats_function *add(const struct jbi_stats_texts *texts, uint32_t slot)
{
    struct jbi_stats_function *function =
        jbi_record_new(&jbi_tables->functions, sizeof *function, texts);
    function->first_stamp = jbi_tables->stamp;
    function->slot = slot;
    return function;
}

/* Returns the slot that it has freed. */
static uint32_t retire_idlest(void)
{
    static const struct jbi_stats_texts name = {.of = {"[others]"}};
    if (!jbi_tables->others)
        jbi_tables->others = jbi_record_offset(add(&name, JBI_STATS_MAX_FUNCTIONS));
    struct jbi_stats_function *others = function_at(jbi_tables->others);
    struct jbi_stats_function *idlest = function_at(jbi_tables->functions.oldest);
    if (idlest == others)
        idlest = function_at(others->record.newer);
    jbi_totals_add(&others->totals, &idlest->totals);
    others->live_units += idlest->live_units;
    publish(others);

    uint32_t *link = bucket_of(idlest->hash), slot = idlest->slot;
    while (function_at(*link) != idlest)
        link = &function_at(*link)->next_in_bucket;
    *link = idlest->next_in_bucket;
    jbi_function_set_reason(idlest, NULL);
    jbi_record_free(&jbi_tables->functions, &idlest->record);
    return slot;
}

/* What was cut off a long string is told apart by the hash alone. */
static bool has_text(const struct jbi_stats_function *function, const struct jbi_stats_texts *texts,
                     enum jbi_stats_text which)
{
    const char *kept = jbi_record_text(&function->record, which);
    return strncmp(kept, texts->of[which], strlen(kept)) == 0;
}

struct jbi_stats_function *jbi_function_named(const struct jbi_stats_texts *texts)
{
    const char *name = texts->of[JBI_TEXT_NAME], *file = texts->of[JBI_TEXT_FILE];
    uint64_t hash = mix_text(mix_text(mix(1, texts->line), name), file);
    struct jbi_stats_function *function;
    for (uint32_t offset = *bucket_of(hash); offset; offset = function->next_in_bucket) {
        function = function_at(offset);
        if (function->hash == hash && function->record.line == texts->line &&
            has_text(function, texts, JBI_TEXT_NAME) && has_text(function, texts, JBI_TEXT_FILE))
            return function;
    }
    uint64_t count = jbi_tables->functions.count;
    uint32_t slot = count < JBI_STATS_MAX_FUNCTIONS ? (uint32_t)count : retire_idlest();
    function = add(&(struct jbi_stats_texts){{name, file}, texts->line}, slot);
    function->hash = hash;
    function->next_in_bucket = *bucket_of(hash);
    directory->by_slot[slot] = *bucket_of(hash) = jbi_record_offset(function);
    return function;
}

struct jbi_stats_function *jbi_function_of(const struct jbi_stats_unit *unit)
{
    struct jbi_stats_function *function = function_at(directory->by_slot[unit->function_slot]);
    return function->first_stamp <= unit->first_stamp ? function : function_at(jbi_tables->others);
}

void jbi_function_set_reason(struct jbi_stats_function *function, const char *reason)
{
    if (function->reason)
        jbi_record_free(NULL, jbi_record_at(function->reason));
    struct jbi_stats_texts texts = {.of[JBI_TEXT_REASON] = reason};
    function->reason =
        reason ? jbi_record_offset(jbi_record_new(NULL, sizeof(struct jbi_stats_record), &texts))
               : 0;
}

void jbi_function_count(struct jbi_stats_function *function, const struct jb_totals *less,
                        const struct jb_totals *more)
{
    if (less) {
        jbi_totals_subtract(&function->totals, less);
        jbi_totals_subtract(&jbi_tables->totals, less);
    }
    jbi_totals_add(&function->totals, more);
    jbi_totals_add(&jbi_tables->totals, more);
    publish(function);
}
