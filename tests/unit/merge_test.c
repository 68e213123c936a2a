#include "unit.h"

#include "base/clock.h"
#include "formats/jbp.h"
#include "model/profile.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum { PID = 7, CODE = 0x100000, CODE_SIZE = 0x100, MAX_FILES = 4 };

#define BOOT_NS (1700000000 * NS_PER_S)

/* One process that runs at CODE. Without samples, it is a file of code alone. */
struct run {
    const char *name; /* Of its code, or NULL. */
    unsigned samples, period_ms;
    uint64_t start_s, boot_s;
    uint32_t pid;
    uint64_t code;
    bool is_damaged; /* It lost code events after its first. */
};

struct inputs {
    char directory[32];
    char *paths[MAX_FILES + 1];
    size_t count;
    struct profile *profile;
};

static void inputs_free(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        unlink(inputs->paths[i]);
        free(inputs->paths[i]);
    }
    rmdir(inputs->directory);
    profile_close(inputs->profile);
}

#define INPUTS(name)                                                                               \
    CLEANUP(inputs_free) struct inputs name = {.directory = "/tmp/merge-XXXXXX"};                  \
    assert_non_null(mkdtemp((name).directory))

static int create(struct inputs *inputs, const char *name)
{
    char *path = inputs->paths[inputs->count++] = xformat("%s/%s", inputs->directory, name);
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static void emit_samples(struct event_sink *sink, const struct run *run, uint64_t start_ns)
{
    uint64_t period_ns = (run->period_ms ? run->period_ms : 1) * NS_PER_MS;
    EMIT(sink, EVENT_RECORDING, start_ns,
         .recording = {"app", "perf", period_ns, BOOT_NS + run->boot_s * NS_PER_S + start_ns});
    EMIT(sink, EVENT_THREAD, start_ns, .thread = {0, 0, PID, "main"});
    EMIT(sink, EVENT_MODULE, 0, .module = {0, MODULE_MEMORY, "anonymous", ""});
    EMIT(sink, EVENT_MAPPING, start_ns, .mapping = {0, 0, run->code, CODE_SIZE});
    EMIT(sink, EVENT_STACK, 0, .stack = {0});
    EMIT(sink, EVENT_STACK, 0, .stack = {1, .address = run->code});
    for (unsigned i = 1; i <= run->samples; i++)
        EMIT(sink, EVENT_SAMPLE, start_ns + i * period_ns, .sample = {0, 2});
}

#define ADD_RUN(inputs, ...) add_run(inputs, (struct run){__VA_ARGS__})

static void add_run(struct inputs *inputs, struct run run)
{
    AUTO(close) int fd = create(inputs, (char[]){(char)('a' + inputs->count), 0});
    struct jbp_writer *writer = jbp_writer_new(fd);
    struct event_sink *sink = jbp_writer_sink(writer);
    uint64_t start_ns = (100 + run.start_s) * NS_PER_S;
    run.code = run.code ? run.code : CODE;
    EMIT(sink, EVENT_PROCESS, start_ns, .process = {0, run.pid ? run.pid : PID, NO_ID, 0, "app"});
    if (run.name)
        EMIT(sink, EVENT_CODE_LOAD, start_ns, .load = {0, run.code, CODE_SIZE, run.name});
    if (run.is_damaged)
        EMIT(sink, EVENT_CODE_LOST, 0, .lost_process = NO_ID);
    if (run.samples)
        emit_samples(sink, &run, start_ns);
    assert_int_equal(jbp_writer_finish(writer), 0);
}

/* As --every leaves of a second in which the program slept. */
static void add_idle_period(struct inputs *inputs, uint64_t start_ms)
{
    AUTO(close) int fd = create(inputs, (char[]){(char)('a' + inputs->count), 0});
    struct jbp_writer *writer = jbp_writer_new(fd);
    struct event_sink *sink = jbp_writer_sink(writer);
    uint64_t start_ns = 100 * NS_PER_S + start_ms * NS_PER_MS;
    EMIT(sink, EVENT_RECORDING, start_ns,
         .recording = {"app", "perf", NS_PER_MS, BOOT_NS + start_ns});
    emit_note(sink, NOTE_INFO, "lines are left out");
    EMIT(sink, EVENT_END, start_ns + NS_PER_S, );
    assert_int_equal(jbp_writer_finish(writer), 0);
}

static void add_map(struct inputs *inputs, const char *file, const char *name, uint64_t written_ns)
{
    AUTO(close) int fd = create(inputs, file);
    dprintf(fd, "%x %x %s\n", CODE, CODE_SIZE, name);
    struct timespec written = timespec_of_ns(written_ns);
    assert_int_equal(futimens(fd, (struct timespec[]){written, written}), 0);
}

static const struct profile *merged(struct inputs *inputs)
{
    if (!inputs->profile)
        assert_null(profile_open_merged((const char *const *)inputs->paths, &inputs->profile));
    return inputs->profile;
}

static size_t samples_in(struct inputs *inputs, const char *name)
{
    const struct profile *profile = merged(inputs);
    size_t count = 0;
    VEC_FOR (sample, profile->samples)
        count +=
            !strcmp(profile->functions.items[stack_function(profile, sample->stack)].name, name);
    return count;
}

static bool has_warned(struct inputs *inputs, const char *part)
{
    const struct profile *profile = merged(inputs);
    VEC_FOR (note, profile->notes)
        if (note->level == NOTE_WARNING && strstr(note->text, part))
            return true;
    return false;
}

static uint64_t duration_ms(struct inputs *inputs)
{
    return (merged(inputs)->end_ns - merged(inputs)->start_ns) / NS_PER_MS;
}

TEST(two_boots_with_the_same_pid_time_and_address_keep_their_own_names)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, "first", .samples = 30);
    ADD_RUN(&inputs, "second", .samples = 20, .boot_s = 500);
    ADD_RUN(&inputs, .samples = 10, .boot_s = 900);
    assert_int_equal(samples_in(&inputs, "first"), 30);
    assert_int_equal(samples_in(&inputs, "second"), 20);
    assert_int_equal(merged(&inputs)->threads.count, 3);
    assert_int_equal(merged(&inputs)->notes.count, 0);
    assert_int_equal(duration_ms(&inputs), 60);
}

TEST(one_function_adds_up_and_the_gap_between_runs_is_closed)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, "work", .samples = 30, .start_s = 3600);
    ADD_RUN(&inputs, "work", .samples = 20, .pid = 8, .code = 0x200000);
    assert_int_equal(samples_in(&inputs, "work"), 50);
    assert_int_equal(merged(&inputs)->functions.count, 1);
    assert_int_equal(duration_ms(&inputs), 50);
}

TEST(runs_at_the_same_time_keep_their_places)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, "late", .samples = 1500, .start_s = 1, .pid = 8);
    ADD_RUN(&inputs, "early", .samples = 2000);
    assert_int_equal(duration_ms(&inputs), 2500);
    assert_int_equal(merged(&inputs)->realtime_ns, BOOT_NS + 100 * NS_PER_S);
}

TEST(idle_periods_keep_their_places_and_their_note_is_given_once)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, "work", .samples = 2000);
    add_idle_period(&inputs, 100);
    add_idle_period(&inputs, 1500);
    assert_int_equal(duration_ms(&inputs), 2500);
    assert_int_equal(merged(&inputs)->notes.count, 1);
}

TEST(one_process_recorded_twice_at_once_is_pointed_out)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, "work", .samples = 2000);
    ADD_RUN(&inputs, "work", .samples = 10, .start_s = 1);
    assert_true(has_warned(&inputs, "counts twice"));
}

TEST(samples_are_weighed_by_their_periods)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, "slow", .samples = 100, .period_ms = 7);
    ADD_RUN(&inputs, "fast", .samples = 100, .period_ms = 2, .start_s = 60);
    assert_int_equal(merged(&inputs)->period_ns, 2 * NS_PER_MS);
    assert_int_equal(samples_in(&inputs, "slow"), 350);
    assert_int_equal(samples_in(&inputs, "fast"), 100);
    assert_true(has_warned(&inputs, "counts as 3.5"));
}

TEST(a_map_names_the_samples_of_its_own_process_alone)
{
    INPUTS(inputs);
    add_map(&inputs, "perf-7.map", "work", BOOT_NS + 101 * NS_PER_S);
    ADD_RUN(&inputs, .samples = 30);
    ADD_RUN(&inputs, .samples = 20, .pid = 8);
    assert_int_equal(samples_in(&inputs, "work"), 30);
    assert_int_equal(merged(&inputs)->processes.count, 2);
    assert_int_equal(merged(&inputs)->notes.count, 0);
}

TEST(a_map_that_is_older_than_the_process_names_nothing)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, .samples = 30);
    add_map(&inputs, "perf-7.map", "stale", BOOT_NS + 99 * NS_PER_S + 1);
    assert_int_equal(samples_in(&inputs, "stale"), 0);
    assert_true(has_warned(&inputs, "perf-7.map names no samples"));
}

TEST(a_map_that_fits_two_recordings_names_neither)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, .samples = 30);
    ADD_RUN(&inputs, .samples = 30, .start_s = 60);
    add_map(&inputs, "perf-7.map", "whose", BOOT_NS + 200 * NS_PER_S);
    assert_int_equal(samples_in(&inputs, "whose"), 0);
}

TEST(dated_code_joins_the_process_that_lived_then)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, .samples = 30);
    ADD_RUN(&inputs, .samples = 20, .start_s = 60);
    ADD_RUN(&inputs, "later", .start_s = 60);
    assert_int_equal(samples_in(&inputs, "later"), 20);
}

TEST(code_in_other_memory_is_of_another_process)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, .samples = 30);
    ADD_RUN(&inputs, "elsewhere", .code = 0x200000);
    assert_int_equal(merged(&inputs)->processes.count, 2);
}

TEST(code_that_the_recording_has_already_counts_once)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, "work", .samples = 30);
    ADD_RUN(&inputs, "work", .is_damaged = true);
    add_map(&inputs, "perf-7.map", "work", BOOT_NS + 101 * NS_PER_S);
    assert_int_equal(merged(&inputs)->codes.count, 1);
    assert_int_equal(samples_in(&inputs, "work"), 30);
}

TEST(damage_costs_only_its_own_file_its_names)
{
    INPUTS(inputs);
    ADD_RUN(&inputs, "sound", .samples = 30);
    ADD_RUN(&inputs, "damaged", .samples = 20, .pid = 8, .is_damaged = true);
    assert_int_equal(samples_in(&inputs, "sound"), 30);
    assert_int_equal(samples_in(&inputs, "damaged"), 0);
}

TEST(equal_maps_of_two_processes_are_no_copies)
{
    INPUTS(inputs);
    add_map(&inputs, "perf-7.map", "work", BOOT_NS);
    add_map(&inputs, "perf-8.map", "work", BOOT_NS);
    add_map(&inputs, "perf-7.map.copy", "work", BOOT_NS);
    assert_int_equal(merged(&inputs)->codes.count, 2);
    assert_true(has_warned(&inputs, "perf-7.map.copy holds the same as"));
}

TEST_MAIN(cmocka_unit_test(two_boots_with_the_same_pid_time_and_address_keep_their_own_names),
          cmocka_unit_test(one_function_adds_up_and_the_gap_between_runs_is_closed),
          cmocka_unit_test(runs_at_the_same_time_keep_their_places),
          cmocka_unit_test(idle_periods_keep_their_places_and_their_note_is_given_once),
          cmocka_unit_test(one_process_recorded_twice_at_once_is_pointed_out),
          cmocka_unit_test(samples_are_weighed_by_their_periods),
          cmocka_unit_test(a_map_names_the_samples_of_its_own_process_alone),
          cmocka_unit_test(a_map_that_is_older_than_the_process_names_nothing),
          cmocka_unit_test(a_map_that_fits_two_recordings_names_neither),
          cmocka_unit_test(dated_code_joins_the_process_that_lived_then),
          cmocka_unit_test(code_in_other_memory_is_of_another_process),
          cmocka_unit_test(code_that_the_recording_has_already_counts_once),
          cmocka_unit_test(damage_costs_only_its_own_file_its_names),
          cmocka_unit_test(equal_maps_of_two_processes_are_no_copies))
