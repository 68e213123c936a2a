/* A JIT that keeps its code in awkward places, or replaces it at awkward times.
 *
 *   jit SCENARIO dump|map|none
 *
 * The jitdump goes to a new directory below $JIT_DIR, by default the current one. */
#include "announce.h"

/* Known beforehand, so that a test can write a map that claims it. */
#define FIXED_ADDRESS ((void *)0x200000000000)

enum { REGION_SIZE = 1 << 16, SLOT_SIZE = 64, RWX = PROT_READ | PROT_WRITE | PROT_EXEC };

static const uint8_t loop[] = {
    0x55,                         /* push rbp */
    0x48, 0x89, 0xe5,             /* mov rbp, rsp */
    0xb9, 0x00, 0x00, 0x03, 0x00, /* mov ecx, 0x30000 */
    0x48, 0x0f, 0xaf, 0xc1,       /* again: imul rax, rcx */
    0xff, 0xc9, 0x75, 0xf8,       /* dec ecx; jnz again */
    0x5d, 0xc3,                   /* pop rbp; ret */
};

static struct announcer announcer;
static const char *how;

static uint8_t *map_memory(void *address, int protection, int flags, int fd)
{
    uint8_t *region = mmap(address, REGION_SIZE, protection, flags, fd, 0);
    REQUIRE(region != MAP_FAILED);
    return region;
}

static uint8_t *new_region(void *address)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED_NOREPLACE : 0);
    return map_memory(address, RWX, flags, -1);
}

static uint8_t *compile(uint8_t *code, const char *name)
{
    memcpy(code, loop, sizeof loop);
    announce(&announcer, name, code, sizeof loop);
    fflush(NULL);
    return code;
}

FRAME void call_code(const uint8_t *code, int ms)
{
    REPEAT_FOR_MS(ms, ((void (*)(void))code)());
}

FRAME void run_once(void)
{
    call_code(compile(new_region(FIXED_ADDRESS), "only"), 300);
}

static void run_after_go(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    wait_for_file("go");
    run_once();
}

FRAME void first_phase(void)
{
    call_code(compile(new_region(FIXED_ADDRESS), "first"), 500);
}

FRAME void second_phase(uint8_t *code)
{
    call_code(compile(code, "second"), 500);
}

static void run_reuse(void)
{
    first_phase();
    munmap(FIXED_ADDRESS, REGION_SIZE);
    second_phase(new_region(FIXED_ADDRESS));
}

static void run_overwrite(void)
{
    first_phase();
    second_phase(FIXED_ADDRESS);
}

static void run_memfd(void)
{
    int fd = memfd_create("code", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && ftruncate(fd, REGION_SIZE) == 0);
    uint8_t *writable = map_memory(NULL, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    uint8_t *executable = map_memory(NULL, PROT_READ | PROT_EXEC, MAP_SHARED, fd);
    memcpy(writable, loop, sizeof loop);
    announce(&announcer, "in_memfd", executable, sizeof loop);
    fflush(NULL);
    call_code(executable, 300);
}

static void run_regions(void)
{
    static const char *const names[] = {"region_0", "region_1", "region_2"};
    for (size_t i = 0; i < 3; i++)
        call_code(compile(new_region((char *)FIXED_ADDRESS + (i << 32)), names[i]), 150);
}

FRAME void in_child(const uint8_t *code)
{
    call_code(code, 300);
}

/* The child keeps running the code that the parent has since replaced in its own memory. */
static void run_fork(void)
{
    uint8_t *code = compile(new_region(NULL), "inherited");
    call_code(code, 200);
    pid_t child = fork();
    if (child == 0) {
        in_child(code);
        _exit(0);
    }
    call_code(code, 100);
    call_code(compile(code, "parent_only"), 300);
    wait_for_child(child);
}

/* The child replaces the code in its own memory, and says so in the file that it inherited. */
static void run_heir(void)
{
    uint8_t *code = compile(new_region(NULL), "parents");
    pid_t child = fork();
    if (child == 0) {
        announcer.pid = 0;
        in_child(compile(code, "childs"));
        _exit(0);
    }
    wait_for_child(child);
    call_code(code, 300);
}

FRAME void run_then_exec(const char *next_how)
{
    call_code(compile(new_region(FIXED_ADDRESS), "before_exec"), 300);
    execl("/proc/self/exe", "jit", "once", next_how, NULL);
    err(1, "exec");
}

static void run_exec(void)
{
    run_then_exec(how);
}

static void run_exec_silent(void)
{
    run_then_exec("none");
}

static void run_recompile(void)
{
    uint8_t *slots = new_region(NULL);
    for (int i = 0; i < 1000000; i++) {
        char name[32];
        snprintf(name, sizeof name, "body_%d", i);
        uint8_t *code = memcpy(slots + i % 1000 * SLOT_SIZE, loop, sizeof loop);
        announce(&announcer, name, code, sizeof loop);
        if (i % 499 == 0)
            ((void (*)(void))code)();
    }
    call_code(compile(slots, "last"), 200);
}

static void run_three(void (*before_each)(void), void (*after_each)(void))
{
    static const char *const names[] = {"step_0", "step_1_longer", "step_2_longer_still"};
    uint8_t *slots = new_region(NULL);
    for (size_t i = 0; i < 3; i++) {
        before_each();
        uint8_t *code = compile(slots + i * SLOT_SIZE, names[i]);
        after_each();
        call_code(code, 150);
    }
}

static void do_nothing(void)
{
}

static void make_room(void)
{
    REQUIRE(ftruncate(fileno(announcer.dump ? announcer.dump : announcer.map), 1 << 20) == 0);
}

static void run_presized(void)
{
    run_three(make_room, do_nothing);
}

static void rewind_map(void)
{
    rewind(announcer.map);
}

static void run_rewritten(void)
{
    run_three(rewind_map, do_nothing);
}

static void start_draft(void)
{
    REQUIRE(fclose(announcer.map) == 0 && (announcer.map = fopen("/tmp/draft", "we")));
}

static void publish_draft(void)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    REQUIRE(rename("/tmp/draft", path) == 0);
}

static void run_renamed(void)
{
    run_three(start_draft, publish_draft);
}

static const struct scenario scenarios[] = {
    {"once", run_once},
    {"after-go", run_after_go},
    {"reuse", run_reuse},
    {"overwrite", run_overwrite},
    {"memfd", run_memfd},
    {"regions", run_regions},
    {"fork", run_fork},
    {"heir", run_heir},
    {"exec", run_exec},
    {"exec-silent", run_exec_silent},
    {"recompile", run_recompile},
    {"presized", run_presized},
    {"rewritten", run_rewritten},
    {"renamed", run_renamed},
    {0},
};

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: jit SCENARIO dump|map|none");
    how = argv[2];
    if (strcmp(how, "map") == 0)
        announcer_open_map(&announcer);
    if (strcmp(how, "dump") == 0) {
        const char *parent = getenv("JIT_DIR");
        char directory[2048];
        snprintf(directory, sizeof directory, "%s/dump-XXXXXX", parent ? parent : ".");
        REQUIRE(mkdtemp(directory));
        announcer_open_dump(&announcer, directory);
    }
    find_scenario(scenarios, argv[1])->run();
    return 0;
}
