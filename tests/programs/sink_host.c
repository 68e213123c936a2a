/* A host of the library that takes its steps from its arguments, each NAME[:TEXT[:NUMBER]].
 * Code goes at fixed addresses, given as offsets from ARENA. A call that fails prints its error. */
#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <jitbeacon/jitbeacon.h>
#include <signal.h>
#include <sys/mman.h>

#define ARENA ((uint8_t *)0x20000000)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { ARENA_BYTES = 1 << 20, THREAD_COUNT = 8, LOADS_PER_THREAD = 1000, RUN_MS = 60 };

/* mov ecx, 100000; 1: dec ecx; jnz 1b; nop; ret */
static const char frameless[11] = "\xb9\xa0\x86\x01\x00\xff\xc9\x75\xfc\x90\xc3";
/* The same loop between push rbp; xor ebp, ebp and pop rbp; ret */
static const char framed[14] = "\x55\x31\xed\xb9\xa0\x86\x01\x00\xff\xc9\x75\xfc\x5d\xc3";

static const char *text;
static long number;
static char **steps_left;
static int64_t ids[ARENA_BYTES];

static int64_t checked(int64_t result)
{
    if (result < 0)
        say(strerrorname_np((int)-result));
    return result;
}

static long text_as_number(void)
{
    return strtol(text, NULL, 0);
}

static void announce(const char *name, long at, const char *code, size_t size,
                     struct jb_code_opts opts)
{
    memcpy(ARENA + at, code, size);
    opts.size = sizeof opts;
    ids[at] = checked(jb_code_load(name, ARENA + at, size, &opts));
}

static void load(void)
{
    announce(text, number, frameless, sizeof frameless, (struct jb_code_opts){0});
}

static void load_frameless(void)
{
    announce(text, number, frameless, sizeof frameless,
             (struct jb_code_opts){.flags = JB_CODE_FRAMELESS});
}

static void load_framed(void)
{
    const struct jb_line lines[] = {{.offset = 8, .line = 12}, {.offset = 0, .line = 11}};
    const struct jb_unwind_step steps[] = {{1, JB_UNWIND_PUSH, JB_RBP, 0},
                                           {13, JB_UNWIND_POP, JB_RBP, 0}};
    announce(text, number, framed, sizeof framed,
             (struct jb_code_opts){.file = "loop.src",
                                   .lines = lines,
                                   .line_count = COUNT_OF(lines),
                                   .unwind_steps = steps,
                                   .unwind_step_count = COUNT_OF(steps)});
}

/* The framed function's rules as an .eh_frame of three entries that are out of order. */
static void load_in_parts(void)
{
    const uint64_t start = (uintptr_t)ARENA + number;
    const struct {
        char cie[24];
        struct {
            uint32_t length, cie_distance;
            uint64_t start, size;
            char rules[8];
        } fdes[3];
        uint64_t terminator;
    } section = {"\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\0\x0c\x07\x08\x90\x01",
                 {{28, 28, start + 1, 12, "\0\x0e\x10\x86\x02"},
                  {28, 60, start + 13, 1, ""},
                  {28, 92, start, 1, ""}},
                 0};
    announce(text, number, framed, sizeof framed,
             (struct jb_code_opts){.eh_frame = &section, .eh_frame_size = sizeof section});
}

static void load_inlined(void)
{
    const struct jb_inline inlines[] = {{"middle", "middle.src", 20, 0, 2},
                                        {"inner", "inner.src", 30, 1, 22}};
    const struct jb_line lines[] = {{1, 1, NULL, 0}, {3, 21, NULL, 1},  {5, 31, NULL, 2},
                                    {8, 3, NULL, 0}, {10, 23, NULL, 1}, {12, 9, "other.src", 0}};
    announce(text, number, framed, sizeof framed,
             (struct jb_code_opts){.file = "outer.src",
                                   .lines = lines,
                                   .line_count = COUNT_OF(lines),
                                   .inlines = inlines,
                                   .inline_count = COUNT_OF(inlines)});
}

/* The arena is followed by a page that cannot be read. */
static void load_unreadable(void)
{
    struct jb_code_opts opts = {.size = sizeof opts, .bytes = number ? framed : NULL};
    checked(jb_code_load(text, ARENA + ARENA_BYTES - 4, sizeof framed, &opts));
}

static void *load_in_thread(void *first)
{
    for (uintptr_t i = (uintptr_t)first; i < (uintptr_t)first + LOADS_PER_THREAD; i++) {
        char name[32];
        snprintf(name, sizeof name, "ours_%zu", i);
        announce(name, (long)i * 16, frameless, sizeof frameless, (struct jb_code_opts){0});
    }
    return NULL;
}

static int open_named(const char *pattern, int flags)
{
    char path[256];
    const char *pid_at = strstr(pattern, "PID");
    REQUIRE(pid_at);
    snprintf(path, sizeof path, "%.*s%d%s", (int)(pid_at - pattern), pattern, getpid(), pid_at + 3);
    int fd = open(path, O_WRONLY | O_CREAT | flags, 0644);
    REQUIRE(fd >= 0);
    return fd;
}

static void race_with_foreign_writer(void)
{
    pthread_t threads[THREAD_COUNT];
    for (uintptr_t i = 0; i < THREAD_COUNT; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, load_in_thread, (void *)(i * LOADS_PER_THREAD)));
    int fd = open_named(text, O_APPEND);
    for (int i = 0; i < LOADS_PER_THREAD; i++)
        REQUIRE(dprintf(fd, "%x 1 theirs_%d\n", i + 1, i) > 0);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
}

/* As another JIT in this process would. With a number, it closes the file again. */
static void write_foreign(void)
{
    int fd = open_named(text, O_TRUNC);
    REQUIRE(dprintf(fd, "%p 1 theirs\n", (void *)ARENA) > 0);
    if (number)
        close(fd);
}

static void reuse_descriptors(void)
{
    int fd = open_named(text, 0);
    for (int other = fd + 1; other < 256; other++)
        REQUIRE(dup2(fd, other) == other);
    REQUIRE(chdir("/") == 0);
}

FRAME static void run(void)
{
    void (*function)(void) = (void (*)(void))(ARENA + text_as_number());
    REPEAT_FOR_MS(number ? number : RUN_MS, function());
}

static void move(void)
{
    memcpy(ARENA + number, ARENA + text_as_number(), sizeof framed);
    checked(jb_code_move(ids[number] = ids[text_as_number()], ARENA + number));
}

/* Turns the frameless function's nop into a cld. */
static void patch(void)
{
    ARENA[text_as_number() + 9] = 0xfc;
    checked(jb_code_patch(ids[text_as_number()], 9, NULL, 1));
}

static void unload(void)
{
    checked(jb_code_unload(ids[text_as_number()]));
}

static void protect(void)
{
    REQUIRE(mprotect(ARENA, ARENA_BYTES, PROT_READ | PROT_EXEC) == 0);
}

static void unprotect(void)
{
    REQUIRE(mprotect(ARENA, ARENA_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
}

static void enable(void)
{
    checked(jb_enable(text));
}

static void disable(void)
{
    checked(jb_disable(text));
}

static void check_status(void)
{
    checked(jb_sink_status(text));
}

static void end_batch(void)
{
    checked(jb_batch_end());
}

/* The child takes the remaining steps. */
static void fork_child(void)
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child) {
        wait_for_child(child);
        exit(0);
    }
}

static void exec_self(void)
{
    REQUIRE(execv("/proc/self/exe", steps_left) == 0);
}

static void die(void)
{
    raise(SIGKILL);
}

static const struct scenario steps[] = {
    {"load", load},
    {"frameless", load_frameless},
    {"framed", load_framed},
    {"in_parts", load_in_parts},
    {"inlined", load_inlined},
    {"unreadable", load_unreadable},
    {"race", race_with_foreign_writer},
    {"foreign", write_foreign},
    {"reuse_descriptors", reuse_descriptors},
    {"run", run},
    {"move", move},
    {"patch", patch},
    {"unload", unload},
    {"protect", protect},
    {"unprotect", unprotect},
    {"enable", enable},
    {"disable", disable},
    {"status", check_status},
    {"begin", jb_batch_begin},
    {"end", end_batch},
    {"fork", fork_child},
    {"exec", exec_self},
    {"die", die},
    {0},
};

int main(int argc, char **argv)
{
    (void)argc;
    REQUIRE(mmap(ARENA, ARENA_BYTES + 1, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == ARENA);
    unprotect();
    for (steps_left = argv + 1; *steps_left; steps_left++) {
        char *rest = *steps_left;
        const struct scenario *step = find_scenario(steps, strsep(&rest, ":"));
        text = strsep(&rest, ":");
        number = rest ? strtol(rest, NULL, 0) : 0;
        step->run();
    }
    return 0;
}
