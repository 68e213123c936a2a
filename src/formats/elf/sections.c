/* Finding and decompressing the sections of an ELF file. */
#include "base/memory_cap.h"
#include "formats/elf/internal.h"

#include <stdio.h>
#include <zlib.h>
#include <zstd.h>

#define MAX_DECOMPRESSED_BYTES UINT32_MAX
enum { COMPRESSED_WITH_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which older headers lack. */

/* The most that each format can do: 258 bytes from two bits, and 128 KiB from four bytes. */
enum { MAX_ZLIB_EXPANSION = 1032, MAX_ZSTD_EXPANSION = 32768 };

bool elf_section_next(const struct elf_file *file, struct elf_section *section)
{
    section->handle = elf_nextscn(file->elf, section->handle);
    return gelf_getshdr(section->handle, &section->header) != NULL;
}

bool elf_section_at(const struct elf_file *file, size_t index, struct elf_section *section)
{
    section->handle = index == SHN_UNDEF ? NULL : elf_getscn(file->elf, index);
    return gelf_getshdr(section->handle, &section->header) != NULL;
}

bool elf_section_of_type(const struct elf_file *file, uint32_t type, struct elf_section *section)
{
    for (section->handle = NULL; elf_section_next(file, section);) {
        if (section->header.sh_type == type)
            return true;
    }
    return false;
}

bool elf_section_named(const struct elf_file *file, const char *name, struct elf_section *section)
{
    size_t names_index, size = strlen(name) + 1;
    if (elf_getshdrstrndx(file->elf, &names_index) != 0 ||
        !elf_section_at(file, names_index, section))
        return false;
    struct elf_bytes names = elf_section_raw_bytes(file, section);
    for (section->handle = NULL; names.data && elf_section_next(file, section);) {
        size_t at = section->header.sh_name;
        if (section->header.sh_type != SHT_NOBITS && at + size <= names.size &&
            memcmp(names.data + at, name, size) == 0)
            return true;
    }
    return false;
}

struct elf_bytes elf_section_raw_bytes(const struct elf_file *file,
                                       const struct elf_section *section)
{
    const GElf_Shdr *header = &section->header;
    struct cursor image = cursor_over(file->image, file->image_size);
    cursor_seek(&image, header->sh_offset);
    const uint8_t *data = cursor_take(&image, header->sh_size);
    if (!data || header->sh_size == 0 || header->sh_type == SHT_NOBITS)
        return (struct elf_bytes){0};
    return (struct elf_bytes){data, header->sh_size, header->sh_addr};
}

/* libelf's own elf_compress() writes to the image, which is read-only. */
static void *decompress(const GElf_Chdr *header, const uint8_t *packed, size_t packed_size)
{
    uLongf size = header->ch_size;
    size_t expansion =
        header->ch_type == ELFCOMPRESS_ZLIB ? MAX_ZLIB_EXPANSION : MAX_ZSTD_EXPANSION;
    bool is_possible = size && size <= MAX_DECOMPRESSED_BYTES && size / expansion <= packed_size;
    AUTO(free) void *buffer = is_possible ? malloc(size) : NULL;
    if (is_possible && !buffer)
        exit_if_memory_is_capped();
    bool is_whole = false;
    if (buffer && header->ch_type == ELFCOMPRESS_ZLIB)
        is_whole =
            uncompress(buffer, &size, packed, packed_size) == Z_OK && size == header->ch_size;
    else if (buffer && header->ch_type == COMPRESSED_WITH_ZSTD)
        is_whole = ZSTD_decompress(buffer, size, packed, packed_size) == size;
    return is_whole ? TAKE(buffer) : NULL;
}

static struct elf_bytes decompress_once(struct elf_file *file, const struct elf_section *section,
                                        const GElf_Chdr *header, size_t header_size)
{
    struct elf_bytes raw = elf_section_raw_bytes(file, section);
    if (raw.size <= header_size)
        return (struct elf_bytes){0};
    /* With the size in the key, a header that changes cannot outgrow its buffer. */
    uint64_t key = key_of_pair((uint32_t)elf_ndxscn(section->handle), (uint32_t)header->ch_size);
    uint8_t *data = u64map_get_pointer(&file->decompressed, key);
    if (!data && (data = decompress(header, raw.data + header_size, raw.size - header_size)))
        u64map_set_pointer(&file->decompressed, key, data);
    return (struct elf_bytes){data, data ? (uint32_t)header->ch_size : 0, raw.address};
}

/* Older toolchains compress .debug_info into .zdebug_info, after a header of their own. */
static struct elf_bytes renamed_contents(struct elf_file *file, const char *name)
{
    char renamed[32];
    struct elf_section section;
    snprintf(renamed, sizeof renamed, ".z%s", name + 1);
    if (!starts_with(name, ".debug_") || !elf_section_named(file, renamed, &section))
        return (struct elf_bytes){0};
    struct cursor cursor = elf_file_cursor(file, elf_section_raw_bytes(file, &section));
    cursor.swapped = BYTE_ORDER != BIG_ENDIAN;
    cursor_take(&cursor, strlen("ZLIB"));
    GElf_Chdr header = {.ch_type = ELFCOMPRESS_ZLIB, .ch_size = cursor_u64(&cursor)};
    return decompress_once(file, &section, &header, cursor.pos);
}

struct elf_bytes elf_section_contents(struct elf_file *file, const char *name)
{
    struct elf_section section;
    if (!file)
        return (struct elf_bytes){0};
    if (!elf_section_named(file, name, &section))
        return renamed_contents(file, name);
    struct elf_bytes raw = elf_section_raw_bytes(file, &section);
    if (!(section.header.sh_flags & SHF_COMPRESSED))
        return raw;

    GElf_Chdr header;
    size_t skip = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (raw.size <= skip || !gelf_getchdr(section.handle, &header))
        return (struct elf_bytes){0};
    return decompress_once(file, &section, &header, skip);
}

struct elf_bytes elf_file_section(struct elf_file *file, const char *name)
{
    if (elf_file_has_changed(file))
        return (struct elf_bytes){0};
    struct elf_bytes bytes = elf_section_contents(file, name);
    return bytes.data ? bytes : elf_section_contents(debug_file_of(file), name);
}

uint64_t elf_section_address(const struct elf_file *file, const struct elf_section *section)
{
    return elf_file_type(file) == ET_REL ? section->header.sh_offset : section->header.sh_addr;
}

bool elf_file_find_section(const struct elf_file *file, const char *name,
                           struct elf_code_section *found)
{
    size_t names_index = SHN_UNDEF;
    elf_getshdrstrndx(file->elf, &names_index);
    for (struct elf_section section = {0}; elf_section_next(file, &section);) {
        const char *own_name = elf_strptr(file->elf, names_index, section.header.sh_name);
        if (section.header.sh_size && (name ? own_name && strcmp(own_name, name) == 0
                                            : section.header.sh_flags & SHF_EXECINSTR)) {
            *found = (struct elf_code_section){elf_section_address(file, &section),
                                               section.header.sh_size};
            return true;
        }
    }
    return false;
}

struct address_range elf_sections_span_of_code(const struct elf_file *file)
{
    struct address_range code = {UINT64_MAX, 0};
    for (struct elf_section section = {0}; elf_section_next(file, &section);) {
        if (section.header.sh_flags & SHF_EXECINSTR) {
            uint64_t start = elf_section_address(file, &section);
            code.start = MIN(code.start, start);
            code.end = MAX(code.end, start + section.header.sh_size);
        }
    }
    return code;
}
