#include "report/annotate/binaries.h"

#include "base/file.h"
#include "base/span.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

struct symbol_table {
    struct elf_bytes symbols, names;
};

static char *open_elf(const struct module_files *files, const struct module *module,
                      struct elf_file **result)
{
    if (module->kind != MODULE_NATIVE)
        return xstrdup("the kernel's code is not recorded");
    AUTO(elf_file_close) struct elf_file *elf = NULL;
    struct stat status = {0};
    if (strcmp(module->path, "[vdso]") == 0) {
        elf = elf_file_open_vdso();
    } else {
        AUTO(held) struct held_file held = file_hold(files->root, module->path);
        int fd = *held.path && stat(held.path, &status) == 0 && S_ISREG(status.st_mode)
                     ? open(held.path, O_RDONLY | O_CLOEXEC)
                     : -1;
        if (fd < 0)
            return xformat("%s cannot be read here", module->path);
        elf = elf_file_open(fd, module->path, files->root);
    }
    if (!elf || strcmp(elf_file_build_id(elf), module->build_id) != 0)
        return xformat("%s here is another build than the one that ran", module->path);
    if (!*module->build_id && !files->is_live)
        return xformat("%s has no build id to show that it is the one that ran", module->path);
    *result = TAKE(elf);
    return NULL;
}

struct module_file *module_file_of(struct module_files *files, uint32_t module)
{
    VEC_GROW_TO(files->files, files->profile->modules.count);
    struct module_file *file = &files->files.items[module];
    if (!file->elf && !file->problem) {
        file->problem = open_elf(files, &files->profile->modules.items[module], &file->elf);
        file->debug_info = file->elf ? debug_info_open(file->elf) : NULL;
    }
    return file;
}

void module_files_free(struct module_files *files)
{
    VEC_FOR (file, files->files) {
        auto_debug_info_close(&file->debug_info);
        auto_elf_file_close(&file->elf);
        u64map_free(&file->imports);
        free(file->problem);
    }
    VEC_FREE(files->files);
}

static struct symbol_table table_of(struct elf_file *elf, bool is_dynamic)
{
    return (struct symbol_table){elf_file_section(elf, is_dynamic ? ".dynsym" : ".symtab"),
                                 elf_file_section(elf, is_dynamic ? ".dynstr" : ".strtab")};
}

/* Returns its name, or NULL. */
static const char *read_symbol(const struct symbol_table *table, size_t index, Elf64_Sym *symbol)
{
    if (index >= table->symbols.size / sizeof *symbol)
        return NULL;
    memcpy(symbol, table->symbols.data + index * sizeof *symbol, sizeof *symbol);
    if (!symbol->st_name || symbol->st_name >= table->names.size)
        return NULL;
    const char *name = (const char *)table->names.data + symbol->st_name;
    return memchr(name, 0, table->names.size - symbol->st_name) ? name : NULL;
}

static void read_imports(struct module_file *file, const char *section)
{
    struct symbol_table table = table_of(file->elf, true);
    struct elf_bytes relocations = elf_file_section(file->elf, section);
    Elf64_Rela relocation;
    for (size_t at = 0; at + sizeof relocation <= relocations.size; at += sizeof relocation) {
        memcpy(&relocation, relocations.data + at, sizeof relocation);
        Elf64_Sym symbol;
        const char *name = read_symbol(&table, ELF64_R_SYM(relocation.r_info), &symbol);
        if (name && !relocation.r_addend)
            u64map_set_pointer(&file->imports, relocation.r_offset, name);
    }
}

const char *module_file_import_at(struct module_file *file, uint64_t slot)
{
    if (file->elf && !file->has_imports) {
        read_imports(file, ".rela.dyn");
        read_imports(file, ".rela.plt");
    }
    file->has_imports = true;
    return u64map_get_pointer(&file->imports, slot);
}

void module_file_search(struct module_file *file, const char *part,
                        void (*receive)(void *context, const struct native_symbol *symbol),
                        void *context)
{
    for (int is_dynamic = 0; file->elf && is_dynamic <= 1; is_dynamic++) {
        struct symbol_table table = table_of(file->elf, is_dynamic);
        Elf64_Sym symbol;
        for (size_t i = 0; i < table.symbols.size / sizeof symbol; i++) {
            const char *name = read_symbol(&table, i, &symbol);
            if (name && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx &&
                symbol.st_size && strstr(name, part))
                receive(context, &(struct native_symbol){symbol.st_value, symbol.st_size, name});
        }
    }
}
