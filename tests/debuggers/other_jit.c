/* Another definer of the debugger's two symbols, which registers one image for each function in the
 * usual way. With -DPEER it is a program that registers as many as its argument says. */
#include <elf.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct entry {
    struct entry *next, *previous;
    const void *file;
    uint64_t size;
};

struct descriptor {
    uint32_t version, action;
    struct entry *relevant, *first;
};

extern struct descriptor descriptor __asm__("__jit_debug_descriptor");
void register_code(void) __asm__("__jit_debug_register_code");
void run_other_jit(void (*function)(void));

struct descriptor descriptor = {.version = 1};

__attribute__((noinline)) void register_code(void)
{
    __asm__ volatile("" ::: "memory");
}

#define STRINGS "\0.text\0.symtab\0.strtab\0foreign"

struct file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[2];
    char strings[sizeof STRINGS];
    struct entry entry;
};

/* push rbp; mov rbp, rsp; call rdi; pop rbp; ret */
static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};

static void announce(uint64_t start)
{
    struct file *file = malloc(sizeof *file);
    if (!file)
        abort();
    *file = (struct file){
        .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct file, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 4,
                   .e_shstrndx = 3},
        .sections = {{0},
                     {1, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, start, 0, sizeof code, 0, 0, 1, 0},
                     {7, SHT_SYMTAB, 0, 0, offsetof(struct file, symbols), sizeof file->symbols, 3,
                      1, 8, sizeof(Elf64_Sym)},
                     {15, SHT_STRTAB, 0, 0, offsetof(struct file, strings), sizeof STRINGS, 0, 0, 1,
                      0}},
        .symbols = {{0}, {23, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, start, sizeof code}},
        .strings = STRINGS,
        .entry = {descriptor.first, NULL, file, offsetof(struct file, entry)}};
    if (descriptor.first)
        descriptor.first->previous = &file->entry;
    descriptor.first = descriptor.relevant = &file->entry;
    descriptor.action = 1;
    register_code();
}

static uint8_t *generate(size_t count)
{
    uint8_t *memory = mmap(NULL, count * sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    for (size_t i = 0; i < count; i++)
        announce((uintptr_t)memcpy(memory + i * sizeof code, code, sizeof code));
    return memory;
}

void run_other_jit(void (*function)(void))
{
    ((void (*)(void (*)(void)))(uintptr_t)generate(1))(function);
}

#ifdef PEER
int main(int argc, char **argv)
{
    return argc != 2 || !generate(strtoul(argv[1], NULL, 10));
}
#endif
