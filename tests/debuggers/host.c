/* A JIT that does as its arguments say. Its code lies in numbered slots, and calls `callback`.
 *
 *   bare SLOT NAME     announces a name alone
 *   lines SLOT NAME    with unwind rules, and lines 10, 20 and 30 of NAME.toy
 *   inlines SLOT NAME  the same, but the call is in `inner`, inlined into `middle`, inlined at 20
 *   many FIRST COUNT   as `lines`, named fSLOT; `free FIRST COUNT` unloads them in a mixed order
 *   move FROM TO, call SLOT, scribble SLOT, check SLOT, begin, end, off, status, pause, wait
 *   other              runs the code of another JIT, if one is linked */
#include <jitbeacon/jitbeacon.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { SLOT_BYTES = 32, SLOT_COUNT = 1 << 20, NAME_BYTES = 128, SCRIBBLE = 0x90 };

/* The pushed zeros leave a debugger nothing to go by without unwind rules. */
static const uint8_t code[] = {
    0x55,                   /* push rbp */
    0x6a, 0x00, 0x6a, 0x00, /* push 0; push 0 */
    0x31, 0xed,             /* xor ebp, ebp */
    0xff, 0xd7,             /* call rdi */
    0x48, 0x83, 0xc4, 0x10, /* add rsp, 16 */
    0x5d, 0xc3,             /* pop rbp; ret */
};

static const struct jb_unwind_step steps[] = {
    {1, JB_UNWIND_PUSH, JB_RBP, 0},   {3, JB_UNWIND_ALLOCATE, 0, 8},  {5, JB_UNWIND_ALLOCATE, 0, 8},
    {13, JB_UNWIND_ALLOCATE, 0, -16}, {14, JB_UNWIND_POP, JB_RBP, 0},
};

static const struct jb_line plain_lines[] = {{0, 10, NULL, 0}, {5, 20, NULL, 0}, {9, 30, NULL, 0}};
static const struct jb_line inlined_lines[] = {
    {0, 10, NULL, 0}, {3, 41, NULL, 1}, {5, 51, NULL, 2}, {9, 43, NULL, 1}, {13, 30, NULL, 0}};
static const struct jb_inline inlines[] = {{"middle", "middle.toy", 40, 0, 20},
                                           {"inner", "inner.toy", 50, 1, 42}};

static uint8_t (*slots)[SLOT_BYTES];
static int64_t ids[SLOT_COUNT];

__attribute__((weak)) void run_other_jit(void (*function)(void));

static __attribute__((noinline)) void callback(void)
{
    __asm__ volatile("nop");
}

static __attribute__((noinline)) void paused(void)
{
    __asm__ volatile("nop; nop");
}

static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "host: %s failed\n", what);
        exit(EXIT_FAILURE);
    }
}

static void load(const char *kind, long slot, const char *name)
{
    char file[NAME_BYTES];
    snprintf(file, sizeof file, "%s.toy", name);
    struct jb_code_opts opts = {.size = sizeof opts,
                                .file = file,
                                .line = 9,
                                .bytes = code,
                                .lines = plain_lines,
                                .line_count = sizeof plain_lines / sizeof *plain_lines,
                                .unwind_steps = steps,
                                .unwind_step_count = sizeof steps / sizeof *steps};
    if (strcmp(kind, "inlines") == 0) {
        opts.lines = inlined_lines;
        opts.line_count = sizeof inlined_lines / sizeof *inlined_lines;
        opts.inlines = inlines;
        opts.inline_count = sizeof inlines / sizeof *inlines;
    }
    memcpy(slots[slot], code, sizeof code);
    ids[slot] = jb_code_load(name, slots[slot], sizeof code, strcmp(kind, "bare") ? &opts : NULL);
    require(ids[slot] > 0, "a load");
}

static void load_many(long first, long count)
{
    for (long slot = first; slot < first + count; slot++) {
        char name[NAME_BYTES / 2];
        snprintf(name, sizeof name, "f%ld", slot);
        load("lines", slot, name);
    }
}

static void free_many(long first, long count)
{
    enum { PRIME = 1000003 };
    for (long i = 0; i < count; i++)
        require(jb_code_unload(ids[first + i * PRIME % count]) == 0, "an unload");
}

static void move(long from, long to)
{
    memcpy(slots[to], code, sizeof code);
    ids[to] = ids[from];
    require(jb_code_move(ids[to], slots[to]) == 0, "a move");
}

static void wait_for_a_line(void)
{
    char byte;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("waiting");
    require(read(STDIN_FILENO, &byte, 1) == 1, "reading");
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

#define IS(word) (strcmp(*at, word) == 0)

static int obey_word(char **at)
{
    if (IS("begin"))
        jb_batch_begin();
    else if (IS("end"))
        require(jb_batch_end() == 0, "a batch");
    else if (IS("off"))
        require(jb_disable("gdb") == 0, "switching off");
    else if (IS("status"))
        printf("status %d\n", jb_sink_status("gdb"));
    else if (IS("pause"))
        paused();
    else if (IS("wait"))
        wait_for_a_line();
    else if (IS("other") && run_other_jit)
        run_other_jit(callback);
    else
        return 0;
    return 1;
}

static int obey_with_slot(char **at)
{
    uint8_t *slot = slots[number(at[1])];
    if (IS("call"))
        ((void (*)(void (*)(void)))(uintptr_t)slot)(callback);
    else if (IS("scribble"))
        memset(slot, SCRIBBLE, SLOT_BYTES);
    else if (IS("check"))
        puts(slot[0] == SCRIBBLE ? "intact" : "overwritten");
    else
        return 0;
    return 2;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    slots =
        mmap((void *)0x200000000000, sizeof *slots * SLOT_COUNT, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    require(slots != MAP_FAILED, "mmap");
    for (char **at = argv + 1; at < argv + argc;) {
        int used = obey_word(at);
        if (used || (used = obey_with_slot(at))) {
            at += used;
            continue;
        }
        if (IS("many"))
            load_many(number(at[1]), number(at[2]));
        else if (IS("free"))
            free_many(number(at[1]), number(at[2]));
        else if (IS("move"))
            move(number(at[1]), number(at[2]));
        else
            load(at[0], number(at[1]), at[2]);
        at += 3;
    }
    return 0;
}
