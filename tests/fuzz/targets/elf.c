/* ELF and DWARF: in a binary, and in an object that a JIT has registered with debuggers. */
#include "formats/debug_info.h"

#include "harness/flat_memory.h"
#include "harness/outputs.h"
#include "harness/seeds.h"
#include "record/announced/image.h"

#include <elf.h>

enum { LOOKUPS = 24 };

/* Reading each string lets the sanitizers check it. */
static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

static size_t look_up(struct elf_file *file, struct debug_info *info, uint64_t address)
{
    struct native_symbol symbol;
    size_t found = 0;
    if (elf_file_find_symbol(file, address, &symbol)) {
        REQUIRE(address - symbol.address < symbol.size);
        found += length_of(symbol.name);
    }
    struct source_frames frames = debug_info_find(info, address);
    for (const struct source_frame *frame = frames.items; frames.count--; frame++)
        found +=
            length_of(frame->function) + length_of(frame->file) + length_of(frame->function_file);
    return found;
}

static bool read_binary(struct input input)
{
    static const char *const sections[] = {NULL, ".text", ".plt", ".plt.sec", ".plt.got"};
    AUTO(elf_file_close) struct elf_file *file = elf_file_open_image(input.data, input.size, "/x");
    if (!file)
        return false;
    AUTO(debug_info_close)
    struct debug_info *info =
        input.variant % 2 ? debug_info_open_plain(file) : debug_info_open(file);
    uint64_t address;
    size_t found = length_of(elf_file_build_id(file));
    elf_file_address_of_offset(file, 0x1000, &address);
    elf_file_has_code_at(file, 0x1000, 0x1000);
    elf_file_variables(file, &address);
    elf_file_find_variable(file, "__jit_debug_descriptor", input.variant & 2);
    elf_file_find_function(file, "main", &address);
    struct elf_bytes parts[] = {elf_file_eh_frame_hdr(file), elf_file_section(file, ".eh_frame"),
                                elf_file_bytes_at(file, elf_file_entry_point(file))};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].data)
            free(xmemdup(parts[i].data, parts[i].size));
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        struct elf_code_section code;
        if (!elf_file_find_section(file, sections[i], &code) ||
            code.address + code.size < code.address)
            continue;
        uint64_t addresses[LOOKUPS];
        for (size_t j = 0; j < LOOKUPS; j++)
            addresses[j] = code.address + code.size / LOOKUPS * j;
        if (input.variant & 4)
            elf_file_fetch_symbols(file, addresses, LOOKUPS);
        for (size_t j = 0; j < LOOKUPS; j++)
            found += look_up(file, info, addresses[j]);
    }
    succeeded(debug_info_shortfall(info));
    return found;
}

static bool read_object(struct input input)
{
    struct flat_memory flat = flat_memory_at(SEED_LIBRARY, input.data, input.size);
    struct gdb_entry entry = {.file = SEED_LIBRARY, .file_size = input.size};
    struct image *image = image_copy(&flat.memory, 0, &entry);
    image_parse(image);
    bool has_functions = image->functions.count;
    shared_release(&image->shared);
    return has_functions;
}

static void seed_binaries(struct seeds *seeds)
{
    static const char *const names[] = {"library",   "library_sysv", "library_32", "library.debug",
                                        "embedded",  "linked",       "ibt",        "object_4.o",
                                        "private.o", "indexed",      "compact_4",  "compact_5"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        add_seed(seeds, fixture_file(names[i]));
}

/* A JIT writes each section's address in its header. */
static byte_list placed(byte_list object)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object.items;
    Elf64_Shdr *sections = (Elf64_Shdr *)(object.items + header->e_shoff);
    for (size_t i = 0; header->e_type == ET_REL && i < header->e_shnum; i++)
        if (sections[i].sh_flags & SHF_ALLOC)
            sections[i].sh_addr = SEED_CODE + sections[i].sh_offset;
    return object;
}

static void seed_objects(struct seeds *seeds)
{
    static const char *const names[] = {"object_4.o", "object_5.o", "private.o", "indexed",
                                        "compact_5"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        add_seed(seeds, placed(fixture_file(names[i])));
}

TARGET(elf, {"binaries", read_binary, seed_binaries}, {"objects", read_object, seed_objects});
