/* Crashes in many ways. usage: crasher SCENARIO [ARGUMENT...] */
#include "crasher.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

char **arguments;
static void *outer, *inner;

void install(void)
{
    REQUIRE(jb_crash_handler_install(STDERR_FILENO) == 0);
}

FRAME void through_jit(void (*leaf)(void))
{
    with_frame_pointer((void *[]){outer, inner, leaf});
}

FRAME void fault(void)
{
    WRITE_TO_16();
}

FRAME void divide(void)
{
    DIVIDE_BY_ZERO();
}

FRAME void trap(void)
{
    RUN_ILLEGAL_INSTRUCTION();
}

FRAME void breakpoint(void)
{
    RUN_BREAKPOINT();
}

FRAME void read_past_file(void)
{
    (void)*(volatile char *)mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
}

FRAME void fault_in_vdso(void)
{
    clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)(uintptr_t)16);
}

FRAME static void unexported(void)
{
    fault();
}

FRAME void send(void)
{
    kill(getpid(), SIGSEGV);
}

static void crash_in_leaf(void)
{
    static char data[64];
    const struct scenario leaves[] = {
        {"fault", fault},
        {"divide", divide},
        {"trap", trap},
        {"breakpoint", breakpoint},
        {"read_past_file", read_past_file},
        {"abort", abort},
        {"send", send},
        {"vdso", fault_in_vdso},
        {"unexported", unexported},
        {"null", NULL},
        {"unmapped", (void (*)(void))(uintptr_t)0x123456789000},
        {"data", (void (*)(void))(void *)data},
        {"heap", (void (*)(void))calloc(1, 64)},
        {0},
    };
    install();
    through_jit(find_scenario(leaves, arguments[0])->run);
}

static void crash_with_details(void)
{
    struct jb_code_opts opts = with_rules;
    opts.tier = "optimized";
    opts.file = "main.toy";
    opts.lines = &(struct jb_line){.line = 7, .inlined = 1};
    opts.inlines = &(struct jb_inline){.name = "helper", .file = "lib.toy", .call_line = 21};
    opts.line_count = opts.inline_count = 1;
    inner = generate("leaves_fp", arguments[0], &opts);
    outer = generate("leaves_fp", "jit_outer", &with_rules);
    install();
    through_jit(fault);
}

static void crash_under_unannounced_code(void)
{
    inner = copy_shape("keeps_fp");
    install();
    through_jit(fault);
}

FRAME static void do_nothing(void)
{
    __asm__ volatile("");
}

/* Leaves a chain of frames that starts with an indirect call, well below the caller's. */
FRAME void leave_stale_frames(void)
{
    void (*volatile functions[48])(void);
    functions[0] = do_nothing;
    functions[0]();
}

FRAME void run_links(void *const *links)
{
    ((link_function *)links[0])(links + 1);
}

/* Each argument is a shape or with_frame_pointer, outermost first. */
FRAME void crash_under_shapes(void)
{
    void *links[8] = {0};
    size_t count = 0;
    for (; arguments[count] && count < 7; count++)
        links[count] = strcmp(arguments[count], "with_frame_pointer")
                           ? generate(arguments[count], arguments[count], NULL)
                           : (void *)with_frame_pointer;
    links[count] = fault;
    install();
    leave_stale_frames();
    run_links(links);
}

static void *recursive[2];
static bool is_irregular;

FRAME void recurse(void)
{
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005 + 1;
    ((link_function *)recursive[is_irregular && seed >> 63])((void *[]){recurse});
}

static void *overflow_here(void *how)
{
    if (how && !strcmp(how, "prepared"))
        REQUIRE(jb_crash_thread_prepare() == 0);
    if (how && !strcmp(how, "announcing"))
        generate("keeps_fp", "other", NULL);
    recurse();
    return NULL;
}

static void run_thread(void *(*start)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, start, argument) == 0 && pthread_join(thread, NULL) == 0);
}

static void overflow(void)
{
    recursive[0] = inner;
    recursive[1] = outer;
    is_irregular = !strcmp(arguments[0], "irregular");
    install();
    if (is_irregular || !strcmp(arguments[0], "main"))
        recurse();
    run_thread(overflow_here, arguments[0]);
}

static pthread_barrier_t together;

static void *fault_together(void *unused)
{
    pthread_barrier_wait(&together);
    through_jit(fault);
    return unused;
}

static void crash_in_threads(void)
{
    unsigned count = strtoul(arguments[0], NULL, 10);
    install();
    pthread_barrier_init(&together, NULL, count);
    for (pthread_t thread; count; count--)
        REQUIRE(pthread_create(&thread, NULL, fault_together, NULL) == 0);
    pthread_exit(NULL);
}

#if defined(__GLIBC__)
FRAME void in_coroutine(void)
{
    through_jit(fault);
}

static void crash_in_coroutine(void)
{
    static char stack[1 << 16];
    static ucontext_t coroutine;
    install();
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine, in_coroutine, 0);
    setcontext(&coroutine);
}
#endif

static void *prepare(void *stack)
{
    REQUIRE(jb_crash_thread_prepare() == 0 && jb_crash_thread_prepare() == 0);
    REQUIRE(sigaltstack(NULL, stack) == 0);
    return NULL;
}

static void end_prepared_thread(void)
{
    stack_t stack;
    run_thread(prepare, &stack);
    REQUIRE(stack.ss_sp);
    say(syscall(SYS_msync, stack.ss_sp, 1, MS_ASYNC) ? "unmapped" : "mapped");
}

static const struct scenario scenarios[] = {
    {"leaf", crash_in_leaf},
    {"details", crash_with_details},
    {"unannounced", crash_under_unannounced_code},
    {"shapes", crash_under_shapes},
    {"overflow", overflow},
    {"threads", crash_in_threads},
#if defined(__GLIBC__)
    {"coroutine", crash_in_coroutine},
#endif
    {"thread_end", end_prepared_thread},
    {0},
};

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    outer = generate("scratches_fp", "jit_outer", NULL);
    inner = generate("leaves_fp", "jit_inner", NULL);
    const struct scenario *group = !strcmp(argv[1], "handler")  ? handler_scenarios
                                   : !strcmp(argv[1], "damage") ? damage_scenarios
                                                                : scenarios;
    arguments = argv + (group == scenarios ? 2 : 3);
    find_scenario(group, arguments[-1])->run();
}
