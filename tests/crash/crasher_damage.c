/* Crashes in a process that is damaged or confined. */
#include "crasher.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

FRAME void corrupt_heap(void)
{
    char *volatile block = malloc(100000);
    memset(block, 0xff, 100032);
    __asm__ volatile("" : : : "memory");
    block = malloc(120000); /* It aborts, holding its lock. */
}

static void heap(void)
{
    install();
    start_idle_threads(1);
    through_jit(corrupt_heap);
}

#ifndef IS_STATIC
static void fault_through_jit(void)
{
    through_jit(fault);
}

static void plugin(void)
{
    install();
    void *handle = dlopen(arguments[0], RTLD_NOW);
    REQUIRE(handle);
    void (*function)(void (*)(void)) = dlsym(handle, "in_plugin_one");
    struct link_map *node;
    REQUIRE(dlinfo(handle, RTLD_DI_LINKMAP, &node) == 0);
    if (arguments[1])
        memset(node, 'A', sizeof *node);
    function(fault_through_jit);
}
#endif

static void filter(unsigned number, unsigned answer)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, answer),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

FRAME void make_forbidden_call(void)
{
    syscall(SYS_pipe2, NULL, 0);
}

static void confined(void)
{
    install();
    filter(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
    if (!strcmp(arguments[0], "no_descriptors"))
        REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0}) == 0);
    if (!strcmp(arguments[0], "trapped")) {
        filter(SYS_pipe2, SECCOMP_RET_TRAP);
        through_jit(make_forbidden_call);
    }
    through_jit((void (*)(void))(uintptr_t)0x123456789000);
}

static void no_memory(void)
{
    install();
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){0}) == 0);
    through_jit(fault);
}

FRAME void lose_stack(void)
{
    LOSE_STACK();
}

FRAME void smash_stack(void)
{
    memset(__builtin_frame_address(0), 'A', 512);
    fault();
}

static void stack(void)
{
    install();
    through_jit(strcmp(arguments[0], "lost") ? smash_stack : lose_stack);
}

static void find_name(const struct jb_event *event, void *page)
{
    *(uintptr_t *)page = (uintptr_t)event->name & -(uintptr_t)4096;
}

static void registry(void)
{
    void *page = NULL;
    install();
    REQUIRE(jb_listener_add(find_name, &page, 0) > 0 && mprotect(page, 4096, PROT_NONE) == 0);
    through_jit(abort);
}

static void output(void)
{
    int ends[2];
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0 && jb_crash_handler_install(ends[1]) == 0);
    if (!strcmp(arguments[0], "broken"))
        close(ends[0]);
    else
        while (write(ends[1], ends, sizeof ends) > 0)
            continue;
    REQUIRE(fcntl(ends[1], F_SETFL, 0) == 0);
    through_jit(abort);
}

const struct scenario damage_scenarios[] = {
#ifndef IS_STATIC
    {"plugin", plugin},
#endif
    {"heap", heap},
    {"confined", confined},
    {"no_memory", no_memory},
    {"stack", stack},
    {"output", output},
    {"registry", registry},
    {0},
};
