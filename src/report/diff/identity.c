#include "report/diff/identity.h"

#include "base/text.h"
#include "report/figure.h"

#include <stddef.h>

enum { FEWEST_ADDRESS_DIGITS = 6, MAX_PATH_PARTS = 16 };

static const char *pooled(struct string_pool *pool, const char *text)
{
    return string_pool_add(pool, text, strlen(text));
}

/* An offset means nothing in another build. */
static bool is_rebuilt(const struct profile *const profiles[SIDE_COUNT], const char *library)
{
    const char *builds[SIDE_COUNT] = {0};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        VEC_FOR (module, profiles[side]->modules) {
            if (strcmp(file_name_of(module->path), library) == 0)
                builds[side] = module->build_id;
        }
    }
    return builds[SIDE_OLD] && builds[SIDE_NEW] && strcmp(builds[SIDE_OLD], builds[SIDE_NEW]) != 0;
}

/* A JVM's lambda has an address in its name, and a Lua function may be called FILE:LINE. */
static const char *lasting_name(struct string_pool *pool, const struct function *function)
{
    const char *name = function->name, *file = file_name_of(function->file);
    if (*file && starts_with(name, file) &&
        strcmp(name + strlen(file), figure_of(":%u", function->line).text) == 0)
        return pooled(pool, "");
    AUTO(vec) text_buffer lasting = {0};
    for (const char *hex; function->is_generated && (hex = strstr(name, "0x"));) {
        size_t digits = strspn(hex + 2, "0123456789abcdefABCDEF");
        text_append(&lasting,
                    span_between(name, hex + 2 + (digits < FEWEST_ADDRESS_DIGITS ? digits : 0)));
        name = hex + 2 + digits;
    }
    text_append(&lasting, span_of(name));
    return pooled(pool, text_end(&lasting));
}

struct namer {
    const struct profile *const *profiles;
    struct string_pool *pool;
    struct u64map rebuilt; /* By library: 1 for no, 2 for yes. */
};

static void pool_by_owner(struct namer *namer, const struct function *function,
                          struct identity *identity)
{
    const char *address = strstr(function->name, function->is_generated ? " at 0x" : "+0x");
    if (!address)
        return;
    if (function->is_generated) {
        identity->library = pooled(namer->pool, ""); /* It may be a file with a pid in its name. */
    } else {
        uint64_t *rebuilt = u64map_slot(&namer->rebuilt, (uintptr_t)identity->library);
        if (!*rebuilt)
            *rebuilt = 1 + is_rebuilt(namer->profiles, identity->library);
        if (*rebuilt == 1)
            return;
    }
    AUTO(free) char *name = xformat("%.*s]", (int)(address - function->name), function->name);
    identity->name = identity->full_name = pooled(namer->pool, name);
    identity->is_pooled = true;
}

/* A library or a file. */
struct place {
    const char *path;
    uint32_t function_count[SIDE_COUNT];
    uint32_t partner; /* Plus 1. Only one that a single side has gets one. */
};

struct places {
    VEC(struct place) all;
    struct u64map index;
    size_t member; /* Of struct identity. */
};

static const char **path_in(const struct places *places, struct identity *identity)
{
    return (const char **)((char *)identity + places->member);
}

static uint32_t place_index(struct places *places, struct identity *identity)
{
    const char *path = *path_in(places, identity);
    uint64_t *slot = u64map_slot(&places->index, (uintptr_t)path);
    if (!*slot) {
        VEC_PUSH(places->all, (struct place){.path = path});
        *slot = places->all.count;
    }
    return (uint32_t)*slot - 1;
}

static bool is_single(const struct place *place)
{
    return *place->path && !place->partner &&
           !(place->function_count[SIDE_OLD] && place->function_count[SIDE_NEW]);
}

static enum side side_of(const struct place *place)
{
    return place->function_count[SIDE_OLD] ? SIDE_OLD : SIDE_NEW;
}

/* Notes that a place, plus 1, has `key`. Several make it NO_ID. */
static void claim(struct u64map *claims, const char *key, uint32_t place)
{
    uint64_t *slot = u64map_slot(claims, (uintptr_t)key);
    *slot = !*slot || *slot == place ? place : NO_ID;
}

/* The keys that one place of each side has: how many, for each such pair. Frees `claims`. */
static struct u64map count_shared(struct u64map claims[SIDE_COUNT])
{
    struct u64map shared = {0};
    const struct u64map_entry *old;
    for (size_t at = 0; (old = u64map_next(&claims[SIDE_OLD], &at));) {
        uint64_t new = u64map_get(&claims[SIDE_NEW], old->key);
        if (new &&new != NO_ID && old->value != NO_ID)
            ++*u64map_slot(&shared, key_of_pair((uint32_t)old->value, (uint32_t) new));
    }
    u64map_free(&claims[SIDE_OLD]);
    u64map_free(&claims[SIDE_NEW]);
    return shared;
}

static void pair_up(struct places *places, struct u64map claims[SIDE_COUNT], bool needs_majority)
{
    CLEANUP(u64map_free) struct u64map shared = count_shared(claims);
    const struct u64map_entry *pair;
    for (size_t at = 0; (pair = u64map_next(&shared, &at));) {
        uint32_t old_number = pair->key >> 32, new_number = (uint32_t)pair->key;
        struct place *old = &places->all.items[old_number - 1];
        struct place *new = &places->all.items[new_number - 1];
        uint32_t fewer = MIN(old->function_count[SIDE_OLD], new->function_count[SIDE_NEW]);
        if (is_single(old) && is_single(new) && (!needs_majority || 2 * pair->value >= fewer)) {
            old->partner = new_number;
            new->partner = old_number;
        }
    }
}

static const char *last_parts(const char *path, size_t count)
{
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || --count))
        start--;
    return start;
}

/* Another checkout: the paths that end alike for longest belong together. */
static void pair_by_ending(struct places *places, struct string_pool *pool)
{
    for (size_t parts = MAX_PATH_PARTS; parts; parts--) {
        struct u64map claims[SIDE_COUNT] = {0};
        for (uint32_t i = 0; i < places->all.count; i++) {
            const struct place *place = &places->all.items[i];
            if (is_single(place))
                claim(&claims[side_of(place)], pooled(pool, last_parts(place->path, parts)), i + 1);
        }
        pair_up(places, claims, false);
    }
}

/* Another name: half of its functions are in one that only the other side has. */
static void pair_by_content(struct places *places, identity_list identities)
{
    struct u64map claims[SIDE_COUNT] = {0};
    CLEANUP(u64map_free) struct u64map seen = {0};
    VEC_FOR (identity, identities) {
        uint32_t index = place_index(places, identity);
        struct place *place = &places->all.items[index];
        if (!is_single(place))
            continue;
        claim(&claims[identity->side], identity->name, index + 1);
        /* Functions of one name have one vote, so they count as one. */
        if ((*u64map_slot(&seen, hash_u64((uintptr_t)identity->name) + index))++)
            place->function_count[identity->side]--;
    }
    pair_up(places, claims, true);
}

static void unify_places(identity_list identities, size_t member, struct string_pool *pool)
{
    struct places places = {.member = member};
    VEC_RESERVE(places.all, 1);
    VEC_FOR (identity, identities) {
        uint32_t index = place_index(&places, identity);
        places.all.items[index].function_count[identity->side]++;
    }
    pair_by_ending(&places, pool);
    pair_by_content(&places, identities);
    VEC_FOR (identity, identities) {
        uint32_t index = place_index(&places, identity);
        uint32_t partner = places.all.items[index].partner;
        if (partner && identity->side == SIDE_OLD)
            *path_in(&places, identity) = places.all.items[partner - 1].path;
    }
    VEC_FREE(places.all);
    u64map_free(&places.index);
}

identity_list identities_of(const struct profile *const profiles[SIDE_COUNT],
                            struct string_pool *pool)
{
    identity_list identities = {0};
    struct namer namer = {.profiles = profiles, .pool = pool};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (uint32_t i = 0; i < profiles[side]->functions.count; i++) {
            const struct function *function = &profiles[side]->functions.items[i];
            struct identity identity = {lasting_name(pool, function),
                                        pooled(pool, function->library),
                                        pooled(pool, function->file),
                                        pooled(pool, function->name),
                                        function->line,
                                        function->column,
                                        i,
                                        side,
                                        false};
            if (!function->is_named)
                pool_by_owner(&namer, function, &identity);
            VEC_PUSH(identities, identity);
        }
    }
    u64map_free(&namer.rebuilt);
    unify_places(identities, offsetof(struct identity, library), pool);
    unify_places(identities, offsetof(struct identity, file), pool);
    return identities;
}
