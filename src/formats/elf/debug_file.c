/* Finding the debug file that was split from a binary. Only local files are tried. */
#include "base/file.h"
#include "formats/elf/internal.h"

#include <fcntl.h>
#include <lzma.h>
#include <sys/stat.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define BUILD_ID_PATH DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug"
enum { MAX_EMBEDDED_BYTES = 16 << 20, MAX_UNPACKED_BYTES = 256 << 20 };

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

static struct elf_file *open_under(const char *root, const char *path)
{
    /* Merely opening a device can have effects, and opening a FIFO can block. */
    AUTO(held) struct held_file held = file_hold(root, path);
    struct stat status;
    if (stat(held.path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    return elf_file_open(open(held.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), path, root);
}

PRINTF_LIKE(4)
static bool try_path(struct elf_file *file, const struct debug_link *link, const char *root,
                     const char *format, ...)
{
    AUTO(free) char *path = NULL;
    FORMAT_ARGUMENTS(path, format);
    AUTO(elf_file_close) struct elf_file *candidate = open_under(root, path);
    if (!candidate || !belongs_to(candidate, file, link))
        return false;
    file->debug_file = TAKE(candidate);
    return true;
}

static bool find_by_build_id(struct elf_file *file, const char *root)
{
    const char *id = file->build_id;
    return *id && try_path(file, NULL, root, BUILD_ID_PATH, id, id + 2);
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

static bool has_dwarf(const struct elf_file *file)
{
    struct elf_section section;
    return file && (elf_section_named(file, ".debug_info", &section) ||
                    elf_section_named(file, ".zdebug_info", &section));
}

struct elf_file *debug_file_with_dwarf(struct elf_file *file)
{
    if (has_dwarf(file))
        return file;
    return has_dwarf(debug_file_of(file)) ? file->debug_file : NULL;
}

/* The caller frees it. NULL if it is damaged or too large. */
static uint8_t *unpack_xz(struct elf_bytes packed, size_t *size)
{
    lzma_stream stream = {.next_in = packed.data, .avail_in = packed.size};
    lzma_ret result = lzma_stream_decoder(&stream, MAX_UNPACKED_BYTES, 0);
    AUTO(free) uint8_t *bytes = NULL;
    for (size_t room = 1 << 16; result == LZMA_OK && room <= MAX_UNPACKED_BYTES; room *= 2) {
        bytes = xreallocarray(bytes, room, 1);
        stream.next_out = bytes + stream.total_out;
        stream.avail_out = room - stream.total_out;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    *size = stream.total_out;
    lzma_end(&stream);
    return result == LZMA_STREAM_END ? TAKE(bytes) : NULL;
}

struct elf_file *debug_file_embedded_in(struct elf_file *file)
{
    struct elf_section section;
    if (file->embedded_image || !elf_section_named(file, ".gnu_debugdata", &section))
        return file->embedded_debug_file;
    struct elf_bytes packed = elf_section_raw_bytes(file, &section);
    size_t size = 0;
    file->embedded_image = packed.size <= MAX_EMBEDDED_BYTES ? unpack_xz(packed, &size) : NULL;
    if (file->embedded_image)
        file->embedded_debug_file = elf_file_open_image(file->embedded_image, size, file->path);
    return file->embedded_debug_file;
}

struct elf_file *debug_file_open_near(const struct elf_file *file, const char *name)
{
    int directory = *name == '/' ? 0 : (int)(file_name_of(file->path) - file->path);
    AUTO(free) char *path = xformat("%.*s%s", directory, file->path, name);
    struct elf_file *found = open_under(file->root, path);
    return found || !*file->root ? found : open_under("", path);
}

struct elf_file *debug_file_package_of(const struct elf_file *file)
{
    AUTO(free) char *beside = xformat("%s.dwp", file_name_of(file->path));
    AUTO(free) char *installed = xformat(DEBUG_DIRECTORY "/%s.dwp", file->path);
    struct elf_file *package = debug_file_open_near(file, beside);
    return package ? package : debug_file_open_near(file, installed);
}

struct supplement_link {
    const char *name; /* "" in the supplement itself. */
    char *id;
};

/* DWARF 5 has a section of its own for what was a GNU extension. */
static struct supplement_link read_supplement_link(struct elf_file *file)
{
    struct elf_bytes standard = elf_section_contents(file, ".debug_sup");
    struct cursor cursor = elf_file_cursor(
        file, standard.data ? standard : elf_section_contents(file, ".gnu_debugaltlink"));
    cursor_take(&cursor, standard.data ? 3 : 0); /* A version and a flag. */
    const char *name = cursor_string(&cursor);
    uint64_t size = standard.data ? cursor_uleb(&cursor) : cursor_left(&cursor);
    const uint8_t *id = cursor_take(&cursor, size);
    return (struct supplement_link){name, elf_build_id_text(id, id ? size : 0)};
}

struct elf_file *debug_file_supplement_of(struct elf_file *file, const char **name)
{
    struct supplement_link link = read_supplement_link(file);
    AUTO(free) char *id = link.id;
    if (!*id || !link.name || !*link.name)
        return NULL;
    *name = link.name;
    AUTO(free) char *by_id = xformat(BUILD_ID_PATH, id, id + 2);
    /* A relative name counts from where the file really is, and .build-id holds links. */
    AUTO(free) char *real_path = *file->root ? NULL : realpath(file->path, NULL);
    AUTO(free)
    char *from_real_path =
        xformat("%.*s%s", real_path ? (int)(file_name_of(real_path) - real_path) : 0,
                real_path ? real_path : "", link.name);
    const char *const places[] = {link.name, by_id, from_real_path, file_name_of(link.name)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO(elf_file_close) struct elf_file *candidate = debug_file_open_near(file, places[i]);
        AUTO(free) char *own_id = candidate ? read_supplement_link(candidate).id : NULL;
        if (candidate && strcmp(*own_id ? own_id : candidate->build_id, id) == 0)
            return TAKE(candidate);
    }
    return NULL;
}
