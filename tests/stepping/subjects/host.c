/* Runs one frame shape from anonymous memory, ten deep, with C frames in between.
 * usage: host [INDEX]    (without one it lists the shapes)
 *
 * The shapes are linked into this program, so that they can call it directly and objdump can show
 * them. Anonymous memory with the same bytes then takes their place. */
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { DEPTH = 10, PAGE = 4096, GENERATED_BYTES = 16 * PAGE, SIGNAL_STACK_BYTES = 1 << 18 };

typedef void shape_fn(long depth);

extern const struct shape {
    const char *name;
    shape_fn *run;
} first_shape[] __asm__("__start_shapes"), end_of_shapes[] __asm__("__stop_shapes");

long heap[64];
char *page_before_fault;

static shape_fn *shape;
static volatile long depth = DEPTH;
static sigjmp_buf *catcher;
static char *stack_in_main;

/* Its caller can be found only if the frames below it give back the right rbp. */
__attribute__((noinline)) static void call_from_variable_frame(void)
{
    volatile char *room = alloca(16 * depth + 1);
    *room = 0;
    shape(depth);
    *room = 1;
}

void descend(void)
{
    if (!depth)
        return;
    if (--depth % 3)
        shape(depth);
    else
        call_from_variable_frame();
    depth++;
}

long leaf(long value)
{
    return value + 1;
}

void catch_escape(long argument, shape_fn *body)
{
    sigjmp_buf here, *outer = catcher;
    catcher = &here;
    if (!sigsetjmp(here, 0))
        body(argument);
    catcher = outer;
}

_Noreturn void escape(void)
{
    siglongjmp(*catcher, 1);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)info;
    if (number == SIGSEGV)
        escape();
    if (number == SIGFPE) { /* Dividing by an rcx of 0 calls descend by way of the kernel. */
        descend();
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_RCX] = 1;
    }
}

/* Handlers then run below the thread's frames, or above most of them. */
void use_signal_stack(long is_above)
{
    static char stack_in_data[SIGNAL_STACK_BYTES];
    sigaltstack(&(stack_t){is_above ? stack_in_main : stack_in_data, 0, SIGNAL_STACK_BYTES}, NULL);
}

static int make_code_anonymous(void)
{
    char *code = (char *)0x10000000; /* Where the linker is told to put the shapes. */
    int copy = memfd_create("code", 0);
    ssize_t size = write(copy, code, GENERATED_BYTES);
    return size > 0 && size < GENERATED_BYTES &&
           mmap(code, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == code &&
           pread(copy, code, size, 0) == size;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        for (const struct shape *each = first_shape; each < end_of_shapes; each++)
            puts(each->name);
        return 0;
    }
    const struct shape *chosen = &first_shape[strtol(argv[1], NULL, 10)];
    shape = chosen->run;
    /* Not for all, since it puts main's callers beyond a sample's copy of the stack. */
    if (strcmp(chosen->name, "signal_stack_above") == 0)
        stack_in_main = alloca(SIGNAL_STACK_BYTES);
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGFPE, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    page_before_fault = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mprotect(page_before_fault + PAGE, PAGE, PROT_NONE) < 0 || !make_code_anonymous())
        _exit(1);
    descend();
    _exit(0);
}
