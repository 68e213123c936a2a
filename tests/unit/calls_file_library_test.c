/* The reader on what the library itself leaves when its host is killed. */
#include "base/clock.h"
#include "calls_file_fixture.h"
#include "elf_fixture.h"
#include "formats/source.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

enum { NAP_MS = 5, PAUSE_MS = 50 };

static void nap(uint64_t ms)
{
    struct timespec time = timespec_of_ns(ms * NS_PER_MS);
    nanosleep(&time, NULL);
}

static void *run_worker(void *origin)
{
    jb_thread_begin("worker", (uintptr_t)origin);
    nap(NAP_MS);
    jb_leave(jb_enter_address((const void *)(uintptr_t)run_worker, JB_COMPILED));
    return NULL;
}

/* Its call of "main" is still open, and has waited for the worker since its last edge. */
static void run_host(const char *directory)
{
    setenv("JITBEACON_DIR", directory, 1);
    jb_enable("timed");
    jb_enter(jb_function("main", "app.duo", 1));
    for (int i = 0; i < 3; i++) {
        jb_token token = jb_enter_as(jb_function("work", "app.duo", 5), JB_INLINED);
        jb_count_allocation(jb_type("Pair"), 16);
        jb_leave(token);
    }
    jb_gc_end(jb_gc_begin(), NULL);
    void *origin = (void *)(uintptr_t)jb_thread_origin();
    jb_disable("timed");
    nap(PAUSE_MS);
    jb_enable("timed");
    pthread_t worker;
    if (pthread_create(&worker, NULL, run_worker, origin) == 0)
        pthread_join(worker, NULL);
    raise(SIGKILL);
}

TEST(all_that_a_killed_host_counted_is_read)
{
    AUTO(scratch_free) char *directory = scratch_new();
    uint64_t start_ns = now_ns();
    pid_t host = fork();
    if (host == 0)
        run_host(directory);
    assert_int_equal(waitpid(host, NULL, 0), host);
    uint64_t life_ns = now_ns() - start_ns;
    AUTO(free) char *path = xformat("%s/jitbeacon-%d.calls", directory, host);
    AUTO(tally_free) struct tally *tally = tally_new();
    assert_null(source_read(path, &tally->sink, NULL));

    const struct tallied_path *outer = tally_path(tally, "main");
    assert_int_equal(tally_path(tally, "main;work")->counts.entries[JB_INLINED], 3);
    assert_int_equal(tally_event(tally, EVENT_ALLOCATIONS, 0)->allocations.bytes, 48);
    assert_int_equal(tally_event(tally, EVENT_GC, 0)->gc.count, 1);
    assert_int_equal(tally_path(tally, "run_worker")->counts.entries[JB_COMPILED], 1);
    assert_string_equal(tally->thread_names.items[1], "worker");
    assert_int_equal(tally->threads.items[1].origin, outer->path.id);
    assert_in_range(outer->counts.self_ns, NAP_MS * NS_PER_MS / 2,
                    life_ns - PAUSE_MS * NS_PER_MS / 2);
    assert_int_equal(tally_notes(tally, "was killed"), 1);
    assert_int_equal(tally_notes(tally, "damaged"), 0);
}

TEST_MAIN(cmocka_unit_test(all_that_a_killed_host_counted_is_read))
