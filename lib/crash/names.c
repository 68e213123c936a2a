#include "lib/crash/walker.h"
#include "lib/registry/registry.h"

static const char *keep(struct jbi_text *text, size_t length)
{
    const char *string = text->next;
    text->next += length + 1;
    text->left -= length + 1;
    return string;
}

static void keep_if_last(struct jbi_text *text, const char *string)
{
    uintptr_t offset = (uintptr_t)string - (uintptr_t)text->next;
    if (offset < text->left)
        keep(text, offset + strlen(string));
}

static const char *copy_path(const struct jbi_module *module, struct jbi_text *text)
{
    if (text->last_path && text->last_module == module->start)
        return text->last_path;
    if (!text->left)
        return "";
    size_t length = strnlen(module->path, text->left - 1);
    memcpy(text->next, module->path, length);
    text->next[length] = '\0';
    text->last_module = module->start;
    return text->last_path = keep(text, length);
}

static struct jb_frame name_native(struct jbi_sites *sites, struct jbi_stop stop,
                                   struct jbi_text *text)
{
    struct jb_frame frame = {
        .address = (const void *)stop.address, .name = "", .file = "", .tier = ""};
    struct jbi_frame place = {.registers.value[JBI_PC] = stop.address + stop.is_at_return,
                              .is_at_return = stop.is_at_return};
    struct jbi_site *site = jbi_site_of(sites, &place);
    struct jbi_module *module = jbi_module_at(&sites->modules, stop.address);
    if (!module)
        return frame;
    if (!site->has_symbol)
        site->symbol = jbi_module_symbol(&sites->modules, module, stop.address);
    site->has_symbol = true;
    frame.start = (const void *)site->symbol.start;
    if (site->symbol.name && text->left)
        frame.name = keep(text, jbi_memory_read_string(&sites->memory, site->symbol.name,
                                                       text->next, text->left));
    frame.file = copy_path(module, text);
    frame.module_offset = stop.address - module->bias;
    return frame;
}

size_t jbi_name_stop(struct jbi_sites *sites, struct jbi_stop stop, struct jb_frame *frames,
                     size_t capacity, struct jbi_text *text)
{
    int count = jbi_lookup((const void *)stop.address, frames, capacity, text->next, text->left);
    for (int i = 0; i < count; i++) {
        keep_if_last(text, frames[i].name);
        keep_if_last(text, frames[i].file);
        keep_if_last(text, frames[i].tier);
        frames[i].flags |= stop.flags & JB_FRAME_INFERRED;
    }
    if (count <= 0) {
        frames[0] = name_native(sites, stop, text);
        count = 1;
    }
    frames[0].flags |= stop.flags & JB_FRAME_AFTER_GAP;
    frames[count - 1].flags |= stop.flags & ~JB_FRAME_AFTER_GAP;
    return (size_t)count;
}
