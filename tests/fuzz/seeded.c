/* Runs a target on its seeds and on seeded mutations of them, the same every time.
 *
 * usage: fuzz TARGET [FILE...]
 * With files, such as a fault that scripts/fuzz has kept, it runs those instead. */
#include "../unit/unit.h"
#include "base/file.h"
#include "harness/seeds.h"

#include <stdio.h>

enum { DEFAULT_MUTATIONS = 1500, MAX_CHANGES = 4, MAX_RUN_BYTES = 64 };

/* Counts, sizes and offsets break at the ends of their types. */
static void put_extreme(byte_list *input, size_t at, uint64_t *seed)
{
    size_t width = (size_t)1 << random_below(seed, 4);
    uint64_t top_bit = UINT64_C(1) << (8 * width - 1);
    const uint64_t values[] = {0, 1, top_bit - 1, top_bit, UINT64_MAX - 7, UINT64_MAX};
    at -= (at - INPUT_PREFIX_BYTES) % width;
    memcpy(input->items + at, &values[random_below(seed, COUNT_OF(values))],
           MIN(width, input->count - at));
}

static void change(byte_list *input, uint64_t *seed)
{
    enum { FLIP, REPLACE, EXTREME, COPY, REMOVE, CUT, KINDS };
    size_t size = input->count - INPUT_PREFIX_BYTES;
    size_t at = INPUT_PREFIX_BYTES + random_below(seed, size);
    size_t other = INPUT_PREFIX_BYTES + random_below(seed, size);
    size_t length = random_below(seed, MIN(MAX_RUN_BYTES, input->count - MAX(at, other)));
    switch (random_below(seed, KINDS)) {
    case FLIP:
        input->items[at] ^= 1 << random_below(seed, 8);
        break;
    case REPLACE:
        input->items[at] = (uint8_t)random_below(seed, 256);
        break;
    case EXTREME:
        put_extreme(input, at, seed);
        break;
    case COPY:
        memmove(input->items + at, input->items + other, length);
        break;
    case REMOVE:
        input->count -= length;
        memmove(input->items + at, input->items + at + length, input->count - at);
        break;
    default:
        input->count = MAX(at, other) + 1;
    }
}

static size_t run_mutations(const struct target *target, const input_list *seeds, size_t count)
{
    size_t read_count = 0;
    uint64_t seed = 1;
    for (size_t i = 0; i < count; i++) {
        const byte_list *original = &seeds->items[i % seeds->count];
        AUTO(vec) byte_list input = {0};
        put(&input, original->items, original->count);
        input.items[1] = (uint8_t)random_below(&seed, 256);
        for (uint64_t left = 1 + random_below(&seed, MAX_CHANGES); left; left--)
            change(&input, &seed);
        read_count += target_run(target, input.items, input.count);
    }
    return read_count;
}

static int run_seeded(const struct target *target)
{
    CLEANUP(input_list_free) input_list seeds = target_seeds(target);
    int status = EXIT_SUCCESS;
    VEC_FOR (seed, seeds) {
        if (!target_run(target, seed->items, seed->count)) {
            fprintf(stderr, "the parser of %s got nothing out of seed %td\n",
                    target->parsers[seed->items[0]].name, seed - seeds.items);
            status = EXIT_FAILURE;
        }
    }
    const char *wish = getenv("MUTATIONS");
    size_t count = wish ? strtoul(wish, NULL, 10) : DEFAULT_MUTATIONS;
    size_t read_count = run_mutations(target, &seeds, count);
    printf("%zu seeds; something was read from %zu of %zu mutations\n", seeds.count, read_count,
           count);
    return status;
}

int main(int count, char **arguments)
{
    const struct target *target = target_named(count > 1 ? arguments[1] : NULL);
    for (int i = 2; i < count; i++) {
        size_t size = 0;
        AUTO(free) char *input = file_read_text(arguments[i], &size);
        REQUIRE(input);
        target_run(target, (const uint8_t *)input, size);
    }
    return count > 2 ? EXIT_SUCCESS : run_seeded(target);
}
