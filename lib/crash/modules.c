#include "lib/crash/modules.h"

#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    FINGERPRINT_WORDS = 128, /* The headers and the build id. */
    MAX_DYNAMIC_ENTRIES = 1024,
    MAX_NAMESPACES = 16,
    MAX_SEARCHED_PAGES = 32768,
};

static bool holds(const struct jbi_module *module, uint64_t address)
{
    return module->start <= address && address < module->end;
}

uint64_t jbi_module_dynamic(struct jbi_memory *memory, const struct jbi_module *module, int64_t tag)
{
    Elf64_Dyn entry;
    for (unsigned i = 0; module->dynamic && i < MAX_DYNAMIC_ENTRIES; i++) {
        if (!jbi_memory_read(memory, module->dynamic + i * sizeof entry, &entry, sizeof entry) ||
            entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    }
    return 0;
}

uint64_t jbi_module_table(struct jbi_memory *memory, const struct jbi_module *module, int64_t tag)
{
    /* glibc relocates these in place, except in the vDSO. musl never does. */
    uint64_t value = jbi_module_dynamic(memory, module, tag);
    return !value || holds(module, value) ? value : value + module->bias;
}

static bool read_segment(struct jbi_memory *memory, const struct jbi_module *module, unsigned index,
                         Elf64_Phdr *segment)
{
    return index < module->header_count &&
           jbi_memory_read(memory, module->header + index * sizeof *segment, segment,
                           sizeof *segment);
}

static void widen(uint64_t *start, uint64_t *end, uint64_t address, uint64_t size)
{
    *start = *end ? *start : address; /* Segments are in order of address. */
    *end = address + size;
}

static uint64_t fingerprint(struct jbi_memory *memory, uint64_t start)
{
    uint64_t words[FINGERPRINT_WORDS], hash = start;
    if (!jbi_memory_read(memory, start, words, sizeof words))
        return 0;
    for (size_t i = 0; i < FINGERPRINT_WORDS; i++)
        hash = jbi_mix(hash + words[i]);
    return hash;
}

static void read_segments(struct jbi_memory *memory, struct jbi_module *module)
{
    Elf64_Phdr segment;
    for (unsigned i = 0; read_segment(memory, module, i, &segment); i++) {
        uint64_t address = module->bias + segment.p_vaddr;
        if (segment.p_type == PT_LOAD)
            widen(&module->start, &module->end, address, segment.p_memsz);
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            widen(&module->code_start, &module->code_end, address, segment.p_memsz);
        if (segment.p_type == PT_DYNAMIC)
            module->dynamic = address;
        if (segment.p_type == PT_GNU_EH_FRAME)
            module->eh_frame_hdr = address;
    }
    module->fingerprint = fingerprint(memory, module->start);
    module->checked_epoch = memory->epoch;
}

static bool load(struct jbi_memory *memory, uint64_t start, struct jbi_module *module)
{
    Elf64_Ehdr header;
    if (!jbi_memory_read(memory, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) || header.e_machine != JBI_MACHINE)
        return false;
    *module = (struct jbi_module){.header = start + header.e_phoff, .header_count = header.e_phnum};
    Elf64_Phdr segment = {0};
    for (unsigned i = 0; segment.p_type != PT_LOAD; i++)
        if (!read_segment(memory, module, i, &segment))
            return false;
    module->bias = start - (segment.p_vaddr - segment.p_offset);
    read_segments(memory, module);
    return true;
}

static void load_program(struct jbi_memory *memory, struct jbi_module *program)
{
    uint64_t header = getauxval(AT_PHDR);
    Elf64_Phdr segment;
    if (!load(memory, header - header % JBI_PAGE_BYTES, program)) {
        /* Tools that edit programs move the headers away from the start. */
        *program = (struct jbi_module){.header = header, .header_count = getauxval(AT_PHNUM)};
        if (read_segment(memory, program, 0, &segment) && segment.p_type == PT_PHDR)
            program->bias = header - segment.p_vaddr;
        read_segments(memory, program);
    }
    for (unsigned i = 0; !program->eh_frame_hdr && !program->bare_eh_frame.size &&
                         read_segment(memory, program, i, &segment);
         i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_R)
            program->bare_eh_frame =
                jbi_find_bare_eh_frame(program->bias + segment.p_vaddr, segment.p_filesz);
    if (readlink("/proc/self/exe", program->path, sizeof program->path - 1) <= 0)
        jbi_memory_read_string(memory, getauxval(AT_EXECFN), program->path, sizeof program->path);
}

/* The list's nodes are on the heap, and another thread may be changing it. */
static bool copy_namespace(struct jbi_modules *modules, uint64_t address)
{
    struct link_map node;
    for (uint64_t previous = 0; address; previous = address, address = (uintptr_t)node.l_next) {
        if (modules->linked_count == JBI_MAX_LINKED_MODULES ||
            !jbi_memory_read(modules->memory, address, &node, sizeof node) ||
            (uintptr_t)node.l_prev != previous || node.l_addr % JBI_PAGE_BYTES ||
            (uintptr_t)node.l_ld - node.l_addr > UINT32_MAX)
            return false;
        modules->linked[modules->linked_count++] =
            (struct jbi_link){node.l_addr, (uintptr_t)node.l_name};
    }
    return true;
}

static void copy_loaders_list(struct jbi_modules *modules)
{
    struct jbi_memory *memory = modules->memory;
    modules->linked_epoch = memory->epoch;
    modules->linked[0] = (struct jbi_link){.bias = getauxval(AT_SYSINFO_EHDR)};
    modules->linked_count = 1;
    modules->pages_to_search = 0;
    uint64_t address = jbi_module_dynamic(memory, &modules->program, DT_DEBUG);
    struct r_debug list;
    for (int i = 0; i < MAX_NAMESPACES && jbi_memory_read(memory, address, &list, sizeof list);
         i++) {
        if (!copy_namespace(modules, (uintptr_t)list.r_map))
            modules->pages_to_search = MAX_SEARCHED_PAGES;
        /* From version 2, the address of dlmopen's next list follows. */
        if (list.r_version < 2 ||
            !jbi_memory_read(memory, address + sizeof list, &address, sizeof address))
            break;
    }
}

/* For when the list is damaged: a module's header is somewhere below its code. */
static bool search_for_header(struct jbi_modules *modules, uint64_t address,
                              struct jbi_module *module)
{
    for (uint64_t page = address - address % JBI_PAGE_BYTES;
         modules->pages_to_search && jbi_memory_is_readable(modules->memory, page);
         page -= JBI_PAGE_BYTES) {
        modules->pages_to_search--;
        if (load(modules->memory, page, module))
            return holds(module, address);
    }
    return false;
}

static struct jbi_module *find_library(struct jbi_modules *modules, uint64_t address)
{
    struct jbi_memory *memory = modules->memory;
    if (modules->linked_epoch != memory->epoch)
        copy_loaders_list(modules);
    struct jbi_link nearest = {0};
    for (unsigned i = 0; i < modules->linked_count; i++)
        if (modules->linked[i].bias <= address && modules->linked[i].bias > nearest.bias)
            nearest = modules->linked[i];
    struct jbi_module found;
    if (!load(memory, nearest.bias, &found) || !holds(&found, address)) {
        nearest.path = 0;
        if (!search_for_header(modules, address, &found))
            return NULL;
    }
    uint64_t soname = jbi_module_dynamic(memory, &found, DT_SONAME);
    if (!jbi_memory_read_string(memory, nearest.path, found.path, sizeof found.path) && soname)
        jbi_memory_read_string(memory, jbi_module_table(memory, &found, DT_STRTAB) + soname,
                               found.path, sizeof found.path);
    struct jbi_module *module = &modules->kept[modules->loaded_count++ % JBI_KEPT_MODULES];
    *module = found;
    return module;
}

struct jbi_module *jbi_module_at(struct jbi_modules *modules, uint64_t address)
{
    struct jbi_memory *memory = modules->memory;
    if (!modules->program.end)
        load_program(memory, &modules->program);
    if (holds(&modules->program, address))
        return &modules->program;
    for (unsigned i = 0; i < JBI_KEPT_MODULES && i < modules->loaded_count; i++) {
        struct jbi_module *module = &modules->kept[i];
        if (!holds(module, address))
            continue;
        if (module->checked_epoch == memory->epoch ||
            module->fingerprint == fingerprint(memory, module->start)) {
            module->checked_epoch = memory->epoch;
            return module;
        }
        module->end = 0;
    }
    return address < JBI_PAGE_BYTES ? NULL : find_library(modules, address);
}
