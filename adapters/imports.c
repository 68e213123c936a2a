#include "adapters/imports.h"

#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_SLOTS = 32 };

struct binary {
    uintptr_t inside, bias;
    const ElfW(Dyn) * dynamic;
    uintptr_t read_only_start, read_only_end; /* The pages that the loader has protected. */
};

struct slots {
    struct {
        void (**address)(void);
        const struct import *import;
    } items[MAX_SLOTS];
    size_t count;
};

static int find_binary(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct binary *result = context;
    struct binary binary = {.inside = result->inside, .bias = info->dlpi_addr};
    uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);
    bool is_found = false;
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum;
         header++) {
        uintptr_t start = binary.bias + header->p_vaddr;
        if (header->p_type == PT_LOAD) {
            is_found |= binary.inside - start < header->p_memsz;
        } else if (header->p_type == PT_DYNAMIC) {
            binary.dynamic = (const ElfW(Dyn) *)start;
        } else if (header->p_type == PT_GNU_RELRO) {
            binary.read_only_start = start & page_mask;
            binary.read_only_end = (start + header->p_memsz) & page_mask;
        }
    }
    if (is_found)
        *result = binary;
    return is_found;
}

static uintptr_t dynamic_value(const struct binary *binary, int tag)
{
    for (const ElfW(Dyn) *entry = binary->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates these in place, unless the section is read-only. */
static const void *dynamic_table(const struct binary *binary, int tag)
{
    uintptr_t value = dynamic_value(binary, tag);
    return (const void *)(value < binary->bias ? value + binary->bias : value);
}

static void find_slots(const struct binary *binary, int table_tag, int size_tag,
                       const struct import *imports, size_t import_count, struct slots *slots)
{
    const ElfW(Rela) *relocations = dynamic_table(binary, table_tag);
    const ElfW(Sym) *symbols = dynamic_table(binary, DT_SYMTAB);
    const char *names = dynamic_table(binary, DT_STRTAB);
    size_t count = dynamic_value(binary, size_tag) / sizeof *relocations;
    for (size_t i = 0; i < count; i++) {
        uint32_t type = ELF64_R_TYPE(relocations[i].r_info);
        if (type != R_X86_64_GLOB_DAT && type != R_X86_64_JUMP_SLOT)
            continue;
        const char *name = names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
        for (const struct import *import = imports; import < imports + import_count; import++) {
            if (slots->count < MAX_SLOTS && strcmp(name, import->name) == 0) {
                slots->items[slots->count].address =
                    (void (**)(void))(binary->bias + relocations[i].r_offset);
                slots->items[slots->count++].import = import;
            }
        }
    }
}

static bool has_slot(const struct slots *slots, const struct import *import)
{
    for (size_t i = 0; i < slots->count; i++)
        if (slots->items[i].import == import)
            return true;
    return false;
}

static bool protect(const struct binary *binary, int protection)
{
    return mprotect((void *)binary->read_only_start,
                    binary->read_only_end - binary->read_only_start, protection) == 0;
}

bool imports_replace(const void *address, const struct import *imports, size_t count)
{
    struct binary binary = {.inside = (uintptr_t)address};
    if (!dl_iterate_phdr(find_binary, &binary) || !binary.dynamic)
        return false;
    struct slots slots = {0};
    find_slots(&binary, DT_RELA, DT_RELASZ, imports, count, &slots);
    find_slots(&binary, DT_JMPREL, DT_PLTRELSZ, imports, count, &slots);
    for (size_t i = 0; i < count; i++)
        if (!imports[i].is_optional && !has_slot(&slots, &imports[i]))
            return false;
    if (!protect(&binary, PROT_READ | PROT_WRITE))
        return false;
    for (size_t i = 0; i < slots.count; i++)
        __atomic_store_n(slots.items[i].address, slots.items[i].import->replacement,
                         __ATOMIC_RELEASE);
    protect(&binary, PROT_READ);
    return true;
}
