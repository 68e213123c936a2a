#include "unit.h"
#include "unwind/address_space.h"

enum { PROBES = 200, STEPS = 3000 };
#define SPAN_BYTES (UINT64_C(3) * SPACE_REGION_BYTES * SPACE_REGIONS)

static uint64_t random_size(uint64_t *seed)
{
    return random_below(seed, random_below(seed, 50) ? 2 * SPACE_REGION_BYTES : SPAN_BYTES);
}

static void change_at_random(struct address_space *space, uint64_t *seed, uint64_t time_ns,
                             uint64_t *last_load)
{
    static struct binary binaries[] = {{.kind = MODULE_MEMORY}, {.kind = MODULE_NATIVE}};
    uint64_t address = random_below(seed, SPAN_BYTES), size = random_size(seed);
    const struct event events[] = {
        {EVENT_CODE_LOAD, time_ns, .load = {.address = address, .size = size}},
        {EVENT_CODE_UNLOAD, time_ns, .unload = {.address = address, .size = size}},
        {EVENT_CODE_MOVE, time_ns, .move = {.from = *last_load, .to = address, .size = size / 2}},
    };
    uint64_t choice = random_below(seed, COUNT_OF(events) + COUNT_OF(binaries));
    if (choice >= COUNT_OF(events))
        address_space_map(space, (struct mapping){.binary = &binaries[choice - COUNT_OF(events)],
                                                  .address = address,
                                                  .size = size,
                                                  .time_ns = time_ns});
    else if (address_space_change_code(space, &events[choice]))
        *last_load = address;
}

TEST(an_address_that_is_called_the_same_has_its_old_mapping_and_code)
{
    struct address_space space = {0};
    struct probe {
        uint64_t address, version, mapped_ns, loaded_ns;
    } probes[PROBES] = {0};
    uint64_t seed = 1, last_load = 0, same_count = 0;
    for (size_t i = 0; i < PROBES; i++)
        probes[i].address = random_below(&seed, SPAN_BYTES);
    for (uint64_t time_ns = 1; time_ns <= STEPS; time_ns++) {
        change_at_random(&space, &seed, time_ns, &last_load);
        for (struct probe *old = probes; old < probes + PROBES; old++) {
            const struct mapping *mapping = address_space_mapping_at(&space, old->address);
            const struct live_code *code = address_space_code_at(&space, old->address);
            struct probe now = {old->address, space.version, mapping ? mapping->time_ns : 0,
                                code ? code->time_ns : 0};
            if (address_space_is_same_at(&space, old->address, old->version)) {
                assert_int_equal(now.mapped_ns, old->mapped_ns);
                assert_int_equal(now.loaded_ns, old->loaded_ns);
                same_count++;
            }
            *old = now;
        }
    }
    assert_true(same_count > PROBES * STEPS * 9 / 10);
    address_space_free(&space);
    assert_false(address_space_is_same_at(&space, probes[0].address, probes[0].version));
}

TEST_MAIN(cmocka_unit_test(an_address_that_is_called_the_same_has_its_old_mapping_and_code))
