#include "model/builder.h"
#include "model/live/history.h"
#include "model/live/replay.h"
#include "report/figure.h"
#include "report/top/monitor.h"
#include "unit.h"

enum { BASE = 0x10000, SLOT_BYTES = 64, START_NS = 1000 };

static bool is_first_process(uint32_t id)
{
    return id == 100;
}

static void start_process(struct event_sink *sink, uint32_t id, uint32_t parent, uint64_t time_ns)
{
    EMIT(sink, EVENT_PROCESS, time_ns, .process = {id, 100 + id, parent, 0, "jit"});
    EMIT(sink, EVENT_THREAD, 0, .thread = {id, id, 100 + id, "main"});
}

/* Each stream numbers its own stacks. */
struct stream {
    struct event_sink sink, *to[2];
    uint32_t stacks;
};

static void forward(struct event_sink *sink, const struct event *event)
{
    struct stream *stream = (struct stream *)sink;
    for (size_t i = 0; i < COUNT_OF(stream->to) && stream->to[i]; i++)
        stream->to[i]->emit(stream->to[i], event);
}

static struct stream begin(struct event_sink *first, struct event_sink *second)
{
    struct stream stream = {{forward}, .to = {first, second}};
    EMIT(&stream.sink, EVENT_RECORDING, START_NS, .recording = {"jit", "perf", .period_ns = 1});
    start_process(&stream.sink, 0, NO_ID, START_NS);
    return stream;
}

static void load(struct stream *stream, uint32_t process, uint64_t address, uint64_t size,
                 uint64_t time_ns)
{
    EMIT(&stream->sink, EVENT_CODE_LOAD, time_ns,
         .load = {process, address, size, .name = figure_of("f%d", (int)time_ns).text});
}

static void sample(struct stream *stream, uint32_t process, uint64_t address, uint64_t time_ns)
{
    if (stream->stacks > 200) {
        EMIT(&stream->sink, EVENT_FORGET_STACKS, 0, );
        stream->stacks = 0;
    }
    EMIT(&stream->sink, EVENT_STACK, 0, .stack = {0, ROOT_THREAD, process});
    EMIT(&stream->sink, EVENT_STACK, 0,
         .stack = {.parent = stream->stacks + 1, .address = address});
    stream->stacks += 2;
    EMIT(&stream->sink, EVENT_SAMPLE, time_ns,
         .sample = {.thread = process, .stack = stream->stacks});
}

static const char *name_of(const struct profile *profile, const struct sample *sample)
{
    return profile->functions.items[stack_function(profile, sample->stack)].name;
}

static bool always(uint32_t id)
{
    return id != 0;
}

static void act_at_random(struct stream *stream, uint64_t *seed, uint32_t processes,
                          uint64_t time_ns)
{
    enum { SLOTS = 40 };
    uint32_t process = (uint32_t)random_below(seed, processes);
    uint64_t address = BASE + SLOT_BYTES * random_below(seed, SLOTS);
    uint64_t choice = random_below(seed, 20), size = SLOT_BYTES * (1 + random_below(seed, 3));
    if (choice < 3)
        load(stream, process, address, size, time_ns);
    else if (choice == 3)
        EMIT(&stream->sink, EVENT_CODE_UNLOAD, time_ns, .unload = {process, address, size});
    else if (choice == 4)
        EMIT(&stream->sink, EVENT_CODE_MOVE, time_ns,
             .move = {process, address, BASE + SLOT_BYTES * random_below(seed, SLOTS), size});
    else
        sample(stream, process, address + 8, time_ns);
}

TEST(samples_get_the_names_that_the_whole_recording_gives_them)
{
    enum { STEPS = 6000, STEP_NS = 10, STEPS_PER_REFRESH = 100, STEPS_PER_FORK = 1450 };
    for (uint64_t first_seed = 1; first_seed <= 5; first_seed++) {
        struct history *history = history_new(always);
        struct profile_builder *builder = profile_builder_new();
        struct stream stream = begin(history_sink(history), profile_builder_sink(builder));
        char **live_names = xcalloc(STEPS + 1, sizeof *live_names);
        uint64_t seed = first_seed;
        uint32_t processes = 1;
        for (uint64_t step = 1; step <= STEPS; step++) {
            uint64_t time_ns = START_NS + step * STEP_NS;
            if (step % STEPS_PER_FORK == 0) {
                start_process(&stream.sink, processes, processes / 2, time_ns);
                processes++;
            } else {
                act_at_random(&stream, &seed, processes, time_ns);
            }
            if (step % STEPS_PER_REFRESH)
                continue;
            AUTO(profile_close) struct profile *recent = history_profile(history, time_ns, false);
            VEC_FOR (taken, recent->samples) {
                char **name = &live_names[(taken->time_ns - START_NS) / STEP_NS];
                free(*name);
                *name = xstrdup(name_of(recent, taken));
            }
            history_settle(history, time_ns - 70 * (uint64_t)STEP_NS);
        }
        AUTO(profile_close) struct profile *whole = profile_builder_finish(builder);
        assert_true(whole->samples.count > STEPS / 2);
        VEC_FOR (taken, whole->samples) {
            AUTO(free) char *name = live_names[(taken->time_ns - START_NS) / STEP_NS];
            assert_string_equal(name, name_of(whole, taken));
        }
        free((void *)live_names);
        history_free(history);
    }
}

/* As lines from one buffer: they have one time, and each lies over a part of the one before. */
static void load_overlapping(struct stream *stream, uint64_t address, uint64_t time_ns)
{
    for (int i = 0; i < 3; i++)
        EMIT(&stream->sink, EVENT_CODE_LOAD, time_ns,
             .load = {0, address + SLOT_BYTES * (uint64_t)i, 2 * (uint64_t)SLOT_BYTES,
                      .name = figure_of("f%d_%d", (int)time_ns, i).text});
}

TEST(replays_that_follow_each_other_name_every_sample_as_the_whole_recording_does)
{
    enum {
        STEPS = 6000,
        STEP_NS = 10,
        STEPS_PER_SETTLING = 20,
        STEPS_PER_REPLAY = 150,
        STEPS_PER_FORK = 1410
    };
    for (uint64_t first_seed = 1; first_seed <= 5; first_seed++) {
        struct history *history = history_new_for_replays(always);
        struct profile_builder *builder = profile_builder_new();
        struct stream stream = begin(history_sink(history), profile_builder_sink(builder));
        AUTO(vec) VEC(char *) names = {0};
        uint64_t seed = first_seed, time_ns = START_NS;
        uint32_t processes = 1;
        for (uint64_t step = 0; step < STEPS;) {
            struct profile_builder *part = profile_builder_new();
            struct replay *replay = replay_open(history, profile_builder_sink(part), time_ns, true);
            do {
                time_ns = START_NS + ++step * STEP_NS;
                if (step % STEPS_PER_FORK == 0) {
                    start_process(&stream.sink, processes, processes / 2, time_ns);
                    processes++;
                } else if (step % 37 == 0) {
                    load_overlapping(&stream, BASE + SLOT_BYTES * random_below(&seed, 30), time_ns);
                } else {
                    act_at_random(&stream, &seed, processes, time_ns);
                }
                if (step % STEPS_PER_SETTLING == 0)
                    history_settle(history, time_ns - 15 * (uint64_t)STEP_NS);
            } while (step % STEPS_PER_REPLAY);
            replay_close(replay);
            AUTO(profile_close) struct profile *profile = profile_builder_finish(part);
            VEC_FOR (taken, profile->samples)
                VEC_PUSH(names, xstrdup(name_of(profile, taken)));
        }
        AUTO(profile_close) struct profile *whole = profile_builder_finish(builder);
        assert_int_equal(names.count, whole->samples.count);
        for (size_t i = 0; i < names.count; i++) {
            assert_string_equal(names.items[i], name_of(whole, &whole->samples.items[i]));
            free(names.items[i]);
        }
        history_free(history);
    }
}

TEST(memory_does_not_grow_with_recompiles_or_with_processes_that_have_ended)
{
    struct history *history = history_new(is_first_process);
    struct stream stream = begin(history_sink(history), NULL);
    size_t early_bytes = 0;
    for (uint32_t round = 1; round <= 200; round++) {
        uint64_t time_ns = 100000 + 1000 * (uint64_t)round;
        start_process(&stream.sink, round, 0, time_ns);
        for (uint64_t i = 1; i <= 100; i++) {
            load(&stream, i % 2 ? round : 0, BASE + i * SLOT_BYTES, SLOT_BYTES, time_ns + i);
            sample(&stream, 0, BASE + i * SLOT_BYTES, time_ns + i);
        }
        history_settle(history, time_ns - 2000);
        early_bytes = round == 20 ? history_bytes(history) : early_bytes;
    }
    assert_in_range(history_bytes(history), 1, early_bytes * 5 / 4);
    history_free(history);
}

TEST(each_sample_and_compile_counts_once_and_a_late_name_still_counts)
{
    struct monitor monitor = monitor_of(300);
    struct stream stream = begin(history_sink(monitor.history), NULL);
    EMIT(&stream.sink, EVENT_THREAD, 0, .thread = {0, 0, (uint32_t)getpid(), "main"});
    for (uint64_t round = 0; round < 20; round++) {
        uint64_t time_ns = START_NS + 100 * round;
        sample(&stream, 0, BASE, time_ns + 20);
        monitor_refresh(&monitor, time_ns + 100);
        load(&stream, 0, BASE, SLOT_BYTES, time_ns + 10);
    }
    monitor_refresh(&monitor, START_NS + 2000);
    assert_int_equal(monitor.window.counts.samples, 3);
    assert_int_equal(monitor.window.counts.compiles, 3);
    CLEANUP(tally_clear) struct tally whole = monitor_whole(&monitor);
    assert_int_equal(whole.counts.samples, 20);
    assert_int_equal(whole.counts.named, 20);
    assert_int_equal(whole.counts.compiles, 20);
    assert_int_equal(whole.rows.count, 20);
    monitor_free(&monitor);
}

TEST(the_past_keeps_a_bounded_number_of_functions_and_the_hot_one_whole)
{
    enum { ROUNDS = 10, LOADS = 5000, ROUND_NS = 4 * LOADS };
    struct monitor monitor = monitor_of(ROUND_NS);
    struct stream stream = begin(history_sink(monitor.history), NULL);
    EMIT(&stream.sink, EVENT_THREAD, 0, .thread = {0, 0, (uint32_t)getpid(), "main"});
    load(&stream, 0, BASE - SLOT_BYTES, SLOT_BYTES, START_NS);
    uint64_t time_ns = START_NS;
    for (size_t i = 1; i <= (size_t)ROUNDS * LOADS; i++, time_ns += 4) {
        load(&stream, 0, BASE, SLOT_BYTES, time_ns + 1);
        sample(&stream, 0, BASE, time_ns + 2);
        sample(&stream, 0, BASE - 1, time_ns + 3);
        if (i % LOADS == 0)
            monitor_refresh(&monitor, time_ns + 4);
    }
    CLEANUP(tally_clear) struct tally whole = monitor_whole(&monitor);
    assert_int_equal(whole.counts.samples, 2 * ROUNDS * LOADS);
    assert_in_range(whole.rows.count, LOADS, 20000 + LOADS + 1);
    assert_string_equal(whole.rows.items[0].function.name, "f1000");
    assert_int_equal(whole.rows.items[0].self, ROUNDS * LOADS);
    monitor_free(&monitor);
}

TEST_MAIN(
    cmocka_unit_test(samples_get_the_names_that_the_whole_recording_gives_them),
    cmocka_unit_test(replays_that_follow_each_other_name_every_sample_as_the_whole_recording_does),
    cmocka_unit_test(memory_does_not_grow_with_recompiles_or_with_processes_that_have_ended),
    cmocka_unit_test(each_sample_and_compile_counts_once_and_a_late_name_still_counts),
    cmocka_unit_test(the_past_keeps_a_bounded_number_of_functions_and_the_hot_one_whole))
