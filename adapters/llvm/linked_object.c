#include "linked_object.h"

#include "src/formats/object/object_code.h"

#include <errno.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct jb_object {
    size_t count, capacity;
    int64_t ids[];
};

struct loader {
    const struct jb_linked_object *linked;
    struct jb_object *object;
    char module[256];
    unsigned nameless_count;
};

static int announce(struct loader *loader, const char *name, struct jb_span code,
                    const struct jb_code_opts *opts)
{
    struct jb_object *object = loader->object;
    size_t count = object ? object->count : 0;
    if (!object || count == object->capacity) {
        size_t capacity = 2 * count + 2;
        object = realloc(object, sizeof *object + capacity * sizeof *object->ids);
        if (!object)
            return -ENOMEM;
        *object = (struct jb_object){.count = count, .capacity = capacity};
        loader->object = object;
    }
    int64_t id = jb_code_load(name, (const void *)code.address, code.size, opts);
    if (id == -EINVAL || id == -E2BIG) /* The name is worth having without the details. */
        id = jb_code_load(name, (const void *)code.address, code.size, NULL);
    if (id > 0)
        object->ids[object->count++] = id;
    return 0;
}

/* LLVM writes the module's source_filename as the object's file symbol. */
static const char *file_symbol(Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
            continue;
        Elf_Data *symbols = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
            if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
                return elf_strptr(elf, header.sh_link, symbol.st_name);
    }
    return NULL;
}

static const char *module_name(struct loader *loader)
{
    if (!*loader->module) {
        Elf *elf = elf_memory((char *)loader->linked->image, loader->linked->image_size);
        const char *name = file_symbol(elf);
        snprintf(loader->module, sizeof loader->module, "%s", name && *name ? name : "a module");
        elf_end(elf);
    }
    return loader->module;
}

static int on_function(void *context, const struct object_function *function)
{
    struct loader *loader = context;
    char made_up[sizeof loader->module + 32];
    if (!function->name)
        snprintf(made_up, sizeof made_up, "private function %u of %s", ++loader->nameless_count,
                 module_name(loader));
    struct jb_code_opts opts = function->opts;
    /* The unwind sink would put these rules before LLVM's own, and exceptions would go uncaught. */
    if (function->may_lack_handlers) {
        opts.eh_frame = NULL;
        opts.eh_frame_size = 0;
    }
    return announce(loader, function->name ? function->name : made_up,
                    (struct jb_span){function->address, function->size}, &opts);
}

static uint64_t section_address(void *context, size_t index, const char *name)
{
    (void)name;
    const struct jb_linked_object *linked = ((struct loader *)context)->linked;
    return index < linked->section_count ? linked->section_addresses[index] : 0;
}

static bool is_mapped(uint64_t address)
{
    return msync((void *)(address & -(uint64_t)getpagesize()), 1, MS_ASYNC) == 0 || errno != ENOMEM;
}

/* LLVM can link for an executor in another process, and does not say when it does. */
static bool is_in_this_process(const struct jb_linked_object *linked)
{
    if (linked->eh_frame.size)
        return is_mapped(linked->eh_frame.address);
    for (size_t i = 0; i < linked->section_count; i++)
        if (linked->section_addresses[i])
            return is_mapped(linked->section_addresses[i]);
    return false;
}

static void announce_all(struct loader *loader)
{
    const struct jb_linked_object *linked = loader->linked;
    object_code_read(&(struct object_code){
        .image = linked->image,
        .image_size = linked->image_size,
        .section_address = section_address,
        .eh_frame = linked->eh_frame.size ? (const void *)linked->eh_frame.address : NULL,
        .eh_frame_size = linked->eh_frame.size,
        .on_function = on_function,
        .context = loader,
    });
    struct jb_code_opts stub = {.size = sizeof stub, .tier = "stub", .flags = JB_CODE_FRAMELESS};
    if (linked->stubs.size)
        announce(loader, "JITLink stubs", linked->stubs, &stub);
}

struct jb_object *jb_object_load(const struct jb_linked_object *object)
{
    int saved_errno = errno;
    struct loader loader = {.linked = object};
    if (is_in_this_process(object)) {
        jb_batch_begin();
        announce_all(&loader);
        jb_batch_end();
    }
    errno = saved_errno;
    return loader.object;
}

void jb_object_unload(struct jb_object *object)
{
    if (!object)
        return;
    jb_batch_begin();
    for (size_t i = 0; i < object->count; i++)
        jb_code_unload(object->ids[i]);
    jb_batch_end();
    free(object);
}
