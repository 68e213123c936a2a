#include "lib/stats/tables.h"
#include "record/stats.h"
#include "unit.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { PLACES = 300, UNIT_BYTES = 16 };

/* Once all places are taken, each load unloads another. */
static void compile(uint64_t number)
{
    char name[32];
    snprintf(name, sizeof name, "f%d", (int)(number * 7 % 500));
    const void *start = (const void *)(uintptr_t)(0x10000 + number % PLACES * UNIT_BYTES);
    int64_t code = jb_code_load(name, start, UNIT_BYTES, NULL);
    jb_jit_report(&(struct jb_jit_event){sizeof(struct jb_jit_event), JB_JIT_DEOPTIMIZED,
                                         .code = code, .reason = name, .number = number});
}

static pid_t start_child(uint64_t compiles, bool keeps_compiling)
{
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (uint64_t number = 0; number < compiles; number++)
            compile(number);
        close(ready[1]);
        for (uint64_t number = compiles;; number++)
            keeps_compiling ? compile(number) : (void)pause();
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 0);
    close(ready[0]);
    return child;
}

static void end_child(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

/* Returns the number of compiles. */
static uint64_t read_one_moment(pid_t pid)
{
    AUTO(free) struct jbi_snapshot *snapshot = NULL;
    assert_null(stats_read(pid, &snapshot));
    const struct jb_snapshot *head = &snapshot->head;
    struct jb_totals sum = {0};
    uint64_t live_units = 0;
    for (size_t i = 0; i < head->function_count; i++) {
        const struct jb_function_stats *function = &snapshot->functions[i];
        jbi_totals_add(&sum, &function->totals);
        live_units += function->live_units;
        assert_string_equal(function->last_reason,
                            function->totals.deoptimizations ? function->name : "");
    }
    assert_memory_equal(&sum, &head->totals, sizeof sum);
    assert_int_equal(live_units, head->unit_count);
    assert_int_equal(sum.compiles - sum.frees, head->unit_count);
    assert_int_equal(sum.deoptimizations, head->event_count + head->missed_events);
    for (size_t i = 0; i < head->event_count; i++) {
        assert_int_equal(snapshot->events[i].jit.number, head->missed_events + i);
        assert_string_equal(snapshot->events[i].jit.name, snapshot->events[i].jit.reason);
    }
    return sum.compiles;
}

TEST(a_process_without_statistics_is_an_error_that_says_so)
{
    struct jbi_snapshot *snapshot;
    AUTO(error_free) struct error *error = stats_read(getpid(), &snapshot);
    assert_true(error && error->os_errno == ENODATA);
    assert_int_equal(jb_enable("stats"), 0);
}

TEST(a_blocked_child_is_read_apart_from_its_parent)
{
    pid_t child = start_child(5000, false);
    assert_int_equal(read_one_moment(child), 5000);
    assert_int_equal(read_one_moment(getpid()), 0);
    end_child(child);
}

TEST(a_process_that_is_busy_or_stopped_half_way_gives_one_moment)
{
    pid_t child = start_child(1, true);
    for (int i = 0; i < 30; i++) {
        uint64_t earlier = read_one_moment(child);
        kill(child, SIGSTOP);
        waitpid(child, NULL, WUNTRACED);
        assert_true(read_one_moment(child) >= earlier);
        kill(child, SIGCONT);
        usleep(200);
    }
    end_child(child);
}

TEST(damaged_tables_are_refused_or_read_within_bounds)
{
    for (uint64_t number = 0; number < 5; number++)
        compile(number);
    uint64_t seed = 1, size = jbi_tables->size, refusals = 0;
    for (int round = 0; round < 5000; round++) {
        AUTO(free) uint32_t *words = xmemdup(jbi_tables, size);
        for (int i = 0; i < 3;
             i++) /* Another word of theirs is often an offset, and makes a cycle. */
            words[random_below(&seed, size / 4)] = round % 2
                                                       ? words[random_below(&seed, size / 4)]
                                                       : (uint32_t)random_below(&seed, UINT32_MAX);
        AUTO(free) struct jbi_snapshot *snapshot = NULL;
        struct jbi_snapshot_request request = {(const void *)words, .size = size};
        refusals += jbi_snapshot_copy(&request, &snapshot) == -EBADMSG;
        for (size_t i = 0; snapshot && i < snapshot->head.event_count; i++)
            assert_true(strlen(snapshot->events[i].jit.reason) < size);
    }
    assert_in_range(refusals, 500, 4500);
}

TEST_MAIN(cmocka_unit_test(a_process_without_statistics_is_an_error_that_says_so),
          cmocka_unit_test(a_blocked_child_is_read_apart_from_its_parent),
          cmocka_unit_test(a_process_that_is_busy_or_stopped_half_way_gives_one_moment),
          cmocka_unit_test(damaged_tables_are_refused_or_read_within_bounds))
