#include "unit.h"

#include "base/u64map.h"

uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return hash_u64(++*seed) % limit;
}
