/* What goes into a .jbp file comes out of it; and from a damaged one, nothing else does. */
#include "collect.h"
#include "unit.h"

#include "base/file.h"
#include "formats/jbp.h"
#include "model/builder.h"
#include "record/stack_table.h"

#include <glob.h>
#include <sys/mman.h>

enum { SAMPLES = 3000, SAMPLES_PER_BLOCK = 250, START_NS = 5000000 };

struct tee {
    struct event_sink sink, *first, *second;
};

static void emit_twice(struct event_sink *sink, const struct event *event)
{
    struct tee *tee = (struct tee *)sink;
    tee->first->emit(tee->first, event);
    tee->second->emit(tee->second, event);
}

static void emit_facts(struct event_sink *sink)
{
    EMIT(sink, EVENT_RECORDING, 7, .recording = {"node a b", "perf", 1001001, 1799999999, true});
    EMIT(sink, EVENT_PROCESS, 8, .process = {0, 4194303, NO_ID, 62, "node"});
    EMIT(sink, EVENT_THREAD, 0, .thread = {0, 0, 77, "w\xff\n"});
    EMIT(sink, EVENT_MODULE, 0, .module = {3, MODULE_KERNEL, "[kernel]", "00ff"});
    EMIT(sink, EVENT_MAPPING, 9, .mapping = {0, 3, UINT64_MAX - 9, 8, 1, true});
    EMIT(sink, EVENT_SAMPLES_LOST, 0, .lost_count = 12);
    EMIT(sink, EVENT_NOTE, 0, .note = {NOTE_INFO, "hello"});
    EMIT(sink, EVENT_SYMBOL, 0, .symbol = {3, 1, 2, "do_syscall"});
    const struct source_line lines[] = {{0, 9, "a.js"}, {4, 3, "a.js"}, {4, 70000, "b.js"}};
    EMIT(sink, EVENT_CODE_LOAD, 30, .load = {0, 0x7f0000001000, 4, "f", .lines = lines, 3});
    EMIT(sink, EVENT_CODE_LOAD, 20, .load = {0, 0x1000, 0, "", true, .earliest_ns = 15});
    EMIT(sink, EVENT_CODE_MOVE, 40, .move = {0, 0x7f0000001000, 0x2000, 4});
    EMIT(sink, EVENT_CODE_UNLOAD, 50, .unload = {0, 0x2000, 4});
    EMIT(sink, EVENT_CODE_BYTES, 35, .bytes = {0, 0x7f0000001000, 4, (const uint8_t *)"\0\1\2\3"});
}

/* Random walks in a small call graph, so that stacks and calls both repeat and are new. */
static void emit_samples(struct event_sink *sink, struct jbp_writer *writer)
{
    CLEANUP(stack_table_free) struct stack_table table = {.sink = sink};
    for (uint64_t i = 0, seed = 5; i < SAMPLES; i++) {
        if (i == SAMPLES * 2 / 3 + 7)
            stack_table_forget(&table);
        struct stack_event frame = {.root = random_below(&seed, 3), .address = i % 2};
        uint32_t stack = stack_table_add(&table, frame);
        uint64_t depth = 1 + random_below(&seed, 12), inferred = random_below(&seed, depth + 1);
        for (; depth; depth--) {
            uint64_t callee = hash_u64(frame.address + random_below(&seed, 1 + i / 500)) % 400;
            frame = (struct stack_event){stack, 0, callee << (callee % 55)};
            stack = stack_table_add(&table, frame);
        }
        if (i % 97 == 0)
            stack_table_add(&table, (struct stack_event){.parent = stack, .address = i});
        EMIT(sink, EVENT_SAMPLE, START_NS + i * 1000,
             .sample = {i % 5, stack, i % 7 == 0, inferred});
        if (i % SAMPLES_PER_BLOCK == 0)
            assert_int_equal(jbp_writer_flush(writer), 0);
    }
}

static struct source_file write_file(struct collector *written)
{
    AUTO(close) int fd = memfd_create("profile", 0);
    struct jbp_writer *writer = jbp_writer_new(fd);
    struct tee tee = {{emit_twice}, jbp_writer_sink(writer), &written->sink};
    emit_facts(&tee.sink);
    emit_samples(&tee.sink, writer);
    assert_int_equal(jbp_writer_finish(writer), 0);
    AUTO(free) char *path = xformat("/proc/self/fd/%d", fd);
    struct source_file file = {.path = "x.jbp"};
    file.data = (const uint8_t *)file_read_text(path, &file.size);
    return file;
}

/* For each sample, by its place in time, a hash of all that it says; 0 if it is missing. */
static size_t digest_samples(const struct collector *seen, uint64_t digests[SAMPLES])
{
    AUTO(vec) VEC(uint64_t) stacks = {0};
    size_t count = 0;
    memset(digests, 0, SAMPLES * sizeof *digests);
    VEC_GROW_TO(stacks, 1);
    VEC_FOR (event, seen->events) {
        if (event->kind == EVENT_FORGET_STACKS) {
            stacks.count = 1;
        } else if (event->kind == EVENT_STACK) {
            const struct stack_event *stack = &event->stack;
            uint64_t above = stacks.items[stack->parent] + stack->root;
            VEC_PUSH(stacks, hash_u64(hash_u64(above + 1) + stack->address));
        } else if (event->kind == EVENT_SAMPLE) {
            const struct sample_event *sample = &event->sample;
            assert_in_range(event->time_ns, START_NS, START_NS + (SAMPLES - 1) * 1000);
            digests[(event->time_ns - START_NS) / 1000] =
                stacks.items[sample->stack] + sample->thread * 2ULL + sample->is_waiting +
                hash_u64(sample->inferred_frames);
            count++;
        }
    }
    return count;
}

TEST(every_kind_of_event_comes_back)
{
    CLEANUP(collector_free) struct collector written = collector_new(), read = collector_new();
    struct source_file file = write_file(&written);
    assert_true(jbp_format.recognises(file.data, file.size));
    assert_null(jbp_format.read(&file, &read.sink));
    free((void *)file.data);

    const struct recording_event *recording = &collector_get(&read, EVENT_RECORDING, 0)->recording;
    assert_string_equal(recording->command, "node a b");
    assert_true(recording->period_ns == 1001001 && recording->counts_waiting);
    const struct process_event *process = &collector_get(&read, EVENT_PROCESS, 0)->process;
    assert_true(process->pid == 4194303 && process->forked_from == NO_ID && process->machine == 62);
    assert_string_equal(collector_get(&read, EVENT_THREAD, 0)->thread.name, "w\xff\n");
    assert_string_equal(collector_get(&read, EVENT_MODULE, 0)->module.build_id, "00ff");
    assert_true(collector_get(&read, EVENT_MAPPING, 0)->mapping.address == UINT64_MAX - 9);
    assert_string_equal(collector_get(&read, EVENT_SYMBOL, 0)->symbol.name, "do_syscall");
    assert_int_equal(collector_get(&read, EVENT_SAMPLES_LOST, 0)->lost_count, 12);
    assert_int_equal(collector_count(&read, EVENT_NOTE), 1);
    const struct code_load_event *load = &collector_get(&read, EVENT_CODE_LOAD, 0)->load;
    assert_true(load->address == 0x7f0000001000 && load->line_count == 3);
    assert_true(load->lines[1].line == 3 && load->lines[2].offset == 4);
    assert_string_equal(load->lines[2].file, "b.js");
    const struct event *line = collector_get(&read, EVENT_CODE_LOAD, 1);
    assert_true(line->time_ns == 20 && line->load.is_undated && line->load.earliest_ns == 15);
    assert_true(collector_get(&read, EVENT_CODE_MOVE, 0)->move.from == 0x7f0000001000);
    assert_int_equal(collector_get(&read, EVENT_CODE_UNLOAD, 0)->time_ns, 50);
    assert_memory_equal(collector_get(&read, EVENT_CODE_BYTES, 0)->bytes.bytes, "\0\1\2\3", 4);

    uint64_t expected[SAMPLES], found[SAMPLES];
    assert_int_equal(digest_samples(&written, expected), SAMPLES);
    assert_int_equal(digest_samples(&read, found), SAMPLES);
    assert_memory_equal(found, expected, sizeof found);
}

/* Returns how many samples it gives; each must be one that was written. */
static size_t read_damaged(const struct source_file *file, const uint64_t expected[SAMPLES])
{
    CLEANUP(collector_free) struct collector read = collector_new();
    AUTO(error_free) struct error *error = jbp_format.read(file, &read.sink);
    uint64_t found[SAMPLES];
    size_t count = digest_samples(&read, found);
    for (size_t i = 0; i < SAMPLES; i++)
        assert_true(!found[i] || found[i] == expected[i]);
    if (error)
        assert_non_null(strstr(error->what, "offset"));
    else if (count < SAMPLES)
        assert_true(collector_count_notes(&read, NOTE_WARNING, "offset") > 0);

    struct profile_builder *builder = profile_builder_new();
    error_free(jbp_format.read(file, profile_builder_sink(builder)));
    AUTO(profile_close) struct profile *profile = profile_builder_finish(builder);
    assert_int_equal(profile->samples.count, count);
    return count;
}

TEST(a_torn_file_gives_every_whole_block)
{
    CLEANUP(collector_free) struct collector written = collector_new();
    struct source_file file = write_file(&written);
    uint64_t expected[SAMPLES];
    size_t count = digest_samples(&written, expected);
    for (; file.size > 8; file.size -= MIN(file.size - 8, 61)) {
        size_t left = read_damaged(&file, expected);
        assert_in_range(count - left, 0, SAMPLES_PER_BLOCK + 7);
        count = left;
    }
    assert_int_equal(count, 0);
    free((void *)file.data);
}

TEST(damage_in_the_middle_loses_some_samples_and_falsifies_none)
{
    CLEANUP(collector_free) struct collector written = collector_new();
    struct source_file file = write_file(&written);
    uint64_t expected[SAMPLES], seed = 6;
    digest_samples(&written, expected);
    for (int round = 0; round < 200; round++) {
        AUTO(free) uint8_t *copy = xmemdup(file.data, file.size);
        size_t at = 12 + random_below(&seed, file.size - 12), removed = round % 3 == 0;
        copy[at] ^= 1 + random_below(&seed, 255);
        memmove(copy + at, copy + at + removed, file.size - at - removed);
        size_t count =
            read_damaged(&(struct source_file){"x", copy, file.size - removed}, expected);
        /* A new table of stacks begins two thirds in, so at least one side of that is whole. */
        assert_true(count >= SAMPLES / 3 - 8);
    }
    free((void *)file.data);
}

TEST(a_later_version_is_refused_by_name)
{
    CLEANUP(collector_free) struct collector seen = collector_new();
    const struct source_file file = {"x.jbp", (const uint8_t *)"\x89JBP\r\n\x1a\n\x63\0\0\0", 12};
    AUTO(error_free) struct error *error = jbp_format.read(&file, &seen.sink);
    assert_non_null(strstr(error->what, "version 99"));
}

/* A new kind needs one more stored profile. Those that are there never change. */
TEST(the_stored_profiles_hold_every_kind_of_event)
{
    CLEANUP(collector_free) struct collector seen = collector_new();
    CLEANUP(globfree) glob_t stored;
    assert_int_equal(glob(TESTS_SOURCE_DIR "/data/jbp-*/*.jbp", 0, NULL, &stored), 0);
    for (size_t i = 0; i < stored.gl_pathc; i++) {
        const char *format;
        assert_null(source_read(stored.gl_pathv[i], &seen.sink, &format));
    }
    for (enum event_kind kind = 0; kind <= EVENT_END; kind++)
        if (!collector_count(&seen, kind))
            fail_msg("no stored profile has an event of kind %d", kind);
}

TEST_MAIN(cmocka_unit_test(every_kind_of_event_comes_back),
          cmocka_unit_test(the_stored_profiles_hold_every_kind_of_event),
          cmocka_unit_test(a_torn_file_gives_every_whole_block),
          cmocka_unit_test(damage_in_the_middle_loses_some_samples_and_falsifies_none),
          cmocka_unit_test(a_later_version_is_refused_by_name))
