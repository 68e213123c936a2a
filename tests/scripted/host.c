/* A host of libjitbeacon that takes the steps named in its arguments, each WORD or WORD=VALUE. */
#include "../programs/program.h"

#include <dlfcn.h>
#include <jitbeacon/jitbeacon.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#ifdef LOADS_LIBRARY
#define CALL(name) ((__typeof__(name) *)dlsym(dlopen(getenv("LIBRARY"), RTLD_NOW), #name))
#else
#define CALL(name) name
#endif

enum { FRAME_BYTES = 40, SLOT_BYTES = 64, AREA_BYTES = 1 << 16, WORK_MS = 100 };

/* Its frame's size is an argument, so only the announced rules can unwind it for sure. */
static const uint8_t body[] = {
    0x48, 0x29, 0xf4, /* sub rsp, rsi */
    0xff, 0xd7,       /* call rdi, which returns that size */
    0x48, 0x01, 0xc4, /* add rsp, rax */
    0xc3,             /* ret */
    0x90, 0x90,       /* for patching */
};

static uint8_t *area, *code;
static int64_t id;
static char **rest;

static uint8_t *place_body(void)
{
    static size_t used;
    return memcpy(area + (used += SLOT_BYTES), body, sizeof body);
}

static void announce(const char *name)
{
    static const struct jb_inline inlines[] = {{"middle", "lib.src", 20, 0, 12},
                                               {"inner", NULL, 30, 1, 22}};
    static const struct jb_line lines[] = {{0, 11, NULL, 0}, {3, 33, NULL, 2}, {5, 13, NULL, 0}};
    static const struct jb_note notes[] = {{3, "v1 = call v0"}};
    static const struct jb_unwind_step steps[] = {{3, JB_UNWIND_ALLOCATE, 0, FRAME_BYTES},
                                                  {8, JB_UNWIND_ALLOCATE, 0, -FRAME_BYTES}};
    struct jb_code_opts opts = {
        sizeof opts,
        "hot",
        "main.src",
        10,
        .lines = lines,
        .line_count = 3,
        .inlines = inlines,
        .inline_count = 2,
        .notes = notes,
        .note_count = 1,
        .unwind_steps = steps,
        .unwind_step_count = 2,
    };
    REQUIRE((id = CALL(jb_code_load)(name, code, sizeof body, &opts)) > 0);
}

static void load(const char *name)
{
    code = place_body();
    announce(name);
}

static void move(const char *unused)
{
    (void)unused;
    REQUIRE(CALL(jb_code_move)(id, code = memcpy(place_body(), code, sizeof body)) == 0);
}

static void patch(const char *unused)
{
    (void)unused;
    REQUIRE(CALL(jb_code_patch)(id, 9, memset(code + 9, 0xcc, 2), 2) == 0);
}

static void unload(const char *unused)
{
    (void)unused;
    REQUIRE(CALL(jb_code_unload)(id) == 0);
}

/* Code that never runs, and whose name says where it is. */
static int64_t load_idle(uintptr_t number)
{
    char name[32];
    uintptr_t address = 0x100000000 + number * SLOT_BYTES;
    snprintf(name, sizeof name, "at_0x%lx", address);
    return CALL(jb_code_load)(name, (const void *)address, SLOT_BYTES, NULL);
}

static void load_many(const char *count)
{
    for (uintptr_t number = strtoul(count, NULL, 10); number > 0; number--)
        REQUIRE(load_idle(number) > 0);
}

static void churn(const char *unused)
{
    (void)unused;
    static int64_t live[512];
    for (uint32_t state = 1;;) {
        state = state * 1664525 + 1013904223;
        int64_t *slot = &live[state >> 23];
        CALL(jb_code_unload)(*slot);
        *slot = load_idle(state % 100000);
    }
}

FRAME static long busy_frame(void)
{
    REPEAT_FOR_MS(WORK_MS, work());
    return FRAME_BYTES;
}

FRAME static long parked_frame(void)
{
    say("parked");
    wait_for_file("crash");
    abort();
}

FRAME static void run_code(long (*callee)(void))
{
    long (*function)(long (*)(void), long);
    memcpy(&function, &code, sizeof function);
    function(callee, FRAME_BYTES);
}

static void run(const char *how)
{
    run_code(strcmp(how, "parked") == 0 ? parked_frame : busy_frame);
}

/* The child takes the steps up to "exit", and then the parent those after it. */
static void start_child(const char *unused)
{
    (void)unused;
    pid_t child = fork();
    if (!child)
        return;
    wait_for_child(child);
    while (strcmp(*rest++, "exit") != 0)
        continue;
}

static void leave(const char *unused)
{
    (void)unused;
    _exit(0);
}

static void start_again(const char *unused)
{
    (void)unused;
    REQUIRE(execv("/proc/self/exe", rest - 1) == 0);
}

static void die(const char *unused)
{
    (void)unused;
    raise(SIGKILL);
}

static void limit_files(const char *bytes)
{
    rlim_t limit = strtoul(bytes, NULL, 10);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit}) == 0);
}

static void await(const char *file)
{
    say(file);
    wait_for_file(file);
}

static void take_step(const char *step)
{
    static const struct {
        const char *word;
        void (*take)(const char *value);
    } steps[] = {
        {"load", load},         {"replace", announce}, {"move", move},        {"patch", patch},
        {"unload", unload},     {"many", load_many},   {"churn", churn},      {"run", run},
        {"fork", start_child},  {"exit", leave},       {"exec", start_again}, {"die", die},
        {"limit", limit_files}, {"await", await},
    };
    size_t length = strcspn(step, "=");
    for (size_t i = 0; i < sizeof steps / sizeof steps[0]; i++) {
        if (strlen(steps[i].word) == length && strncmp(steps[i].word, step, length) == 0) {
            steps[i].take(step + length + (step[length] == '='));
            return;
        }
    }
    errx(2, "no such step: %s", step);
}

int main(int argc, char **argv)
{
    (void)argc;
    area = mmap(NULL, AREA_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
    REQUIRE(area != MAP_FAILED);
    for (rest = argv + 1; *rest;)
        take_step(*rest++);
    _exit(0); /* LeakSanitizer cannot work under ptrace. */
}
