/* Runs every pair of shapes, and checks jb_backtrace at each instruction.
 * usage: crash_stepper whole|bodies|none      (how much of each shape is announced) */
#include "shapes.h"

#include <signal.h>
#include <ucontext.h>

enum { LINKS = 6, MAX_FRAMES = 64 };

static void *chain[LINKS + 1];
static const char *announced;
static unsigned exact, cut, wrong_but_marked, wrong;

FRAME void innermost(void *const *rest)
{
    __asm__ volatile("" : : "r"(rest));
}

static bool is_in(const struct jb_frame *frame, const void *function)
{
    return *frame->file ? frame->start == function
                        : (uintptr_t)frame->address - (uintptr_t)function < 4096;
}

static void judge(const struct jb_frame *frames, int count, int depth)
{
    int right = 0;
    while (right < count && right <= depth && is_in(&frames[right], chain[depth - right]))
        right++;
    if (right > depth && right < count && !strcmp(frames[right].name, "run_chain") &&
        frames[count - 1].flags & JB_FRAME_OUTERMOST) {
        exact++;
        return;
    }
    if (right == count || frames[right].flags & JB_FRAME_AFTER_GAP)
        cut++;
    else if (frames[right].flags & JB_FRAME_INFERRED)
        wrong_but_marked++;
    else
        wrong++;
    jb_backtrace_print(STDERR_FILENO, frames, count);
}

#if defined(__x86_64__)
FRAME void run_chain(void)
{
    enum { TRAP_FLAG = 0x100 };
    __asm__ volatile("pushf; orl %0, (%%rsp); popf" : : "i"(TRAP_FLAG) : "memory", "cc");
    with_frame_pointer(chain + 1);
    __asm__ volatile("pushf; andl %0, (%%rsp); popf" : : "i"(~TRAP_FLAG) : "memory", "cc");
}

static void remove_breakpoint(void)
{
}

static void step_through_chain(const size_t *sizes)
{
    (void)sizes;
    run_chain();
}
#else
/* There is no trap flag, so the chain runs once for each generated instruction, with a brk on it.
 */
static uint32_t *volatile breakpoint;
static volatile uint32_t displaced;

FRAME void run_chain(void)
{
    with_frame_pointer(chain + 1);
}

static void put_at_breakpoint(uint32_t instruction)
{
    *breakpoint = instruction;
    __builtin___clear_cache((char *)breakpoint, (char *)(breakpoint + 1));
}

static void remove_breakpoint(void)
{
    put_at_breakpoint(displaced);
}

static void step_through_chain(const size_t *sizes)
{
    for (int link = 0; link < LINKS; link++) {
        for (size_t i = 0; i < sizes[link] / sizeof *breakpoint; i++) {
            breakpoint = (uint32_t *)chain[link] + i;
            displaced = *breakpoint;
            put_at_breakpoint(0xd4200000);
            run_chain();
            remove_breakpoint();
        }
    }
}
#endif

static void on_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    remove_breakpoint();
    static struct jb_frame frames[MAX_FRAMES];
    static char text[8192];
    int count = jb_backtrace(context, frames, MAX_FRAMES, text, sizeof text);
    for (int depth = 0; count > 0 && depth < LINKS; depth++)
        if (is_in(&frames[0], chain[depth]))
            judge(frames, count, depth);
}

static size_t size_of(const struct shape *shape)
{
    return (size_t)(shape->end - shape->start);
}

static void *make(const struct shape *shape)
{
    char *code = copy_shape(shape->name), *end = code + size_of(shape);
    /* A body is entered with its frame already built, as a loop or a trace is. */
    char *start = strcmp(announced, "bodies")
                      ? code
                      : memmem(code, end - code, START_OF_NEXT, strlen(START_OF_NEXT));
    if (strcmp(announced, "none"))
        REQUIRE(jb_code_load(shape->name, start, end - start, NULL) > 0);
    return code;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    announced = argv[1];
    /* On its own stack, the handler leaves the litter on the thread's as it is. */
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    REQUIRE(jb_crash_thread_prepare() == 0 && sigaction(SIGTRAP, &action, NULL) == 0);
    for (const struct shape *outer = shapes; outer->name; outer++) {
        for (const struct shape *inner = shapes; inner->name; inner++) {
            void *links[] = {with_frame_pointer,    make(outer), make(inner),
                             without_frame_pointer, make(outer), innermost};
            memcpy(chain, links, sizeof links);
            size_t sizes[LINKS] = {0, size_of(outer), size_of(inner), 0, size_of(outer)};
            step_through_chain(sizes);
        }
    }
    printf("{\"exact\": %u, \"cut\": %u, \"wrong_but_marked\": %u, \"wrong\": %u}\n", exact, cut,
           wrong_but_marked, wrong);
}
