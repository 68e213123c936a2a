#include "formats/debug_size.h"

#include "formats/elf/internal.h"

static struct debug_size own_size(const struct elf_file *file)
{
    static const char *const kinds[] = {"info", "abbrev", "line", "str", "ranges", "rnglists"};
    struct debug_size size = {0};
    for (size_t i = 0; file && i < COUNT_OF(kinds); i++) {
        AUTO(free) char *name = xformat(".debug_%s", kinds[i]);
        struct elf_section section;
        GElf_Chdr header;
        if (!elf_section_named(file, name, &section))
            continue;
        bool is_packed =
            section.header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section.handle, &header);
        uint64_t bytes = MIN(is_packed ? header.ch_size : section.header.sh_size, UINT32_MAX);
        size.all += bytes;
        size.packed += is_packed ? bytes : 0;
    }
    return size;
}

struct debug_size debug_size_of(struct elf_file *file)
{
    if (elf_file_has_changed(file))
        return (struct debug_size){0};
    return own_size(debug_file_with_dwarf(file));
}
