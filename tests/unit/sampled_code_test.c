#include "formats/jbp.h"
#include "model/sampled_code.h"
#include "report/figure.h"
#include "unit.h"

#include <sys/mman.h>

enum { BASE = 0x10000, SLOT_BYTES = 64, SLOTS = 200, SAMPLED_EVERY = 7 };
enum { STEPS = 4000, STEP_NS = 10, STEPS_PER_FORK = 1100 };
enum { WITH_MAP_LINES = 1, WITH_LOSSES = 2, VARIANTS = 4 };

struct script {
    struct event_sink *sink;
    uint64_t seed, time_ns;
    unsigned variant;
    uint32_t processes, stacks;
};

static void start_process(struct script *script)
{
    uint32_t id = script->processes++;
    EMIT(script->sink, EVENT_PROCESS, script->time_ns,
         .process = {id, 100 + id, id ? id / 2 : NO_ID, 0, "jit"});
    EMIT(script->sink, EVENT_THREAD, 0, .thread = {id, id, 100 + id, "main"});
}

static void sample(struct script *script, uint32_t process)
{
    EMIT(script->sink, EVENT_STACK, 0, .stack = {0, ROOT_THREAD, process});
    script->stacks++;
    for (int depth = 0; depth < 2; depth++) {
        uint64_t slot = SAMPLED_EVERY * random_below(&script->seed, SLOTS / SAMPLED_EVERY);
        /* The first byte of a slot, or its last. */
        uint64_t address = BASE + SLOT_BYTES * slot + slot % 2 * (SLOT_BYTES - 1);
        EMIT(script->sink, EVENT_STACK, 0, .stack = {.parent = script->stacks, .address = address});
        script->stacks++;
    }
    EMIT(script->sink, EVENT_SAMPLE, script->time_ns,
         .sample = {.thread = process, .stack = script->stacks});
}

static void act_at_random(struct script *script)
{
    static const struct code_details details = {.tier = "", .file = ""};
    uint64_t *seed = &script->seed, time_ns = script->time_ns;
    uint32_t process = (uint32_t)random_below(seed, script->processes);
    uint64_t address = BASE + SLOT_BYTES * random_below(seed, SLOTS);
    uint64_t choice = random_below(seed, 1000), size = SLOT_BYTES * (1 + random_below(seed, 3));
    bool is_line = script->variant & WITH_MAP_LINES && choice < 100;
    if (choice < 400)
        EMIT(script->sink, EVENT_CODE_LOAD, time_ns,
             .load = {process, address, size, .name = figure_of("f%d", (int)time_ns).text,
                      .details = choice >= 390 ? &details : NULL, .is_undated = is_line,
                      .earliest_ns = is_line ? time_ns - STEP_NS : 0});
    else if (choice < 450)
        EMIT(script->sink, EVENT_CODE_UNLOAD, time_ns, .unload = {process, address, size});
    else if (choice < 465)
        EMIT(script->sink, EVENT_CODE_MOVE, time_ns,
             .move = {process, address, BASE + SLOT_BYTES * random_below(seed, SLOTS), size});
    else if (choice < 468 && script->variant & WITH_LOSSES)
        EMIT(script->sink, EVENT_CODE_LOST, 0, .lost_process = process);
    else
        sample(script, process);
}

static void write_recording(int fd, uint64_t seed, unsigned variant)
{
    struct jbp_writer *writer = jbp_writer_new(fd);
    struct script script = {jbp_writer_sink(writer), seed, .time_ns = 1000, .variant = variant};
    EMIT(script.sink, EVENT_RECORDING, script.time_ns,
         .recording = {"jit", "perf", .period_ns = 1});
    for (int step = 0; step < STEPS; step++, script.time_ns += STEP_NS)
        (step % STEPS_PER_FORK ? act_at_random : start_process)(&script);
    assert_int_equal(jbp_writer_finish(writer), 0);
}

static void assert_same_stack(const struct profile *part, uint32_t stack,
                              const struct profile *whole, uint32_t whole_stack)
{
    for (; whole_stack >= STACK_ROOT_COUNT; stack = part->stacks.items[stack].parent,
                                            whole_stack = whole->stacks.items[whole_stack].parent) {
        assert_string_equal(part->functions.items[stack_function(part, stack)].name,
                            whole->functions.items[stack_function(whole, whole_stack)].name);
        assert_int_equal(part->frames.items[part->stacks.items[stack].frame].offset,
                         whole->frames.items[whole->stacks.items[whole_stack].frame].offset);
    }
    assert_int_equal(stack, whole_stack);
}

TEST(every_frame_is_named_as_in_the_whole_profile_though_code_moves_and_goes)
{
    for (unsigned round = 0; round < 3 * VARIANTS; round++) {
        AUTO(close) int fd = memfd_create("recording", MFD_CLOEXEC);
        write_recording(fd, round + 1, round % VARIANTS);
        AUTO(free) char *path = xformat("/proc/self/fd/%d", fd);
        AUTO(profile_close) struct profile *whole = NULL;
        AUTO(profile_close) struct profile *part = NULL;
        assert_null(profile_open(path, &whole));
        assert_null(profile_open_sampled_code(path, &part));
        assert_true(whole->samples.count > STEPS / 3);
        assert_int_equal(part->samples.count, whole->samples.count);
        assert_true(round % VARIANTS & WITH_LOSSES ||
                    part->codes.count < whole->codes.count * 3 / 4);
        for (size_t i = 0; i < whole->samples.count; i++)
            assert_same_stack(part, part->samples.items[i].stack, whole,
                              whole->samples.items[i].stack);
    }
}

TEST_MAIN(cmocka_unit_test(every_frame_is_named_as_in_the_whole_profile_though_code_moves_and_goes))
