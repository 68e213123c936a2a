/* Stacks that are hard to get right.    usage: stacks SCENARIO */
#include "announce.h"
#include "program.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { OWN_STACK_BYTES = 1 << 18 };

FRAME void hot(int ms)
{
    REPEAT_FOR_MS(ms, work());
}

FRAME void left_leaf(void)
{
    work();
}

FRAME void right_leaf(void)
{
    __asm__ volatile("nop"); /* Or the compiler would merge the two. */
    work();
}

/* About 100 KiB of frames, so that a sample's copy never holds the outermost ones. */
FRAME int descend(int depth, void (*leaf)(void), int calls)
{
    volatile char padding[1000];
    padding[0] = 0;
    if (depth > 1)
        return descend(depth - 1, leaf, calls) + padding[0];
    while (calls--)
        leaf();
    return 0;
}

FRAME void left(int calls)
{
    descend(100, left_leaf, calls);
}

FRAME void right(int calls)
{
    descend(100, right_leaf, calls);
}

/* Each turn lasts from a fraction of the time between samples to a hundred times that. */
FRAME void run_alternate(void)
{
    for (int calls = 1; calls <= 625; calls *= 5)
        REPEAT_FOR_MS(300, left(calls); right(calls));
}

/* `sub rsp, SIZE; mov [rsp + SLOT], rdi; loop; add rsp, SIZE; ret`: the loop is at the same address
 * whatever the size, and the slot is where the other size has its return address. */
static void write_function(uint8_t *to, uint8_t size, uint8_t slot)
{
    const uint8_t code[] = {
        0x48, 0x83, 0xec, size,       /* sub rsp, size */
        0x48, 0x89, 0x7c, 0x24, slot, /* mov [rsp + slot], rdi */
        0xb9, 0x00, 0x00, 0x03, 0x00, /* mov ecx, 0x30000 */
        0x48, 0x0f, 0xaf, 0xc1,       /* again: imul rax, rcx */
        0xff, 0xc9, 0x75, 0xf8,       /* dec ecx; jnz again */
        0x48, 0x83, 0xc4, size, 0xc3, /* add rsp, size; ret */
    };
    memcpy(to, code, sizeof code);
}

FRAME void *decoy_return_address(void)
{
    return __builtin_return_address(0);
}

FRAME void *decoy(void)
{
    return decoy_return_address();
}

FRAME void call_code(const uint8_t *code, void *argument)
{
    ((void (*)(void *))code)(argument);
}

static uint8_t *new_code_page(void)
{
    uint8_t *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED);
    return page;
}

/* By the small frame's rule, the large one returns to `decoy`. By the large one's, the small one
 * returns to the caller of `call_code`. */
static inline __attribute__((always_inline)) void overwrite_in_turns(struct announcer *announcer)
{
    uint8_t *code = new_code_page();
    void *stale = decoy();
    for (int turn = 0; turn < 40; turn++) {
        write_function(code, turn % 2 ? 24 : 8, turn % 2 ? 8 : 0);
        announce(announcer, "replaced", code, 32);
        fflush(NULL);
        /* The first change lasts: until one has been seen, nobody can suspect the page. */
        REPEAT_FOR_MS(turn > 1 && turn % 5 ? turn % 5 * 3 : 40, call_code(code, stale));
    }
}

FRAME void run_overwrite(void)
{
    overwrite_in_turns(&(struct announcer){0});
}

FRAME void run_replace(void)
{
    struct announcer announcer = {0};
    announcer_open_dump(&announcer, ".");
    overwrite_in_turns(&announcer);
}

/* Each page reads as zeros by the time its last samples are unwound. */
FRAME void run_wipe(void)
{
    for (int turn = 0; turn < 10; turn++) {
        uint8_t *code = new_code_page();
        write_function(code, 24, 8);
        REPEAT_FOR_MS(53, call_code(code, NULL));
        REQUIRE(madvise(code, 4096, MADV_DONTNEED) == 0);
    }
}

static ucontext_t scheduler, fibers[2];

FRAME void in_fiber(int index)
{
    for (;;) {
        hot(5);
        swapcontext(&fibers[index], &scheduler);
    }
}

FRAME void run_fibers(void)
{
    char on_threads_stack[OWN_STACK_BYTES];
    char *stacks[] = {malloc(OWN_STACK_BYTES), on_threads_stack};
    for (int i = 0; i < 2; i++) {
        REQUIRE(getcontext(&fibers[i]) == 0);
        fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = OWN_STACK_BYTES};
        makecontext(&fibers[i], (void (*)(void))in_fiber, 1, i);
    }
    for (int turn = 0; turn < 60; turn++)
        swapcontext(&scheduler, &fibers[turn % 2]);
    hot(100);
}

FRAME void on_signal(int number)
{
    (void)number;
    hot(300);
}

FRAME void run_signal_stack(void)
{
    static char stack[OWN_STACK_BYTES];
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

static const struct scenario scenarios[] = {
    {"alternate", run_alternate},
    {"overwrite", run_overwrite},
    {"replace", run_replace},
    {"wipe", run_wipe},
    {"fibers", run_fibers},
    {"signal_stack", run_signal_stack},
    {0},
};

int main(int argc, char **argv)
{
    find_scenario(scenarios, argc > 1 ? argv[1] : NULL)->run();
    return 0;
}
