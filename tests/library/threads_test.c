/* Writers load, move and unload functions, each within its own pair of places. Readers, and a
 * signal handler that interrupts the writers, look up places and judge the answers. */
#include "support.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

enum { WRITERS = 2, READERS = 2, PAIRS = 32, SPACING = 88, CODE_BYTES = 80, NAME_BYTES = 96 };

static uint8_t *code;
static size_t region_bytes; /* From each four places to the next. */
static unsigned step_count;
static atomic_bool is_over;
static atomic_uint certain_count, handler_count;

/* While a place's function is sure to be live: a unique number, and its serial in the low half. */
static _Atomic uint64_t promises[2 * PAIRS];

static const uint8_t *start_of(size_t place)
{
    return at((uintptr_t)code + place / 4 * region_bytes + place % 4 * SPACING);
}

/* The name tells of its pair and serial throughout, so a mixture of two is noticed. */
static void make_name(char name[static NAME_BYTES], unsigned pair, uint32_t serial)
{
    size_t length = 8 + serial % (NAME_BYTES - 8);
    for (size_t i = 0; i < length; i++)
        name[i] = (char)(i % 2 ? 'A' + pair : 'a' + (serial >> i % 16) % 16);
    name[length] = '\0';
}

static void judge(uint64_t *seed)
{
    size_t place = random_below(seed, 2 * PAIRS);
    const uint8_t *start = start_of(place);
    struct jb_frame frame;
    char text[2 * NAME_BYTES], name[NAME_BYTES];
    uint64_t promise = promises[place];
    int count = jb_lookup(start + random_below(seed, CODE_BYTES), &frame, 1, text, sizeof text);
    if (promise && promise == promises[place]) {
        CHECK(count == 1 && frame.line == (uint32_t)promise);
        atomic_fetch_add_explicit(&certain_count, 1, memory_order_relaxed);
    }
    if (count) {
        make_name(name, (unsigned)place / 2, frame.line);
        CHECK(frame.start == start && strcmp(frame.name, name) == 0);
    }
    CHECK(is_named(start + CODE_BYTES, NULL));
}

static void judge_in_handler(int number)
{
    uint64_t seed = (uint64_t)number * atomic_fetch_add(&handler_count, 1) * 100;
    for (int i = 0; i < 8; i++)
        judge(&seed);
}

static void *read_on(void *first_seed)
{
    for (uint64_t seed = (uintptr_t)first_seed << 40; !is_over;)
        judge(&seed);
    return NULL;
}

static void set_alarms_blocked(int how)
{
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(how, &alarms, NULL);
}

static struct pair {
    int64_t id;
    size_t place;
    uint32_t serial, change_count;
} pairs[PAIRS];

static void unload(struct pair *pair)
{
    promises[pair->place] = 0;
    CHECK(jb_code_unload(pair->id) == 0);
    pair->id = 0;
}

static void change(size_t index, uint64_t *seed)
{
    struct pair *pair = &pairs[index];
    if (pair->id && random_below(seed, 4)) {
        unload(pair);
        return;
    }
    if (pair->id)
        promises[pair->place] = 0;
    pair->place = 2 * index + random_below(seed, 2);
    pair->change_count++;
    if (pair->id) {
        CHECK(jb_code_move(pair->id, start_of(pair->place)) == 0);
    } else {
        char name[NAME_BYTES];
        make_name(name, (unsigned)index, pair->serial = pair->change_count);
        const struct jb_line line = {.line = pair->serial};
        pair->id = jb_code_load(name, start_of(pair->place), CODE_BYTES,
                                OPTS(.lines = &line, .line_count = 1, .flags = JB_CODE_FRAMELESS));
        CHECK(pair->id > 0);
    }
    promises[pair->place] = (uint64_t)pair->change_count << 32 | pair->serial;
}

static void *write_on(void *number)
{
    uint64_t seed = (uintptr_t)number << 32;
    set_alarms_blocked(SIG_UNBLOCK);
    for (unsigned step = 0; step < step_count || handler_count < 100; step++)
        change(random_below(&seed, PAIRS / WRITERS) * WRITERS + (uintptr_t)number, &seed);
    set_alarms_blocked(SIG_BLOCK);
    return NULL;
}

static void begin_race(size_t region, void (*handler)(int))
{
    code = map_code(2 * PAIRS * SPACING);
    region_bytes = region;
    is_over = false;
    certain_count = handler_count = 0;
    set_alarms_blocked(SIG_BLOCK);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 400}, {0, 400}}, NULL);
}

static void end_race(void)
{
    set_alarms_blocked(SIG_BLOCK);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    for (struct pair *pair = pairs; pair < pairs + PAIRS; pair++)
        if (pair->id)
            unload(pair);
    assert_true(certain_count > 100);
}

static void race(unsigned steps, size_t region, void (*meanwhile)(void))
{
    pthread_t writers[WRITERS], readers[READERS];
    step_count = steps;
    begin_race(region, judge_in_handler);
    for (uintptr_t i = 0; i < READERS; i++)
        assert_int_equal(pthread_create(&readers[i], NULL, read_on, (void *)(i + 1)), 0);
    for (uintptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, write_on, (void *)i), 0);
    if (meanwhile)
        meanwhile();
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    is_over = true;
    for (size_t i = 0; i < READERS; i++)
        pthread_join(readers[i], NULL);
    end_race();
}

TEST(lookups_are_right_while_other_threads_load_and_unload)
{
#ifdef __SANITIZE_THREAD__
    enum { STEPS = 10000 };
#else
    enum { STEPS = 300000 / SLOWDOWN };
#endif
    race(STEPS, 4 * SPACING, NULL);
}

/* That is safe here, since all that it can interrupt is a lookup. */
static void change_in_handler(int number)
{
    uint64_t seed = (uint64_t)number * atomic_fetch_add(&handler_count, 1) * 100;
    for (int i = 0; i < PAIRS; i++)
        change(random_below(&seed, PAIRS), &seed);
}

/* Threads seldom stop in the few instructions where it matters. This does so thousands of times. */
TEST(a_lookup_is_right_however_much_changes_in_its_midst)
{
#ifdef __SANITIZE_THREAD__
    skip(); /* TSan holds a signal back, and then objects to what the handler calls. */
#endif
    uint64_t seed = 0;
    begin_race((size_t)1 << 32, change_in_handler); /* Equal low bits spoil the shortcuts. */
    for (size_t index = 0; index < PAIRS; index++)
        change(index, &seed);
    set_alarms_blocked(SIG_UNBLOCK);
    while (handler_count < 2000)
        judge(&seed);
    end_race();
}

static void count_event(const struct jb_event *event, void *count)
{
    (void)event;
    ++*(long *)count;
}

static void switch_sinks_and_listeners(void)
{
    for (int round = 0; round < 20; round++) {
        long count = 0;
        int64_t listener = jb_listener_add(count_event, &count, ~0U);
        jb_batch_begin();
        CHECK(jb_disable("journal") == 0 && jb_enable("journal") == 0 && jb_batch_end() == 0);
        CHECK(jb_wanted() & JB_WANT_NOTES && jb_listener_remove(listener) == 0);
        usleep(1000);
    }
}

TEST(sinks_take_events_from_several_threads)
{
    static const char *const sinks[] = {"journal", "jitdump", "perfmap", "gdb", "unwind"};
    enter_scratch_directory();
    for (size_t i = 0; i < sizeof sinks / sizeof *sinks; i++)
        assert_int_equal(jb_enable(sinks[i]), 0);
    race(2000, 4 * SPACING, switch_sinks_and_listeners);
    for (size_t i = 0; i < sizeof sinks / sizeof *sinks; i++) {
        assert_int_equal(jb_sink_status(sinks[i]), 1);
        assert_int_equal(jb_disable(sinks[i]), 0);
    }
    leave_scratch_directory();
}

enum { COUNTING_THREADS = 3, COUNTED_LOADS = 500 };

/* All start from one snapshot, and so share what their changes are worked out from. */
static void *load_and_follow(void *first)
{
    const struct jb_snapshot *earlier = first;
    struct jb_snapshot *latest = NULL, *changes;
    uint64_t compiles = 0;
    for (uint64_t i = 1; i <= COUNTED_LOADS; i++) {
        char name[32];
        snprintf(name, sizeof name, "thread %d", gettid());
        CHECK(jb_code_unload(jb_code_load(name, name, sizeof name, NULL)) == 0);
        CHECK(jb_snapshot_take(earlier, &changes) == 0);
        jb_snapshot_free(latest);
        earlier = latest = changes;
        uint64_t sum = 0;
        const struct jb_function_stats *function;
        for (size_t n = 0; (function = jb_snapshot_function(changes, n)); n++) {
            sum += function->totals.compiles;
            compiles += strcmp(function->name, name) == 0 ? function->totals.compiles : 0;
        }
        CHECK(compiles == i && sum == changes->totals.compiles);
    }
    jb_snapshot_free(latest);
    return NULL;
}

TEST(each_thread_finds_its_own_loads_once_in_the_changes)
{
    struct jb_snapshot *first, *changes;
    assert_true(jb_code_load("first", at(0x1000), 1, NULL) > 0);
    assert_int_equal(jb_snapshot_take(NULL, &first), 0);
    pthread_t threads[COUNTING_THREADS];
    for (int i = 0; i < COUNTING_THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, load_and_follow, first), 0);
    for (int i = 0; i < COUNTING_THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(jb_snapshot_take(first, &changes), 0);
    assert_int_equal(changes->totals.compiles, COUNTING_THREADS * COUNTED_LOADS);
    jb_snapshot_free(first);
    jb_snapshot_free(changes);
    assert_int_equal(jb_disable("stats"), 0);
}

TEST_MAIN(cmocka_unit_test(lookups_are_right_while_other_threads_load_and_unload),
          cmocka_unit_test(a_lookup_is_right_however_much_changes_in_its_midst),
          cmocka_unit_test(sinks_take_events_from_several_threads),
          cmocka_unit_test(each_thread_finds_its_own_loads_once_in_the_changes))
