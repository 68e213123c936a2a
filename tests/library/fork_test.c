#include "support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { FUNCTIONS = 100, CODE_BYTES = 256, MAX_FILE_BYTES = 64 << 10 };

static uint8_t *code;
static int64_t ids[FUNCTIONS];

struct snapshot {
    char bytes[3][MAX_FILE_BYTES];
};

static void load(const char *name, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        ids[i] = jb_code_load(name, code + i * CODE_BYTES, 16, OPTS(.flags = JB_CODE_FRAMELESS));
        CHECK(ids[i] > 0);
    }
}

static void take_snapshot(struct snapshot *snapshot)
{
    char paths[3][64];
    snprintf(paths[0], sizeof *paths, "jitbeacon-%d.journal", getpid());
    snprintf(paths[1], sizeof *paths, "jit-%d.dump", getpid());
    snprintf(paths[2], sizeof *paths, "/tmp/perf-%d.map", getpid());
    *snapshot = (struct snapshot){0};
    for (size_t i = 0; i < 3; i++) {
        FILE *file = fopen(paths[i], "re");
        CHECK(file && fread(snapshot->bytes[i], 1, MAX_FILE_BYTES, file) < MAX_FILE_BYTES);
        fclose(file);
    }
}

static int count_in_file(const struct snapshot *snapshot, size_t file, const char *name)
{
    int count = 0;
    for (size_t i = 0; i + strlen(name) <= MAX_FILE_BYTES; i++)
        count += memcmp(snapshot->bytes[file] + i, name, strlen(name)) == 0;
    return count;
}

static void load_more_and_free_all(void)
{
    static struct snapshot own;
    load("childs", FUNCTIONS / 2, FUNCTIONS);
    take_snapshot(&own);
    for (size_t file = 0; file < 3; file++)
        CHECK(count_in_file(&own, file, "parents") == FUNCTIONS / 2 &&
              count_in_file(&own, file, "childs") == FUNCTIONS / 2);
    for (size_t i = 0; i < FUNCTIONS; i++)
        CHECK(jb_code_unload(ids[i]) == 0 && is_named(code + i * CODE_BYTES, NULL));
}

static int run_in_child_without_handlers(void (*body)(void))
{
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
    if (child == 0) {
        body();
        _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    remove_perf_map(child);
    return status;
}

TEST(a_child_has_its_own_files_and_leaves_its_parents_untouched)
{
    static struct snapshot before, after;
    enter_scratch_directory();
    code = map_code(FUNCTIONS * CODE_BYTES);
    assert_int_equal(jb_enable("journal,jitdump,perfmap,gdb,unwind"), 0);
    load("parents", 0, FUNCTIONS / 2);
    take_snapshot(&before);
    assert_int_equal(run_in_child(load_more_and_free_all), 0);
#if defined(IS_EMULATED)
    (void)run_in_child_without_handlers;
    print_message("Not tried without fork handlers: qemu-user ignores MADV_WIPEONFORK.\n");
#else
    assert_int_equal(run_in_child_without_handlers(load_more_and_free_all), 0);
#endif
    take_snapshot(&after);
    assert_memory_equal(&before, &after, sizeof before);
    assert_true(is_named(code, "parents") && is_named(code + FUNCTIONS / 2 * CODE_BYTES, NULL));
    assert_int_equal(jb_disable("journal,jitdump,perfmap,gdb,unwind"), 0);
    leave_scratch_directory();
}

/* Like many a JIT, this one announces under a lock that it also takes for a fork. */
static pthread_mutex_t engine_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_over;

static void lock_engine(void)
{
    pthread_mutex_lock(&engine_lock);
}

static void unlock_engine(void)
{
    pthread_mutex_unlock(&engine_lock);
}

__attribute__((constructor)) static void guard_engine(void)
{
    pthread_atfork(lock_engine, unlock_engine, unlock_engine);
}

static void *keep_announcing(void *has_engine_lock)
{
    while (!is_over) {
        if (has_engine_lock)
            lock_engine();
        CHECK(jb_code_load("busy", at(has_engine_lock ? 0x1000 : 0x2000), 16, NULL) > 0);
        if (has_engine_lock) {
            unlock_engine();
            sched_yield(); /* The lock is not fair. */
        }
    }
    return NULL;
}

static void announce_once(void)
{
    CHECK(is_named(at(0x1000), "busy") && is_named(at(0x2000), "busy"));
    CHECK(jb_code_load("new", at(0x1000), 0x2000, NULL) > 0 && is_named(at(0x2000), "new"));
}

static void fork_among_announcers(void)
{
    pthread_t threads[2];
    CHECK(jb_code_load("busy", at(0x1000), 16, NULL) > 0);
    CHECK(jb_code_load("busy", at(0x2000), 16, NULL) > 0);
    for (uintptr_t i = 0; i < 2; i++)
        CHECK(pthread_create(&threads[i], NULL, keep_announcing, (void *)i) == 0);
    for (int round = 0; round < 30; round++)
        CHECK(run_in_child(announce_once) == 0);
    is_over = true;
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

TEST(a_fork_among_announcing_threads_neither_hangs_nor_tears_a_change)
{
    assert_int_equal(run_in_child(fork_among_announcers), 0);
}

TEST_MAIN(cmocka_unit_test(a_child_has_its_own_files_and_leaves_its_parents_untouched),
          cmocka_unit_test(a_fork_among_announcing_threads_neither_hangs_nor_tears_a_change))
