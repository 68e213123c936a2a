/* Finding the debug file that was split from a binary. Only local files are tried. */
#include "base/file.h"
#include "formats/elf/internal.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
enum { MAX_EMBEDDED_BYTES = 16 << 20 };

struct debug_link {
    const char *name;
    GElf_Word crc;
};

/* `link` is NULL for a candidate that was found by build id. */
static bool belongs_to(const struct elf_file *candidate, const struct elf_file *file,
                       const struct debug_link *link)
{
    struct elf_section section;
    if (!elf_section_of_type(candidate, SHT_SYMTAB, &section) &&
        !elf_section_named(candidate, ".debug_info", &section))
        return false; /* Such as the stripped file itself, when the link has its name. */
    if (*file->build_id && *candidate->build_id)
        return strcmp(file->build_id, candidate->build_id) == 0;
    return link && crc32_z(0, candidate->image, candidate->image_size) == link->crc;
}

PRINTF_LIKE(4)
static bool try_path(struct elf_file *file, const struct debug_link *link, const char *root,
                     const char *format, ...)
{
    AUTO(free) char *path = NULL;
    FORMAT_ARGUMENTS(path, format);
    /* Merely opening a device can have effects, and opening a FIFO can block. */
    AUTO(held) struct held_file held = file_hold(root, path);
    struct stat status;
    if (stat(held.path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int fd = open(held.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    AUTO(elf_file_close) struct elf_file *candidate = elf_file_open(fd, path, "");
    if (!candidate || !belongs_to(candidate, file, link))
        return false;
    file->debug_file = TAKE(candidate);
    return true;
}

static bool find_by_build_id(struct elf_file *file, const char *root)
{
    const char *id = file->build_id;
    return *id &&
           try_path(file, NULL, root, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
}

static bool find_by_link(struct elf_file *file, const char *root)
{
    struct elf_section section;
    if (!elf_section_named(file, ".gnu_debuglink", &section))
        return false;
    struct cursor cursor = elf_file_cursor(file, elf_section_raw_bytes(file, &section));
    struct debug_link link = {.name = cursor_string(&cursor)};
    cursor_seek(&cursor, roundup(cursor.pos, sizeof link.crc));
    link.crc = cursor_u32(&cursor);
    if (cursor.failed || !link.name || strchr(link.name, '/'))
        return false;
    const char *path = file->path, *name = link.name;
    int directory = (int)(file_name_of(path) - path);
    return try_path(file, &link, root, "%.*s%s", directory, path, name) ||
           try_path(file, &link, root, "%.*s.debug/%s", directory, path, name) ||
           try_path(file, &link, root, DEBUG_DIRECTORY "/%.*s%s", directory, path, name);
}

static bool find_under(struct elf_file *file, const char *root)
{
    return find_by_build_id(file, root) || find_by_link(file, root);
}

struct elf_file *debug_file_of(struct elf_file *file)
{
    if (!file->looked_for_debug_file) {
        file->looked_for_debug_file = true;
        if (!find_under(file, file->root) && *file->root)
            find_under(file, "");
    }
    return file->debug_file;
}

struct elf_file *debug_file_embedded_in(struct elf_file *file)
{
    struct elf_section section;
    if (file->embedded_debug_file || !elf_section_named(file, ".gnu_debugdata", &section))
        return file->embedded_debug_file;
    struct elf_bytes packed = elf_section_raw_bytes(file, &section);
    /* libdw unpacks an xz-compressed ELF file, but takes it only as a descriptor. */
    AUTO(close) int fd = memfd_create("gnu_debugdata", MFD_CLOEXEC);
    if (packed.size <= MAX_EMBEDDED_BYTES && file_write_all(fd, packed.data, packed.size) == 0)
        file->embedded_debug_file = elf_file_of_handle(dwelf_elf_begin(fd));
    return file->embedded_debug_file;
}
