/* Programs that outlast many periods of a recording.    usage: lasting SCENARIO */
#include "program.h"

#include <sys/mman.h>
#include <sys/prctl.h>

static const uint8_t loop[] = {
    0x55,                         /* push rbp */
    0x48, 0x89, 0xe5,             /* mov rbp, rsp */
    0xb9, 0x00, 0x00, 0x03, 0x00, /* mov ecx, 0x30000 */
    0x48, 0x0f, 0xaf, 0xc1,       /* again: imul rax, rcx */
    0xff, 0xc9, 0x75, 0xf8,       /* dec ecx; jnz again */
    0x5d, 0xc3,                   /* pop rbp; ret */
};

typedef void generated_fn(void);

static generated_fn *generate(void)
{
    void *code = mmap(NULL, sizeof loop, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED);
    return (generated_fn *)memcpy(code, loop, sizeof loop);
}

static void announce(generated_fn *code)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    REQUIRE(map && fprintf(map, "%lx %zx spin\n", (uintptr_t)code, sizeof loop) > 0 &&
            fclose(map) == 0);
}

static void announce_at_exit(void)
{
    generated_fn *code = generate();
    REPEAT_FOR_MS(300, code(); usleep(800));
    announce(code);
}

/* The parent's buffer is written when the child has long had the code. */
static void announce_after_fork(void)
{
    generated_fn *code = generate();
    pid_t child = fork();
    if (child == 0) {
        REPEAT_FOR_MS(400, code(); usleep(1000));
        _exit(0);
    }
    usleep(900000);
    announce(code);
    wait_for_child(child);
}

static FRAME void serve_requests(generated_fn *code)
{
    work();
    code();
    usleep(2000);
}

/* Until there is a file named "stop". */
static void serve(void)
{
    generated_fn *code = generate();
    announce(code);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    say("ready");
    while (access("stop", F_OK) != 0)
        serve_requests(code);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"at-exit", announce_at_exit}, {"after-fork", announce_after_fork}, {"serve", serve}, {0}};
    find_scenario(scenarios, argc > 1 ? argv[1] : NULL)->run();
    return 0;
}
