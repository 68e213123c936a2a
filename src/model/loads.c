#include "model/loads.h"

#include "base/sort.h"
#include "model/code_map.h"
#include "runtimes/runtime.h"

#include <xxhash.h>

/* The two files of one runtime may decorate a name differently, so only the function counts. */
static uint64_t identity_of(const struct code *code)
{
    struct code_name name = {0};
    runtime_parse_name(code->name, &name);
    uint64_t place = hash_u64(hash_u64(code->address) + code->size) + code->process;
    return XXH3_64bits_withSeed(name.function.text, name.function.length, place);
}

static void drop_repeated_lines(struct profile *profile)
{
    size_t undated = 0;
    VEC_FOR (code, profile->codes)
        undated += code->is_undated;
    if (undated == 0 || undated == profile->codes.count)
        return;

    CLEANUP(u64map_free) struct u64map dated = {0};
    VEC_FOR (code, profile->codes)
        if (!code->is_undated)
            ++*u64map_slot(&dated, identity_of(code));
    size_t kept = 0;
    VEC_FOR (code, profile->codes)
        if (!code->is_undated || !u64map_get(&dated, identity_of(code)))
            profile->codes.items[kept++] = *code;
    profile->codes.count = kept;
}

void loads_settle(struct profile *profile)
{
    drop_repeated_lines(profile);
    VEC_SORT_BY(profile->codes, .time_ns);
}

size_t loads_count_overridden(struct profile *profile)
{
    size_t count = 0;
    uint64_t end_ns;
    for (uint32_t i = 0; i < profile->codes.count; i++) {
        const struct code *code = &profile->codes.items[i];
        count += code->is_undated && !code->time_ns &&
                 code_map_was_replaced(profile->code_map, i, &end_ns);
    }
    return count;
}
