/* Prints the microseconds that one walk of 50 different frames takes, once their rules are cached.
 * usage: unwind_time native|generated [recheck]
 *
 * The history is empty for each walk, so that every frame is really unwound. With `recheck` each
 * sample is newer than the unwinder's copy of the code, which it must then read again. */
#include "live_process.h"

#include "base/clock.h"
#include "record/arch.h"

#include <err.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    FRAMES = 50,
    BATCHES = 100,
    WALKS_PER_BATCH = 500,
};

static uint8_t stack_copy[16 << 10];
static struct thread_snapshot snapshot = {.stack = stack_copy};
static struct live_process self;

static void take_snapshot(void)
{
    ucontext_t context;
    getcontext(&context);
    const greg_t *saved = context.uc_mcontext.gregs;
    struct user_regs_struct user = {
        .rip = saved[REG_RIP], .rsp = saved[REG_RSP], .rbp = saved[REG_RBP], .rbx = saved[REG_RBX]};
    arch_take_user_registers(&user, &snapshot.registers);
    snapshot.stack_size =
        self.memory.memory.read(&self.memory.memory, user.rsp, stack_copy, sizeof stack_copy);
}

/* 45 functions, each of which calls the next. The last calls their argument. With that, main and
 * the three that start a program, there are 50 frames. */
__asm__(".pushsection .text\n"
        "chain: .rept 44\n"
        "  .cfi_startproc\n"
        "  push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset %rbx, -16\n"
        "  push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset %rbp, -24\n"
        "  push %rax; .cfi_adjust_cfa_offset 8\n"
        "  xor %ebp, %ebp\n"
        "  call 1f\n"
        "  pop %rcx; pop %rbp; pop %rbx; ret\n"
        "1: .cfi_endproc\n"
        ".endr\n"
        "  .cfi_startproc\n"
        "  push %rax; .cfi_adjust_cfa_offset 8\n"
        "  call *%rdi\n"
        "  pop %rcx; ret\n"
        "  .cfi_endproc\n"
        "chain_end: .popsection");
extern const uint8_t chain[], chain_end[];

static const void *copy_to_anonymous_memory(void)
{
    size_t size = (uintptr_t)chain_end - (uintptr_t)chain;
    void *code =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        err(1, "mmap");
    return memcpy(code, chain, size);
}

static uint64_t time_batch(struct unwinder *unwinder, bool rechecks)
{
    struct frame_list room = {0};
    uint64_t start_ns = now_ns();
    for (int i = 0; i < WALKS_PER_BATCH; i++) {
        snapshot.time_ns = rechecks ? now_ns() : 1;
        room.frames.count = 0;
        struct thread_history history = {.known = room};
        struct unwound_stack stack = unwinder_walk(unwinder, &history, &snapshot);
        if (stack.count != FRAMES || stack.root != ROOT_THREAD || stack.inferred_count)
            errx(1, "the stack has %zu frames, %zu inferred", stack.count, stack.inferred_count);
        room = history.known;
    }
    VEC_FREE(room.frames);
    return now_ns() - start_ns;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: unwind_time native|generated [recheck]");
    self.memory = process_memory_of(getpid());
    const void *code = strcmp(argv[1], "native") ? copy_to_anonymous_memory() : chain;
    ((void (*)(void (*)(void)))code)(take_snapshot);
    live_process_update_mappings(&self);

    struct unwinder *unwinder = live_process_new_unwinder(&self);
    uint64_t times_ns[BATCHES];
    for (int i = 0; i < BATCHES; i++)
        times_ns[i] = time_batch(unwinder, argc > 2);
    qsort(times_ns, BATCHES, sizeof *times_ns, compare_times);
    uint64_t median_ns = times_ns[BATCHES / 2];
    printf("%.3f\n", median_ns / 1000.0 / WALKS_PER_BATCH);
    unwinder_free(unwinder);
    live_process_free(&self);
    return 0;
}
