/* What the manual calls ./my-jit, ./vm, host and the like. It marks its calls, and spins in
 * generated code for a tenth of a second, or with the argument "forever" until it is killed. With
 * "stuck" it never leaves that code for long, so that a core is taken there. */
#include <jitbeacon/jitbeacon.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE_SIZE = 4096, ROOM = 256 };

static inline __attribute__((always_inline)) unsigned mix(unsigned x)
{
    return (x * 33) ^ (x >> 3);
}

static __attribute__((noinline)) unsigned churn(unsigned x)
{
    for (int i = 0; i < 100; i++)
        x = mix(x);
    return x;
}

static void announce(const char *name, const char *code, size_t size, size_t step_count)
{
    static const struct jb_unwind_step steps[] = {{1, JB_UNWIND_ALLOCATE, 0, 8},
                                                  {7, JB_UNWIND_ALLOCATE, 0, -8}};
    struct jb_line line = {.line = 1};
    struct jb_code_opts opts = {.size = sizeof opts,
                                .file = "app.toy",
                                .line = 1,
                                .lines = &line,
                                .line_count = 1,
                                .unwind_steps = steps,
                                .unwind_step_count = step_count};
    jb_code_load(name, code, size, &opts);
}

int main(int argc, char **argv)
{
    static const char call_next[] = "\x50\xe8\xfa\0\0\0\x59\xc3"; /* push; call +ROOM; pop; ret */
    static const char spin[] = "\xff\xcf\x75\xfc\xc3";            /* dec edi; jnz; ret */
    char *code = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, call_next, sizeof call_next);
    memcpy(code + ROOM, spin, sizeof spin);
    mprotect(code, PAGE_SIZE, PROT_READ | PROT_EXEC);
    announce("parse", code, sizeof call_next - 1, 2);
    announce("inner", code + ROOM, sizeof spin - 1, 0);
    printf("ready %d\n", getpid());
    fflush(stdout);

    while (argc > 1 && strcmp(argv[1], "stuck") == 0)
        ((void (*)(unsigned))code)(UINT32_MAX);
    int is_endless = argc > 1 && strcmp(argv[1], "forever") == 0;
    int64_t parse = jb_function("parse", "app.toy", 1);
    for (unsigned x = 1; is_endless || clock() < CLOCKS_PER_SEC / 10; x = churn(x)) {
        jb_token call = jb_enter(parse);
        ((void (*)(unsigned))code)(500000 + (x & 1));
        jb_leave(call);
        if (is_endless)
            usleep(1000);
    }
    return 0;
}
