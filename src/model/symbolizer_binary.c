/* Debug information, and the symbol table where that has less to say. */
#include "base/span.h"
#include "model/symbolizer.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

struct binary {
    struct symbolizer symbolizer;
    struct elf_file *file;
    struct debug_info *info;
    struct elf_code_section section; /* Its size is 0 if none was chosen. */
    VEC(struct source_frame) frames;
};

static bool is_mangled(const char *name)
{
    return name && (starts_with(name, "_Z") || starts_with(name, "_R"));
}

/* GCC gives no linkage name for a C++ function that is local to its unit, but its symbol is one. */
static void name_outermost(struct binary *binary, uint64_t address)
{
    struct source_frame *outermost =
        binary->frames.count ? &binary->frames.items[binary->frames.count - 1] : NULL;
    const char *name = outermost ? outermost->function : NULL;
    struct native_symbol symbol;
    if ((name && !outermost->may_lack_linkage_name) ||
        !elf_file_find_symbol(binary->file, address, &symbol))
        return;
    if (!outermost)
        VEC_PUSH(binary->frames, {.function = symbol.name});
    else if (!name || is_mangled(symbol.name))
        outermost->function = symbol.name;
}

static struct source_frames find(struct symbolizer *symbolizer, uint64_t address)
{
    struct binary *binary = CONTAINER_OF(symbolizer, struct binary, symbolizer);
    if (binary->section.size && address >= binary->section.size)
        return (struct source_frames){0};
    address += binary->section.address;
    struct source_frames found = debug_info_find(binary->info, address);
    binary->frames.count = 0;
    for (size_t i = 0; i < found.count; i++)
        VEC_PUSH(binary->frames, found.items[i]);
    name_outermost(binary, address);
    return (struct source_frames){binary->frames.items, binary->frames.count};
}

static bool find_name(struct symbolizer *symbolizer, const char *name, uint64_t *address)
{
    struct binary *binary = CONTAINER_OF(symbolizer, struct binary, symbolizer);
    if (!elf_file_find_function(binary->file, name, address))
        return false;
    *address -= binary->section.address;
    return true;
}

static struct error *shortfall(struct symbolizer *symbolizer)
{
    return debug_info_shortfall(CONTAINER_OF(symbolizer, struct binary, symbolizer)->info);
}

static void close_binary(struct symbolizer *symbolizer)
{
    struct binary *binary = CONTAINER_OF(symbolizer, struct binary, symbolizer);
    debug_info_close(binary->info);
    VEC_FREE(binary->frames);
    free(binary);
}

struct elf_file *symbolizer_open_binary(const char *path)
{
    /* Debug files are looked for beside the file itself, not beside a link to it. */
    AUTO(free) char *real_path = realpath(path, NULL);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    AUTO(elf_file_close)
    struct elf_file *file =
        elf_file_open(open(path, O_RDONLY | O_CLOEXEC), real_path ? real_path : path, "");
    return file && elf_file_type(file) != ET_CORE ? TAKE(file) : NULL;
}

struct error *symbolizer_of_binary(struct elf_file *file, const char *section,
                                   struct symbolizer **symbolizer)
{
    struct elf_code_section chosen = {0};
    if ((section || elf_file_type(file) == ET_REL) &&
        !elf_file_find_section(file, section, &chosen) && section)
        return error_suggest(error_new("it has no section '%s' with anything in it", section),
                             "'readelf -S' lists the sections");
    struct binary *binary = xmalloc(sizeof *binary);
    *binary = (struct binary){
        .symbolizer = {find, find_name, shortfall, close_binary, elf_file_address_bits(file)},
        .file = file,
        .info = debug_info_open_plain(file),
        .section = chosen};
    *symbolizer = &binary->symbolizer;
    return NULL;
}
