#include "unit.h"

#include "base/file.h"
#include "formats/pypy_log.h"

#include <string.h>
#include <zstd.h>

enum { SAMPLE_BYTES = 259327, ROUNDS = 150, CHANGES = 40 };

struct checker {
    struct event_sink sink;
    uint64_t last_ns, loads, checksum;
};

static void check_load(struct checker *checker, const struct code_load_event *load)
{
    checker->loads++;
    assert_true(load->size > 0 && load->address + load->size > load->address);
    for (size_t i = 0; load->bytes && i < load->size; i++)
        checker->checksum += load->bytes[i];
    for (size_t i = 0; i < load->line_count; i++)
        assert_true(load->lines[i].offset <= load->size);
    for (size_t i = 0; i < load->details->note_count; i++)
        assert_true(load->details->notes[i].offset <= load->size);
}

static void check(struct event_sink *sink, const struct event *event)
{
    struct checker *checker = (struct checker *)sink;
    if (event->kind == EVENT_CODE_LOAD)
        check_load(checker, &event->load);
    if (event->kind == EVENT_CODE_LOAD || event->kind == EVENT_CODE_PATCH ||
        event->kind == EVENT_CODE_UNLOAD) {
        assert_true(event->time_ns > checker->last_ns);
        checker->last_ns = event->time_ns;
    }
}

static void damage(uint8_t *text, size_t size, uint64_t *seed)
{
    static const char alphabet[] = "0123456789abcdef{}[]()'+@:#~ \n\033";
    size_t at = random_below(seed, size), from = random_below(seed, size);
    size_t length = random_below(seed, 8000);
    if (random_below(seed, 2))
        text[at] = (uint8_t)alphabet[random_below(seed, sizeof alphabet)];
    else
        memmove(text + at, text + from, MIN(length, size - MAX(at, from)));
}

TEST(whatever_the_damage_events_are_sound_and_in_order)
{
    size_t packed_size;
    AUTO(free)
    char *packed = file_read_text(TESTS_SOURCE_DIR "/data/pypy-bridges.log.zst", &packed_size);
    AUTO(free) uint8_t *sample = xmalloc(SAMPLE_BYTES);
    assert_int_equal(ZSTD_decompress(sample, SAMPLE_BYTES, packed, packed_size), SAMPLE_BYTES);
    uint64_t seed = 1, loads = 0;
    for (int round = 0; round < ROUNDS; round++) {
        size_t size = SAMPLE_BYTES - (round % 2 ? random_below(&seed, SAMPLE_BYTES) : 0);
        AUTO(free) uint8_t *text = memcpy(xmalloc(size), sample, size);
        for (int i = 0; i < round % CHANGES; i++)
            damage(text, size, &seed);
        struct checker checker = {.sink = {check}};
        error_free(pypy_log_format.read(&(struct source_file){"log", text, size}, &checker.sink));
        loads += checker.loads;
    }
    assert_true(loads > (uint64_t)ROUNDS * 20);
}

TEST_MAIN(cmocka_unit_test(whatever_the_damage_events_are_sound_and_in_order))
