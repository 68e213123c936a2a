/* A JIT that checks its own work, for tests in which things go wrong around it. It says "ready" and
 * its pid, and in the end "done", with exit status 7.
 *
 *   survivor SCENARIO library|dump|private-dump [COUNT]
 *
 * A private dump goes to the recorder's directory, as a runtime's does that has been given hints.
 */
#include "announce.h"

#include <jitbeacon/jitbeacon.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { SLOT_COUNT = 1000, SLOT_BYTES = 32, RESULT_AT = 10, EXIT_STATUS = 7 };

typedef uint32_t generated(uint32_t turns);

static const uint8_t template[] = {
    0x48, 0x0f, 0xaf, 0xc7,    /* again: imul rax, rdi */
    0xff, 0xcf, 0x75, 0xf8,    /* dec edi; jnz again */
    0x90,                      /* nop */
    0xb8, 0,    0,    0,    0, /* mov eax, RESULT */
    0xc3,                      /* ret */
};

static struct announcer announcer;
static bool uses_library;
static uint8_t *slots;
static long count;
static atomic_bool is_over;

/* The code returns its own number. */
static generated *compile(const char *prefix, uint32_t number)
{
    char name[64];
    snprintf(name, sizeof name, "%s_%u", prefix, number);
    uint8_t *code = memcpy(slots + number % SLOT_COUNT * SLOT_BYTES, template, sizeof template);
    memcpy(code + RESULT_AT, &number, sizeof number);
    if (uses_library)
        REQUIRE(jb_code_load(name, code, sizeof template, NULL) > 0);
    announce(&announcer, name, code, sizeof template);
    return (generated *)code;
}

FRAME void compile_and_run(const char *prefix, uint32_t number, uint32_t turns)
{
    generated *code = compile(prefix, number);
    fflush(NULL);
    jb_token call = uses_library ? jb_enter(jb_function(prefix, "survivor.c", 1)) : (jb_token){0};
    REQUIRE(code(turns) == number);
    if (uses_library)
        jb_leave(call);
}

static pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    REQUIRE(pthread_create(&thread, &small, run, argument) == 0);
    return thread;
}

static void in_child(void (*run)(uint32_t), uint32_t number)
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        announcer.pid = 0;
        run(number);
        _exit(0);
    }
    wait_for_child(child);
}

static void *doze(void *unused)
{
    while (!is_over)
        REQUIRE(usleep(5000) == 0);
    return unused;
}

static void *return_at_once(void *unused)
{
    return unused;
}

static void run_briefly(uint32_t number)
{
    compile_and_run("brief", number, 300000);
}

/* Mostly asleep, with a little of everything, until there is a file called "go". */
static void run_steady(void)
{
    pthread_t dozer = start_thread(doze, NULL);
    for (uint32_t round = 0; access("go", F_OK) != 0; round++) {
        compile_and_run("steady", round, 100000);
        if (round % 8 == 3)
            in_child(run_briefly, round);
        if (round % 8 == 7)
            pthread_join(start_thread(return_at_once, NULL), NULL);
        REQUIRE(usleep(3000) == 0);
    }
    is_over = true;
    pthread_join(dozer, NULL);
}

static void run_last(void)
{
    generated *code = compile("last", 0);
    fflush(NULL);
    REPEAT_FOR_MS(40, code(100000));
}

/* COUNT bodies in the same 1,000 slots. */
static void run_recompile(void)
{
    for (uint32_t i = 0; i < count; i++)
        if (i % 499 == 0)
            compile_and_run("body", i, 200000);
        else
            compile("body", i);
    run_last();
}

/* Announces COUNT bodies once there is a file called "go", and ends at one called "exit". */
static void run_flood(void)
{
    wait_for_file("go");
    run_recompile();
    say("flooded");
    wait_for_file("exit");
}

static pthread_barrier_t all_there;
static sem_t turns;

FRAME void *work_among_many(void *code)
{
    pthread_barrier_wait(&all_there);
    REQUIRE(sem_wait(&turns) == 0);
    REPEAT_FOR_MS(2, ((generated *)code)(50000));
    sem_post(&turns);
    pthread_barrier_wait(&all_there);
    return NULL;
}

/* COUNT threads that are all alive at once, and each work for 2 ms, two at a time. */
static void run_threads(void)
{
    generated *code = compile("shared", 0);
    fflush(NULL);
    pthread_t *threads = calloc(count, sizeof *threads);
    REQUIRE(threads && pthread_barrier_init(&all_there, NULL, count) == 0);
    sem_init(&turns, 0, 2);
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(work_among_many, code);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

/* Each has other code at the same address. */
FRAME void run_own_code(uint32_t number)
{
    generated *code = compile("child", number * SLOT_COUNT);
    fflush(NULL);
    REPEAT_FOR_MS(1, code(50000));
}

static void run_processes(void)
{
    for (uint32_t i = 0; i < count; i++)
        in_child(run_own_code, i);
    run_last();
}

static const struct scenario scenarios[] = {
    {"steady", run_steady},   {"recompile", run_recompile}, {"flood", run_flood},
    {"threads", run_threads}, {"processes", run_processes}, {0},
};

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: survivor SCENARIO library|dump|private-dump [COUNT]");
    count = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    slots = mmap(NULL, SLOT_COUNT * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(slots != MAP_FAILED);
    uses_library = strcmp(argv[2], "library") == 0;
    if (!uses_library)
        announcer_open_dump(&announcer,
                            getenv(strcmp(argv[2], "dump") == 0 ? "HOME" : "JITBEACON_RECORDER"));
    printf("ready %d\n", getpid());
    fflush(stdout);
    find_scenario(scenarios, argv[1])->run();
    say("done");
    return EXIT_STATUS;
}
