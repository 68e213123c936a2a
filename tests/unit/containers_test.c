/* Seeded random use of each container, beside the plainest model of it. */
#include "unit.h"

#include "base/intern.h"
#include "base/range_map.h"
#include "base/sort.h"

TEST(hash_map_agrees_with_an_array)
{
    enum { KEYS = 300 };
    uint64_t model[KEYS] = {0}, seed = 1;
    CLEANUP(u64map_free) struct u64map map = {0};
    for (int step = 0; step < 20000; step++) {
        uint64_t key = random_below(&seed, KEYS);
        model[key] = random_below(&seed, 2) ? 1 + random_below(&seed, 1000) : 0;
        if (model[key])
            *u64map_slot(&map, key) = model[key];
        else
            u64map_remove(&map, key);
        size_t count = 0;
        for (key = 0; key < KEYS && step % 50 == 0; key++) {
            assert_int_equal(u64map_get(&map, key), model[key]);
            count += model[key] != 0;
        }
        assert_true(step % 50 || map.count == count);
    }
}

static size_t live_values;

static void free_value(struct shared *value)
{
    live_values--;
    free(value);
}

TEST(range_maps_and_their_copies_agree_with_arrays)
{
    enum { MAPS = 4, ADDRESSES = 200 };
    struct range_map maps[MAPS] = {0};
    struct shared *model[MAPS][ADDRESSES] = {0};
    uint64_t seed = 2;
    for (int step = 0; step < 5000; step++) {
        size_t which = random_below(&seed, MAPS), other = (which + 1) % MAPS;
        uint64_t start = random_below(&seed, ADDRESSES - 1), action = random_below(&seed, 20);
        uint64_t end = start + 1 + random_below(&seed, MIN(ADDRESSES - start - 1, 30));
        struct shared *value = NULL;
        if (action == 0) {
            range_map_free(&maps[which]);
            maps[which] = range_map_copy(&maps[other]);
            memcpy(model[which], model[other], sizeof model[which]);
            end = start;
        } else if (action < 4) {
            range_map_erase(&maps[which], start, end);
        } else {
            value = xmemdup(&(struct shared){.free = free_value}, sizeof *value);
            live_values++;
            range_map_set(&maps[which], (struct range){start, end, value});
        }
        while (start < end)
            model[which][start++] = value;
        for (size_t map = 0; map < MAPS; map++) {
            for (uint64_t address = 0; address < ADDRESSES; address++) {
                const struct range *range = range_map_find(&maps[map], address);
                assert_ptr_equal(range ? range->value : NULL, model[map][address]);
            }
        }
    }
    for (size_t map = 0; map < MAPS; map++)
        range_map_free(&maps[map]);
    assert_int_equal(live_values, 0);
}

TEST(sorting_orders_by_key_and_keeps_ties_in_order)
{
    struct item {
        uint64_t key, place, padding;
    };
    AUTO(vec) VEC(struct item) items = {0};
    uint64_t seed = 3, sum = 0;
    for (uint64_t place = 0; place < 10000; place++) {
        uint64_t key = random_below(&seed, 50) << random_below(&seed, 58);
        VEC_PUSH(items, (struct item){key, place, 0});
        sum += key ^ place;
    }
    VEC_SORT_BY(items, .key);
    VEC_FOR (item, items) {
        sum -= item->key ^ item->place;
        if (item > items.items)
            assert_true(item[-1].key < item->key ||
                        (item[-1].key == item->key && item[-1].place < item->place));
        size_t up_to = COUNT_UP_TO(items.items, items.count, .key, item->key);
        assert_true(items.items[up_to - 1].key == item->key);
        assert_true(up_to == items.count || items.items[up_to].key > item->key);
    }
    assert_int_equal(sum, 0);
}

TEST(equal_strings_are_one_pointer)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    const char *hot = string_pool_add(&pool, "hot_a", 3);
    assert_string_equal(hot, "hot");
    assert_ptr_equal(string_pool_add(&pool, "hot\0junk", 8), hot);
    assert_ptr_not_equal(string_pool_add(&pool, "hot_a", 5), hot);
    assert_string_equal(string_pool_add(&pool, NULL, 0), "");
}

TEST_MAIN(cmocka_unit_test(hash_map_agrees_with_an_array),
          cmocka_unit_test(range_maps_and_their_copies_agree_with_arrays),
          cmocka_unit_test(sorting_orders_by_key_and_keeps_ties_in_order),
          cmocka_unit_test(equal_strings_are_one_pointer))
