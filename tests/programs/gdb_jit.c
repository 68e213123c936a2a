/* A JIT that announces its code through the GDB JIT interface, with nothing taken from our own
 * readers. Function NAME is only ever called from run_NAME, so a stack shows a wrong name.
 * usage: gdb_jit SCENARIO, or gdb_jit in LIBRARY SCENARIO */
#include "announce.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

struct entry {
    struct entry *next, *previous;
    const void *file;
    uint64_t file_size;
};

/* As ORC's, it says what changed last. */
struct {
    uint32_t version, action;
    struct entry *relevant, *first;
} volatile descriptor __asm__("__jit_debug_descriptor") = {.version = 1};

#define SECTION_NAMES "\0.text\0.symtab\0.strtab"
enum { AT_TEXT = 1, AT_SYMTAB = 7, AT_STRTAB = 15, SLOT_BYTES = 16, SLOTS = 20000 };

struct image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[2];
    char strings[sizeof SECTION_NAMES], name[32];
};

struct function {
    struct entry entry;
    struct image image;
};

/* dec rdi; jnz back; ret */
static const uint8_t count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};

static uint8_t *arena;
static struct function functions[SLOTS];
static bool keeps_quiet; /* As CPython does, it clears the action after each change. */

static void tell(uint32_t action, struct entry *entry)
{
    descriptor.relevant = keeps_quiet ? NULL : entry;
    descriptor.action = keeps_quiet ? 0 : action;
}

static uint8_t *code_in(size_t slot)
{
    return arena + slot * SLOT_BYTES;
}

static void describe(struct image *image, const char *name, const uint8_t *code)
{
    *image = (struct image){
        .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   ET_REL,
                   EM_X86_64,
                   EV_CURRENT,
                   .e_shoff = offsetof(struct image, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 4,
                   .e_shstrndx = 3},
        .sections = {{0},
                     {AT_TEXT, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, (uintptr_t)code,
                      .sh_size = sizeof count_down},
                     {AT_SYMTAB, SHT_SYMTAB, .sh_offset = offsetof(struct image, symbols),
                      sizeof image->symbols, 3, 1, 8, sizeof(Elf64_Sym)},
                     {AT_STRTAB, SHT_STRTAB, .sh_offset = offsetof(struct image, strings),
                      sizeof image->strings + sizeof image->name}},
        .symbols = {{0},
                    {sizeof SECTION_NAMES, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_shndx = 1,
                     .st_size = sizeof count_down}},
        .strings = SECTION_NAMES};
    snprintf(image->name, sizeof image->name, "%s", name);
}

/* A slot's code, entry and file always have the same addresses, as after free and malloc. */
static void load(size_t slot, const char *name)
{
    struct function *function = &functions[slot];
    memcpy(code_in(slot), count_down, sizeof count_down);
    describe(&function->image, name, code_in(slot));
    function->entry =
        (struct entry){descriptor.first, NULL, &function->image, sizeof function->image};
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (descriptor.first)
        descriptor.first->previous = &function->entry;
    descriptor.first = &function->entry;
    tell(1, &function->entry);
}

static void unload(size_t slot)
{
    struct entry *entry = &functions[slot].entry;
    if (entry->next)
        entry->next->previous = entry->previous;
    if (entry->previous)
        entry->previous->next = entry->next;
    else
        descriptor.first = entry->next;
    tell(2, entry);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* With 0 ms, it is called once. */
#define RUNNER(name)                                                                               \
    FRAME static void run_##name(size_t slot, int ms)                                              \
    {                                                                                              \
        void (*code)(uint64_t) = (void (*)(uint64_t))(uintptr_t)code_in(slot);                     \
        code(200000);                                                                              \
        REPEAT_FOR_MS(ms, code(400000));                                                           \
        __asm__ volatile("" : : "r"(#name));                                                       \
    }
RUNNER(first)
RUNNER(second)
RUNNER(unlisted)

static void take_turns(int turns, int ms)
{
    for (int i = 0; i < turns; i++) {
        load(0, "first");
        run_first(0, ms);
        unload(0);
        load(0, "second");
        run_second(0, ms);
        unload(0);
    }
}

static void plain(void)
{
    load(0, "first");
    run_first(0, 150);
}

static void brief(void)
{
    load(0, "first");
    run_first(0, 8);
}

static void unlisted(void)
{
    memcpy(code_in(0), count_down, sizeof count_down);
    run_unlisted(0, 100);
}

static void reuse(void)
{
    take_turns(3, 80);
}

static void churn(void)
{
    REPEAT_FOR_MS(300, take_turns(1, 0));
}

static void forks(void)
{
    load(0, "first");
    usleep(50000);
    pid_t child = fork();
    if (child) {
        run_first(0, 200);
        wait_for_child(child);
        return;
    }
    run_first(0, 100);
    unload(0);
    load(0, "second");
    run_second(0, 100);
}

/* The oldest of many leaves, with no sign in the descriptor. */
static void many(void)
{
    keeps_quiet = true;
    for (size_t slot = 0; slot < SLOTS; slot++)
        load(slot, slot ? "filler" : "first");
    say("ready");
    wait_for_file("go");
    run_first(0, 300);
    unload(0);
    usleep(100000);
    run_unlisted(0, 150);
}

static void tell_twice(struct announcer *announcer, const char *name)
{
    load(0, "first");
    announce(announcer, name, code_in(0), sizeof count_down);
    run_first(0, 150);
}

/* The line stays in its buffer until the exit. */
static void with_map(void)
{
    struct announcer announcer = {0};
    announcer_open_map(&announcer);
    tell_twice(&announcer, "(LAMBDA (X) IN FIRST)");
}

static void with_dump(void)
{
    struct announcer announcer = {0};
    announcer_open_dump(&announcer, ".");
    setvbuf(announcer.dump, NULL, _IONBF, 0);
    tell_twice(&announcer, "julia_first_12");
}

static void damaged(void)
{
    load(1, "unreadable");
    functions[1].entry.file = (void *)16;
    functions[1].entry.next = &functions[3].entry;
    load(2, "cut");
    functions[2].entry.file_size = sizeof(Elf64_Ehdr) + 1;
    load(3, "huge");
    functions[3].entry.file_size = UINT64_MAX;
    plain();
}

static void spin(void)
{
    load(0, "first");
    load(1, "second");
    load(2, "gone");
    unload(2);
    say("ready");
    ((void (*)(uint64_t))(uintptr_t)code_in(0))(UINT64_MAX);
}

__attribute__((visibility("default"))) void play(const char *name);

void play(const char *name)
{
    static const struct scenario scenarios[] = {
        {"plain", plain},     {"brief", brief}, {"reuse", reuse},       {"churn", churn},
        {"forks", forks},     {"many", many},   {"map", with_map},      {"dump", with_dump},
        {"damaged", damaged}, {"spin", spin},   {"unlisted", unlisted}, {0}};
    arena = mmap(NULL, SLOTS * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(arena != MAP_FAILED);
    find_scenario(scenarios, name)->run();
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        play(argv[1]);
        return 0;
    }
    usleep(50000);
    void *library = dlopen(argv[2], RTLD_NOW);
    REQUIRE(library);
    ((void (*)(const char *))(uintptr_t)dlsym(library, "play"))(argv[3]);
}
